"""Working out a text table's layout from its first lines: separator, header, units and notes."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fewbeat.errors import FewbeatError
from fewbeat.io.cells import MISSING, is_clock, is_number
from fewbeat.io.channels import is_lead, millivolts_per
from fewbeat.io.text import DELIMITERS
from fewbeat.io.titles import Title, bare_unit, is_unit, parse_title, time_unit

WHITESPACE, ONE_COLUMN = " ", "\0"
Kind = Literal["number", "clock", "text", "missing"]

_SAMPLE_LINES = 300
_RATE_NOTE = re.compile(
    r"(?:\b(?:fs|srate|sfreq)|(?:sampl|abtast|mess)[a-z]*[ _]?(?:rate|freq[a-z]*)"
    r"|^\W*(?:rate|frequency)|sampled at)"
    r"(?P<before>(?:[\W_]|k?hz){0,12}?)(?P<number>\d+(?:[.,]\d+)?)\s*(?P<after>k?)"
    r"|^\W*(?P<alone>\d+(?:[.,]\d+)?) ?hz\W*$",
    re.IGNORECASE,
)
_UNIT_NOTE = re.compile(r"\b(?:units?|einheit|unité|values in)\W+(\w+)\W*$", re.IGNORECASE)
_LEAD_NOTE = re.compile(r"^\W*(?:lead|ableitung)\W+(\w[\w ]*?)\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int  # the index of the first line of values
    kinds: list[Kind]
    titles: list[Title]
    fs: float | None = None


def find_layout(lines: Sequence[str]) -> Layout:
    filled = [line for line in lines if re.search(r"\d", line) and not line.lstrip().startswith("#")]
    sample = filled[len(filled) // 2 :][:_SAMPLE_LINES]  # past any notes at the top
    if not sample:
        raise FewbeatError("holds no rows of numbers. Give each lead a column, with a row for each sample.")
    delimiter = _delimiter(sample, lines)
    rows = [split_line(line, delimiter) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    kinds = [_column_kind([row[column] for row in rows if len(row) == width]) for column in range(width)]
    if "number" not in kinds:
        raise FewbeatError("has no column of numbers. Give each lead a column, with a row for each sample.")
    first = _first_row(lines, delimiter, kinds)
    above = [line for line in lines[:first] if re.search(r"\w", line)]
    titles, notes = _titles(above, delimiter, kinds)
    kinds += ["missing"] * (len(titles) - width)
    return Layout(delimiter, first, kinds, _with_notes(titles, notes), _noted_rate(notes))


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == WHITESPACE:
        cells = re.findall(r"""\d{4}-\d\d-\d\d \d\S+|"[^"]*"|\S+""", line)
    elif '"' in line and delimiter != ONE_COLUMN:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip(" \t\r\n\"'\u00a0\x1a") for cell in cells]


def cell_kind(cell: str) -> Kind:
    if is_number(cell):
        return "number"
    return "missing" if cell.lower() in MISSING else "clock" if is_clock(cell) else "text"


def _column_kind(cells: Sequence[str]) -> Kind:
    counts = Counter(kind for kind in map(cell_kind, cells) if kind != "missing")
    return counts.most_common(1)[0][0] if counts else "missing"


def _delimiter(sample: Sequence[str], lines: Sequence[str]) -> str:
    unquoted = [re.sub(r'"[^"]*"', "0", line.strip(" \r\n")) for line in sample]

    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in unquoted) > len(unquoted)

    for delimiter in ("\t", ";", "|"):
        if usual(re.escape(delimiter)):
            return delimiter
    if usual(r"^[-+\d.,eE−:naN]*[\dnN](?: +[-+−]?[\d.na][-+\d.,eE−naN]*)+$") and not usual(r":\d.*,|, "):
        return WHITESPACE
    if not usual(","):
        return WHITESPACE if usual(r"\S +\S") else ONE_COLUMN
    return (
        ONE_COLUMN
        if usual(r"^[-+−]?[\d.]+,\d+(?:[eE][-+]?\d+)?$") and _is_one_column(unquoted, lines)
        else ","
    )


def _is_one_column(sample: Sequence[str], lines: Sequence[str]) -> bool:
    """Tell one column with decimal commas (12,5) from two columns of whole numbers."""
    if any(re.search(r",-|,\d*\.|,.*,|\.(?!\d{3},)|^0\.", line) for line in sample):
        return False
    if any(re.search(r"^[-−]0,|,0\d|^-?\d+$", line) for line in sample[:-1]):
        return True
    header = next(
        (
            line
            for line in reversed(lines)
            if re.match(r"\W*[^\W\d]", line) and cell_kind(line.strip()) == "text"
        ),
        None,
    )
    if header is not None:
        return len(split_line(header, ",")) == 1
    firsts = [line.partition(",")[0] for line in sample]
    if len(set(firsts)) == len(firsts) or any("." in first for first in firsts):  # a time or a row's number
        return False
    raise FewbeatError(
        f"has lines such as {sample[0]!r}, which may be two leads or one with a decimal comma. "
        "Add a header row that names the leads."
    )


def _first_row(lines: Sequence[str], delimiter: str, kinds: Sequence[Kind]) -> int:
    """The first line of values. Under a header, so is one with a bad cell, which is then reported."""
    needed = max(column for column, kind in enumerate(kinds) if kind == "number") + 1
    under_header = False
    for index, line in enumerate(lines):
        cells = split_line(line, delimiter)
        found = [cell_kind(cell) for cell in cells]
        if len(cells) < min(needed, 2) or not any(cells) or _is_numbered_header(cells):
            continue
        fits = all(
            own in (kind, "missing") or kind in ("text", "missing")
            for own, kind in zip(found, kinds, strict=False)
        )
        if line.lstrip().startswith("#") or (len(cells) == 2 and _RATE_NOTE.search(line)):
            continue
        if fits and all(cells[column] for column, kind in enumerate(kinds[:1]) if kind == "clock"):
            if "number" in found or any(cell.lower() == "nan" for cell in cells):
                return index
        elif under_header and "number" in found and found[0] != "text":
            return index
        under_header = under_header or ("number" not in found and any(map(_names_lead, cells)))
    raise FewbeatError("holds no rows of numbers. Give each lead a column, with a row for each sample.")


def _is_numbered_header(cells: Sequence[str]) -> bool:
    """pandas numbers the columns of a table that has no titles. Two values 0, 1 may be samples."""
    numbered = cells[1:] if cell_kind(cells[0]) != "number" else cells
    counts = [[str(number + start) for number in range(len(numbered))] for start in (0, 1)]
    return list(numbered) in counts and (len(numbered) > 2 or (len(numbered) < len(cells) and bool(numbered)))


def _names_lead(cell: str) -> bool:
    return is_lead(parse_title(cell).name or "")


def _titles(above: list[str], delimiter: str, kinds: Sequence[Kind]) -> tuple[list[Title], list[str]]:
    """Each column's title from the lines above the values, and the lines that are notes instead."""
    width = len(kinds)
    units = [""] * width
    for index in reversed(range(len(above))):
        cells = _header_cells(above[index], delimiter, width)
        if _is_unit_row(cells) and not any(units):
            units = cells + [""] * (width - len(cells))
        elif _is_header(cells, kinds):
            cells = (
                [""] * (width - len(cells)) + cells
                if delimiter == WHITESPACE or kinds[-1] != "missing"
                else cells
            )
            cells += [""] * (width - len(cells))
            titles = [
                parse_title("" if cell.isdecimal() else cell, unit)
                for cell, unit in zip(cells, units + [""] * len(cells), strict=False)
            ]
            return titles, above[:index] + above[index + 1 :]
        elif sum(map(_names_lead, cells)) >= 1 and sum(map(bool, cells)) > 1 and not _is_note(above[index]):
            raise FewbeatError(
                f"has {len(cells)} titles in its header but {width} values in each row. Give each column a "
                "title. With decimal commas, separate the columns by semicolons."
            )
    return [parse_title("", unit) for unit in units[:width]], above


def _header_cells(line: str, delimiter: str, width: int) -> list[str]:
    line = line.lstrip("#% ")
    if delimiter != WHITESPACE:
        return split_line(line, delimiter)
    if own := next((mark for mark in DELIMITERS if line.count(mark) == width - 1), None):
        return split_line(line, own)
    words = split_line(line, WHITESPACE)
    joined = re.findall(r"(?:(?:lead|ecg) (?=[IVa]))?\S+(?: [(\[]\S+)?", line, re.IGNORECASE)
    return words if len(words) == width else joined


def _is_unit_row(cells: Sequence[str]) -> bool:
    units = [bare_unit(cell) for cell in cells if cell]
    stated = [unit for unit in units if millivolts_per(unit) or time_unit(unit)]
    if not stated or any(_names_lead(unit) for unit in units if not is_unit(unit)):
        return False
    if units[-1:] == ["V"] and stated == ["V"]:  # a lead's name, unless it is in brackets
        return "V" not in cells
    return not any(parse_title(unit).kind != "signal" and not is_unit(unit) for unit in units)


def _is_note(line: str) -> bool:
    return bool(_RATE_NOTE.search(line) or _UNIT_NOTE.search(line) or re.match(r"\W*[\w ]+[:=] ?\S", line))


def _is_header(cells: Sequence[str], kinds: Sequence[Kind]) -> bool:
    filled = [cell for cell in cells if cell]
    used = max(column for column, kind in enumerate(kinds) if kind != "missing") + 1
    if _is_numbered_header(cells):
        return True
    if not filled or any(cell_kind(cell) in ("number", "clock") for cell in filled):
        return False
    if used == 1:  # a title above a single column must not become the lead's name
        title = parse_title(filled[0])
        return (
            len(filled) == 1
            and len(filled[0]) <= 24
            and not _is_note(filled[0])
            and (not title.name or _names_lead(filled[0]) or " " not in title.name)
        )
    if len(cells) == used - 1:  # R leaves out the title of its row numbers
        return parse_title(cells[0]).kind != "signal" or len(cells) > 1 or _names_lead(cells[0])
    if (
        len(filled) == 2
        and cells[0].lower().strip(":") in ("name", "patient", "lead", "unit", "units")
        and cells[1:2] == filled[1:]
    ):
        return False
    return len(cells) >= used and (len(filled) > 1 or not cells[0])


def _with_notes(titles: list[Title], notes: Sequence[str]) -> list[Title]:
    """Fill in a unit, and the name of a lone lead, that stand on a line of their own above the table."""
    units = [match[1] for match in map(_UNIT_NOTE.search, notes) if match and millivolts_per(match[1])]
    names = [match[1] for match in map(_LEAD_NOTE.search, notes) if match and is_lead(match[1])]
    unit = units[0] if units else None
    name = names[0] if names and sum(title.kind == "signal" for title in titles) == 1 else None
    return [t._replace(name=t.name or name, unit=t.unit or unit) if t.kind == "signal" else t for t in titles]


def _noted_rate(notes: Sequence[str]) -> float | None:
    for match in filter(None, map(_RATE_NOTE.search, notes)):
        number = match["number"] or match["alone"]
        if re.fullmatch(r"\d\d?[.,]\d{3}", number):  # no ECG is sampled at 1.000 Hz
            number = re.sub("[.,]", "", number)
        elif "k" in f"{match['before']}{match['after']}".lower():
            number += "e3"
        return float(number.replace(",", "."))
    return None
