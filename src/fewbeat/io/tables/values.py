"""The rows of a text table, read a block at a time."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TextIO

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.tables.cells import (
    ONE_COLUMN,
    WHITESPACE,
    AmbiguousNumber,
    cell_kind,
    clock_seconds,
    is_comment,
    is_decimal_mark,
    numbers,
    split_line,
)
from fewbeat.io.tables.columns import check_one_group
from fewbeat.io.tables.layout import Layout

_BLOCK_CHARACTERS = 2**22
_FOOTER_LINES = 20
_BLANK_ROWS = 3  # more empty rows in a run are missing samples, fewer are spacing


def read_values(file: TextIO, layout: Layout) -> dict[int, Floats]:
    """The values of each column that may be a lead or a clock, by its index."""
    wanted = [column for column in range(len(layout.kinds)) if _is_wanted(layout, column)]
    if not wanted:
        raise FewbeatError("has no column of ECG values. Give each lead a column of numbers.")
    above = {line.strip() for line in islice(file, layout.first_row) if re.search(r"[^\W\d]", line)}
    blocks = [
        values
        if (values := _plain_block(lines, layout, wanted)) is not None
        else _any_block(lines, number, layout, wanted, above, is_last)
        for number, lines, is_last in _blocks(file, layout.first_row + 1)
    ]
    return {column: np.concatenate([block[place] for block in blocks]) for place, column in enumerate(wanted)}


def _is_wanted(layout: Layout, column: int) -> bool:
    kind, title = layout.kinds[column], layout.titles[column]
    if kind in ("text", "missing"):
        return title.kind == "signal" and is_lead(title.name or "")
    return title.kind != "signal" or not is_other_signal(title.name or "")


def _blocks(file: TextIO, number: int) -> Iterator[tuple[int, list[str], bool]]:
    """(first line's number, lines, whether the last). A short remainder joins the block before it."""
    lines = file.readlines(_BLOCK_CHARACTERS)
    while lines:
        following = file.readlines(_BLOCK_CHARACTERS)
        if len(following) <= _FOOTER_LINES:
            lines, following = lines + following, file.readlines(_BLOCK_CHARACTERS)
        yield number, lines, not following
        number, lines = number + len(lines), following


def _plain_block(lines: list[str], layout: Layout, wanted: list[int]) -> Floats | None:
    """Most files are plain rows of numbers, which NumPy reads ten times as fast. None for any other."""
    text, delimiter = "".join(lines), layout.delimiter
    marks = [mark for mark in ".," if mark != delimiter and mark in text]
    if len(marks) > 1 or any(not is_decimal_mark(mark, text) for mark in marks) or not text.strip():
        return None
    whole_rows = all(kind == "number" for kind in layout.kinds) and len(wanted) == len(layout.kinds)
    separators = 0 if delimiter in (WHITESPACE, ONE_COLUMN) else len(lines) * (len(layout.kinds) - 1)
    if not whole_rows and ('"' in text or delimiter == WHITESPACE or text.count(delimiter) != separators):
        return None
    if any(
        t.kind == "grouping" and kind == "text" for t, kind in zip(layout.titles, layout.kinds, strict=True)
    ):
        return None
    try:
        values = np.loadtxt(
            text.replace(",", ".").splitlines() if marks == [","] else lines,
            delimiter=None if delimiter in (WHITESPACE, ONE_COLUMN) else delimiter,
            usecols=None if whole_rows else wanted,
            comments=None,
            ndmin=2,
        )
    except ValueError:
        return None
    return values.T if values.shape[1] == len(wanted) else None


def _any_block(
    lines: list[str], first_number: int, layout: Layout, wanted: list[int], above: set[str], is_last: bool
) -> Floats:
    rows = {
        number: split_line(line, layout.delimiter)
        for number, line in enumerate(lines, first_number)
        if line.strip() and line.strip() not in above and not is_comment(line)
    }
    if is_last:
        _drop_footer(rows, layout, wanted)
    _drop_spacing(rows, has_clock=any(title.kind in ("time", "numbering") for title in layout.titles))
    for number, cells in rows.items():
        if problem := _problem(cells, layout, wanted):
            raise FewbeatError(f"line {number} {problem}")
        cells += [""] * (len(layout.kinds) - len(cells))
    columns = [[cells[column] for cells in rows.values()] for column in range(len(layout.kinds))]
    for title, kind, cells in zip(layout.titles, layout.kinds, columns, strict=True):
        if title.kind == "grouping" and kind == "text":
            check_one_group(title, len(set(cells)), len(cells))
    context = "\n".join("\n".join(columns[column]) for column in wanted if layout.kinds[column] != "clock")
    try:
        return np.array(
            [
                clock_seconds(columns[c]) if layout.kinds[c] == "clock" else numbers(columns[c], context)
                for c in wanted
            ]
        )
    except AmbiguousNumber as error:
        number = next(number for number, cells in rows.items() if str(error) in cells)
        raise FewbeatError(
            f"line {number} has the value {error}, whose mark may be a decimal one or a thousands separator. "
            "Save the numbers without thousands separators, or all with decimals."
        ) from None


def _problem(cells: Sequence[str], layout: Layout, wanted: list[int]) -> str | None:
    width = len(layout.kinds)
    if any(cells[width:]) or (
        len(cells) <= wanted[-1] and layout.kinds[len(cells)] != "missing" and any(cells)
    ):
        return f"has {len(cells)} values where the other rows have {width}. Correct or remove that line."
    for column in wanted:
        expected = "clock" if layout.kinds[column] == "clock" else "number"
        if column < len(cells) and cell_kind(cells[column]) not in (expected, "missing"):
            return f"has text in column {column + 1}. Put a number there, or leave the cell empty."
    return None


def _drop_footer(rows: dict[int, list[str]], layout: Layout, wanted: list[int]) -> None:
    """Below the values there may be empty rows, notes, totals, or a line that was cut off."""
    for dropped, (number, cells) in enumerate(reversed(list(rows.items()))):
        is_note = cell_kind(cells[0]) == "text" and layout.kinds[0] != "text"
        is_cut = dropped == 0 and len(cells) < len(layout.kinds) and _problem(cells, layout, wanted)
        if any(cells) and (dropped > _FOOTER_LINES or not (is_note or is_cut)):
            break
        del rows[number]


def _drop_spacing(rows: dict[int, list[str]], has_clock: bool) -> None:
    empty = np.array([number for number, cells in rows.items() if not any(cells)], dtype=np.int64)
    for run in np.split(empty, np.flatnonzero(np.diff(empty) > 1) + 1):
        if len(run) and (has_clock or (len(run) < _BLANK_ROWS and len(rows[run[0]]) > 1)):
            for number in run:
                del rows[number]
