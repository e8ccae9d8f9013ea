"""Text tables with a record in each row, or in each column, split by a CSV parser."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest
from pathlib import Path
from statistics import mode

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers.axes import FEWEST_SAMPLES
from fewbeat.io.containers.row_columns import (
    NO_SAMPLES,
    ROWS_LOOKED_AT,
    Record,
    Row,
    Table,
    TextColumn,
    as_samples,
    choose_lists,
    count_other_ends,
    join_leads,
    sort_columns,
)
from fewbeat.io.containers.stores import Variables
from fewbeat.io.source import MAX_TEXT_BYTES, check_size, read_bytes
from fewbeat.io.tables.cells import cell_kind, clean
from fewbeat.io.tables.layout import COMMENT, find_layout
from fewbeat.io.tables.titles import noted_rate, noted_unit
from fewbeat.io.text import lines_of_text, open_text

HEAD_BYTES = 2**13
_HEAD_LINES = 40
_LINES_OF_A_PATTERN = 10  # fewer may alternate by chance
_LONGEST_TITLE = 100
_DELIMITERS = "\t;|, "


def is_wide(head: bytes) -> bool:
    """Whether one of a text's first lines has enough cells for a record, or a list of as many values."""
    head = head.replace(b"\0", b"")
    lines = head.splitlines()[:_HEAD_LINES]
    if any(len(re.findall(rb"[\t;,|]|\d +(?=[-\d])", line)) >= FEWEST_SAMPLES for line in lines):
        return True
    return any(_is_list(text.decode("latin-1")) for text in re.findall(rb'\[[^\]"]*', head))


def read_rows(path: Path, wanted: Sequence[str] = ()) -> Table | None:
    """None if the rows cannot be records. `wanted` are titles of columns of lists."""
    if not is_wide(read_bytes(path, 0, HEAD_BYTES)):
        return None
    lines = _first_lines(path, _HEAD_LINES)
    for delimiter in _DELIMITERS[:-1]:
        if (start := _header_above_lists(lines, delimiter)) is not None:
            rows = _split(path, delimiter)
            notes, titles = list(islice(rows, start)), next(rows)
            return _with_notes(_from_lists(titles, _body(rows, titles), wanted), notes)
    for delimiter in _DELIMITERS:
        head = list(_parse(lines, delimiter, is_strict=False))
        if (start := next((line for line, row in enumerate(head) if _is_long(row)), None)) is not None:
            break
    else:
        return None
    rows = _split(path, delimiter)
    if _is_header(head[start]):
        notes, titles = list(islice(rows, start)), next(rows)
        table = _from_titled(titles, _body(rows, titles))
    else:  # the first records may be blank or short
        start = max((line + 1 for line in range(start) if _is_note(head[line])), default=0)
        while start and not any(head[start]):
            start += 1
        notes = list(islice(rows, start))
        table = _from_untitled(_body(rows, None))
    return table and _with_notes(table, notes)


def read_columns(path: Path) -> Table:
    """A table with a record in each column, as one with a record in each row."""
    lines = _first_lines(path, 4 * _HEAD_LINES)
    by_rows = (delimiter for delimiter in _DELIMITERS if lines[-1].count(delimiter) >= FEWEST_SAMPLES)
    delimiter = next(by_rows, None) or find_layout([line.rstrip("\r\n") for line in lines]).delimiter
    rows = [row for row in _split(path, delimiter) if row]
    width = mode(map(len, rows[: len(lines)]))
    notes = list(takewhile(lambda row: _is_above_columns(row, width), rows))
    first, *rest = rows[len(notes) :]
    if len(first) == width - 1:  # R gives its names of rows no title
        first = ["", *first]
    body = [row for row in rest if row != first or not _is_note(first[-1:])]
    body = [row for row in body if not _is_comment(row)]
    columns = [column for column in zip_longest(first, *body, fillvalue="") if any(column)]
    has_titles = any(_is_title(*column[:2]) for column in columns if len(column) > 1)
    table = _from_untitled(columns, least_leading=int(has_titles))
    return _with_notes(table._replace(left_out=lines_of_text(len(rest) - len(body))), notes)


def _from_untitled(rows: Iterable[Row], least_leading: int = 0) -> Table:
    """Each row has its own length, so what follows the samples is counted from its end."""
    rows = map(_without_empty_end, rows)
    head = list(islice(rows, ROWS_LOOKED_AT))
    leading, trailing = count_other_ends(head)
    leading = max(leading, least_leading)
    columns = [TextColumn("", place, []) for place in range(leading)]
    columns += [TextColumn("", max(map(len, head)) - back, []) for back in range(trailing, 0, -1)]
    records: list[Record] = []
    n_notes = 0
    for row in chain(head, rows):
        if not leading and _is_note(row):
            n_notes += 1
            continue
        row = [*row, *[""] * (leading + trailing - len(row))]
        stop = len(row) - trailing
        for column, cell in zip(columns, [*row[:leading], *row[stop:]], strict=True):
            column.cells.append(cell.strip())
        records.append(_or_blank(as_samples(row[leading:stop], leading)))
    return Table(records, [""], columns, False, {}, lines_of_text(n_notes))


def _from_titled(titles: Row, rows: Iterator[Row]) -> Table | None:
    head = list(islice(rows, ROWS_LOOKED_AT))
    titles = _without_empty_end([clean(title) for title in titles])
    widths = [len(_without_empty_end(row)) for row in head if _is_long(row)]
    if widths and np.median(widths) == len(titles) + 1:  # R gives its names of rows no title
        titles = ["", *titles]
    if (
        sorted_columns := sort_columns(titles, [row for row in head if len(row) >= len(titles)] or head)
    ) is None:
        return None
    leads, others, left_out = sorted_columns
    last_sample = max(map(max, leads.values()))
    columns = [TextColumn(titles[place], place, []) for place in others]
    records: list[Record] = []
    n_notes = 0
    for row in chain(head, rows):
        if 0 not in others and _is_note(row):
            n_notes += 1
            continue
        cells = [*row, *[""] * (len(titles) - len(row))]
        for column in columns:
            column.cells.append(cells[column.place].strip())
        # In a row of another width, no cell after the samples could be told from one.
        is_misaligned = any(row[len(titles) :]) or (len(row) < len(titles) and last_sample + 1 < len(titles))
        if is_misaligned and _is_long(row):
            records.append(
                f"has {len(row):,} cells in its row, and the header has {len(titles):,}. "
                "Pad it with empty cells, and put quotation marks round a text that holds the separator."
            )
        else:
            samples = [as_samples([cells[place] for place in lead], lead[0]) for lead in leads.values()]
            records.append(_or_blank(join_leads(samples)))
    return Table(records, list(leads), columns, True, {}, (*left_out, *lines_of_text(n_notes)), titles)


def _from_lists(titles: Row, rows: Iterator[Row], wanted: Sequence[str]) -> Table:
    titles = [clean(title) for title in titles]
    head = list(islice(rows, _HEAD_LINES))
    sizes = {
        place: len(cell) for row in head for place, cell in enumerate(row[: len(titles)]) if _is_list(cell)
    }
    places = list(sizes)
    chosen = [places[n] for n in choose_lists([titles[place] for place in places], [*sizes.values()], wanted)]
    columns = [TextColumn(title, place, []) for place, title in enumerate(titles) if place not in places]
    records: list[Record] = []
    for row in chain(head, rows):
        cells = [*row, *[""] * (len(titles) - len(row))]
        for column in columns:
            column.cells.append(cells[column.place].strip())
        records.append(_or_blank(join_leads([_list_samples(cells[place]) for place in chosen])))
    left_out = tuple(titles[place] for place in places if place not in chosen)
    return Table(records, [titles[place] for place in chosen], columns, True, {}, left_out)


def _list_samples(cell: str) -> Record:
    """A list as Python or NumPy prints it, or a list of such lists."""
    if "..." in cell:
        return "has a list that was shortened to '...' when it was saved. Save the table as Parquet."
    cell = re.sub(r"np\.\w+|array|dtype=\w+", "", cell)
    lists = re.split(r"\]\)?[\s,]*\(?\[", cell)
    return join_leads([as_samples(re.findall(r"[^\s,;\[\](){}]+", values)) for values in lists])


def _header_above_lists(lines: list[str], delimiter: str) -> int | None:
    """The header's line, if some cell below it holds a whole record."""
    rows = list(_parse(lines, delimiter, is_strict=False))
    line = next((line for line, row in enumerate(rows) if any(map(_is_list, row))), 0)
    if not line or _is_long(rows[line]):
        return None
    if len(rows[line]) == 1 and f'"{rows[line][0]}"' not in "".join(lines):  # a row with another separator
        return None
    alike = [above for above in range(line) if len(rows[above]) == len(rows[line])]
    start = max(alike, key=lambda above: sum(map(_has_letter, rows[above])), default=None)
    return None if start is None or max(map(len, rows[start])) > _LONGEST_TITLE else start


def _has_letter(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _is_list(cell: str) -> bool:
    values = re.findall(r"(?:\d|nan)\.?\)?[\s,;]", cell[:HEAD_BYTES])
    return len(values) >= FEWEST_SAMPLES or bool(re.match(r"\[[^a-df-z]*\d[\s,]+\.\.\.[\s,]", cell))


def _first_lines(path: Path, count: int) -> list[str]:
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "Save it as .npy or HDF5.")
    with open_text(path) as file:
        return list(islice(file, count))


def _split(path: Path, delimiter: str) -> Iterator[list[str]]:
    with open_text(path) as file:
        yield from _parse(file, delimiter, is_strict=True)


def _parse(lines: Iterable[str], delimiter: str, is_strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_TEXT_BYTES)  # a cell may hold a whole record
    reader = csv.reader(map(_trimmed, lines), delimiter=delimiter, skipinitialspace=True, strict=is_strict)
    first_line = 1
    try:
        for row in reader:
            yield row
            first_line = reader.line_num + 1
    except csv.Error:
        raise FewbeatError(
            f"line {first_line} has a quotation mark that is not closed at the end of its cell. Correct it."
        ) from None


def _trimmed(line: str) -> str:
    """Without what pads a file, or the brackets round a row that was printed as a list."""
    line = line.rstrip(" \0\x1a\n")
    is_bracketed = line.startswith("[") and line.endswith("]")
    return (line.strip("[] ") if is_bracketed else line) + "\n"


def _body(rows: Iterator[Row], titles: Row | None) -> Iterator[Row]:
    """Every row that may be a record. An empty line is one, unless it ends the file or follows every row."""
    head = list(islice(rows, _HEAD_LINES))
    is_double_spaced = len(head) >= _LINES_OF_A_PATTERN and not (any(head[::2]) and any(head[1::2]))
    waiting = 0
    for row in chain(head, rows):
        if not row:
            waiting += 1
        elif row != titles and not _is_comment(row):
            yield from [[]] * (waiting // 2 if is_double_spaced else waiting)
            yield row
            waiting = 0


def _with_notes(table: Table, notes: Sequence[Row]) -> Table:
    """The lines above a table may state its rate and its unit."""
    lines = [" ".join(filter(None, row)) for row in notes if any(row)]
    found = {"fs": noted_rate(lines), "unit": noted_unit(lines)}
    stated: Variables = {name: np.array(value) for name, value in found.items() if value}
    return table._replace(stated=stated, left_out=(*table.left_out, *lines_of_text(len(lines) - len(stated))))


def _is_header(row: Row) -> bool:
    """Titles are words, or count up."""
    middle = row[len(row) // 4 : -len(row) // 4][:FEWEST_SAMPLES]
    kinds = [cell_kind(clean(cell)) for cell in middle if re.search(r"[^\W\d]|:", cell)]
    if kinds.count("text") + kinds.count("clock") > len(middle) / 2:
        return True
    values = as_samples(middle)
    steps = np.zeros(1) if isinstance(values, str) else np.diff(values[0])
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.3))


def _is_title(cell: str, below: str) -> bool:
    """A word at the top of a column. NA is one too, unless a gap goes on below it."""
    kind = cell_kind(clean(cell))
    return kind == "text" or (kind == "missing" and _has_letter(cell) and cell not in (below, "nan", "NaN"))


def _is_long(row: Row) -> bool:
    return len(row) - row.count("") >= FEWEST_SAMPLES


def _is_note(row: Row) -> bool:
    return bool(row) and not _is_long(row) and cell_kind(clean(row[0])) in ("text", "clock")


def _is_comment(row: Row) -> bool:
    return bool(re.match(COMMENT, row[0])) and " " in row[0] and not any(row[1:])


def _is_above_columns(row: Row, width: int) -> bool:
    n_cells, lines = len(_without_empty_end(row)), [" ".join(row)]
    if n_cells <= 2 and (noted_rate(lines) or noted_unit(lines)):
        return True
    return n_cells <= width / 2 and (not n_cells or cell_kind(clean(row[0])) == "text")


def _without_empty_end(row: Row) -> Row:
    stop = len(row)
    while stop and not row[stop - 1]:
        stop -= 1
    return row[:stop]


def _or_blank(record: Record) -> Record:
    return record if isinstance(record, str) or np.isfinite(record).any() else NO_SAMPLES
