"""Working out a text table's layout: its separator, its columns' titles, and where its values start."""

import re
from statistics import mode
from typing import NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.source import check_channel_count
from fewbeat.io.tables.cells import Kind, cell_kind, split_line
from fewbeat.io.tables.titles import Title, is_note, is_unit_row, names_lead, parse_title

NO_NUMBERS = "holds no rows of numbers. Give each lead a column, with a row for each sample."
COMMENT = r" *#(?![A-Z/]+\d?[!?]|N/A).*"  # not a spreadsheet's error, such as #DIV/0!
_KEY = re.compile(r"(\w+)=[\t,;]")  # as in LabChart, where "ChannelTitle=" precedes the titles
_COMMA_SEPARATES = re.compile(r",[^\d]|,\d*\.|,.*,|\.(?!\d{3},)|^0\.|:")  # beside a sign, a point or a time
_COMMA_IS_DECIMAL = re.compile(r"^[-−]0,|,0\d|^-?\d+$")  # as in -0,5 and 1,05, or where a line has none
_TYPICAL_LINES = 60
_MOST_NOTES = 1000  # lines
_STEADY_ROWS = 5  # so many rows of numbers, one under another, are no longer notes


class Layout(NamedTuple):
    delimiter: str
    above: list[str]  # the lines before the first values
    kinds: list[Kind]
    titles: list[Title]
    header: int = -1  # the line that holds them


def find_layout(head: list[str]) -> Layout:
    """Learn what a row looks like from the second half of a file's first lines, then find the first such."""
    sample = _typical_lines(head)
    delimiter = _delimiter(sample, head)
    rows = [split_line(line, delimiter) for line in sample]
    check_channel_count(width := mode(map(len, rows)))
    full_rows = [row for row in rows if len(row) == width]
    kinds = [_column_kind(cells) for cells in zip(*full_rows, strict=True)]
    if "number" not in kinds:
        raise FewbeatError(NO_NUMBERS)
    filled = [index for index, line in enumerate(head[:_MOST_NOTES]) if line.strip()]

    def has_numbers(index: int) -> bool:
        return "number" in _kinds_under_numbers(head[index], delimiter, kinds)

    runs = (filled[at : at + _STEADY_ROWS] for at in range(len(filled)))
    steady = next((run[0] for run in runs if all(map(has_numbers, run))), filled[-1])
    first_rows = [split_line(line, delimiter) for line in head[steady : steady + 20] if line]
    header, names = _header(head[: max(steady, 1)], delimiter, kinds, first_rows)
    units: list[str] = []
    start = len(head)
    for start in (index for index in filled if index > header):
        cells = _title_cells(head[start], delimiter, width)
        if is_unit_row(cells):
            n_untitled = width - len(cells) if delimiter == " " else 0
            units = [""] * n_untitled + cells
        elif _holds_values(head[start], delimiter, kinds, has_header=header >= 0):
            break
    titles = list(map(parse_title, names, units + [""] * len(names)))
    return Layout(delimiter, head[:start], kinds + ["missing"] * (len(titles) - width), titles, header)


def _typical_lines(head: list[str]) -> list[str]:
    later = list(filter(str.strip, head[len(head) // 2 :]))
    if not later:
        raise FewbeatError(NO_NUMBERS)
    later = later[:: 1 + len(later) // _TYPICAL_LINES]
    return [line for line in later if re.match(r"(?! *#).*\d", line)] or later


def _kinds_under_numbers(line: str, delimiter: str, kinds: list[Kind]) -> set[Kind]:
    """What a line holds in the columns where the rows hold numbers. Nothing if it is a note."""
    cells = split_line(line, delimiter)
    if len(cells) < min(2, len(kinds)) or _KEY.match(line):
        return set()
    if len(cells) < 3 and kinds[0] != "clock" and is_note(line):
        return set()
    return {cell_kind(cell) for cell, kind in zip(cells, kinds, strict=False) if kind == "number"}


def _holds_values(line: str, delimiter: str, kinds: list[Kind], has_header: bool) -> bool:
    """Whether a line is a row of the table, though it may be empty or hold a spreadsheet's error."""
    found, cells = _kinds_under_numbers(line, delimiter, kinds), _title_cells(line, delimiter, len(kinds))
    is_row = "number" in found and (has_header or "text" not in found)
    is_gap = found == {"missing"} and "-" not in cells  # dashes stand for units
    is_spoilt = has_header and found and re.fullmatch(r"#.*|\S{1,10} -?[\d.,]+", cells[-1])
    return bool(is_row or is_gap or is_spoilt) and not re.match(COMMENT, line)


def _column_kind(cells: tuple[str, ...]) -> Kind:
    """A column with some numbers is one of numbers, so that its odd cells are reported."""
    kinds: list[Kind] = [kind for kind in map(cell_kind, cells) if kind != "missing"] or ["missing"]
    return "number" if 10 * kinds.count("number") > len(kinds) else mode(kinds)


def _delimiter(sample: list[str], head: list[str]) -> str:
    """A single column counts as separated by tabs."""
    lines = [re.sub(r'"[^"]*"', "0", line.strip(" ")) for line in sample]

    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)

    if delimiter := next((sign for sign in "\t;|" if usual(f"[{sign}]")), None):
        return delimiter
    has_spaced_decimal_commas = usual(r"^[^\s,]+(,\d+)?( +[^\s,:]+(,\d+)?)+$") and not usual("[A-DF-MO-Z]")
    if not usual(",") or has_spaced_decimal_commas:
        has_spaces_between_values = usual(r"[^\s:]{1,40} +(?!\d{3}\b[,.])\S")  # not in a time, nor in 1 234.5
        return " " if has_spaces_between_values else "\t"
    # One column with decimal commas (12,5), or two of whole numbers?
    if any(map(_COMMA_SEPARATES.search, lines)):
        return ","
    if any(map(_COMMA_IS_DECIMAL.search, lines[:-1])):
        return "\t"
    if headers := [line for line in head if re.match(r"\W*[^\W\d]", line) and not is_note(line)]:
        return "," if "," in headers[-1] else "\t"
    if len({line.partition(",")[0] for line in lines}) == len(lines):  # a time or a row's number
        return ","
    raise FewbeatError(
        f"has lines such as {lines[0]!r}, which may be two leads or one with a decimal comma. "
        "Add a header row that names the leads."
    )


def _header(
    top: list[str], delimiter: str, kinds: list[Kind], rows: list[list[str]]
) -> tuple[int, list[str]]:
    """The line with the most titles that are understood, or -1, and a title for each column."""
    width = len(kinds)
    used = max(column for column, kind in enumerate(kinds) if kind != "missing") + 1
    if _is_numbering(split_line(top[0], delimiter), width, rows):
        return 0, [""] * width
    first_cells = [row[0] for row in rows[:3]]
    has_row_names = first_cells == ["1", "2", "3"] or (delimiter == " " and first_cells == ["0", "1", "2"])
    best = (0, -1, [""] * width)
    for index, line in enumerate(top):
        cells = _title_cells(line.lstrip("#% "), delimiter, width)
        if len(cells) == width - 1 and (kinds[0] == "text" or has_row_names) and index == len(top) - 1:
            cells = ["", *cells]  # R gives its row names no title, and a space may part a date from its time
        if (key := _KEY.match(line)) and not re.search("(?i)title|label|channels?$", key[1]):
            continue
        if is_unit_row(cells) or {"number", "clock"} & set(map(cell_kind, cells)):
            continue
        known = sum(names_lead(cell) or parse_title(cell).kind == "time" for cell in cells)
        if is_note(line) and known < 2 and kinds[0] == "number":
            continue
        if len(cells) >= used and not any(map(names_lead, cells[width:])):
            if _may_name_a_column(cells[0]) if used == 1 else any(cells[1:]):
                best = max(best, (known, index, cells + [""] * (width - len(cells))))
        elif known > 1 and not is_note(line):
            raise FewbeatError(
                f"has {len(cells)} titles in its header but {width} values in each row. Give each column a "
                "title. With decimal commas, separate the columns by semicolons."
            )
    return best[1:]


def _is_numbering(cells: list[str], width: int, rows: list[list[str]]) -> bool:
    """pandas numbers the columns of a table that has no titles. Above whole numbers, 0,1 may be a row."""
    from_zero, from_one = ([str(number + first) for number in range(width)] for first in (0, 1))
    if cells == ["", *from_zero[:-1]]:
        return True
    are_whole = all(row[-1].lstrip("-").isdecimal() for row in rows[1:])
    return cells in (from_zero, from_one) and (width > 2 or not are_whole)


def _may_name_a_column(cell: str) -> bool:
    """A title above a single column may hold a patient's name, which must not become the lead's."""
    name = parse_title(cell).name or ""
    return bool(cell and re.fullmatch(r"[\w.-]{0,24}|\w+ (\w{1,3}|signal|data)", name))


def _title_cells(line: str, delimiter: str, width: int) -> list[str]:
    """Above values that are separated by spaces, titles may have another separator, or hold spaces."""
    if _KEY.match(line):
        return ["", *split_line(line.rstrip(), delimiter)[1:]][-width:]
    if delimiter == " ":
        delimiter = next((sign for sign in "\t;,|" if line.count(sign) == width - 1), " ")
    if len(cells := split_line(line, delimiter)) == width or delimiter != " ":
        return cells
    return re.findall(r"(?:(?:lead|ecg) (?=[IVa]))?\S+(?: [(\[]\S+)?", line, re.IGNORECASE) or [""]
