"""What a word of --focus stands for: a few numbers from a record's measurements and median beat.

A region is a column of the measurements, `rhythm`, or a lead and a part of the beat, such as "II P".
"""

import math
from collections.abc import Sequence

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.waves.measurements.median_beat import BEAT_LEADS, ONSET, TIME_S, MedianBeat
from fewbeat.waves.measurements.record import COLUMNS, Measurements

RHYTHM = "rhythm"
# For each part: the equal steps over which its samples are averaged, and the amplitudes that belong to it.
_PARTS = {
    "P": (8, ("p",)),
    "PR": (10, ("p",)),
    "QRS": (12, ("q", "r", "s")),
    "ST": (3, ("j", "st")),
    "T": (6, ("t",)),
}
PARTS = tuple(_PARTS)
NO_P = "no P"  # a region that comes with whatever rests on a P wave, since having none says something too
_USUAL_MS = {"pr_ms": 160.0, "p_ms": 105.0, "qrs_ms": 95.0, "qt_ms": 390.0}  # where a wave was not found
_NOTHING = Measurements(dict.fromkeys(COLUMNS, math.nan), "", None)


def region_features(found: Measurements, regions: Sequence[str]) -> list[float]:
    """Those of each region in turn, with NaN for what was not measured."""
    values, features = found.values, []
    parts = {part: _part(found, part) for part in PARTS if any(name.endswith(f" {part}") for name in regions)}
    for region in regions:
        if region == NO_P:
            features.append(float(math.isnan(values["pr_ms"])) if found.beat else math.nan)
        elif region == RHYTHM:
            rate = values["heart_rate_bpm"]
            features += [rate, values["sdnn_ms"] * rate, values["rmssd_ms"] * rate]
            features += [values[name] for name in ("s_burden_percent", "v_burden_percent", "pauses")]
        elif region.endswith("axis_deg"):
            angle = math.radians(values[region])
            features += [math.cos(angle), math.sin(angle)]
        elif region in values:
            features.append(values[region])
        else:
            lead, part = region.split()
            features += parts[part][BEAT_LEADS.index(lead)].tolist()
            features += [values[f"{wave}_{lead}_mv"] for wave in _PARTS[part][1]]
    return features


def region_width(region: str) -> int:
    return len(region_features(_NOTHING, [region]))


def _part(found: Measurements, part: str) -> Floats:
    """(BEAT_LEADS, steps). P, ST and T follow their own boundaries; in PR and QRS the timing is the point."""
    steps = _PARTS[part][0]
    if found.beat is None:
        return np.full((len(BEAT_LEADS), steps), np.nan)
    pr, p, qrs, qt = (
        usual if math.isnan(found.values[name]) else found.values[name] for name, usual in _USUAL_MS.items()
    )
    start_ms, end_ms = {
        "P": (-pr - 10, p - pr + 10),
        "PR": (-320, 0),
        "QRS": (0, 144),
        "ST": (qrs, qrs + 0.35 * (qt - qrs)),
        "T": (qrs + 0.3 * (qt - qrs), qt),
    }[part]
    places = ONSET + np.linspace(start_ms, end_ms, steps + 1) * MedianBeat.fs / 1000
    edges = places.round().astype(int).clip(0, len(TIME_S) - 1)
    means: Floats = np.diff(found.beat.in_leads().cumsum(axis=1)[:, edges]) / np.diff(edges).clip(1)
    if part == "P":  # it often rides on the end of the T wave
        means -= np.linspace(means[:, 0], means[:, -1], steps, axis=1)
    return means
