"""A record's heart rate and intervals, from the marks of its waves."""

import math
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.waves.delineation import Waves

_LONGEST_CYCLE_S = 6.0  # anything longer is more likely lost signal than a pause
_LONGEST_PR_S = 0.5
_LEAST_SHARE_WITH_P = 0.5
_MOST_PR_SCATTER_S = 0.04
_SAME_SHAPE_S = 0.03


@dataclass(frozen=True)
class Intervals:
    """The mean heart rate and the median of each interval. One that cannot be measured is NaN."""

    heart_rate_bpm: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    qtc_fridericia_ms: float
    qtc_bazett_ms: float


def measure_intervals(waves: Waves) -> Intervals:
    """There is no PR interval unless most beats follow a P wave at a steady distance.

    Broad ectopic beats, which in bigeminy are half of all, are left out of QRS and QT.
    """
    qrs, t = waves.spans("QRS"), waves.spans("T")
    cycle_s = _mean_cycle(qrs[:, 0], waves.gaps_s)
    widths = qrs[:, 1] - qrs[:, 0]
    usual = widths <= (np.quantile(widths, 0.3) + _SAME_SHAPE_S if len(widths) else 0)
    owner = np.searchsorted(qrs[:, 0], t[:, 0]) - 1
    owned = (owner >= 0) & np.append(usual, False)[owner]
    qt_ms = 1000 * _median(t[owned, 1] - qrs[owner[owned], 0])
    pr_ms = 1000 * _pr(waves.spans("P")[:, 0], qrs[usual, 0])
    qrs_ms = 1000 * _median(widths[usual])
    return Intervals(60 / cycle_s, pr_ms, qrs_ms, qt_ms, qt_ms / cycle_s ** (1 / 3), qt_ms / cycle_s**0.5)


def _mean_cycle(beats_s: Floats, gaps_s: Floats) -> float:
    cycles = np.diff(beats_s)
    unbroken = np.diff(np.searchsorted(gaps_s[:, 0], beats_s)) == 0
    cycles = cycles[unbroken & (cycles < _LONGEST_CYCLE_S)]
    return float(cycles.mean()) if len(cycles) else math.nan


def _pr(p_onsets_s: Floats, qrs_onsets_s: Floats) -> float:
    delays = qrs_onsets_s - np.append(-np.inf, p_onsets_s)[np.searchsorted(p_onsets_s, qrs_onsets_s)]
    delays = delays[delays < np.minimum(_LONGEST_PR_S, np.diff(qrs_onsets_s, prepend=-np.inf))]
    pr_s = _median(delays)
    steady = _median(np.abs(delays - pr_s)) < _MOST_PR_SCATTER_S
    return pr_s if steady and len(delays) >= _LEAST_SHARE_WITH_P * len(qrs_onsets_s) else math.nan


def _median(values: Floats) -> float:
    return float(np.median(values)) if len(values) else math.nan
