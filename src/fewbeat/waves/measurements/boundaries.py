"""The global boundaries of a median beat: the earliest onset and the latest offset over its leads.

The delineator says which wave is which, and where each lead's begins and ends. Its marks are then
averaged with the instants at which all the leads together come to rest, since the two err differently.
"""

from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.signal.peaks import runs
from fewbeat.waves.evidence import Network
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, LENGTH, PEAK
from fewbeat.waves.measurements.spans import Span, likeliest_wave, wave_probabilities

_MS = BEAT_RATE_HZ / 1000  # samples in a millisecond
# Of the leads, weighed by the wave's size in each, the share that may lie beyond a global boundary.
_P_OUTLIERS = 0.25
_QRS_OUTLIERS = 0.25
_T_OUTLIERS = 0.12
# Shares of a wave's steepest slope.
_QRS_AT_REST = 0.025
_STILL_DEPOLARISING = 0.15
_T_AT_REST = 0.12

_NOISE_ALLOWANCE = 0.7  # of the usual slope around the complex
_HALF_COMPLEX = round(88 * _MS)
_LONGEST_PR = 500 * _MS
_LONGEST_QRS = 260 * _MS
_LONGEST_LULL = 32 * _MS  # within one complex
_T_SMOOTHING = round(24 * _MS)


class Boundaries(NamedTuple):
    p: Span = Span()
    qrs: Span = Span()
    t: Span = Span()


def find_boundaries(beat: Floats, cycle_s: float, delineator: Network) -> Boundaries:
    """From (leads, LENGTH) in mV. `cycle_s` tells this beat's waves from its neighbours'."""
    cycle = cycle_s * BEAT_RATE_HZ
    beat = _with_neighbours(beat, round(cycle))
    p_probability, qrs_probability, t_probability = wave_probabilities(beat, delineator)
    qrs = _qrs_complex(beat, qrs_probability)
    if not qrs.found:
        return Boundaries()
    return Boundaries(_p_wave(beat, p_probability, qrs, cycle), qrs, _t_wave(beat, t_probability, qrs, cycle))


def _with_neighbours(beat: Floats, cycle: int) -> Floats:
    """Repeat the middle cycle on both sides.

    An uneven rhythm blurs the complexes before and after, by which the delineator knows the rate.
    """
    samples = np.arange(LENGTH)
    from_peak = samples - PEAK
    cycles_away = (np.abs(from_peak) + _HALF_COMPLEX) // max(cycle, 2 * _HALF_COMPLEX)
    return beat[:, samples - cycle * np.sign(from_peak) * cycles_away]


def _p_wave(beat: Floats, probability: Floats, qrs: Span, cycle: float) -> Span:
    # Before that lie the T wave of the beat before, and any P wave that it did not conduct.
    earliest = max(qrs.onset - _LONGEST_PR, qrs.offset - cycle)
    leads = likeliest_wave(beat, probability, earliest, qrs.onset)
    return leads.over_leads(_P_OUTLIERS, spread_of=leads.onsets) if leads else Span()


def _qrs_complex(beat: Floats, probability: Floats) -> Span:
    leads = likeliest_wave(beat, probability, PEAK - 160 * _MS, PEAK + 200 * _MS)
    marked = leads.over_leads(_QRS_OUTLIERS, spread_of=leads.offsets - leads.onsets) if leads else Span()
    if not marked.found:
        return Span()
    velocity = _spatial_velocity(beat)
    first = max(round(marked.onset - 12 * _MS), 1)
    last = round(marked.offset + 12 * _MS)
    steepest = velocity[first:last].max()
    surroundings = np.sort(velocity[max(first - round(120 * _MS), 0) : last + round(400 * _MS)])
    at_rest = _QRS_AT_REST * steepest + _NOISE_ALLOWANCE * surroundings[len(surroundings) // 2]
    moving = first + np.flatnonzero(velocity[first:last] > at_rest)
    if not len(moving):
        return Span()
    onset = (marked.onset + _crossing(velocity, moving[0], -1, at_rest)) / 2
    offset = (marked.offset + _crossing(velocity, moving[-1], 1, at_rest)) / 2
    return marked._replace(onset=onset, offset=_end_of_depolarisation(velocity, onset, offset, steepest))


def _end_of_depolarisation(velocity: Floats, onset: float, offset: float, steepest: float) -> float:
    """A slow paced complex can outlast its mark. It goes on while it is steeper than its T wave will be."""
    first, limit = round(offset), round(onset + _LONGEST_QRS)
    steepest_in_t = velocity[limit : limit + round(200 * _MS)].max()
    starts, stops = runs(velocity[first:limit] > max(_STILL_DEPOLARISING * steepest, steepest_in_t))
    lulls = starts - np.append(0, stops[:-1])
    is_unbroken = np.logical_and.accumulate(lulls <= _LONGEST_LULL)
    return first + float(stops[is_unbroken][-1]) if is_unbroken.any() else offset


def _t_wave(beat: Floats, probability: Floats, qrs: Span, cycle: float) -> Span:
    next_qrs = qrs.onset + cycle
    leads = likeliest_wave(beat, probability, qrs.offset, next_qrs)
    marked = leads.over_leads(_T_OUTLIERS, spread_of=leads.offsets) if leads else Span()
    if not marked.found:
        return Span()
    first = max(round(marked.offset - 90 * _MS), round(marked.onset))
    last = min(round(marked.offset + 28 * _MS), round(next_qrs), LENGTH - _T_SMOOTHING)
    if first >= last:
        return Span()  # it outlasts the stretch
    return marked._replace(offset=(marked.offset + _end_of_descent(beat, first, last)) / 2)


def _end_of_descent(beat: Floats, first: int, last: int) -> float:
    """Where the last limb of a T wave levels off, between two samples."""
    velocity = _smooth_velocity(beat, first, last)
    steepest = int(velocity[: max(len(velocity) - round(50 * _MS), 1)].argmax())
    descent = velocity[steepest:]
    at_rest = descent.min() + _T_AT_REST * (descent[0] - descent.min())
    return first + steepest + 0.5 + int((descent <= at_rest).argmax())


def _spatial_velocity(beat: Floats) -> Floats:
    """How fast the leads move together at each sample, in no particular unit."""
    steps = beat[:, 2:] - beat[:, :-2]
    velocity = np.zeros(LENGTH, np.float32)
    velocity[1:-1] = np.sqrt(np.einsum("lt,lt->t", steps, steps))
    return velocity


def _smooth_velocity(beat: Floats, first: int, last: int) -> Floats:
    """The same for slow waves: from the mean of _T_SMOOTHING samples before to that of as many after."""
    totals = beat[:, first - _T_SMOOTHING : last + _T_SMOOTHING].cumsum(axis=1)
    window_sums = totals[:, _T_SMOOTHING:] - totals[:, :-_T_SMOOTHING]
    steps = window_sums[:, _T_SMOOTHING:] - window_sums[:, :-_T_SMOOTHING]
    velocity: Floats = np.sqrt(np.einsum("lt,lt->t", steps, steps))
    return velocity


def _crossing(velocity: Floats, inside: int, direction: int, threshold: float) -> float:
    """Where the velocity falls to the threshold, between a sample above it and its neighbour."""
    drop = velocity[inside] - velocity[inside + direction]
    share = min((velocity[inside] - threshold) / drop, 1) if drop > 0 else 1
    return float(inside + direction * share)
