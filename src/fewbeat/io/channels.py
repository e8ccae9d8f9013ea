"""Telling ECG leads from a file's other channels, and volts from other units."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from fewbeat.core.leads import STANDARD_LEADS, canonical_lead

_MILLIVOLTS = {"": 1e3, "m": 1.0, "milli": 1.0, "u": 1e-3, "μ": 1e-3, "micro": 1e-3, "mikro": 1e-3}
_MILLIVOLTS |= {"n": 1e-6, "nano": 1e-6}
_VOLTS = re.compile(rf"({'|'.join(_MILLIVOLTS)})[ -]?v(?:olts?)?")

_SAYS_ECG = re.compile(r"e[ck]g|electrocardio")
_UNUSUAL_LEAD = re.compile(r"-?avr|v\d?r?|v?[xyz]|m?cl\d?|mv\d|c[bchmrs]\d|ml\d?|[ae][si]|mod\.?v\d|lead.*")
_OTHER_SIGNAL = re.compile(
    r"(?<![a-z])(?:"
    r"e[emo]g|eda|gsr|ppg|pcg|scg|bcg|icg|bvp|pleth\w*|resp\w*|breath\w*|\w*flow|nasal|snor\w*"
    r"|a[bo]p|art|n?i?bp|pap|cvp|icp|[lr]ap|\w*press\w*|s[apv]?o2|(?:et)?co2|o2|temp\w*|pulse\w*|imp(?:edance)?"
    r"|hrv?|bpm|(?:heart)?rate|phase|o(?:n|ff)sets?|rri?|ibi|acc\w*|gyro\w*|magn?|activity|position|steps|battery|[lr]oc"
    r"|mark\w*|events?|trig\w*|status|annot\w*|labels?|class|quality|sqi|flags?|r? ?peaks?|lead ?off|contact"
    r"|id|record|patient|subject|age|sex|comments?|notes?"
    r")(?![a-z])"
)
_OTHER_SITE = re.compile(r"(?<![a-z])(?:thor|abd|chin|leg)")
_SCALP = re.compile(r"(?:fp|af|fc|ft|cp|tp|po|[fctpo])(?:z|\d\d?)(?:[-: ].*)?")


@lru_cache(maxsize=256)
def millivolts_per(unit: str) -> float | None:
    """The size of a unit in mV, or None if it is not a voltage."""
    match = _VOLTS.fullmatch(unicodedata.normalize("NFKC", unit).strip().lower())
    return _MILLIVOLTS[match[1]] if match else None


def is_other_signal(name: str) -> bool:
    """Whether a name says that the channel is something else: pressure, breathing, EEG, a marker."""
    name = name.lower().replace("_", " ")
    return bool(_OTHER_SIGNAL.search(name) or (_OTHER_SITE.search(name) and not _SAYS_ECG.search(name)))


def is_lead(name: str) -> bool:
    """Whether a name says that the channel is an ECG lead."""
    spelled = name.strip().lower()
    named = _SAYS_ECG.search(spelled) or _UNUSUAL_LEAD.fullmatch(spelled)
    return canonical_lead(name) in STANDARD_LEADS or (bool(named) and not is_other_signal(name))


@lru_cache(maxsize=256)
def ecg_rows(names: Sequence[str]) -> tuple[int, ...]:
    """Which of a file's channels are ECG leads.

    A name that says nothing is taken for a lead, unless the file marks its ECG channels as such.
    """
    others = {row for row, name in enumerate(names) if is_other_signal(name)}
    scalp = {row for row, name in enumerate(names) if _SCALP.fullmatch(name.lower())}
    if not all(re.fullmatch(r"[cC][1-6]", names[row]) for row in scalp):  # C1 to C6 are chest leads too
        others |= scalp
    rows = [row for row in range(len(names)) if row not in others]
    if any(_SAYS_ECG.search(names[row].lower()) for row in rows):
        axes = {row for row in rows if names[row].lower() in ("x", "y", "z")}  # a sensor's motion
        rows = [row for row in rows if is_lead(names[row]) and row not in axes]
    return tuple(rows)
