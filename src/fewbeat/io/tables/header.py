"""The lines above a text table's values: the header, a row of units, and notes such as the rate."""

import re
from collections.abc import Sequence

from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead, millivolts_per
from fewbeat.io.tables.cells import WHITESPACE, Kind, cell_kind, split_line
from fewbeat.io.tables.titles import Title, bare_unit, is_unit, parse_title, time_unit
from fewbeat.io.text import DELIMITERS

_RATE_NOTE = re.compile(
    r"(?:\b(?:fs|srate|sfreq)|(?:sampl|abtast|mess)[a-z]{0,3}[ _]?(?:rate|freq[a-z]{0,6})"
    r"|^\W{0,4}(?:rate|frequency)|sampled at)"
    r"(?P<before>(?:[\W_]|k?hz){0,12}?)(?P<number>\d+(?:[.,]\d+)?)(?P<after> ?k(?=hz))?"
    r"|^\W{0,4}(?P<alone>\d+(?:[.,]\d+)?) ?hz\W*$",
    re.IGNORECASE,
)
_UNIT_NOTE = re.compile(r"\b(?:units?|einheit|unité|values in)\W{1,4}(\w+)\W*$", re.IGNORECASE)
_LEAD_NOTE = re.compile(r"^\W{0,4}(?:lead|ableitung)\W{1,4}(\w[\w ]{0,12}?)\W*$", re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"\W{0,4}[\w ]{1,40}[:=] ?\S")
_ABOUT_THE_PATIENT = re.compile(r"name|patient|subject|birth", re.IGNORECASE)


def read_titles(
    above: Sequence[str], delimiter: str, kinds: Sequence[Kind], numbered_rows: bool
) -> tuple[list[Title], float | None]:
    """Each column's title, and the sampling rate if a note gives one."""
    width = len(kinds)
    names, units, notes = [""] * width, [""] * width, list(above)
    rows = [_header_cells(line, delimiter, width) for line in above]
    for index, cells in reversed(list(enumerate(rows))):
        if numbered_rows and len(cells) == width - 1 and len(cells) > 1 - names_lead(cells[0]):
            cells = ["", *cells]  # R gives its row numbers no title
        under_header = (
            index > 0 and len(rows[index - 1]) == len(cells) >= width and is_clear_header(rows[index - 1])
        )
        if _is_unit_row(cells, under_header) and not any(units):
            units = cells
        elif under_header and width > 1 and not is_clear_header(cells) and not is_note(above[index]):
            continue  # a second row of titles, such as the columns' types
        elif _is_header(cells, kinds):
            names, notes = cells, [*above[:index], *above[index + 1 :]]
            break
        elif any(map(names_lead, cells)) and sum(map(bool, cells)) > 1 and not is_note(above[index]):
            raise FewbeatError(
                f"has {len(cells)} titles in its header but {width} values in each row. Give each column a "
                "title. With decimal commas, separate the columns by semicolons."
            )
    names += [""] * (width - len(names))
    units += [""] * (len(names) - len(units))
    titles = [
        parse_title("" if name.isdecimal() else name, unit) for name, unit in zip(names, units, strict=False)
    ]
    return _with_notes(titles, notes), _noted_rate(notes)


def names_lead(cell: str) -> bool:
    return is_lead(parse_title(cell).name or "")


def is_note(line: str) -> bool:
    return any(note.search(line) for note in (_RATE_NOTE, _UNIT_NOTE)) or bool(_KEY_AND_VALUE.match(line))


def is_clear_header(cells: Sequence[str]) -> bool:
    """Whether a row names a lead and holds no number, and is not a note such as "Lead,II"."""
    if any(cell_kind(cell) == "number" for cell in cells) or cells[0].lower() in ("lead", "ableitung"):
        return False
    return any(names_lead(cell) and len(parse_title(cell).name or "") < 10 for cell in cells)


def is_numbered_header(cells: Sequence[str], at_least: int = 1) -> bool:
    """pandas numbers the columns of a table that has no titles."""
    has_index = cell_kind(cells[0]) != "number"
    numbered = list(cells[has_index:])
    counts = [[str(number + start) for number in range(len(numbered))] for start in (0, 1)]
    return numbered in counts and len(numbered) >= (1 if has_index else at_least)


def _header_cells(line: str, delimiter: str, width: int) -> list[str]:
    line = line.lstrip("#% ")
    if delimiter != WHITESPACE:
        return split_line(line, delimiter)
    if own := next((mark for mark in DELIMITERS if line.count(mark) == width - 1), None):
        return split_line(line, own)
    words = split_line(line, WHITESPACE)
    joined = re.findall(r"(?:(?:lead|ecg) (?=[IVa]))?\S+(?: [(\[]\S+)?", line, re.IGNORECASE)
    return words if len(words) == width else joined


def _is_unit_row(cells: Sequence[str], under_header: bool) -> bool:
    units = [bare_unit(cell) for cell in cells if cell]
    stated = [unit for unit in units if millivolts_per(unit) or time_unit(unit)]
    others = [unit for unit in units if not is_unit(unit)]
    if not stated or any(names_lead(cell) or parse_title(cell).kind != "signal" for cell in others):
        return False
    if others and others[0] == units[0] and re.match(r"unit|einheit", others[0], re.IGNORECASE):
        return len(units) > 2  # "Unit,mV" is a note on all columns
    return under_header or stated != ["V"] or "V" not in cells  # a lone V may be a lead


def _is_header(cells: Sequence[str], kinds: Sequence[Kind]) -> bool:
    filled = [cell for cell in cells if cell]
    used = max(column for column, kind in enumerate(kinds) if kind != "missing") + 1
    if len(cells) < used or not filled or any(map(names_lead, cells[len(kinds) :])):
        return False
    if is_numbered_header(cells):
        return True
    if any(cell_kind(cell) in ("number", "clock") for cell in filled):
        return False
    if used == 1:
        return bool(cells[0]) and len(filled) <= max(1, len(kinds)) and _may_name_a_column(cells[0])
    is_pair = len(filled) == 2 and filled == list(cells[:2])
    if is_pair and re.fullmatch(r"(lead|units?):?", cells[0], re.IGNORECASE) and kinds[0] == "number":
        return False
    if is_pair and _ABOUT_THE_PATIENT.search(cells[0]) and not names_lead(cells[1]):
        return False
    return len(filled) > 1 or not cells[0]


def _may_name_a_column(cell: str) -> bool:
    """A title above a single column, which may hold a patient's name, must not become the lead's name."""
    name = parse_title(cell).name or ""
    is_plain = re.fullmatch(
        r"[\w.-]{0,24}|(?:e[ck]g|lead|channel) (?:\w{1,3}|signal|data|values?)", name, re.IGNORECASE
    )
    return (bool(is_plain) and not is_note(cell)) or canonical_lead(name) in STANDARD_LEADS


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
        if "k" in f"{match['before']}{match['after']}".lower():
            number += "e3"
        elif re.fullmatch(r"\d\d?[.,]\d{3}", number):  # no ECG is sampled at 1.000 Hz
            number = re.sub("[.,]", "", number)
        return float(number.replace(",", "."))
    return None
