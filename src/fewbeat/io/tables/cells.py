"""Numbers and times in the cells of a table, as they are written in different countries."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fewbeat.core.arrays import Floats

Kind = Literal["number", "clock", "text", "missing"]
MISSING = ("", "NaN", "NA", "N/A", "#N/A", "NULL", "None", "-", "--", ".", "?", "Inf", "Infinity")
_MISSING = {sign + word.lower() for word in MISSING for sign in ("", "-")}
_NUMBER = re.compile(r"[-+−–]?(?:\d+(?:[.,'’ ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?")
# The date is passed over, so that 01/02 needs no guess. Midnight is found from the times.
_CLOCK = re.compile(
    r"\[?(?:\w[\w ,./-]{5,30}?[T _])?(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+|:\d{3})?)"
    r" ?([AP]M)? ?(?:Z|UTC|[-+]\d\d:?\d\d| [\d/]{10})?\]?"
)
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+(Z|[-+][\d:]+)?")
_DAY_S = 86_400


def clean(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip(" \t\"'\ufeff")


def split_line(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    rows = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [clean(cell) for cell in next(rows) or [""]]


def cell_kind(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in _MISSING:
        return "missing"
    return "clock" if _CLOCK.fullmatch(cell) else "text"


def is_decimal_mark(sign: str, text: str) -> bool:
    """Whether some number in the text has the sign where a thousands separator could not stand."""
    unlike_thousands = r"(?!\d{3}(?![\deE]))|(?<=\d{4}.)|(?<!\d.)|(?<=0.)(?<!\d..)"
    return bool(re.search(rf"[{sign}](?:{unlike_thousands})\d", text))


def numbers(cells: Sequence[str], context: str) -> Floats:
    """Convert cells that are numbers or missing. The cells around them, `context`, show the decimal mark."""
    text = "\n".join("nan" if cell.lower() in _MISSING else cell for cell in cells)
    text = text.translate(str.maketrans("−–", "--", "'’ "))
    decimal_signs = [sign for sign in ".," if is_decimal_mark(sign, context)]
    for sign, other in (".,", ",."):
        if sign not in text or sign in decimal_signs:
            continue
        separates_thousands = other in decimal_signs or re.search(rf"\d[{sign}]\d{{3}}[.,]", text)
        if separates_thousands:
            text = text.replace(sign, "")
        elif other not in text and re.search(r"^-?\d+$", text, re.MULTILINE):
            raise ValueError(f"{sign} may be a decimal mark or a thousands separator")
    return np.array(text.replace(",", ".").splitlines(), dtype=np.float64)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Times of day or elapsed times as seconds, NaN where a cell holds none."""
    if _ISO_MOMENT.fullmatch(str(cells[0])):  # whose date and zone need no guess
        import pandas as pd

        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
        return np.asarray((moments - moments[0]).total_seconds())
    seconds = np.array([_seconds_of_day(str(cell)) for cell in cells])
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[:1]) < -_DAY_S / 2)
    elapsed: Floats = seconds + _DAY_S * midnights
    return elapsed


def _seconds_of_day(cell: str) -> float:
    if not (clock := _CLOCK.fullmatch(cell.strip("' "))):
        return np.nan
    hours, minutes, seconds, half_of_day = clock.groups()
    hour = int(hours or 0)
    if half_of_day:
        hour = hour % 12 + (12 if half_of_day == "PM" else 0)
    return 3600 * hour + 60 * int(minutes) + float(re.sub("[,:]", ".", seconds))
