"""Numbers and times in the cells of a table, as they are written in different countries."""

import re
from collections.abc import Sequence

import numpy as np

from fewbeat.arrays import Floats

MISSING = frozenset(
    {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", ".", "?", "inf", "-inf"}
)
_NUMBER = re.compile(r"[-+−–]?(?:\d+(?:[.,'’\u00a0\u202f ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?")
# The date is passed over, so that 01/02 needs no guess. Midnight is found from the times.
_CLOCK = re.compile(
    r"\[?(?:\d[\w./-]{5,10}[T ])?(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?)"
    r" ?([AP]M)? ?(?:Z|UTC|[-+]\d\d:?\d\d| [\d/]{10})?\]?"
)
_PLAIN_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "'": None, "’": None, "\u00a0": None, "\u202f": None, " ": None}
)
_DAY_S = 86_400


class AmbiguousNumber(ValueError):
    """A number such as 1,234, where nothing shows whether the mark is a decimal one."""


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def is_decimal_mark(mark: str, text: str) -> bool:
    """Whether some number in the text has the mark where a thousands separator could not stand."""
    mark = re.escape(mark)
    return bool(
        re.search(rf"{mark}(?:(?!\d{{3}}(?![\deE]))\d|(?<=\d{{4}}.)\d|(?<!\d.)\d|(?<=0.)(?<!\d..)\d)", text)
    )


def numbers(cells: Sequence[str], context: str) -> Floats:
    """Convert cells that are numbers or missing. The cells around them, `context`, show the decimal mark."""
    text = "\n".join("nan" if cell.lower() in MISSING else cell for cell in cells).translate(_PLAIN_SIGNS)
    decimal = [mark for mark in ".," if is_decimal_mark(mark, context)]
    for mark, other in (".,", ",."):
        if mark not in text or mark in decimal:
            continue
        if other in decimal or re.search(rf"\d[{mark}]\d{{3}}[.,]", text):
            text = text.replace(mark, "")
        elif other not in text and re.search(r"^-?\d+$", text, re.MULTILINE):
            raise AmbiguousNumber(next(cell for cell in cells if mark in cell and is_number(cell)))
    return np.array(text.replace(",", ".").split("\n") if cells else [], dtype=np.float64)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Times of day or elapsed times as seconds, NaN where a cell holds none."""
    seconds = np.array([_seconds(match) if match else np.nan for match in map(_CLOCK.fullmatch, cells)])
    midnights = np.diff(seconds, prepend=seconds[:1]) < -_DAY_S / 2
    return seconds + _DAY_S * np.cumsum(midnights)


def _seconds(clock: re.Match[str]) -> float:
    hours = int(clock[1] or 0)
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4] == "PM")
    return 3600 * hours + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
