"""The sampling rate and the gaps of a table, from timestamps that may be rounded, jitter or jump."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_RATE_HZ, MIN_RATE_HZ

SECONDS_PER = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_RARE = 0.002  # a share of the steps; odd steps that are rarer are lost samples, not rounding
_SMOOTHING = 5  # timestamps; one or two wrong ones in a row make no gap
_MAX_JITTER = 100  # steps
_MOST_USUAL_HZ = 4096


@dataclass(frozen=True)
class Clock:
    """`step` is the time between samples, give or take `error`. Row i is sample `places[i]`."""

    step: float
    error: float
    places: Ints
    set_back: tuple[int, ...] = ()  # the rows at which it jumps back by more than jitter

    def rate_hz(self, unit: str | None) -> float | None:
        """None if the unit is not stated and the step does not give it away.

        Units lie a thousandfold apart, so only one of them makes a rate that an ECG can have. But a
        step of 1 may be a millisecond or a row's number, and 15,000 a second may be 250 Hz in minutes.
        """
        if unit is None:
            rates = filter(None, map(self.rate_hz, ("s", "ms", "us", "ns")))
            rate = next((rate for rate in rates if MIN_RATE_HZ <= rate <= MAX_RATE_HZ), 0)
            is_usual = 0 < rate <= _MOST_USUAL_HZ or (rate % 1000 == 0 and rate % 60)
            return rate if is_usual and abs(self.step - 1) > 1e-6 else None
        rate = 1 / (self.step * SECONDS_PER[unit])
        return float(round(rate)) if abs(round(rate) / rate - 1) <= self.error / self.step else rate


def read_clock(times: Floats) -> Clock | None:
    """Fit a steady clock to timestamps, or None if they do not advance.

    A jump forward is a gap. A jump back is a clock that was set, so the samples follow on.
    """
    rows = np.flatnonzero(np.isfinite(times))
    # Of the rows that share a coarse timestamp, only the first was taken at that time.
    rows = rows[np.diff(times[rows], prepend=np.nan) != 0]
    if len(rows) > 3 and 2 * len(rows) < len(times):
        rows = rows[1:]
    if len(rows) < 2:
        return None
    elapsed = times[rows] - times[rows[0]]
    steps = np.diff(elapsed) / np.diff(rows)
    step = float(np.median(steps))
    if step <= 0 or np.mean(np.diff(elapsed) < -_MAX_JITTER * step) > 0.05:
        raise FewbeatError("has rows that are not in order of time. Sort them by time.")
    rounding = _resolution(times[rows]) if np.mean(np.abs(steps / step - 1) > 0.01) > _RARE else 0.0
    if 1.2 * len(rows) < len(times):  # the row at which a coarse clock ticks is itself rounded
        rounding = max(rounding, 1.5 * step)
    for _ in range(2):  # the jumps are clearer once the step is better known
        breaks, lateness = _breaks(elapsed - rows * step, step, rounding)
        step, error, origins = _fit(rows, rows * step + lateness, breaks, step)
    lost = np.zeros(len(times), np.int64)
    lost[rows[breaks]] = np.clip(np.rint(np.diff(origins) / step), 0, 2**40)
    set_back = rows[breaks][np.diff(origins) < -_MAX_JITTER * step]
    return Clock(step, error, np.arange(len(times)) + np.cumsum(lost), tuple(set_back.tolist()))


def _resolution(times: Floats) -> float:
    """The coarsest decimal place that the timestamps are rounded to."""
    some = times[:: max(1, len(times) // 997)]
    smallest_step = np.abs(np.diff(times)).min()
    for place in 10.0 ** np.arange(9, -10, -1):
        if place < 1.05 * smallest_step and np.abs(some / place - np.rint(some / place)).max() < 0.01:
            return float(place)
    return 0.0


def _breaks(lateness: Floats, step: float, rounding: float) -> tuple[Ints, Floats]:
    """Where timestamps shift for good, by more than rounding and jitter explain; and them without strays."""
    tolerance = max(0.6 * step, 1.05 * rounding)
    jumps = np.diff(lateness)
    if np.abs(jumps).max() <= tolerance:
        return np.empty(0, np.int64), lateness
    # Samples are lost but never gained, so repeated small jumps back measure the jitter.
    back = -jumps[(jumps < -step / 4) & (jumps > -_MAX_JITTER * step)]
    if len(back) >= 3:
        tolerance = max(tolerance, 2 * back.max())
    steady = np.median(sliding_window_view(np.pad(lateness, _SMOOTHING // 2, "edge"), _SMOOTHING), axis=1)
    breaks = np.flatnonzero(np.abs(np.diff(steady)) > tolerance) + 1
    return breaks, np.where(np.abs(lateness - steady) > tolerance, steady, lateness)


def _fit(rows: Ints, elapsed: Floats, breaks: Ints, guess: float) -> tuple[float, float, Floats]:
    """Least squares with one slope: the step, its error, and an origin for each stretch between breaks."""
    starts = np.concatenate([[0], breaks])
    sizes = np.diff(starts, append=len(rows))
    mean_row, mean_time = (np.add.reduceat(values, starts) / sizes for values in (rows, elapsed))
    centred_rows = rows - np.repeat(mean_row, sizes)
    centred_times = elapsed - np.repeat(mean_time, sizes)
    covariance = centred_rows @ centred_times
    step = float(covariance / (centred_rows @ centred_rows)) if covariance > 0 else guess
    residuals = centred_times - step * centred_rows
    error = 2 * np.std(residuals) / max(np.ptp(centred_rows), 1) + 1e-7 * step
    return step, float(error), mean_time - step * mean_row


def rows_in_order(times: Floats, values: list[Floats]) -> Ints | slice:
    """Oldest first. Rows were sent twice only if every row with an earlier row's time has its values too."""
    if (times[1:] > times[:-1]).all():
        return slice(None)
    _, first, which = np.unique(times, return_index=True, return_inverse=True, equal_nan=False)
    same = all(np.array_equal(column, column[first[which]], equal_nan=True) for column in values)
    rows = np.sort(first) if same else np.arange(len(times))
    return rows[::-1] if np.count_nonzero(np.diff(times[rows]) < 0) > 0.9 * len(rows) else rows
