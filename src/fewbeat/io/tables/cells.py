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


def clean(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip(" \t\"'\ufeff")


def split_line(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    rows = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [clean(cell) for cell in next(rows) or [""]]


def cell_kind(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "missing" if cell.lower() in _MISSING else "clock" if _CLOCK.fullmatch(cell) else "text"


def is_decimal_mark(mark: str, text: str) -> bool:
    """Whether some number in the text has the mark where a thousands separator could not stand."""
    unlike_thousands = r"(?!\d{3}(?![\deE]))|(?<=\d{4}.)|(?<!\d.)|(?<=0.)(?<!\d..)"
    return bool(re.search(rf"[{mark}](?:{unlike_thousands})\d", text))


def numbers(cells: Sequence[str], context: str) -> Floats:
    """Convert cells that are numbers or missing. The cells around them, `context`, show the decimal mark."""
    text = "\n".join("nan" if cell.lower() in _MISSING else cell for cell in cells)
    text = text.translate(str.maketrans("−–", "--", "'’ "))
    decimal = [mark for mark in ".," if is_decimal_mark(mark, context)]
    for mark, other in (".,", ",."):
        if mark in text and mark not in decimal:
            if other in decimal or re.search(rf"\d[{mark}]\d{{3}}[.,]", text):
                text = text.replace(mark, "")
            elif other not in text and re.search(r"^-?\d+$", text, re.MULTILINE):
                raise ValueError(f"{mark} may be a decimal mark or a thousands separator")
    return np.array(text.replace(",", ".").splitlines(), dtype=np.float64)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Times of day or elapsed times as seconds, NaN where a cell holds none."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+(Z|[-+][\d:]+)?", str(cells[0])):
        import pandas as pd

        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
        return np.asarray((moments - moments[0]).total_seconds())
    seconds = np.full(len(cells), np.nan)
    for row, clock in enumerate(_CLOCK.fullmatch(str(cell).strip("' ")) for cell in cells):
        if clock:
            hours = int(clock[1] or 0) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1] or 0)
            seconds[row] = 3600 * hours + 60 * int(clock[2]) + float(re.sub("[,:]", ".", clock[3]))
    unwrapped: Floats = seconds + 86_400 * np.cumsum(np.diff(seconds, prepend=seconds[:1]) < -43_200)
    return unwrapped
