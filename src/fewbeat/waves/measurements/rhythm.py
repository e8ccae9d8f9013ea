"""What the times and classes of the beats say: rate, variability, ectopy and pauses."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.signal.peaks import runs
from fewbeat.waves.beats import Beats

PAUSE_S = 2.0
RHYTHM_COLUMNS = (
    *("beats", "sdnn_ms", "rmssd_ms", "lowest_heart_rate_bpm", "highest_heart_rate_bpm"),
    *(f"{kind}_{count}" for kind in "sv" for count in ("beats", "burden_percent", "couplets", "runs")),
    *("longest_s_run_beats", "longest_v_run_beats", "pauses", "longest_pause_s"),
    *("ventricular_fibrillation_s", "analysed_s", "artefact_beats"),
)

ACTIVITY_HZ = 10
_STILL = ACTIVITY_HZ // 2  # steps for which no lead moves at all: the recorder is holding a value
_LONGEST_PAUSE_S = 60.0  # beyond it, loose electrodes are far likelier
_QUIET = 0.25  # of the complexes' height
# The share of a pause that must be quiet. Recordings often start and end with the electrodes being handled.
_QUIET_BETWEEN_BEATS = 0.5
_QUIET_AT_AN_END = 0.9
_AROUND_PAUSE_S = 10.0  # a strip that holds part of a pause may look like no ECG
_CYCLES_IN_EXTREME_RATE = 8
_LEAST_COVERED = 0.5  # of the time in which there is a signal


@dataclass(frozen=True)
class Rhythm:
    """Beats, and for each the cycle that it ends: NaN where something unseen may lie within it."""

    time_s: Floats
    label: NDArray[np.str_]
    cycle_s: Floats
    fibrillation_s: Floats  # (stretches, 2)
    open_pauses_s: Floats  # (pauses, 2): those that the recording's start or end cuts short
    artefact_s: Floats  # detections that cannot be told from noise, and count for nothing

    @classmethod
    def of(cls, beats: Beats, activity: Floats, readable: Bools) -> Self:
        """`activity` is from `measure_activity`; `readable` says of each beat whether its strip is."""
        edges_s = _edges_s(beats.time_s, activity)
        lengths_s = _unbroken_lengths_s(edges_s, activity, beats.fibrillation_s)
        readable = readable.copy()
        for index in np.flatnonzero(lengths_s > PAUSE_S):
            start_s, end_s = edges_s[index : index + 2]
            bounding = slice(max(index - 1, 0), index + 1)  # two beats, or one at an end of the recording
            neighbouring_s = lengths_s[max(index - 1, 1) : min(index + 2, len(beats))]
            is_among_beats = (neighbouring_s <= PAUSE_S).any() or readable[bounding].all()
            if is_among_beats and _is_pause(activity, start_s, end_s, beats.time_s[bounding]):
                readable |= (beats.time_s > start_s - _AROUND_PAUSE_S) & (
                    beats.time_s < end_s + _AROUND_PAUSE_S
                )
            else:
                lengths_s[index] = np.nan

        open_pauses_s = np.array([edges_s[:2], edges_s[-2:]])[lengths_s[[0, -1]] > PAUSE_S]
        artefact_s = beats.time_s[readable & beats.artefact]
        readable &= ~beats.artefact
        follows_readable = np.append(False, readable)[:-1]
        cycle_s = np.where(follows_readable, lengths_s[:-1], np.nan)
        return cls(
            beats.time_s[readable],
            beats.label[readable],
            cycle_s[readable],
            beats.fibrillation_s,
            open_pauses_s,
            artefact_s,
        )

    def between(self, start_s: float, end_s: float) -> Self:
        part = slice(*np.searchsorted(self.time_s, (start_s, end_s)))
        pause_starts_s = self.open_pauses_s[:, 0]
        return type(self)(
            self.time_s[part],
            self.label[part],
            self.cycle_s[part],
            self.fibrillation_s.clip(start_s, end_s),
            self.open_pauses_s[(pause_starts_s >= start_s) & (pause_starts_s < end_s)],
            self.artefact_s[(self.artefact_s >= start_s) & (self.artefact_s < end_s)],
        )

    @property
    def known_cycles_s(self) -> Floats:
        known: Floats = self.cycle_s[np.isfinite(self.cycle_s)]
        return known

    @property
    def usual_cycle_s(self) -> float:
        """The mean without the odd pause, to which the QT interval does not adapt."""
        cycles_s = np.sort(self.known_cycles_s)
        if not len(cycles_s):
            return math.nan
        longest_s = max(PAUSE_S, 2 * cycles_s[len(cycles_s) // 2])
        return float(cycles_s[cycles_s <= longest_s].mean())

    def describe(self, signal_s: float) -> dict[str, float]:
        """`heart_rate_bpm` and RHYTHM_COLUMNS, given for how long there was a readable signal."""
        cycles_s = self.known_cycles_s
        open_pauses_s = np.diff(self.open_pauses_s).ravel()
        values = {
            "beats": len(self.time_s),
            "artefact_beats": len(self.artefact_s),
            "analysed_s": float(cycles_s.sum() + open_pauses_s.sum()),
            "ventricular_fibrillation_s": float(np.diff(self.fibrillation_s).sum()),
        }
        at_the_ends_s = cycles_s.mean() if len(cycles_s) else 0  # before the first beat and after the last
        if not values["analysed_s"] or values["analysed_s"] + at_the_ends_s < _LEAST_COVERED * signal_s:
            return values
        pauses_s = np.concatenate([cycles_s[cycles_s > PAUSE_S], open_pauses_s])
        values |= {"pauses": len(pauses_s), "longest_pause_s": max(pauses_s, default=math.nan)}
        if not len(cycles_s):
            return values
        return values | self._rates() | self._variability() | self._ectopy("S") | self._ectopy("V")

    def _rates(self) -> dict[str, float]:
        cycles_s = self.known_cycles_s
        rates = {"heart_rate_bpm": 60 / cycles_s.mean()}
        if len(cycles_s) >= _CYCLES_IN_EXTREME_RATE:
            means_s = (
                np.convolve(cycles_s, np.ones(_CYCLES_IN_EXTREME_RATE), "valid") / _CYCLES_IN_EXTREME_RATE
            )
            rates["lowest_heart_rate_bpm"] = 60 / means_s.max()
            rates["highest_heart_rate_bpm"] = 60 / means_s.min()
        return rates

    def _variability(self) -> dict[str, float]:
        """Over the cycles between two normal beats (NN), without pauses."""
        is_normal = self.label == "N"
        nn_ms = np.where(is_normal[1:] & is_normal[:-1], 1000 * self.cycle_s[1:], np.nan)
        nn_ms[nn_ms > 1000 * max(PAUSE_S, 2 * self.usual_cycle_s)] = np.nan
        steps_ms = np.diff(nn_ms)
        nn_ms, steps_ms = nn_ms[np.isfinite(nn_ms)], steps_ms[np.isfinite(steps_ms)]
        if len(steps_ms) < 2:
            return {}
        return {"sdnn_ms": nn_ms.std(ddof=1), "rmssd_ms": math.sqrt(np.square(steps_ms).mean())}

    def _ectopy(self, label: str) -> dict[str, float]:
        """A couplet is two such beats in a row, and a run three or more. An unknown cycle breaks either."""
        is_ectopic = self.label == label
        lengths = []
        if is_ectopic.any():
            starts, stops = runs(np.insert(is_ectopic, np.flatnonzero(np.isnan(self.cycle_s)), False))
            lengths = (stops - starts).tolist()
        kind = label.lower()
        return {
            f"{kind}_beats": sum(lengths),
            f"{kind}_burden_percent": 100 * sum(lengths) / len(is_ectopic),
            f"{kind}_couplets": lengths.count(2),
            f"{kind}_runs": sum(length > 2 for length in lengths),
            f"longest_{kind}_run_beats": max(lengths, default=0),
        }


def _edges_s(beats_s: Floats, activity: Floats) -> Floats:
    """The start of the signal, every beat, and the end of the signal. Padding is no signal."""
    recorded = np.flatnonzero(np.isfinite(activity))
    first, stop = (recorded[0], recorded[-1] + 1) if len(recorded) else (0, 0)
    return np.concatenate([[first / ACTIVITY_HZ], beats_s, [stop / ACTIVITY_HZ]])


def _unbroken_lengths_s(edges_s: Floats, activity: Floats, fibrillation_s: Floats) -> Floats:
    """The time from each edge to the next, and NaN across a gap or fibrillation."""
    if len(edges_s) == 2:  # without a beat, nothing shows that a heart was connected
        return np.array([np.nan])
    steps = _steps(edges_s, activity)
    steps[0] = round(edges_s[0] * ACTIVITY_HZ)  # the first step of the signal
    steps[-1] = round(edges_s[-1] * ACTIVITY_HZ) - 1  # and the last
    gaps_so_far = np.isnan(activity).cumsum()[steps]
    fibrillations_so_far = np.searchsorted(fibrillation_s.mean(axis=1), edges_s)
    return np.where(np.diff(gaps_so_far + fibrillations_so_far) > 0, np.nan, np.diff(edges_s))


def _is_pause(activity: Floats, start_s: float, end_s: float, beats_s: Floats) -> bool:
    """A long time without beats is a pause only if the trace lies quiet, beside the beats that bound it."""
    first, last = _steps(np.array([start_s, end_s]), activity)
    complex_mv = min(activity[max(step - 1, 0) : step + 2].max() for step in _steps(beats_s, activity))
    quiet_share = np.mean(activity[first:last] < _QUIET * complex_mv)
    needed = _QUIET_BETWEEN_BEATS if len(beats_s) == 2 else _QUIET_AT_AN_END
    return bool(end_s - start_s <= _LONGEST_PAUSE_S and quiet_share > needed)


def _steps(time_s: Floats, activity: Floats) -> Ints:
    steps: Ints = (time_s * ACTIVITY_HZ).astype(int).clip(0, len(activity) - 1)
    return steps


def measure_activity(signal: Floats, fs: float, start: int = 0) -> Floats:
    """How far the liveliest lead moves in each step of 1 / ACTIVITY_HZ seconds, and NaN without a signal.

    `start` is the place of these samples in the recording, so that the steps of all its strips join up.
    """
    first_step = math.ceil(start * ACTIVITY_HZ / fs)
    stop_step = math.ceil((start + signal.shape[1]) * ACTIVITY_HZ / fs)
    if stop_step <= first_step:
        return np.empty(0)
    edges = (np.arange(first_step, stop_step) * fs / ACTIVITY_HZ).astype(int) - start
    edges = edges.clip(0, signal.shape[1] - 1)
    ranges_mv = np.maximum.reduceat(signal, edges, axis=1) - np.minimum.reduceat(signal, edges, axis=1)
    activity: Floats = np.fmax.reduce(ranges_mv, axis=0)
    for begin, end in zip(*runs(activity == 0), strict=True):
        if end - begin >= _STILL:
            activity[begin:end] = np.nan
    return activity
