"""The global boundaries of a median beat: the earliest onset and the latest offset over its leads.

The delineator says which wave is which, and where each lead's begins and ends. Its marks are then
averaged with the instants at which all the leads together come to rest, since the two err differently.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import condition
from fewbeat.signal.peaks import runs
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.delineation import DELINEATOR
from fewbeat.waves.evidence import load_model
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, LENGTH, PEAK

_STEP = BEAT_RATE_HZ / RATE_HZ  # the beat's samples in one of the delineator's
_MS = BEAT_RATE_HZ / 1000  # samples in a millisecond
_SMALLEST_LEVEL_MV = 0.08
# Of the leads, weighed by the wave's size in each, the share that may lie beyond a global boundary.
_P_OUTLIERS, _QRS_OUTLIERS, _T_OUTLIERS = 0.25, 0.25, 0.12
_QRS_AT_REST, _T_AT_REST = 0.025, 0.12  # shares of the wave's steepest slope
_STILL_DEPOLARISING = 0.15  # likewise
_T_SMOOTHING = round(24 * _MS)  # its slope is the step between the means of this many samples
_HALF_COMPLEX = round(88 * _MS)
_LONGEST_PR_S, _LONGEST_QRS_S = 0.5, 0.26


class Span(NamedTuple):
    """A wave of the median beat, in samples at BEAT_RATE_HZ."""

    onset: float = math.nan
    offset: float = math.nan
    probability: float = 0.0  # the delineator's, over the leads
    spread: float = math.nan  # interquartile range over the leads: of P onset, QRS duration or T offset

    @property
    def found(self) -> bool:
        return self.offset > self.onset

    @property
    def samples(self) -> slice:
        return slice(round(self.onset), round(self.offset) + 1)


class Boundaries(NamedTuple):
    p: Span = Span()
    qrs: Span = Span()
    t: Span = Span()


def find_boundaries(beat: Floats, cycle_s: float) -> Boundaries:
    """From (leads, LENGTH) in mV. `cycle_s` tells this beat's waves from its neighbours'."""
    cycle = cycle_s * BEAT_RATE_HZ
    beat = _with_neighbours(beat, round(cycle))
    p, qrs, t = _wave_probabilities(beat)
    slope = _slope(beat)
    complex_ = _qrs(beat, qrs, slope)
    if not complex_.found:
        return Boundaries()
    repolarisation = _t(beat, t, complex_.offset, complex_.onset + cycle)
    # Before that lie the T wave of the beat before, and any P wave that it did not conduct.
    earliest = max(complex_.onset - _LONGEST_PR_S * BEAT_RATE_HZ, complex_.offset - cycle)
    return Boundaries(_marked(beat, p, earliest, complex_.onset, _P_OUTLIERS, "P"), complex_, repolarisation)


def _with_neighbours(beat: Floats, cycle: int) -> Floats:
    """An uneven rhythm blurs the complexes before and after, by which the delineator knows the rate."""
    places = np.arange(LENGTH)
    away = places - PEAK
    places -= cycle * np.sign(away) * ((np.abs(away) + _HALF_COMPLEX) // max(cycle, 2 * _HALF_COMPLEX))
    return beat[:, places]


def _wave_probabilities(beat: Floats) -> Floats:
    """(3, leads, samples at RATE_HZ) for P, QRS and T."""
    signal = beat @ _resampling()
    signal -= signal.mean(axis=1, keepdims=True)
    signal /= np.maximum(signal.max(axis=1) - signal.min(axis=1), _SMALLEST_LEVEL_MV)[:, None]
    logits = load_model(DELINEATOR)(signal[:, None])[:, 1:].transpose(1, 0, 2)
    odds = np.exp(logits - logits.max(axis=0))
    probabilities: Floats = odds[1:] / odds.sum(axis=0)
    return probabilities


@cache
def _resampling() -> Floats:
    """The delineator's filter as a matrix, which for so short a signal is the faster form."""
    spec = Conditioning(RATE_HZ, None, CONDITIONING.lowpass_hz)
    return np.ascontiguousarray(condition(np.eye(LENGTH, dtype=np.float32), BEAT_RATE_HZ, spec))


def _qrs(beat: Floats, probability: Floats, slope: Floats) -> Span:
    span = _marked(beat, probability, PEAK - 160 * _MS, PEAK + 200 * _MS, _QRS_OUTLIERS, "QRS")
    if not span.found:
        return span
    first, last = max(round(span.onset - 12 * _MS), 1), round(span.offset + 12 * _MS)
    steepest = slope[first:last].max()
    floor = np.sort(slope[max(first - round(120 * _MS), 0) : last + round(400 * _MS)])
    threshold = _QRS_AT_REST * steepest + 0.7 * floor[len(floor) // 2]
    moving = np.flatnonzero(slope[first:last] > threshold) + first
    if not len(moving):
        return Span()
    onset = _crossing(slope, moving[0], -1, threshold)
    offset = _crossing(slope, moving[-1], 1, threshold)
    span = span._replace(onset=(span.onset + onset) / 2, offset=(span.offset + offset) / 2)
    return span._replace(offset=_end_of_depolarisation(slope, span, steepest))


def _end_of_depolarisation(slope: Floats, span: Span, steepest: float) -> float:
    """A slow paced complex can outlast its mark. It goes on while it is steeper than its T wave will be."""
    first, limit = round(span.offset), round(span.onset + _LONGEST_QRS_S * BEAT_RATE_HZ)
    t_slope = slope[limit : limit + round(200 * _MS)].max()
    start, stop = runs(slope[first:limit] > max(_STILL_DEPOLARISING * steepest, t_slope))
    unbroken = np.logical_and.accumulate(start - np.append(0, stop[:-1]) <= 32 * _MS)
    return first + float(stop[unbroken][-1]) if unbroken.any() else span.offset


def _t(beat: Floats, probability: Floats, earliest: float, latest: float) -> Span:
    span = _marked(beat, probability, earliest, latest, _T_OUTLIERS, "T")
    if not span.found:
        return span
    end = min(round(span.offset + 28 * _MS), round(latest), LENGTH - _T_SMOOTHING)
    first = max(round(span.offset - 90 * _MS), round(span.onset))
    if first >= end:
        return Span()  # it outlasts the stretch
    sums = beat[:, first - _T_SMOOTHING : end + _T_SMOOTHING].cumsum(axis=1)
    steps = (
        sums[:, 2 * _T_SMOOTHING :] - 2 * sums[:, _T_SMOOTHING:-_T_SMOOTHING] + sums[:, : -2 * _T_SMOOTHING]
    )
    slope = np.sqrt(np.vecdot(steps.T, steps.T))
    descent = slope[slope[: max(len(slope) - round(50 * _MS), 1)].argmax() :]
    threshold = descent.min() + _T_AT_REST * (descent[0] - descent.min())
    at_rest = end - len(descent) + 0.5 + int((descent <= threshold).argmax())
    return span._replace(offset=(span.offset + at_rest) / 2)


def _marked(
    beat: Floats, probability: Floats, earliest: float, latest: float, outliers: float, wave: str
) -> Span:
    """The likeliest wave between two samples, from the leads' (leads, samples at RATE_HZ) probabilities."""
    first = max(math.ceil(earliest / _STEP), 0)
    probability = probability[:, first : math.floor(latest / _STEP) + 1]
    mean = probability.mean(axis=0)
    start, stop = runs(mean > max(mean.max(initial=0) / 2, 0.05))
    if not len(start):
        return Span()
    chosen = np.add.reduceat(mean * (mean > mean.max() / 2), start).argmax()
    start, stop = start[chosen], stop[chosen]
    centre = (start + stop) // 2
    top = probability[:, start:stop].max(axis=1)
    # Doubt about a wave should not make it narrower. Each lead's lasts while its probability does.
    given = np.minimum(probability / np.maximum(top, 0.3)[:, None], 1)
    before, after = given[:, max(start - 8, 0) : centre], given[:, centre : stop + 12][:, ::-1]
    onsets = (first + centre - 0.5 - np.maximum.accumulate(before, axis=1).sum(axis=1)) * _STEP
    offsets = (first + centre - 0.5 + np.maximum.accumulate(after, axis=1).sum(axis=1)) * _STEP
    inside = beat[:, round((first + start) * _STEP) : round((first + stop) * _STEP)]
    weights = (inside.max(axis=1) - inside.min(axis=1)) * top + 1e-9
    onset, *early = _quantiles(onsets, weights, (outliers, 0.25, 0.75))
    offset, *late = _quantiles(offsets, weights, (1 - outliers, 0.25, 0.75))
    low, high = {"P": early, "T": late}.get(wave) or _quantiles(offsets - onsets, weights, (0.25, 0.75))
    spread = high - low if len(beat) > 1 else math.nan
    return Span(max(onset, 0), min(offset, LENGTH - 1), float(top @ weights / weights.sum()), spread)


def _quantiles(values: Floats, weights: Floats, shares: tuple[float, ...]) -> list[float]:
    order = values.argsort()
    weights = weights[order]
    totals = weights.cumsum()
    quantiles: list[float] = np.interp(shares, (totals - weights / 2) / totals[-1], values[order]).tolist()
    return quantiles


def _slope(beat: Floats) -> Floats:
    """How fast the leads move together at each sample: the spatial velocity, in no particular unit."""
    steps = beat[:, 2:] - beat[:, :-2]
    slope = np.zeros(LENGTH, np.float32)
    slope[1:-1] = np.sqrt(np.einsum("lt,lt->t", steps, steps))
    return slope


def _crossing(slope: Floats, inside: int, direction: int, threshold: float) -> float:
    """Where the slope falls to the threshold, between a sample above it and the next."""
    drop = slope[inside] - slope[inside + direction]
    return float(inside + direction * (min((slope[inside] - threshold) / drop, 1) if drop > 0 else 1))
