"""The values of a text table. pandas reads them a block at a time, once other lines are out of its way."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.tables.cells import MISSING, cell_kind, clean, is_decimal_mark, numbers, split_line
from fewbeat.io.tables.layout import COMMENT, NO_NUMBERS, Layout
from fewbeat.io.tables.titles import AS_RECORDS
from fewbeat.io.text import listed

_BLOCK_CHARACTERS = 2**22
_FOOTER_CHARACTERS, _FOOTER_LINES = 2**12, 20
_GAP_ROWS = 3  # so many empty rows in a run are missing samples, and fewer are spacing


class Values(NamedTuple):
    frame: Any  # the columns that may be a lead or a clock, under their indices
    other_lines: int  # comments, footers and repeated headers
    repeats_header: bool


def read_values(file: TextIO, layout: Layout) -> Values:
    import pandas as pd

    types = _column_types(layout)
    if float not in types.values():
        names = listed(title.name for title in layout.titles if title.name)
        raise FewbeatError(f"has no column of ECG values among {names}. {AS_RECORDS}")
    frames, other_lines, repeats_header = [], [], False
    first_line = len(layout.above)
    for block, footer in _blocks(file, layout):
        tidy, notes = _without_notes(block, layout)
        if tidy.strip():
            frames.append(_read_block(tidy, first_line, layout, types))
        other_lines += notes + footer
        repeats_header |= any(not re.match(COMMENT, note) for note in notes)
        first_line += block.count("\n") - 1
    if not frames:
        raise FewbeatError(NO_NUMBERS)
    n_other_lines = sum(bool(re.search(r"\w", line)) for line in other_lines)
    return Values(pd.concat(frames, ignore_index=True), n_other_lines, repeats_header)


def _column_types(layout: Layout) -> dict[int, type]:
    types: dict[int, type] = {}
    for column, (kind, title) in enumerate(zip(layout.kinds, layout.titles, strict=True)):
        is_signal, name = title.kind == "signal", title.name or ""
        if is_signal and is_lead(name):
            types[column] = float
        elif kind != "missing" and not (is_signal and (kind == "text" or is_other_signal(name))):
            types[column] = float if kind == "number" else object
    return types


def _blocks(file: TextIO, layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """Whole lines, each after a line break, and with the last block the lines of the footer."""
    file.seek(0)
    for _ in islice(file, len(layout.above)):
        pass
    ahead, is_last = "", False
    while not is_last:
        block = "".join(["\n", ahead, file.read(_BLOCK_CHARACTERS), file.readline()])
        ahead = file.read(_FOOTER_CHARACTERS)
        is_last = len(ahead) < _FOOTER_CHARACTERS
        block, footer = _split_footer(block + ahead, layout) if is_last else (block, [])
        if len(layout.kinds) == 1:  # a spreadsheet saves an empty cell as an empty line
            block = re.sub(r"\n\n\n\n+", lambda run: "\nNaN" * (len(run[0]) - 1) + "\n", block)
        yield block, footer


def _split_footer(block: str, layout: Layout) -> tuple[str, list[str]]:
    """Below the values there may be empty rows, notes, totals, or a line that was cut off."""
    lines, footer = block.rstrip("\0\x1a\n").rsplit("\n", _FOOTER_LINES), []
    absent_kinds = layout.kinds[len(split_line(lines[-1], layout.delimiter)) :]
    if set(absent_kinds) - {"missing"} and len(lines) > 1:
        footer.append(lines.pop())
    while len(lines) > 1:
        cells = split_line(lines[-1], layout.delimiter)
        if any(cells) and cell_kind(cells[0]) in ("number", "clock", "missing", layout.kinds[0]):
            break
        footer.append(lines.pop())
    return "\n".join(lines), footer


def _without_notes(block: str, layout: Layout) -> tuple[str, list[str]]:
    """Comments, repeated headers and spacing become empty lines, so that the others keep their numbers."""
    has_clock = any(title.kind in ("time", "numbering") for title in layout.titles)
    headers = [re.escape(line) for line in layout.above[-3:] if re.search(r"[^\W\d]", line)]
    note = "|".join([COMMENT, *headers])
    empty_row = rf'[ "]*[{layout.delimiter}][{layout.delimiter} "]*(?![^\n])'
    notes = []

    def blank(run: re.Match[str]) -> str:
        n_lines = run[0].count("\n")
        if run["note"] is not None:
            notes.append(run["note"])
        elif n_lines >= _GAP_ROWS and not has_clock and run.end() < len(block) and len(layout.kinds) > 1:
            return run[0]
        return "\n" * n_lines

    lines = rf"\n(?![-\d])(?:(?P<note>{note})(?![^\n])|{empty_row}(?:\n{empty_row})*)"
    return re.sub(lines, blank, block), notes


def _read_block(block: str, first_line: int, layout: Layout, types: dict[int, type]) -> Any:
    import pandas as pd

    delimiter = layout.delimiter
    numeric = [column for column, kind in types.items() if kind is float]
    decimal = "," if delimiter != "," and "," in block else "."
    dialect = {"sep": r"\s+" if delimiter == " " else delimiter, "skipinitialspace": True}
    table = {"header": None, "usecols": list(types), "na_values": MISSING, "low_memory": False}
    try:
        frame = pd.read_csv(io.StringIO(block), decimal=decimal, **dialect, **table)
        are_numbers = frame[numeric].to_numpy().dtype.kind in "if"
    except ValueError:  # the first row is too short
        are_numbers = False
    if are_numbers and (decimal not in block or is_decimal_mark(decimal, block)):
        if block.count(delimiter) != len(frame) * (len(layout.kinds) - 1):
            _check_rows(block, first_line, layout, numeric, only_widths=True)
        return frame
    # Some number is written in a way that pandas does not know, or is no number.
    _check_rows(block, first_line, layout, numeric, only_widths=False)
    frame = pd.read_csv(io.StringIO(block), dtype=object, **dialect, **table).fillna("").map(clean)
    context = "\n".join(frame[numeric].to_numpy().ravel())
    try:
        for column in numeric:
            frame[column] = numbers(frame[column].tolist(), context)
    except ValueError:
        raise FewbeatError(
            "has values such as 1,234, whose mark may be a decimal one or a thousands separator. "
            "Save the numbers without thousands separators, or all with decimals."
        ) from None
    return frame


def _check_rows(block: str, first_line: int, layout: Layout, numeric: list[int], only_widths: bool) -> None:
    width, separator = len(layout.kinds), layout.delimiter.strip(" ") or None
    openings = {split_line(line, layout.delimiter)[0] for line in layout.above}
    for number, line in enumerate(block.split("\n"), first_line):
        if not line.strip() or (only_widths and len(line.split(separator)) == width):
            continue
        cells = split_line(line, layout.delimiter)
        if cells[0] in openings and cell_kind(cells[0]) == "text":
            raise FewbeatError(
                f"holds several blocks: line {number} starts another header. Save each block as a file."
            )
        has_extra_cells = re.match("[^#]", "".join(cells[width:]))  # a comment may follow the values
        if has_extra_cells or len(cells) <= numeric[-1]:
            raise FewbeatError(
                f"line {number} has {len(cells)} values where the other rows have {width}. "
                "Correct or remove that line."
            )
        if odd := [column for column in numeric if cell_kind(cells[column]) in ("text", "clock")]:
            raise FewbeatError(
                f"line {number} has text in column {odd[0] + 1}. Put a number there, or leave the cell empty."
            )
