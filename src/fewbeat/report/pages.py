"""What the report and the review page share: templates in which text stays text, colours and formats."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined

from fewbeat.io.labels import NONE
from fewbeat.io.text import counted
from fewbeat.run.wording import column_in_words, focus_in_words, value_in_words

_COLOURS = "#0072b2 #d55e00 #009e73 #b5519c #e69f00 #56b4e9 #7a5230 #5b4bc4 #8a9a1b #c0223b".split()  # noqa: SIM905
_WORD_START = r"(?<![^\s'\"(])"
_GREY = "#8b949e"


def render(template: str, **values: object) -> bytes:
    """`template` is such as "report/report.html", in that package's templates folder."""
    # A file's name may hold bytes that are not text.
    return _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace")


def colours(classes: Sequence[str]) -> dict[str, str]:
    return {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(classes)} | {NONE: _GREY}


def clock(seconds: float) -> str:
    """
    >>> clock(4983.2), clock(65)
    ('1:23:03', '0:01:05')
    """
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def duration(seconds: float) -> str:
    """
    >>> duration(9.6), duration(1800), duration(86400)
    ('9.6 s', '30 min', '24 h')
    """
    size, unit = (1, "s") if seconds < 120 else (60, "min") if seconds < 7200 else (3600, "h")
    return f"{round(seconds / size, 1):,g} {unit}"


def percent(share: float) -> str:
    """Never 0% or 100% for what is not.

    >>> percent(0.724), percent(0.012), percent(0.9999), percent(1)
    ('72%', '1.2%', '>99%', '100%')
    """
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def number(value: float) -> str:
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "–" if math.isnan(value) else text.replace("-", "−")


def _without_folders(reason: str, path: Path | str = "") -> str:
    """A report is shared, and a path may name its owner.

    >>> _without_folders("/home/ann lee/a.hea needs /home/ann lee/a.dat (mV/s).", "/home/ann lee/a.hea")
    'a.hea needs a.dat (mV/s).'
    """
    for folder in (*Path(path).absolute().parents[:-1], *Path(path).parents[:-1]):
        reason = re.sub(_WORD_START + re.escape(f"{folder}{os.sep}"), "", reason)
    return re.sub(_WORD_START + r"(?:[A-Za-z]:)?[/\\](?:[^/\\\s]+[/\\])+", "", reason)


_TEMPLATES = Environment(
    loader=PrefixLoader({name: PackageLoader(f"fewbeat.{name}") for name in ("report", "review")}),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "clock": clock,
    "duration": duration,
    "percent": percent,
    "number": number,
    "counted": counted,
    "column_in_words": column_in_words,
    "value_in_words": value_in_words,
    "focus_in_words": focus_in_words,
    "without_folders": _without_folders,
    "thousands": "{:,}".format,
}
