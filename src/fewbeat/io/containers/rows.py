"""The records of a table that has one in each row or in each column, or a lead in each row."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import leads_first
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.containers import released
from fewbeat.io.containers.axes import LOOK_AT, RECORDS_CUT, Hints, check_not_flattened, find_axes
from fewbeat.io.containers.description import Description
from fewbeat.io.containers.likeness import beat_together
from fewbeat.io.containers.records import Records, check_record_count, rows_by_name
from fewbeat.io.containers.row_columns import (
    ROWS_LOOKED_AT,
    Record,
    Table,
    TextColumn,
    as_numbers,
    as_samples,
    join_leads,
)
from fewbeat.io.containers.row_frames import frame_columns, frame_rows
from fewbeat.io.containers.settings import IDS, LABELS, PATIENTS, Settings, is_called, is_time
from fewbeat.io.containers.stores import Variables
from fewbeat.io.scale import RECORDS_POOLED, are_standardised_together
from fewbeat.io.source import MOST_LEADS, Source
from fewbeat.io.tables.cells import clock_seconds
from fewbeat.io.tables.columns import from_columns, rises
from fewbeat.io.tables.timing import Column
from fewbeat.io.tables.titles import Title, parse_title, with_notes
from fewbeat.io.text import as_text
from fewbeat.signal.heartbeats import BLOCK_S

_INDEX = re.compile(r"|index|idx|unnamed0|level0")  # pandas' titles for one
_FLOAT = re.compile(r"\d{1,15}\.0|\d\.\d+e\+(0\d|1[0-4])")  # within the digits that a float keeps
_LEAD = re.compile("lead|channel")
_NO_ID = re.compile(f"{LABELS.pattern}|{PATIENTS.pattern}|age|sex|fs|gain")


def table_records(
    format: str, by_rows: Callable[[], Table | None], by_columns: Callable[[], Table], hints: Hints
) -> Records | None:
    """None for a table with a column for each lead. It is read only in the way that is needed."""
    if hints.layout == "time,records":
        return _column_records(format, by_columns(), hints)
    if hints.layout == "time,leads" or (table := by_rows()) is None:
        return None
    match _table_layout(table, hints):
        case "records,time":
            return _row_records(format, table, hints)
        case "leads,time":
            return Records({"": 0}, lambda _: _from_lead_rows(format, table))
        case "time,records":
            return _column_records(format, by_columns(), hints)
    return None


def frame_records(format: str, frame: Any, hints: Hints) -> Records | None:
    by_rows = partial(frame_rows, frame, hints.variables)
    return table_records(format, by_rows, partial(frame_columns, frame), hints)


def _table_layout(table: Table, hints: Hints) -> str:
    """What the rows are, and what the columns."""
    looked_at = table.records[:ROWS_LOOKED_AT]
    filled = [record[:, :LOOK_AT] for record in looked_at if not isinstance(record, str)]
    if hints.layout == "leads,time":
        return hints.layout
    if not filled or any(table.leads) or any(len(record) > 1 for record in filled):
        return "records,time"
    signals = np.asarray(join_leads(filled))
    if _names_leads(table, may_be_ids=bool(hints.layout) or beat_together(signals[:MOST_LEADS]) is False):
        return "leads,time"
    ids = _id_column(table)
    if hints.layout or (ids and (len(table.records) == 1 or not _is_index(ids))):
        return "records,time"
    has_clock = any(is_time(column.title) for column in table.columns)
    describes_records = any(is_called(_NO_ID, column.title) for column in table.columns)
    lengths = set(map(_recorded_length, looked_at)) - {0}
    if not has_clock and (describes_records or len(lengths) > 1):
        return "records,time"
    is_renumbered = ids is not None and not _counts_from_zero(ids)
    if len(signals) == 1:
        return "leads,time" if len(table.records) == 1 else "records,time"
    return find_axes(signals, hints._replace(expects_many=hints.expects_many or is_renumbered)).layout


def _from_lead_rows(format: str, table: Table) -> Source:
    """One recording, with a row for each lead. Its header may be its clock."""
    names = next(
        (column for column in table.columns if _may_name_leads(column) and not _is_index(column)), None
    )
    length = max((record.shape[1] for record in table.records if not isinstance(record, str)), default=0)
    rows: list[Column] = []
    for row, record in enumerate(table.records):
        name = names.cells[row] if names else ""
        if isinstance(record, str) and table.has_samples(row):
            raise FewbeatError(f"has a row for each lead, and row {row + 1} {record}")
        if not isinstance(record, str):
            rows.append((parse_title(name), _padded(record, length)[0].astype(float)))
        elif is_lead(name) or (not name and any(map(table.has_samples, range(row, len(table.records))))):
            rows.append((parse_title(name), np.full(length, np.nan)))
    if table.header and is_time(table.header[0]):
        rows.insert(0, _as_clock(table.header[0], table.header[1 : 1 + length]))
    if unit := table.stated.get("unit"):
        titles = with_notes([title for title, _ in rows], [f"unit: {unit}"])
        rows = [(title, values) for title, (_, values) in zip(titles, rows, strict=True)]
    others = [_title(column) for column in table.columns if column is not names and not _is_index(column)]
    fs = float(table.stated["fs"]) if "fs" in table.stated else None
    source = from_columns(format, rows, fs, [*others, *table.left_out])
    return replace(source, may_stack_records=False)  # its rows were compared


def _row_records(format: str, table: Table, hints: Hints, clocks: list[Column] | None = None) -> Records:
    check_record_count(count := len(table.records))
    if not count:
        raise FewbeatError("has a header but no rows. Export it again.")
    ids = _id_column(table)
    stated = table.stated | _as_variables(
        [column for column in table.columns if column is not ids or is_called(PATIENTS, column.title)]
    )
    named = all(map(is_lead, table.leads)) or len(table.leads) > 1

    @cache
    def description(n_leads: int) -> Description:
        leads = table.leads if named and len(table.leads) == n_leads else [""] * n_leads
        described = Description(format, Settings("", stated), hints, count, leads, length=0)
        described.clocks = clocks or []
        return described

    @cache
    def is_standardised() -> bool:
        arrays = [record for record in table.records[:RECORDS_POOLED] if not isinstance(record, str)]
        return are_standardised_together([record[:, :LOOK_AT] for record in arrays])

    def open_row(row: int) -> Source:
        if isinstance(record := table.records[row], str):
            raise FewbeatError(record)
        samples = leads_first(record)
        if clocks:  # which goes on to the end of the longest record
            samples = _padded(samples, len(clocks[0][1]))
        source = description(len(samples)).source(row, samples)
        return replace(
            source, left_out=(*source.left_out, *table.left_out), is_standardised=is_standardised()
        )

    usual_rate = description(len(table.leads)).rate(0) or hints.fs
    if not hints.layout:
        _check_not_beats(table, usual_rate)
    if not named:
        first_records = [record for record in table.records[:RECORDS_CUT] if not isinstance(record, str)]
        check_not_flattened([record[0] for record in first_records if len(record) == 1], hints)
    if hints.version == 1:
        rows = released.row_names(table, is_text=format == "CSV")
    elif ids is None:
        rows = {str(row): row for row in range(count)}
    else:
        listed = [row for row in range(count) if ids.cells[row] or table.has_samples(row)]
        cells = _without_float_format(ids.cells)
        names = rows_by_name(cells[row] or f"row-{row}" for row in listed)
        rows = {name: listed[place] for name, place in names.items()}
    has_ids = ids is not None and not _is_index(ids)
    return Records(rows, open_row, has_ids)


def _column_records(format: str, turned: Table, hints: Hints) -> Records:
    """`turned` has a row for each of the table's columns, of which some may be clocks."""
    titles = turned.columns[0].cells if turned.columns else [""] * len(turned.records)
    clocks: list[Column] = []
    kept, left_out = [], list(turned.left_out)
    for row, (text, record) in enumerate(zip(titles, turned.records, strict=True)):
        title = parse_title(text)
        if isinstance(record, str) and title.kind == "time":
            left_out.append(text)
        elif not isinstance(record, str) and rises(record[0]):
            clock = title if title.kind in ("time", "numbering") else Title("time", None, None)
            clocks.append((clock, record[0].astype(float)))
        else:
            kept.append(row)
    columns = [column._replace(cells=[column.cells[row] for row in kept]) for column in turned.columns]
    records = [turned.records[row] for row in kept]
    table = turned._replace(records=records, columns=columns, left_out=tuple(left_out))
    if hints.version == 1:  # which numbered them
        table = table._replace(columns=[])
    return _row_records(format, table, hints, clocks)


def _id_column(table: Table) -> TextColumn | None:
    """One that is called so, or an index, or a first column whose texts or whole numbers mostly differ."""
    for column in table.columns:
        if is_called(IDS, column.title):
            return column
    index = next((column for column in table.columns if column.place == -1), None)
    first = next((column for column in table.columns if column.place == 0), None)
    if first and table.has_header and is_called(_INDEX, first.title):
        return first
    if first is None or is_time(first.title) or (index and not _counts_from_zero(index)):
        return index
    cells = [cell for row, cell in enumerate(first.cells) if table.has_samples(row)]
    if is_called(PATIENTS, first.title) and len(set(cells)) == len(cells):
        return first
    are_fractions = all(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)
    mostly_differ = 2 * len(set(cells)) > len(cells)
    return first if mostly_differ and not (are_fractions or is_called(_NO_ID, first.title)) else index


def _without_float_format(cells: list[str]) -> list[str]:
    """Whole numbers as they were before NumPy, or one missing id in pandas, made them 104.0 or 1.04e+02."""
    if not all(_FLOAT.fullmatch(cell) and float(cell).is_integer() for cell in cells if cell):
        return cells
    return [cell and as_text(float(cell)) for cell in cells]


def _counts_from_zero(column: TextColumn) -> bool:
    return column.cells == [str(row) for row in range(len(column.cells))]


def _is_index(column: TextColumn) -> bool:
    """Numbers under no title of their own, which name a row only within its file."""
    return is_called(_INDEX, column.title) and all(
        cell.isdecimal() for cell in _without_float_format(column.cells) if cell
    )


def _names_leads(table: Table, may_be_ids: bool) -> bool:
    """Whether each row is a lead. `may_be_ids` says that a name such as `ecg_17` is likelier a record's."""
    for column in table.columns:
        names = set(column.cells) - {""}
        if not _may_name_leads(column) or not 0 < len(names) <= MOST_LEADS:
            continue
        leads = [parse_title(name).name or "" for name in names]
        standard = [canonical_lead(lead) in STANDARD_LEADS for lead in leads]
        if is_called(IDS, column.title):
            are_leads = len(names) > 1 and all(standard)
        else:
            n_channels = sum(is_lead(lead) or is_other_signal(lead) or is_time(lead) for lead in leads)
            says_ecg = any(standard) or (any(map(is_lead, leads)) and not may_be_ids)
            are_leads = says_ecg and 2 * n_channels > len(names)
        if are_leads and len(names) == len(column.cells) - column.cells.count(""):
            return True
        if are_leads and len(names) > 1 and all(map(is_lead, names)):
            raise FewbeatError("has a row for each lead of several records. Save them as one 3-D array.")
    return False


def _may_name_leads(column: TextColumn) -> bool:
    return (column.place == 0 and not is_called(_NO_ID, column.title)) or is_called(_LEAD, column.title)


def _as_clock(title: str, cells: Sequence[str]) -> Column:
    times = as_samples(cells)
    if isinstance(times, str):
        return Title("time", None, "s"), clock_seconds(cells)
    return parse_title(title), times[0]


def _padded(samples: Floats, length: int) -> Floats:
    missing = max(0, length - samples.shape[1])
    return np.pad(samples[:, :length], [(0, 0), (0, missing)], constant_values=np.nan)


def _title(column: TextColumn) -> str:
    return column.title.replace("/", " per ") or f"column {column.place + 1}"


def _recorded_length(record: Record) -> int:
    return 0 if isinstance(record, str) else len(np.trim_zeros(np.isfinite(record[0]), "b"))


def _as_variables(columns: list[TextColumn]) -> Variables:
    variables: Variables = {}
    for column in columns:
        if column.place < 0 or not any(column.cells):
            continue
        title = _title(column)
        numbers = as_numbers(column.cells)
        are_numbers = 2 * np.isfinite(numbers).sum() > sum(map(bool, column.cells))
        variables[title] = (
            numbers if are_numbers and not is_called(PATIENTS, title) else np.array(column.cells)
        )
    return variables


def _check_not_beats(table: Table, fs: float | None) -> None:
    count = len(table.records)
    longest = max((max(record.shape) for record in table.records if not isinstance(record, str)), default=0)
    if fs and count > MOST_LEADS and 0 < longest < BLOCK_S * fs:
        raise FewbeatError(
            f"has {count:,} rows of {longest} samples ({longest / fs:.1f} s): single beats "
            f"or packets, whereas a record must last {BLOCK_S} s. Give the recordings that they were cut "
            "from, or pass --layout records,time to read them as they are."
        )
