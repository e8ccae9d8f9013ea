"""What the times and classes of the beats say: rate, variability, ectopy and pauses."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Bools, Floats
from fewbeat.signal.peaks import runs
from fewbeat.waves.beats import Beats

PAUSE_S = 2.0
RHYTHM_COLUMNS = (
    *("beats", "sdnn_ms", "rmssd_ms", "lowest_heart_rate_bpm", "highest_heart_rate_bpm"),
    *(f"{kind}_{count}" for kind in "sv" for count in ("beats", "burden_percent", "couplets", "runs")),
    *("longest_s_run_beats", "longest_v_run_beats", "pauses", "longest_pause_s"),
    *("ventricular_fibrillation_s", "analysed_s"),
)

ACTIVITY_HZ = 10
_STILL = ACTIVITY_HZ // 2  # steps for which no lead moves at all: the recorder is holding a value
_LONGEST_PAUSE_S = 60.0  # beyond it, loose electrodes are far likelier
_QUIET = 0.25  # of the complexes' height
_CYCLES_IN_EXTREME_RATE = 8
_LEAST_COVERED = 0.5  # of the time in which there is a signal


@dataclass(frozen=True)
class Rhythm:
    """Beats, and for each the cycle that it ends: NaN where something unseen may lie within it."""

    time_s: Floats
    label: NDArray[np.str_]
    cycle_s: Floats
    fibrillation_s: Floats  # (stretches, 2)

    @classmethod
    def of(cls, beats: Beats, activity: Floats, readable: Bools) -> Self:
        """`activity` is from `measure_activity`; `readable` says of each beat whether its window is.

        A long cycle is a pause only if the trace lies quiet in it. That trace looks like no ECG, so its
        window is not held against it.
        """
        time_s, fibrillation_s = beats.time_s, beats.fibrillation_s
        steps = (time_s * ACTIVITY_HZ).astype(int).clip(0, len(activity) - 1)
        cycle_s = np.diff(time_s, prepend=np.nan)
        breaks = np.isnan(activity).cumsum()[steps] + np.searchsorted(fibrillation_s[:, 0], time_s)
        cycle_s[1:][np.diff(breaks) > 0] = np.nan
        readable = readable.copy()
        for end in np.flatnonzero(cycle_s > PAUSE_S):
            ends = [activity[max(step - 1, 0) : step + 2].max() for step in steps[end - 1 : end + 1]]
            is_quiet = np.median(activity[steps[end - 1] : steps[end]]) < _QUIET * min(ends)
            among_beats = (cycle_s[end - 1 : end + 2] <= PAUSE_S).any() or readable[end - 1 : end + 1].all()
            if is_quiet and among_beats and cycle_s[end] <= _LONGEST_PAUSE_S:
                readable[(time_s > time_s[end - 1] - 10) & (time_s < time_s[end] + 10)] = True
            else:
                cycle_s[end] = np.nan
        cycle_s[1:][~readable[:-1]] = np.nan
        return cls(time_s[readable], beats.label[readable], cycle_s[readable], fibrillation_s)

    def between(self, start_s: float, end_s: float) -> Self:
        part = slice(*np.searchsorted(self.time_s, (start_s, end_s)))
        return type(self)(
            self.time_s[part], self.label[part], self.cycle_s[part], self.fibrillation_s.clip(start_s, end_s)
        )

    @property
    def cycles_s(self) -> Floats:
        known: Floats = self.cycle_s[np.isfinite(self.cycle_s)]
        return known

    @property
    def usual_cycle_s(self) -> float:
        """The mean without the odd pause, to which the QT interval does not adapt."""
        cycles_s = np.sort(self.cycles_s)
        if not len(cycles_s):
            return math.nan
        return float(cycles_s[cycles_s <= max(PAUSE_S, 2 * cycles_s[len(cycles_s) // 2])].mean())

    def describe(self, signal_s: float) -> dict[str, float]:
        """`heart_rate_bpm` and RHYTHM_COLUMNS, given for how long there was a readable signal."""
        cycles_s = self.cycles_s
        total_s = float(cycles_s.sum())
        values = {
            "beats": len(self.time_s),
            "analysed_s": total_s,
            "ventricular_fibrillation_s": float(np.diff(self.fibrillation_s).sum()),
        }
        if not len(cycles_s) or total_s + cycles_s.mean() < _LEAST_COVERED * signal_s:
            return values
        pauses_s = cycles_s[cycles_s > PAUSE_S]
        values |= {"heart_rate_bpm": 60 * len(cycles_s) / total_s, "pauses": len(pauses_s)}
        if len(pauses_s):
            values["longest_pause_s"] = pauses_s.max()
        if len(cycles_s) >= _CYCLES_IN_EXTREME_RATE:
            spans_s = np.convolve(cycles_s, np.ones(_CYCLES_IN_EXTREME_RATE), "valid")
            values["lowest_heart_rate_bpm"] = 60 * _CYCLES_IN_EXTREME_RATE / spans_s.max()
            values["highest_heart_rate_bpm"] = 60 * _CYCLES_IN_EXTREME_RATE / spans_s.min()
        return values | self._variability() | self._ectopy("S") | self._ectopy("V")

    def _variability(self) -> dict[str, float]:
        normal = self.label == "N"
        nn_ms = np.where(normal[1:] & normal[:-1], 1000 * self.cycle_s[1:], np.nan)
        nn_ms[nn_ms > 1000 * max(PAUSE_S, 2 * self.usual_cycle_s)] = np.nan
        steps_ms = np.diff(nn_ms)
        nn_ms, steps_ms = nn_ms[np.isfinite(nn_ms)], steps_ms[np.isfinite(steps_ms)]
        if len(steps_ms) < 2:
            return {}
        return {"sdnn_ms": nn_ms.std(ddof=1), "rmssd_ms": math.sqrt(steps_ms @ steps_ms / len(steps_ms))}

    def _ectopy(self, kind: str) -> dict[str, float]:
        """A couplet is two such beats in a row, and a run three or more."""
        own = self.label == kind
        lengths = []
        if own.any():
            start, stop = runs(np.insert(own, np.flatnonzero(np.isnan(self.cycle_s)), False))
            lengths = (stop - start).tolist()
        name = kind.lower()
        return {
            f"{name}_beats": sum(lengths),
            f"{name}_burden_percent": 100 * sum(lengths) / len(own),
            f"{name}_couplets": lengths.count(2),
            f"{name}_runs": sum(length > 2 for length in lengths),
            f"longest_{name}_run_beats": max(lengths, default=0),
        }


def measure_activity(signal: Floats, fs: float, start: int = 0) -> Floats:
    """How far the liveliest lead moves in each step of 1 / ACTIVITY_HZ seconds, and NaN without a signal.

    `start` is the place of these samples in the recording, so that the steps of all its pieces join up.
    """
    first, last = (math.ceil(place * ACTIVITY_HZ / fs) for place in (start, start + signal.shape[1]))
    edges = (np.arange(first, last) * fs / ACTIVITY_HZ).astype(int) - start
    if not len(edges):
        return np.empty(0)
    edges = edges.clip(0, signal.shape[1] - 1)
    spans = np.maximum.reduceat(signal, edges, axis=1) - np.minimum.reduceat(signal, edges, axis=1)
    activity: Floats = np.fmax.reduce(spans, axis=0)
    if not activity.all():
        for begin, end in zip(*runs(activity == 0), strict=True):
            activity[begin:end] = np.nan if end - begin >= _STILL else 0
    return activity
