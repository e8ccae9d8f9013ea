"""Working out a text table's layout from its first lines: its separator, columns and first values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fewbeat.core.errors import FewbeatError
from fewbeat.io.source import check_channel_count
from fewbeat.io.tables.cells import ONE_COLUMN, WHITESPACE, Kind, cell_kind, is_comment, split_line
from fewbeat.io.tables.header import is_clear_header, is_note, is_numbered_header, read_titles
from fewbeat.io.tables.titles import Title

_SAMPLE_LINES = 60
_HEADER_WITHIN = 40  # lines
_DIGIT = re.compile(r"\d")
_NO_NUMBERS = "holds no rows of numbers. Give each lead a column, with a row for each sample."


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int  # the index of the first line of values
    kinds: list[Kind]
    titles: list[Title]
    fs: float | None = None


def find_layout(lines: Sequence[str]) -> Layout:
    filled = [line for line in lines if _DIGIT.search(line) and not line.lstrip().startswith("#")]
    later = filled[len(filled) // 2 :]  # past any notes at the top
    sample = later[:: 1 + len(later) // _SAMPLE_LINES]
    if not sample:
        raise FewbeatError(_NO_NUMBERS)
    delimiter = _delimiter(sample, lines)
    rows = [split_line(line, delimiter) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    check_channel_count(width)
    kinds = [_column_kind(cells) for cells in zip(*(row for row in rows if len(row) == width), strict=True)]
    if "number" not in kinds:
        raise FewbeatError(_NO_NUMBERS)
    first = _first_row(lines, delimiter, kinds)
    above = [line for line in lines[:first] if re.search(r"\w", line)]
    starts = [split_line(line, delimiter)[0] for line in lines[first : first + 3]]
    numbered_rows = starts in (["0", "1", "2"], ["1", "2", "3"]) and (
        starts[0] == "1" or delimiter == WHITESPACE
    )
    titles, fs = read_titles(above, delimiter, kinds, numbered_rows)
    kinds += ["missing"] * (len(titles) - width)
    return Layout(delimiter, first, kinds, titles, fs)


def _column_kind(cells: Sequence[str]) -> Kind:
    counts = Counter(map(cell_kind, cells))
    del counts["missing"]
    if counts["text"] > 2 and 10 * counts["number"] > counts["text"]:
        return "number"  # so that the odd cells are reported, not the whole column passed over
    return counts.most_common(1)[0][0] if counts else "missing"


def _delimiter(sample: Sequence[str], lines: Sequence[str]) -> str:
    unquoted = [re.sub(r'"[^"]*"', "0", line.strip(" \r\n")) for line in sample]

    def usual(pattern: str) -> bool:
        return 2 * sum(map(bool, map(re.compile(pattern).search, unquoted))) > len(unquoted)

    for delimiter in ("\t", ";", "|"):
        if usual(re.escape(delimiter)):
            return delimiter
    if usual(r"^[^\s,]+(?:,\d+)?(?: +[^\s,:]+(?:,\d+)?)+$") and not usual("[A-DF-MO-Z]"):
        return WHITESPACE
    if not usual(","):
        return WHITESPACE if usual(r"\S +\S") else ONE_COLUMN
    is_one_number = usual(r"^[-+−]?[\d.]+,\d+(?:[eE][-+]?\d+)?$")
    return ONE_COLUMN if is_one_number and _has_decimal_commas(unquoted, lines) else ","


def _has_decimal_commas(sample: Sequence[str], lines: Sequence[str]) -> bool:
    """Tell one column with decimal commas (12,5) from two columns of whole numbers."""
    if any(re.search(r",-|,\d*\.|,.*,|\.(?!\d{3},)|^0\.", line) for line in sample):
        return False
    if any(re.search(r"^[-−]0,|,0\d|^-?\d+$", line) for line in sample[:-1]):
        return True
    if headers := [line for line in lines if re.match(r"\W*[^\W\d]", line) and not is_note(line)]:
        return len(split_line(headers[-1], ",")) == 1
    firsts = [line.partition(",")[0] for line in sample]
    if len(set(firsts)) == len(firsts):  # a time or a row's number
        return False
    raise FewbeatError(
        f"has lines such as {sample[0]!r}, which may be two leads or one with a decimal comma. "
        "Add a header row that names the leads."
    )


def _first_row(lines: Sequence[str], delimiter: str, kinds: Sequence[Kind]) -> int:
    """The first line of values. Right under a header, so is one with a bad cell, which is then reported."""
    needed = min(2, max(column for column, kind in enumerate(kinds) if kind == "number") + 1)
    header = _header_line(lines, delimiter, len(kinds))
    for index in range(0 if header is None else header + 1, len(lines)):
        line, cells = lines[index], split_line(lines[index], delimiter)
        if not line.strip() or is_comment(line) or len(cells) < needed:
            continue
        if len(cells) <= 2 and kinds[0] != "clock" and is_note(line):
            continue
        pairs = list(zip(map(cell_kind, cells), kinds, strict=False))
        fits = all(own in (kind, "missing") or kind in ("text", "missing") for own, kind in pairs)
        if fits and (("number", "number") in pairs or "nan" in map(str.lower, cells)):
            return index
        is_gap = fits and "-" not in cells and (any(cells) or len(cells) == 1)  # dashes stand for units
        is_spoilt = re.fullmatch(r"#.*|(?:\S{1,10} )?[-+]?[\d.,]+", cells[-1])
        if header is not None and (is_gap or is_spoilt):
            return index
    raise FewbeatError(_NO_NUMBERS)


def _header_line(lines: Sequence[str], delimiter: str, width: int) -> int | None:
    """The line that is beyond doubt the header, whatever numbers stand in the notes above it."""
    first = split_line(lines[0], delimiter)
    if len(first) == width and is_numbered_header(first, at_least=1):
        has_integers = any(re.fullmatch(r"-?\d+", split_line(line, delimiter)[-1]) for line in lines[1:200])
        if not has_integers or is_numbered_header(first, at_least=3):
            return 0
    for line in reversed(lines[:_HEADER_WITHIN]):
        cells = split_line(line, delimiter)
        if len(cells) >= width and is_clear_header(cells):
            return lines.index(line)
    return None
