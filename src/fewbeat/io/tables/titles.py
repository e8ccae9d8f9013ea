"""What the words above a table say: a column's lead and unit, the time, or notes such as the rate."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import MIN_RATE_HZ
from fewbeat.io.channels import is_lead, is_other_unit, millivolts_per
from fewbeat.io.tables.timestamps import SECONDS_PER
from fewbeat.io.text import plain

AS_RECORDS = "If each column is a record, pass --layout time,records."

Role = Literal["signal", "time", "numbering", "rate", "grouping"]
_TIME_UNITS = {
    "s": r"s|secs?|seconds?|sek(unden)?",
    "ms": r"ms(ecs?)?|millis(ec(ond)?s?)?",
    "us": r"[uμ]s(ecs?)?|micros(ec(ond)?s?)?",
    "ns": r"ns(ecs?)?|nanos(ec(ond)?s?)?",
    "min": r"mins?|minutes?",
    "h": r"hours?|h",
}
_COUNTS = re.compile(r"adu|adc|lsb|counts?|raw|a\.?u\.?|nu", re.I)
_ROLES: dict[Role, str] = {
    "numbering": r"(sample|row|frame)s?(n|no|nr|num(ber)?|index|id|interval)?"
    r"|index|idx|no?|nr|n?seq|unnamed0",
    "time": r"t|ts|.*(time|zeit|temps|tiempo|tempo|tijd|elapsed|epoch|clock).*|date",
    "rate": r"(fs|sfreq|srate|sampl(e|ing)(rate|freq(uency)?))(hz)?",
    "grouping": r"(lead|channel|record(ing)?|patient|subject|ecg(?=id))(id|name)?"
    r"|id|file|(file)?name|variable",
}
_NO_NAME = re.compile(r"|values?|val|volt(age|s)?|amplitude|amp|signal|data|y|(unnamed|col(umn)?|var|)\d+")
# "II (mV)"; "ecg_uv", "time in s" or "timestampms"
_WITH_UNIT = re.compile(
    r"(.*?)[ _]*[(\[] *([^()\[\]]*?) *[)\]]|(?:(.*?)(?:[ _]in)?[ _/.,-]+|(time(?:stamp)?))?([^ _/.,-]+)", re.I
)
# "Sampling rate (Hz): 500", "fs=1 kHz", "Rate: 250" or "500 Hz", but not "Rate: 72 bpm"
_RATE_NOTE = re.compile(
    r"(?:\b(?:fs|srate|sfreq)|(?:sampl|abtast|mess)[a-z]{0,3}[ _]?(?:rate|freq[a-z]{0,6})|sampled at"
    r"|^\W{0,4}(?:(?:rate|frequency)(?=\W+(?:hz\W+)?(?:\d[.,]?\d\d+|[\d.,]+ ?k) ?(?:hz)?\W*$)(?!\W+0)"
    r"|(?=[\d.,]+ ?hz\W*$)))((?:[\W_]|k?hz){0,12}?)(\d+(?:[.,]\d+)?)( ?khz)?",
    re.I,
)
# "Sampling interval: 4 ms" or "4 msec/sample"
_STEP_NOTE = re.compile(
    r"^\W{0,4}(?:(?:sampl\w+[ _]?)?(?:interval|period)|delta_x|(?=\S+ \w+/sample))"
    r"\W{0,3}(?:([a-zμµ]+)\W+)?(\d[\d.,]*(?:e-\d+)?)(?<!,) ?([a-zμµ]*)",
    re.I,
)
_UNIT_NOTE = re.compile(r"\b(?:units?|einheit|unité|values in)\W{1,4}(\w+)\W*$", re.I)
_LEAD_NOTE = re.compile(r"^\W{0,4}(?:lead|ableitung)\W{1,4}(\w[\w ]{0,12}?)\W*$", re.I)
_OTHER_NOTE = re.compile(r"(?i)^\W{0,4}(\w[\w ]{0,40}[:=] ?\S|(name|patient|subject|lead)[,;\t][^,;\t]+\W*$)")


class Title(NamedTuple):
    kind: Role
    name: str | None
    unit: str | None


@lru_cache(maxsize=1024)
def parse_title(title: str, unit_cell: str = "") -> Title:
    """Read a title such as "II (mV)", "ecg_uv" or "Time [ms]", with the cell below it if that is a unit."""
    name, unit = _split_unit(unicodedata.normalize("NFKC", title).strip("#'\" "))
    unit, word = unit or _bare_unit(unit_cell) or None, plain(name)
    role: Role = next((role for role, words in _ROLES.items() if re.fullmatch(words, word)), "signal")
    if role == "time" or (not word and time_unit(unit or "")):
        return Title("time", name, time_unit(unit or ""))
    if role != "signal" and not (role == "grouping" and unit):
        return Title(role, name, None)
    return Title("signal", None if _NO_NAME.fullmatch(word) and name != "Y" else name, unit)


def time_unit(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text).lower()
    return next((unit for unit, spellings in _TIME_UNITS.items() if re.fullmatch(spellings, text)), None)


def names_lead(cell: str) -> bool:
    return is_lead(parse_title(cell).name or "")


def is_unit_row(cells: list[str]) -> bool:
    """Whether a row holds units and no titles. A lone V may be a lead, and "Unit,mV" is a note."""
    units = [unit for unit in map(_bare_unit, cells) if millivolts_per(unit) or time_unit(unit)]
    titles = [parse_title(cell) for cell in cells if _bare_unit(cell) not in units]
    has_title = any(title.kind != "signal" or is_lead(title.name or "") for title in titles)
    return bool(units) and not has_title and cells != ["V"] and not is_note(",".join(cells))


def is_note(line: str) -> bool:
    return any(note.search(line) for note in (_RATE_NOTE, _STEP_NOTE, _UNIT_NOTE, _OTHER_NOTE))


def with_notes(titles: list[Title], notes: list[str]) -> list[Title]:
    """Fill in a unit, and the name of a lone lead, that stand on a line of their own above the table."""
    unit = noted_unit(notes)
    names = [note[1] for note in map(_LEAD_NOTE.search, notes) if note and is_lead(note[1])]
    n_signals = sum(title.kind == "signal" for title in titles)
    name = names[0] if names and n_signals == 1 else None
    return [
        title._replace(name=title.name or name, unit=title.unit or unit) if title.kind == "signal" else title
        for title in titles
    ]


def noted_unit(notes: list[str]) -> str | None:
    return next((note[1] for note in map(_UNIT_NOTE.search, notes) if note and millivolts_per(note[1])), None)


def noted_rate(notes: list[str]) -> float | None:
    """In Hz, from a note on the rate, or else from one on the time between samples."""
    if note := next(filter(None, map(_RATE_NOTE.search, notes)), None):
        before, number, kilohertz = note.groups()
        # No ECG is sampled at 1.000 Hz, so that is a thousand too.
        is_kilo = kilohertz or "k" in before.lower() or re.fullmatch(r"\d\d?[.,]\d{3}", number)
        return float(number.replace(",", ".") + ("e3" if is_kilo else ""))
    if note := next(filter(None, map(_STEP_NOTE.search, notes)), None):
        unit_before, number, unit_after = note.groups()
        if unit := time_unit(unit_before or unit_after or "s"):
            seconds = float(number.replace(",", ".")) * SECONDS_PER[unit]
            return round(1 / seconds, 6) if 0 < seconds <= 1 / MIN_RATE_HZ else None
    return None


def _bare_unit(cell: str) -> str:
    return re.sub(r"(?i)^(?:units?:|in) ", "", cell.strip("#'\"()[] "))


def _split_unit(title: str) -> tuple[str, str | None]:
    if not (parts := _WITH_UNIT.fullmatch(title)):
        return title, None
    bracketed_name, bracketed_unit, separated_name, joined_name, last_word = parts.groups()
    name, unit = bracketed_name or separated_name or joined_name or "", bracketed_unit or last_word or ""
    is_unit = millivolts_per(unit) or (time_unit(unit) and len(title) > 1)
    if last_word in ("V", "v"):  # also the name of a chest lead
        is_unit = canonical_lead(name) in STANDARD_LEADS or bool(name and _NO_NAME.fullmatch(plain(name)))
    is_other = bracketed_unit and (is_other_unit(unit) or _COUNTS.fullmatch(unit))
    return (name, unit) if is_unit or is_other else (title, None)
