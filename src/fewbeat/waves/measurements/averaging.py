"""Cutting beats out of a strip, lining them up and taking their median."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import condition
from fewbeat.signal.gaps import level_gaps

BEAT_RATE_HZ = 250
# A beat is cut out as LENGTH samples, with its complex at the sample PEAK.
PEAK = round(0.56 * BEAT_RATE_HZ)
LENGTH = round(1.76 * BEAT_RATE_HZ)  # room for a QT of over a second

_COMPLEX_REACH = round(0.1 * BEAT_RATE_HZ)
_MOST_SHIFT = round(0.032 * BEAT_RATE_HZ)
_SEARCH_REACH = _COMPLEX_REACH + _MOST_SHIFT
_ALIKE = 0.85  # correlation of two complexes over all leads
_CLOSE_LIKENESS_POWER = 4  # a few close matches make a complex more typical than many loose ones
_HIGHPASS_PER_BEAT = 1 / 3  # a corner this far below the heart's rate takes wander and leaves the ST segment
_HIGHPASS_HZ = (0.1, 0.7)
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Trace:
    """A strip as (leads, samples) at BEAT_RATE_HZ, with LENGTH samples of NaN on each side."""

    signal: Floats

    @classmethod
    def filter(cls, signal: Floats, fs: float, cycle_s: float, lowpass_hz: float) -> Self:
        """From (leads, samples) as recorded. Gaps stay NaN."""
        highpass_hz = round(float(np.clip(_HIGHPASS_PER_BEAT / cycle_s, *_HIGHPASS_HZ)), 1)
        missing = np.isnan(signal)
        has_gaps = missing.any()
        if has_gaps:
            signal, _ = level_gaps(signal, fs)
        filtered = condition(signal, fs, Conditioning(BEAT_RATE_HZ, highpass_hz, lowpass_hz))
        if has_gaps:
            sources = (np.arange(filtered.shape[1]) * fs / BEAT_RATE_HZ).astype(int)
            filtered[missing.take(sources, axis=1, mode="clip")] = np.nan
        padded = np.full((len(signal), filtered.shape[1] + 2 * LENGTH), np.nan, np.float32)
        padded[:, LENGTH:-LENGTH] = filtered
        return cls(padded)

    def around(self, peaks: Ints, before: int, length: int) -> Floats:
        """(beats, leads, length), starting `before` samples ahead of each peak."""
        starts = peaks + LENGTH - before
        return np.array([self.signal[:, start : start + length] for start in starts.tolist()])

    def is_cut(self, time_s: Floats) -> Bools:
        """Which beats lie too near an end to be compared."""
        places = time_s * BEAT_RATE_HZ
        last = self.signal.shape[1] - 2 * LENGTH - 1
        margin = _SEARCH_REACH + 1
        is_cut: Bools = (places < margin) | (places > last - margin)
        return is_cut

    def match(self, peaks: Ints, eligible: Bools) -> tuple[Ints, Bools]:
        """The peaks, shifted to fit the most typical eligible complex, and which of them are like it."""
        windows = _centred(self.around(peaks, _SEARCH_REACH, 2 * _SEARCH_REACH + 1))
        is_shown = np.isfinite(windows[:, :, 0])  # (beats, leads): a printed page shows each lead for a while
        windows[~is_shown] = 0
        complexes = _centred(windows[:, :, _MOST_SHIFT:-_MOST_SHIFT])
        norms = _pairwise_norms(complexes, is_shown)
        typical = _most_typical(complexes, norms, eligible)

        products = _products_by_shift(complexes[typical], windows)
        is_comparable = norms[typical] > 0
        shifts = np.where(is_comparable, products.argmax(axis=1) - _MOST_SHIFT, 0)
        is_alike = products.max(axis=1) > _ALIKE * norms[typical]

        in_other_leads = ~is_comparable & is_shown.any(axis=1)
        if in_other_leads.any():  # each lead peaks at its own moment, but the complex has one middle
            middles = _middles(windows)
            shifts[in_other_leads] = np.round(middles - middles[typical])[in_other_leads]
        return peaks + shifts, is_alike | in_other_leads


def _pairwise_norms(complexes: Floats, is_shown: Bools) -> Floats:
    """(beats, beats): the product of two complexes' norms, over the leads that show both."""
    powers = np.vecdot(complexes, complexes)  # (beats, leads)
    shared_powers = powers @ is_shown.T.astype(np.float32)
    norms: Floats = np.sqrt(shared_powers * shared_powers.T)
    return norms


def _most_typical(complexes: Floats, norms: Floats, eligible: Bools) -> int:
    """The eligible complex that correlates best with the other eligible ones."""
    flat = complexes.reshape(len(complexes), -1)
    correlations = (flat @ flat.T) / (norms + _TINY)
    support = (correlations[:, eligible].clip(min=0) ** _CLOSE_LIKENESS_POWER).sum(axis=1)
    return int(np.where(eligible, support, -1).argmax())


def _products_by_shift(template: Floats, windows: Floats) -> Floats:
    """(beats, shifts): the dot product of (leads, samples) with each longer window, at every shift."""
    by_sample_pair = template.T @ windows  # each diagonal is one shift
    samples = np.arange(template.shape[1])[:, None]
    shifts = np.arange(2 * _MOST_SHIFT + 1)
    products: Floats = by_sample_pair[:, samples, samples + shifts].sum(axis=1)
    return products


def _middles(windows: Floats) -> Floats:
    """The sample about which the slopes of each of (beats, leads, samples) balance."""
    slopes = np.abs(np.diff(windows)).sum(axis=1) ** 1.5
    middles: Floats = slopes @ np.arange(slopes.shape[1]) / (slopes.sum(axis=1) + _TINY)
    return middles


@dataclass(frozen=True)
class Average:
    """Beats of one kind as (beats, leads, LENGTH), with NaN where one is cut short."""

    beats: Floats

    @classmethod
    def of(cls, trace: Trace, peaks: Ints) -> Self:
        beats = trace.around(peaks, PEAK, LENGTH)
        levels = beats[:, :, PEAK - _SEARCH_REACH : PEAK + _SEARCH_REACH].mean(axis=2, keepdims=True)
        return cls(beats - levels)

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
        errors = _centred(self.beats[:, :, part] - self.median[:, part])
        return median_of_known(np.sqrt(np.vecdot(errors, errors) / errors.shape[2]))

    def recurrence(self, part: slice, rows: Ints) -> float:
        """The share of the beats that show what the others do in that part of those leads."""
        beats = _detrended(self.beats[:, rows, part])
        is_shown = np.isfinite(beats[:, :, :1])
        beats = np.where(is_shown, beats, 0)
        other_beats = np.maximum(is_shown.sum(axis=0) - 1, 1)
        mean_of_others = is_shown * (beats.sum(axis=0) - beats) / other_beats
        shown = np.vecdot(beats, mean_of_others).sum(axis=1)
        expected = np.vecdot(mean_of_others, mean_of_others).sum(axis=1)
        return int((shown > expected / 2).sum()) / max(int((expected > 0).sum()), 1)


def median_of_known(values: Floats) -> Floats:
    """As np.nanmedian over the first axis, many times as fast, and silent where nothing is known."""
    ordered = values.reshape(len(values), -1).T.copy()
    ordered.sort()  # NaN goes last
    counts = np.isfinite(values).sum(axis=0, dtype=np.int32).ravel()
    row_starts = np.arange(0, ordered.size, len(values))
    lower = ordered.take(row_starts + np.maximum(counts - 1, 0) // 2)
    upper = ordered.take(row_starts + counts // 2)
    medians: Floats = (lower + upper) / 2
    return medians.reshape(values.shape[1:])


def _centred(values: Floats) -> Floats:
    centred: Floats = values - values.mean(axis=-1, keepdims=True)
    return centred


def _detrended(values: Floats) -> Floats:
    """Without the least-squares line along the last axis."""
    ramp = _centred(np.arange(values.shape[-1], dtype=np.float32))
    slopes = values @ ramp / (ramp @ ramp)
    detrended: Floats = _centred(values) - slopes[..., None] * ramp
    return detrended
