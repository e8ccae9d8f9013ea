"""Picking a strip's dominant beats, lining them up and taking their median."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import condition
from fewbeat.signal.gaps import level_gaps

BEAT_RATE_HZ = 250
PEAK, LENGTH = round(0.56 * BEAT_RATE_HZ), round(1.44 * BEAT_RATE_HZ)  # of the stretch around each beat

_COMPLEX_REACH, _MOST_SHIFT = round(0.1 * BEAT_RATE_HZ), round(0.032 * BEAT_RATE_HZ)
_ALIKE = 0.85  # correlation of two complexes over all leads
_HIGHPASS_PER_BEAT = 1 / 3  # a corner this far below the heart's rate takes wander and leaves the ST segment
_HIGHPASS_HZ = (0.1, 0.7)
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Trace:
    """A strip at BEAT_RATE_HZ, with LENGTH samples of NaN on each side."""

    signal: Floats

    @classmethod
    def filter(cls, signal: Floats, fs: float, cycle_s: float, lowpass_hz: float) -> "Trace":
        highpass_hz = round(float(np.clip(_HIGHPASS_PER_BEAT / cycle_s, *_HIGHPASS_HZ)), 1)
        missing = np.isnan(signal)
        signal = level_gaps(signal, fs)[0] if missing.any() else signal
        filtered = condition(signal, fs, Conditioning(BEAT_RATE_HZ, highpass_hz, lowpass_hz))
        padded = np.full((len(signal), filtered.shape[1] + 2 * LENGTH), np.nan, np.float32)
        padded[:, LENGTH:-LENGTH] = filtered
        if missing.any():
            sources = (np.arange(filtered.shape[1]) * fs / BEAT_RATE_HZ).astype(int)
            padded[:, LENGTH:-LENGTH][missing.take(sources, axis=1, mode="clip")] = np.nan
        return cls(padded)

    def around(self, peaks: Ints, before: int, length: int) -> Floats:
        """(beats, leads, length)."""
        return np.array(
            [self.signal[:, start : start + length] for start in (peaks + LENGTH - before).tolist()]
        )

    def is_cut(self, time_s: Floats) -> Bools:
        """Which beats lie too near an end to be compared."""
        reach, places = _COMPLEX_REACH + _MOST_SHIFT + 1, time_s * BEAT_RATE_HZ
        is_cut: Bools = (places < reach) | (places > self.signal.shape[1] - 2 * LENGTH - 1 - reach)
        return is_cut

    def match(self, peaks: Ints, eligible: Bools) -> tuple[Ints, Bools]:
        """The peaks, shifted to fit the most typical eligible complex, and which of them are like it."""
        reach = _COMPLEX_REACH + _MOST_SHIFT
        wide = self.around(peaks, reach, 2 * reach + 1)
        wide -= wide.mean(axis=2, keepdims=True)
        present = np.isfinite(wide[:, :, 0]).astype(np.float32)  # a printed page shows each lead for a while
        wide[present == 0] = 0
        middles = wide[:, :, _MOST_SHIFT:-_MOST_SHIFT]
        middles = middles - middles.mean(axis=2, keepdims=True)
        powers, flat = np.vecdot(middles, middles), middles.reshape(len(peaks), -1)
        shared = powers @ present.T
        likeness = (flat @ flat.T) / (np.sqrt(shared * shared.T) + _TINY)
        best = np.where(eligible, (likeness[:, eligible].clip(0) ** 4).sum(axis=1), -1).argmax()
        products = middles[best].T @ wide  # each diagonal is one shift
        rows = np.arange(middles.shape[2])[:, None]
        fits = products[:, rows, rows + np.arange(2 * _MOST_SHIFT + 1)].sum(axis=1)
        scale = np.sqrt(shared[best] * shared[:, best])
        unseen = (scale == 0) & present.any(axis=1)  # in no lead that shows the best one
        shifts = np.where(scale > 0, fits.argmax(axis=1) - _MOST_SHIFT, 0)
        if unseen.any():  # each lead peaks at its own moment, but the complex has one middle
            slopes = np.abs(np.diff(wide)).sum(axis=1) ** 1.5
            centres = slopes @ np.arange(2 * reach) / (slopes.sum(axis=1) + _TINY)
            shifts[unseen] = np.round(centres - centres[best])[unseen]
        return peaks + shifts, (fits.max(axis=1) > _ALIKE * scale) | unseen


@dataclass(frozen=True)
class Average:
    """Beats of one kind as (beats, leads, LENGTH), with NaN where one is cut short."""

    beats: Floats

    @classmethod
    def of(cls, trace: Trace, peaks: Ints) -> "Average":
        beats = trace.around(peaks, PEAK, LENGTH)
        reach = _COMPLEX_REACH + _MOST_SHIFT
        return cls(beats - beats[:, :, PEAK - reach : PEAK + reach].mean(axis=2, keepdims=True))

    @cached_property
    def median(self) -> Floats:
        """(leads, LENGTH). Where no beat reaches, the nearest value stands; a lead without beats is NaN."""
        median = median_of_known(self.beats)
        known = np.isfinite(median)
        for row in np.flatnonzero(known[:, PEAK] & ~known.all(axis=1)):
            median[row] = np.interp(np.arange(LENGTH), np.flatnonzero(known[row]), median[row, known[row]])
        return median

    def scatter(self, part: slice) -> Floats:
        """How far a typical beat strays from the median in each lead: the RMS in mV, without its offset."""
        errors = self.beats[:, :, part] - self.median[:, part]
        errors -= errors.mean(axis=2, keepdims=True)
        return median_of_known(np.sqrt(np.vecdot(errors, errors) / errors.shape[2]))

    def recurrence(self, part: slice, rows: Ints) -> float:
        """The share of the beats that show what the others do in that part of those leads."""
        beats = _detrended(self.beats[:, rows, part])
        present = np.isfinite(beats[:, :, :1])
        beats = np.where(present, beats, 0)
        others = present * (beats.sum(axis=0) - beats) / np.maximum(present.sum(axis=0) - 1, 1)
        along, full = (np.vecdot(each, others).sum(axis=1) for each in (beats, others))
        return int((along > full / 2).sum()) / max(int((full > 0).sum()), 1)


def median_of_known(values: Floats) -> Floats:
    """As np.nanmedian over the first axis, many times as fast, and silent where nothing is known."""
    ordered = values.reshape(len(values), -1).T.copy()
    ordered.sort()  # NaN goes last
    counts = np.isfinite(values).sum(axis=0, dtype=np.int32).ravel()
    first = np.arange(0, ordered.size, len(values))
    medians: Floats = ordered.take(first + np.maximum(counts - 1, 0) // 2) + ordered.take(first + counts // 2)
    return medians.reshape(values.shape[1:]) / 2


def _detrended(values: Floats) -> Floats:
    ramp = np.arange(values.shape[-1], dtype=np.float32) - (values.shape[-1] - 1) / 2
    level: Floats = (
        values - values.mean(axis=-1, keepdims=True) - (values @ ramp / (ramp @ ramp))[..., None] * ramp
    )
    return level
