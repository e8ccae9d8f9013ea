"""Telling ECG leads from a file's other channels, and volts from other units."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from fewbeat.core.leads import STANDARD_LEADS, canonical_lead

# A micro sign that went through the wrong encoding leaves one or two other characters.
_MILLIVOLTS = {"": 1e3, "m|milli": 1.0, "u|mc|mi[ck]ro|[^ -~]{1,2}|\\?": 1e-3, "n|nano": 1e-6}

_SAYS_ECG = re.compile(r"e[ck]g|ele[ck]tro[ck]ardio|экг|心[電电]|심전도")
_UNUSUAL_LEAD = re.compile(
    r"-?avr(neg)?|v\d?r?(-v\d)?|v?[xyz]|m?cl\d?|mv\d|c[bchmrs]\d|ml\d?|[ae]-?[si]|mod\.?v\d|lead.*"
)
_OTHER_SENSOR = (
    r"e[gemo]g|eda|gsr|ppg|pcg|scg|bcg|icg|bvp|pleth\w*|resp\w*|rsp|edr|breath\w*|\w*flow|nasal|snor\w*|effort"
    r"|cannula|therm\w*|sound|mic|audio|photic|light|toco|uc|fhr|skt|atmung|atem\w*|cpap"
    r"|a[bo]p|art|n?i?bp|pap|cvp|icp|[lr]ap|\w*press\w*|s[apv]?o2|(?:et)?co2|o2|temp\w*|pulse\w*|imp(?:edance)?"
    r"|acc\w*|gyro\w*|magn?|activity|position|steps|[lr]oc"
)
_NO_WAVEFORM = (
    r"hrv?|bpm|(?:heart)?rate|phase|o(?:n|ff)sets?|rri?|ibi|battery|mark\w*|events?|trig\w*|status\d?|annot\w*"
    r"|labels?|class|target|quality|sqi|flags?|r? ?peaks?|leads? ?off|contact|counter|packet|sync"
    r"|id|record|patient|subject|age|sex|comments?|notes?"
)
_OTHER_UNIT = r"mmhg|cmh2o|k?pa|%|bpm|m?g|°c|degc|m/s\^?2|ohms?|l/(s|min)"
_MOTION = re.compile(r"[agm]?[xyz]", re.IGNORECASE)
_SITE = r"(?<![a-z])(?:thor|abd|chin|leg)|^chest$"
_SCALP = re.compile(r"(?:fp|af|fc|ft|cp|tp|po|[fctpo])(?:z|\d\d?)(?:[-: ].*)?")


@lru_cache(maxsize=256)
def millivolts_per(unit: str) -> float | None:
    """The size of a unit in mV, or None if it is not a voltage."""
    unit = unicodedata.normalize("NFKC", unit).strip(" .,;()[]").lower().replace("1⁄4", "¼")
    sizes = (size for prefix, size in _MILLIVOLTS.items() if re.fullmatch(f"({prefix})[ -]?v(olts?)?", unit))
    return next(sizes, None)


def is_other_unit(unit: str) -> bool:
    """Whether a unit is that of another quantity. Counts and arbitrary units may be a voltage."""
    return bool(re.fullmatch(_OTHER_UNIT, unit.lower()))


def is_other_signal(name: str) -> bool:
    """Whether a name says that the channel is something else: pressure, breathing, EEG, a marker."""
    return is_other_sensor(name) or _has_word(_NO_WAVEFORM, name)


def is_lead(name: str) -> bool:
    """Whether a name says that the channel is an ECG lead."""
    spelled = name.strip().lower()
    named = _SAYS_ECG.search(spelled) or _UNUSUAL_LEAD.fullmatch(spelled)
    return canonical_lead(name) in STANDARD_LEADS or (bool(named) and not is_other_signal(name))


@lru_cache(maxsize=256)
def ecg_rows(names: Sequence[str]) -> tuple[int, ...]:
    """Which of a file's channels are ECG leads.

    A name that says nothing is taken for a lead, unless the file marks its ECG as such, or names its leads
    among other sensors, or is an EEG.
    """
    scalp = [name for name in names if _SCALP.fullmatch(name.lower())]
    if all(re.fullmatch(r"[cC][1-6]", name) for name in scalp):  # C1 to C6 are chest leads too
        scalp = []
    rows = [row for row, name in enumerate(names) if name not in scalp and not is_other_signal(name)]
    axes = [row for row in rows if _MOTION.fullmatch(names[row])]
    # Frank's leads have these names too. They come first, or with the standard twelve.
    if 3 <= len(axes) < len(rows) < len(axes) + 8 and names[rows[0]] != "X":
        rows = [row for row in rows if row not in axes]
    leads = [row for row in rows if is_lead(names[row])]
    is_eeg = len(scalp) > 2 or any(_has_word("eeg", name) for name in names)
    if is_eeg or any(_SAYS_ECG.search(names[row].lower()) for row in rows):
        return tuple(row for row in leads if names[row].lower() not in ("x", "y", "z"))  # a sensor's motion
    return tuple(leads if leads and any(map(is_other_sensor, names)) else rows)


def is_other_sensor(name: str) -> bool:
    """An ECG keeps the label of the amplifier that it was plugged into, as in "EEG EKG1-REF"."""
    if _SAYS_ECG.search(name := name.lower()):
        return _has_word(_OTHER_SENSOR, re.sub("e[emo]g", "", name))
    return _has_word(_OTHER_SENSOR, name) or bool(re.search(_SITE, name))


def _has_word(words: str, name: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(?:{words})(?![a-z])", name.lower().replace("_", " ")))
