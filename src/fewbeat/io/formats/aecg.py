"""HL7 annotated ECGs."""

from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import checked_rate
from fewbeat.io.channels import millivolts_per
from fewbeat.io.source import MAX_LOADED_BYTES, Source, check_channel_count, check_size, from_arrays
from fewbeat.io.tables.timestamps import SECONDS_PER


@dataclass(frozen=True)
class _SequenceSet:
    """Leads that were recorded together."""

    start_s: float
    fs: float
    leads: dict[str, Floats]  # in mV


def from_document(root: Element) -> Source:
    """Read the first rhythm series. Representative beats hang below it, and are passed over."""
    series = root.findall("{*}component/{*}series")
    rhythm = next((item for item in series if _code(item) != "REPRESENTATIVE_BEAT"), None)
    found = [] if rhythm is None else rhythm.findall("{*}component/{*}sequenceSet")
    if not (sets := [item for item in map(_read_set, found) if item.leads]):
        raise FewbeatError("holds no rhythm waveform. Export it with the full recording.")
    if len({item.fs for item in sets}) > 1:
        raise FewbeatError("has leads at different rates. Export it at one rate.")
    leads = _lay_on_one_clock(sets)
    subject = root.find(".//{*}trialSubject/{*}id")
    patient = None if subject is None else subject.get("extension")
    return from_arrays("aECG", list(leads.values()), list(leads), ["mV"] * len(leads), sets[0].fs, patient)


def _read_set(element: Element) -> _SequenceSet:
    clock = None
    leads: dict[str, Floats] = {}
    for sequence in element.findall("{*}component/{*}sequence"):
        code, value = _code(sequence), _child(sequence, "value")
        if code.startswith("TIME_"):
            clock = value
        else:
            digits = np.array((_child(value, "digits").text or "").split(), dtype=np.float64)
            leads[code.removeprefix("MDC_ECG_LEAD_")] = digits * _mv(value, "scale") + _mv(value, "origin")
    if clock is None:
        raise FewbeatError("has a waveform with no time axis. Export it again.")
    rate = checked_rate(round(1 / _seconds(_child(clock, "increment")), 6))
    return _SequenceSet(_start_s(_child(clock, "head")), rate, leads)


def _lay_on_one_clock(sets: list[_SequenceSet]) -> dict[str, Floats]:
    """A 3 x 4 printout stores four sets that follow one another. Outside its set a lead has a gap."""
    origin = min(item.start_s for item in sets)
    parts = [
        (name, round((item.start_s - origin) * item.fs), values)
        for item in sets
        for name, values in item.leads.items()
    ]
    names, length = dict.fromkeys(name for name, _, _ in parts), max(at + len(v) for _, at, v in parts)
    check_channel_count(len(names))
    check_size(8 * length * len(names), MAX_LOADED_BYTES, "Check the start times of its waveforms.")
    leads: dict[str, Floats] = {name: np.full(length, np.nan) for name in names}
    for name, at, values in parts:
        leads[name][at : at + len(values)] = values
    return leads


def _start_s(head: Element) -> float:
    if head.get("unit"):
        return _seconds(head)
    stamp, _, fraction = head.get("value", "").partition("+")[0].partition("-")[0].partition(".")
    try:
        moment = datetime.strptime(stamp[:14], "%Y%m%d%H%M%S")
    except ValueError:  # removed to hide the date
        return 0.0
    return (moment - datetime(2000, 1, 1)).total_seconds() + float(f"0.{fraction or stamp[14:]}0")


def _seconds(quantity: Element) -> float:
    return float(quantity.attrib["value"]) * SECONDS_PER[quantity.get("unit", "s")]


def _mv(value: Element, name: str) -> float:
    quantity = _child(value, name)
    number, size = float(quantity.attrib["value"]), millivolts_per(quantity.get("unit", ""))
    if size is None and number:
        raise FewbeatError(f"gives a lead's {name} in no unit of voltage. Export it again.")
    return number * (size or 0)


def _code(element: Element) -> str:
    code = element.find("{*}code")
    return "" if code is None else code.get("code", "")


def _child(element: Element, name: str) -> Element:
    if (child := element.find(f"{{*}}{name}")) is None:
        raise FewbeatError(f"has a waveform with no <{name}>. Export it again.")
    return child
