"""Numbers and times in the cells of a table, as they are written in different countries."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fewbeat.core.arrays import Floats

WHITESPACE, ONE_COLUMN = " ", "\0"  # in place of a delimiter
Kind = Literal["number", "clock", "text", "missing"]
_MISSING = frozenset(
    {
        "",
        "nan",
        "-nan",
        "na",
        "n/a",
        "#n/a",
        "null",
        "none",
        "-",
        "--",
        ".",
        "?",
        "inf",
        "-inf",
        "infinity",
        "-infinity",
    }
)
_NUMBER = re.compile(r"[-+−–]?(?:\d+(?:[.,'’ ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?")
# The date is passed over, so that 01/02 needs no guess. Midnight is found from the times.
_CLOCK = re.compile(
    r"\[?(?:\w[\w ,./-]{5,30}?[T _])?(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+|:\d{3})?)"
    r" ?([AP]M)? ?(?:Z|UTC|[-+]\d\d:?\d\d| [\d/]{10})?\]?"
)
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "'": None, "’": None, " ": None})
_DAY_S = 86_400


class AmbiguousNumber(ValueError):
    """A number such as 1,234, where nothing shows whether the mark is a decimal one."""


def split_line(line: str, delimiter: str) -> list[str]:
    if not line.isascii():
        line = unicodedata.normalize("NFKC", line)
    if delimiter == WHITESPACE:
        cells = re.findall(r"""\d{4}-\d\d-\d\d \d\S+|"[^"]*"|\S+""", line) or [""]
    elif '"' in line and delimiter != ONE_COLUMN:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.rstrip("\0\n").split(delimiter)
    return [cell.strip(" \t\r\n\"'\x1a") for cell in cells]


def is_comment(line: str) -> bool:
    """Whether a line starts with #, other than as a spreadsheet's error does (#N/A, #DIV/0!)."""
    return bool(re.match(r"\s*#(?![A-Z/]+\d?[!?]|N/A)", line))


def cell_kind(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "missing" if cell.lower() in _MISSING else "clock" if _CLOCK.fullmatch(cell) else "text"


def is_decimal_mark(mark: str, text: str) -> bool:
    """Whether some number in the text has the mark where a thousands separator could not stand."""
    mark = re.escape(mark)
    return bool(
        re.search(rf"{mark}(?:(?!\d{{3}}(?![\deE]))\d|(?<=\d{{4}}.)\d|(?<!\d.)\d|(?<=0.)(?<!\d..)\d)", text)
    )


def numbers(cells: Sequence[str], context: str) -> Floats:
    """Convert cells that are numbers or missing. The cells around them, `context`, show the decimal mark."""
    text = "\n".join("nan" if cell.lower() in _MISSING else cell for cell in cells).translate(_PLAIN_SIGNS)
    decimal = [mark for mark in ".," if is_decimal_mark(mark, context)]
    for mark, other in (".,", ",."):
        if mark not in text or mark in decimal:
            continue
        if other in decimal or re.search(rf"\d[{mark}]\d{{3}}[.,]", text):
            text = text.replace(mark, "")
        elif other not in text and re.search(r"^-?\d+$", text, re.MULTILINE):
            raise AmbiguousNumber(next(cell for cell in cells if mark in cell and cell != "."))
    text = text.replace(",", ".")
    if twice := re.search(r"\.\d*\.", text):
        raise AmbiguousNumber(cells[text.count("\n", 0, twice.start())])
    return np.array(text.split("\n") if cells else [], dtype=np.float64)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Times of day or elapsed times as seconds, NaN where a cell holds none."""
    seconds = np.array([_seconds(match) if match else np.nan for match in map(_CLOCK.fullmatch, cells)])
    midnights = np.diff(seconds, prepend=seconds[:1]) < -_DAY_S / 2
    unwrapped: Floats = seconds + _DAY_S * np.cumsum(midnights)
    return unwrapped


def _seconds(clock: re.Match[str]) -> float:
    hours = int(clock[1] or 0)
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4] == "PM")
    return 3600 * hours + 60 * int(clock[2]) + float(re.sub("[,:]", ".", clock[3]))
