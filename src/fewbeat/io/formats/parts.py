"""Recordings that are stored in parts, each with its own lead, start and rate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.recording import checked_rate
from fewbeat.io.channels import millivolts_per
from fewbeat.io.source import MAX_LOADED_BYTES, Channel, Source, check_channel_count, check_size, from_arrays

JOINED = "parts joined in the file's order"


class Part(NamedTuple):
    name: str | None
    unit: str | None
    fs: float | None
    start_s: float
    values: Floats
    rank: int = 0  # among the channels of this name that were recorded together


def from_parts(format: str, parts: Sequence[Part], patient_id: str | None) -> Source:
    """Lay the parts on one clock. Outside its parts a lead has a gap, as in a 3 × 4 printout."""
    by_lead: dict[tuple[str | None, int], list[Part]] = defaultdict(list)
    origin = min(part.start_s for part in parts)
    for part in parts:
        by_lead[part.name, part.rank].append(part._replace(start_s=part.start_s - origin))
    check_channel_count(len(by_lead))
    size = sum(4 * max(map(_end_s, lead)) * max(map(_rate, lead)) for lead in by_lead.values())
    check_size(round(size), MAX_LOADED_BYTES, "Check the start times of its waveforms.")
    leads, joined = zip(*map(_join, by_lead.values()), strict=True)
    duration_s = max(map(_end_s, leads))
    channels = [Channel(lead.name, lead.unit, lead.fs, round(duration_s * _rate(lead))) for lead in leads]
    unset = [None] * len(leads)
    source = from_arrays(format, [lead.values for lead in leads], unset, unset, None, patient_id)
    return replace(source, channels=channels, notes=(JOINED,) * any(joined))


def _join(parts: list[Part]) -> tuple[Part, bool]:
    """One lead, and whether some of it had no time of its own. Where parts overlap, the longer counts."""
    parts = sorted(parts, key=lambda part: -len(part.values) / _rate(part))
    first, rate, joined = parts[0], _rate(parts[0]), False
    lead: Floats = np.empty(0, np.float32)
    for part in parts:
        values = part.values * (_size(part) / _size(first))
        if _rate(part) != rate:
            places = np.arange(round(len(values) * rate / _rate(part))) * _rate(part) / rate
            values = np.interp(places, np.arange(len(values)), values)
        at = round(part.start_s * rate)
        is_rival = part is not first and part.start_s == first.start_s and len(values) == len(first.values)
        if is_rival and not _is_copy(values, first.values):
            at, joined = len(lead), True
        if at + len(values) > len(lead):
            lead = np.pad(lead, (0, at + len(values) - len(lead)), constant_values=np.nan)
        place = lead[at : at + len(values)]
        np.copyto(place, values, where=np.isnan(place))
    return first._replace(start_s=0, values=lead), joined


def _is_copy(one: Floats, other: Floats) -> bool:
    """Whether two waveforms show the same beats, perhaps filtered differently."""
    return not np.corrcoef(np.nan_to_num(np.diff([one, other])))[0, 1] < 0.7


def _size(part: Part) -> float:
    return millivolts_per(part.unit or "") or 1.0


def _rate(part: Part) -> float:
    return checked_rate(part.fs) if part.fs else 1.0


def _end_s(part: Part) -> float:
    return part.start_s + len(part.values) / _rate(part)
