"""How version 1 of the rules named a file's records, for the paths that stored runs hold."""

import re

from fewbeat.io.containers.records import rows_by_name
from fewbeat.io.containers.row_columns import Table
from fewbeat.io.containers.settings import IDS, PATIENTS, is_called

SIGNAL = re.compile(r"(e[ck]g)?(data|signals?|sig)?|ecgs|val|x|tracings?|waveforms?|psignal")
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>")  # to pandas
_TOTAL = re.compile(r"total|sum|mean|average", re.IGNORECASE)


def row_names(table: Table, is_text: bool) -> dict[str, int]:
    """A text's blank rows and totals were not counted. A first column was the id unless it began with 0."""
    columns = [column for column in table.columns if column.place >= 0]
    first = next((column for column in columns if column.place == 0), None)
    counted = list(range(len(table.records)))
    if is_text:
        counted = [row for row in counted if table.has_samples(row)]
        counted = [row for row in counted if not (first and _TOTAL.fullmatch(first.cells[row]))]
    names = [str(position) for position in range(len(counted))]
    for column in sorted(columns, key=lambda column: not column.title):
        cells = [column.cells[row] for row in counted]
        cells = ["" if is_text and cell in _MISSING else cell for cell in cells]
        may_be_id = column is first and not is_called(PATIENTS, column.title) and cells[:1] != ["0"]
        if is_called(IDS, column.title) or (may_be_id and len(set(cells)) == len(cells)):
            names = cells
            break
    return {name: counted[position] for name, position in rows_by_name(names).items()}
