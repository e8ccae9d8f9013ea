"""Tables about records (labels and metadata), from CSV, TSV, xlsx or a DataFrame. Every cell is text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from fewbeat.core.errors import FewbeatError
from fewbeat.io.output import unguard
from fewbeat.io.source import MAX_DOCUMENT_BYTES, check_size, read_bytes
from fewbeat.io.text import as_text, encoding_of, plain

# What each column may be called, best first, without case, spaces or punctuation.
_TITLES = {
    "record": ("record", "recordid", "recordname", "records", "recording", "filename", "file", "path", "id"),
    "label": ("label", "labels", "class"),
    "patient": ("patient", "patientid", "subject", "subjectid"),
    "start_s": ("starts", "start", "startsec", "startseconds"),
    "end_s": ("ends", "end", "endsec", "endseconds"),
}
_INVISIBLE = re.compile("[\0\x1a\u200b\u200e\u200f\ufeff]|\x1b\\[[\\d;]*m")  # left by exports and copying
_HEADER_WITHIN = 50  # rows


def read_sheet(source: Any, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Find the header that has the `required` columns, below any title, and read the rows under it.

    Each is its line number and its cells: known columns under their standard names, the others as titled.
    """
    first_line: list[str] = []
    for grid in _grids(source):
        for index, row in enumerate(grid[:_HEADER_WITHIN]):
            if set(required) <= set(columns := _column_names(row)) and (len(row) > 1 or len(required) > 1):
                return list(_rows(grid, index, columns))
        first_line = max(first_line, next((row for row in grid if any(row)), []), key=len)
    if not first_line:
        raise FewbeatError(f"is empty. It needs the columns {', '.join(required)} and a row for each record.")
    raise FewbeatError(
        f"needs a header row with the columns {' and '.join(required)}, but starts with "
        f"{', '.join(first_line)[:80]!r}. Add the header, or rename the columns."
    )


def _grids(source: Any) -> Iterator[list[list[str]]]:
    """Each way of seeing the source as rows of cells: one for each delimiter, or for each worksheet."""
    if not isinstance(source, Path):
        frame = source.reset_index() if source.index.name and source.index.name not in source else source
        cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        yield _as_text([frame.columns, *cells])
        return
    check_size(source.stat().st_size, MAX_DOCUMENT_BYTES, "Keep only the columns that are needed.")
    head = read_bytes(source, 0, 4) if source.is_file() else b""
    if head == b"PK\3\4":
        yield from _worksheets(source)
    elif head == b"\xd0\xcf\x11\xe0":
        raise FewbeatError("is an old or password-protected Excel file. Save it as plain .xlsx or as CSV.")
    else:
        text = _INVISIBLE.sub("", (data := source.read_bytes()).decode(encoding_of(data)))
        # A spreadsheet that did not know the separator saves each row as one quoted cell.
        for unquoted, delimiter in product((text, re.sub(r'(?m)^"([^"]*)"(?=\r?$)', r"\1", text)), "\t;,|"):
            rows = csv.reader(io.StringIO(unquoted, newline=None), delimiter=delimiter, skipinitialspace=True)
            try:
                yield [[unguard(cell.strip()) for cell in row] for row in rows]
            except csv.Error:
                raise FewbeatError("has a quotation mark that is never closed. Remove or close it.") from None


def _worksheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_size(size, 5 * MAX_DOCUMENT_BYTES, "Save the one sheet as CSV.")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # notes on styles
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = sorted(book.worksheets, key=lambda sheet: sheet is not book.active)
        for sheet in sheets:
            sheet.reset_dimensions()  # some writers state them wrongly
        return [_as_text(sheet.iter_rows(values_only=True)) for sheet in sheets]


def _as_text(rows: Iterable[Iterable[object]]) -> list[list[str]]:
    return [list(map(as_text, row)) for row in rows]


def _column_names(row: list[str]) -> list[str]:
    names, titles = list(row), [plain(title) for title in row]
    for name, spellings in _TITLES.items():
        if title := next((title for title in spellings if title in titles), None):
            names = [name if given == title else old for given, old in zip(titles, names, strict=True)]
    return names


def _rows(grid: list[list[str]], header: int, columns: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise FewbeatError(f"has two columns called {repeated[0]}. Remove or rename one.")
    width = max(index for index, name in enumerate(columns) if name) + 1
    for line, row in enumerate(grid[header + 1 :], start=header + 2):
        if not any(row) or row == grid[header] or (row[0].startswith("#") and not any(row[1:])):
            continue
        if any(row[max(width, len(columns)) :]):
            raise FewbeatError(
                f"line {line} has more cells than the header. Put quotation marks round a cell that holds "
                "the separator, and give a second label a row of its own."
            )
        cells = dict.fromkeys(columns, "") | dict(zip(columns, row, strict=False))
        cells.pop("", None)
        if any("\n" in cells.get(name, "") for name in _TITLES):
            raise FewbeatError(
                f"line {line} has a line break or an unclosed quotation mark in a cell. Remove it."
            )
        yield line, cells
