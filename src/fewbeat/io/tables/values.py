"""The values of a text table. pandas reads them a block at a time, once other lines are out of its way."""

import io
import re
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.tables.cells import MISSING, cell_kind, clean, is_decimal_mark, numbers, split_line
from fewbeat.io.tables.layout import COMMENT, NO_NUMBERS, Layout

_BLOCK_CHARACTERS = 2**22
_FOOTER_CHARACTERS = 2**12
_GAP_ROWS = 3  # so many empty rows in a run are missing samples, and fewer are spacing


def read_values(file: TextIO, layout: Layout) -> Any:
    """A DataFrame of the columns that may be a lead or a clock, under their indices."""
    import pandas as pd

    types: dict[int, type] = {}
    for column, (kind, (role, name, _)) in enumerate(zip(layout.kinds, layout.titles, strict=True)):
        is_lead_column = role == "signal" and is_lead(name or "")
        is_other = role == "signal" and (kind == "text" or is_other_signal(name or ""))
        if is_lead_column or not (is_other or kind == "missing"):
            types[column] = float if is_lead_column or kind == "number" else object
    file.seek(0)
    frames, following, is_last, line = [], "", False, len(list(islice(file, len(layout.above))))
    while float in types.values() and not is_last:
        block = "".join(["\n", following, file.read(_BLOCK_CHARACTERS), file.readline()])
        is_last = len(following := file.read(_FOOTER_CHARACTERS)) < _FOOTER_CHARACTERS
        block = _without_footer(block + following, layout) if is_last else block
        if len(layout.kinds) == 1 and "\n" * 4 in block:  # a spreadsheet saves an empty cell as an empty line
            block = re.sub(r"\n\n\n\n+", lambda run: "\nNaN" * (len(run[0]) - 1) + "\n", block)
        with suppress(pd.errors.EmptyDataError):
            frames.append(_read_block(block, line, layout, types))
        line += block.count("\n") - 1
    if not frames:
        raise FewbeatError(NO_NUMBERS)
    return pd.concat(frames, ignore_index=True)


def _read_block(block: str, line: int, layout: Layout, types: dict[int, type]) -> Any:
    import pandas as pd

    delimiter, numeric = layout.delimiter, [column for column in types if types[column] is float]
    mark = "," if delimiter != "," and "," in block else "."
    sep = r"\s+" if delimiter == " " else delimiter
    parse = partial(
        pd.read_csv, sep=sep, header=None, skipinitialspace=" " in block, na_values=MISSING, decimal=mark
    )

    def as_it_is(block: str, columns: list[int] | None) -> Any:
        with suppress(ValueError, KeyError):  # then some cell or row is unusual
            frame = parse(io.BytesIO(block.encode()), usecols=columns, low_memory=False)
            is_clear = frame.shape[1] <= len(layout.kinds) and (
                mark not in block or is_decimal_mark(mark, block)
            )
            return frame[list(types)] if is_clear and frame[numeric].to_numpy().dtype.kind in "if" else None

    if (frame := as_it_is(block, None)) is not None and frame[numeric[-1]].notna().all():
        return frame
    tidy = _without_notes(block, layout)
    if frame is None or tidy != block:
        frame = as_it_is(tidy, list(types))
    if frame is None or tidy.count(delimiter) != len(frame) * (len(layout.kinds) - 1):
        _check_rows(tidy, line, layout, numeric, only_widths=frame is not None)
    if frame is not None:
        return frame
    frame = parse(io.StringIO(tidy), usecols=list(types), dtype=object).fillna("").map(clean)
    context = "\n".join(frame[numeric].to_numpy().ravel())
    try:
        return frame.apply(lambda cells: numbers(cells.tolist(), context) if cells.name in numeric else cells)
    except ValueError:
        raise FewbeatError(
            "has values such as 1,234, whose mark may be a decimal one or a thousands separator. "
            "Save the numbers without thousands separators, or all with decimals."
        ) from None


def _without_footer(block: str, layout: Layout) -> str:
    """Below the values there may be empty rows, notes, totals, or a line that was cut off."""
    lines = block.rstrip("\0\x1a\n").rsplit("\n", 20)
    if set(layout.kinds[len(split_line(lines[-1], layout.delimiter)) :]) - {"missing"} and len(lines) > 1:
        lines.pop()
    while len(lines) > 1:
        cells = split_line(lines[-1], layout.delimiter)
        if any(cells) and cell_kind(cells[0]) in ("number", "clock", "missing", layout.kinds[0]):
            break
        lines.pop()
    return "\n".join(lines)


def _without_notes(block: str, layout: Layout) -> str:
    """Blank comments, repeated headers and spacing, so that the other lines keep their numbers."""
    has_clock = any(title.kind in ("time", "numbering") for title in layout.titles)
    repeated = "".join(f"|{re.escape(line)}" for line in layout.above[-3:] if re.search(r"[^\W\d]", line))
    empty = rf'[ "]*[{layout.delimiter}][{layout.delimiter} "]*(?![^\n])'

    def blank(run: re.Match[str]) -> str:
        is_gap = run[1] is None and not has_clock and run.end() < len(block) and len(layout.kinds) > 1
        return run[0] if is_gap and run[0].count("\n") >= _GAP_ROWS else "\n" * run[0].count("\n")

    return re.sub(rf"\n(?![-\d])(?:({COMMENT}{repeated})(?![^\n])|{empty}(?:\n{empty})*)", blank, block)


def _check_rows(block: str, first: int, layout: Layout, numeric: list[int], only_widths: bool) -> None:
    width = len(layout.kinds)
    for number, line in enumerate(block.split("\n"), first):
        if not line.strip() or (
            only_widths and len(line.split(layout.delimiter.strip(" ") or None)) == width
        ):
            continue
        cells = split_line(line, layout.delimiter)
        if re.match("[^#]", "".join(cells[width:])) or len(cells) <= numeric[-1]:
            raise FewbeatError(
                f"line {number} has {len(cells)} values where the other rows have {width}. "
                "Correct or remove that line."
            )
        if odd := [column for column in numeric if cell_kind(cells[column]) in ("text", "clock")]:
            raise FewbeatError(
                f"line {number} has text in column {odd[0] + 1}. Put a number there, or leave the cell empty."
            )
