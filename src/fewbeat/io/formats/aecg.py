"""HL7 annotated ECGs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import canonical_lead
from fewbeat.io.channels import is_other_signal, millivolts_per
from fewbeat.io.formats.parts import Part, from_parts
from fewbeat.io.source import NO_SAMPLE, Source
from fewbeat.io.tables.timestamps import SECONDS_PER
from fewbeat.io.tables.titles import time_unit

# Some writers leave out the point before the fraction of a second.
_TIMESTAMP = re.compile(r"(\d{12}(?:\d\d)?)\.?(\d*)(?:([-+]\d\d)(\d\d))?Z?")
_A_YEAR_S = 365 * 86_400


def from_document(root: Element) -> Source:
    """Read every rhythm series. Representative beats hang below one, and are passed over."""
    parts: list[Part] = []
    for series in root.findall("{*}component/{*}series"):
        if _code(series) != "REPRESENTATIVE_BEAT":
            start = series.find("{*}effectiveTime/{*}low")
            start_s = _moment_s("" if start is None else start.get("value", ""))
            sets = series.findall("{*}component/{*}sequenceSet")
            parts += [part for element in sets for part in _read_set(element, start_s)]
    if not parts:
        raise FewbeatError("holds no rhythm waveform. Export it with the full recording.")
    # Times that count from no known moment count from the first that is known.
    origin = min((part.start_s for part in parts if part.start_s > _A_YEAR_S), default=0.0)
    parts = [part._replace(start_s=part.start_s - origin * (part.start_s > _A_YEAR_S)) for part in parts]
    subject = root.find(".//{*}trialSubject/{*}id")
    source = from_parts("aECG", parts, None if subject is None else subject.get("extension"))
    left_out = [code for code in map(_code, root.iterfind(".//{*}sequence")) if is_other_signal(code)]
    if root.find(".//{*}derivedSeries") is not None:
        left_out.append("representative beats")
    return replace(source, left_out=tuple(dict.fromkeys(left_out)))


def _read_set(element: Element, series_start_s: float | None) -> Iterator[Part]:
    """Leads that were recorded together."""
    sequences = [(_code(sequence), sequence) for sequence in element.findall("{*}component/{*}sequence")]
    clocks = [sequence for code, sequence in sequences if code.startswith("TIME_")]
    clock = _child(clocks[0], "value") if clocks else None
    names = []
    for code, sequence in sequences:
        digits = (sequence.findtext("{*}value/{*}digits") or "").replace(",", " ").split()
        if code.startswith("TIME_") or not digits or is_other_signal(code):
            continue
        if clock is None:
            raise FewbeatError("has a waveform with no time axis. Export it again.")
        head, value = _child(clock, "head"), _child(sequence, "value")
        start_s = _moment_s(head.get("value", ""))
        if start_s is None:  # a relative time, or a date that was removed
            is_relative = re.fullmatch(r"[-+]?\d{0,9}(\.\d*)?([eE][-+]?\d)?", head.get("value") or "?")
            start_s = (series_start_s or 0.0) + (_seconds(head) if is_relative else 0.0)
        scale, origin, counts = _child(value, "scale"), value.find("{*}origin"), np.array(digits, np.float64)
        values = np.where(counts == NO_SAMPLE, np.nan, counts) * float(scale.attrib["value"])
        if origin is not None:
            sizes = [millivolts_per(quantity.get("unit", "")) for quantity in (origin, scale)]
            values += float(origin.get("value", 0)) * (sizes[0] / sizes[1] if sizes[0] and sizes[1] else 1)
        names.append(name := canonical_lead(code.removeprefix("MDC_ECG_LEAD_")))
        fs = round(1 / _seconds(_child(clock, "increment")), 6)
        yield Part(name, scale.get("unit"), fs, start_s, values, names.count(name))


def _moment_s(text: str) -> float | None:
    """A timestamp as seconds since the year 1."""
    if not (stamp := _TIMESTAMP.fullmatch(text.strip())):
        return None
    try:
        moment = datetime.strptime(stamp[1].ljust(14, "0"), "%Y%m%d%H%M%S")
    except ValueError:  # overwritten to hide the date
        return None
    zone = timedelta(hours=int(stamp[3]), minutes=int(stamp[3][0] + stamp[4])) if stamp[3] else timedelta()
    return (moment - datetime.min - zone).total_seconds() + float(f"0.{stamp[2]}0")


def _seconds(quantity: Element) -> float:
    if not (unit := time_unit(quantity.get("unit", "s"))):
        raise FewbeatError("gives a waveform's time in no unit of time. Export it again.")
    return float(quantity.attrib["value"]) * SECONDS_PER[unit]


def _code(element: Element) -> str:
    code = element.find("{*}code")
    return "" if code is None else code.get("code", "")


def _child(element: Element, name: str) -> Element:
    if (child := element.find(f"{{*}}{name}")) is None:
        raise FewbeatError(f"has a waveform with no <{name}>. Export it again.")
    return child
