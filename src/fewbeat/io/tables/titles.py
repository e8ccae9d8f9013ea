"""What the title of a table's column says: a lead and its unit, the time, or a row's number."""

import re
import unicodedata
from typing import Literal, NamedTuple

from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import millivolts_per
from fewbeat.io.text import plain

_TIME_UNITS = {
    "s": r"s|secs?|seconds?|sek(unden)?",
    "ms": r"ms(ecs?)?|millis(ec(ond)?s?)?",
    "us": r"[uμ]s(ecs?)?|micros(ec(ond)?s?)?",
    "ns": r"ns(ecs?)?|nanos(ec(ond)?s?)?",
    "min": r"mins?|minutes?",
    "h": r"hours?|h",
}
_OTHER_UNIT = re.compile(
    r"mmhg|cmh2o|kpa|%|bpm|m?g|°c|degc|m/s\^?2|ohms?|adu|adc|lsb|counts?|raw|a\.?u\.?|nu"
)
_TIME = re.compile(r"t|ts|.*(time|zeit|temps|tiempo|tempo|tijd|elapsed|epoch|clock).*|date")
_NUMBERING = re.compile(
    r"(sample|row|frame)s?(n|no|nr|num(ber)?|index|id|interval)?|index|idx|no?|nr|n?seq|unnamed0"
)
_RATE = re.compile(r"(fs|sfreq|srate|sampl(e|ing)(rate|freq(uency)?))(hz)?")
_GROUPING = re.compile(r"(lead|channel|record(ing)?|patient|subject|ecg(?=id))(id|name)?|id|file(name)?")
_NO_NAME = re.compile(r"|values?|val|volt(age|s)?|amplitude|amp|signal|data|y|unnamed\d+|(col(umn)?|var)\d+")


class Title(NamedTuple):
    kind: Literal["signal", "time", "numbering", "rate", "grouping"]
    name: str | None
    unit: str | None


def parse_title(title: str, unit_cell: str = "") -> Title:
    """Read a title such as "II (mV)", "ecg_uv" or "Time [ms]", with the cell below it if that is a unit."""
    name, unit = _split_unit(unicodedata.normalize("NFKC", title).strip("#'\" "))
    unit = unit or bare_unit(unit_cell) or None
    word = plain(name)
    if _NUMBERING.fullmatch(word):
        return Title("numbering", name, None)
    if _TIME.fullmatch(word) or (unit and time_unit(unit) and not word):
        return Title("time", name, time_unit(unit or ""))
    if _RATE.fullmatch(word):
        return Title("rate", name, None)
    if _GROUPING.fullmatch(word) and not unit:
        return Title("grouping", name, None)
    return Title("signal", None if _NO_NAME.fullmatch(word) and name != "Y" else name, unit)


def time_unit(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text).lower()
    return next((unit for unit, spellings in _TIME_UNITS.items() if re.fullmatch(spellings, text)), None)


def bare_unit(cell: str) -> str:
    return re.sub(r"^(?:units?:|in) ", "", cell.strip("#'\"()[] "), flags=re.IGNORECASE)


def is_unit(text: str) -> bool:
    return bool(millivolts_per(text) or time_unit(text) or _OTHER_UNIT.fullmatch(text.lower()))


def _split_unit(title: str) -> tuple[str, str | None]:
    if (bracketed := re.fullmatch(r"(.*?)[ _]*[(\[]([^()\[\]]*)[)\]]", title)) and is_unit(
        bracketed[2].strip()
    ):
        return bracketed[1], bracketed[2].strip()
    parted = re.fullmatch(
        r"(?:(.*?)(?:[ _]in)?[ _/.,-]+|(time(?:stamp)?))?([^ _/.,-]+)", title, re.IGNORECASE
    )
    if not parted or not is_unit(unit := parted[3]):
        return title, None
    name = parted[1] or parted[2] or ""
    if unit in ("V", "v"):  # also the name of a chest lead
        is_volts = canonical_lead(name) in STANDARD_LEADS or (name and _NO_NAME.fullmatch(plain(name)))
        return (name, unit) if is_volts else (title, None)
    return (name, unit) if millivolts_per(unit) or (time_unit(unit) and len(title) > 1) else (title, None)
