"""The global boundaries of a median beat: the earliest onset and the latest offset over its leads.

The delineator says which wave is which, and where each lead's begins and ends. Its marks are then
averaged with the instants at which all the leads together come to rest, since the two err differently.
"""

import math
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.signal.peaks import moving_sum, runs
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, PEAK
from fewbeat.waves.measurements.rules import Rules, rules_of
from fewbeat.waves.measurements.spans import Span, likeliest_wave, wave_probabilities
from fewbeat.waves.networks import SavedNetwork

FOUND = 0.5  # the probability that a P or T wave needs

_MS = BEAT_RATE_HZ / 1000  # samples in a millisecond
# Of the leads, weighed by the wave's size in each, the share that may lie beyond a global boundary.
_P_OUTLIERS = 0.25
_QRS_OUTLIERS = 0.25
# Shares of a wave's steepest slope.
_QRS_AT_REST = 0.025
_STILL_DEPOLARISING = 0.15
_T_AT_REST = 0.12

_USUAL_ALLOWANCE = 0.7  # of the usual slope around the complex
_HALF_COMPLEX = round(88 * _MS)
_LONGEST_PR = 500 * _MS
_LONGEST_QRS = 260 * _MS
_LONGEST_LULL = 32 * _MS  # within one complex
_T_SMOOTHING = round(24 * _MS)
_ST_AFTER_J = round(40 * _MS)
_FOLLOWING = round(400 * _MS)  # a wave within this of a T wave's end may be the T wave itself
_BEFORE_COMPLEX = round(40 * _MS)


class Boundaries(NamedTuple):
    p: Span = Span()
    qrs: Span = Span()
    t: Span = Span()
    t_ends_clearly: bool = False


def find_boundaries(beat: Floats, cycle_s: float, to_next_s: float, delineator: SavedNetwork) -> Boundaries:
    """From (leads, LENGTH) in mV.

    The mean cycle, and the usual time from these beats to the next, tell its waves from its neighbours'.
    """
    rules = rules_of(delineator)
    cycle = cycle_s * BEAT_RATE_HZ
    beat = _with_neighbours(beat[:, : round(rules.seen_s * BEAT_RATE_HZ)], round(cycle))
    p_probability, qrs_probability, t_probability = wave_probabilities(beat, delineator)
    qrs = _qrs_complex(beat, qrs_probability, rules)
    if not qrs.found:
        return Boundaries()
    p = _p_wave(beat, p_probability, qrs, cycle)
    to_next = min(cycle, to_next_s * BEAT_RATE_HZ) if rules.stops_at_early_beat else cycle
    t, doubt = _t_wave(beat, t_probability, qrs, qrs.onset + to_next, rules)
    next_wave = to_next + (p.onset if p.probability >= FOUND else qrs.onset - _BEFORE_COMPLEX)
    ends_clearly = (
        t.found
        and doubt <= rules.most_t_doubt_s * BEAT_RATE_HZ
        and _following_share(beat, qrs, t, next_wave) <= rules.most_following
    )
    return Boundaries(p, qrs, t, ends_clearly)


def _with_neighbours(beat: Floats, cycle: int) -> Floats:
    """Repeat the middle cycle on both sides.

    An uneven rhythm blurs the complexes before and after, by which the delineator knows the rate.
    """
    samples = np.arange(beat.shape[1])
    from_peak = samples - PEAK
    cycles_away = (np.abs(from_peak) + _HALF_COMPLEX) // max(cycle, 2 * _HALF_COMPLEX)
    return beat[:, samples - cycle * np.sign(from_peak) * cycles_away]


def _p_wave(beat: Floats, probability: Floats, qrs: Span, cycle: float) -> Span:
    # Before that lie the T wave of the beat before, and any P wave that it did not conduct.
    earliest = max(qrs.onset - _LONGEST_PR, qrs.offset - cycle)
    leads = likeliest_wave(beat, probability, earliest, qrs.onset)
    return leads.over_leads(_P_OUTLIERS, spread_of=leads.onsets) if leads else Span()


def _qrs_complex(beat: Floats, probability: Floats, rules: Rules) -> Span:
    leads = likeliest_wave(beat, probability, PEAK - 160 * _MS, PEAK + 200 * _MS)
    marked = leads.over_leads(_QRS_OUTLIERS, spread_of=leads.offsets - leads.onsets) if leads else Span()
    if not marked.found:
        return Span()
    velocity = _spatial_velocity(beat)
    first = max(round(marked.onset - 12 * _MS), 1)
    last = round(marked.offset + 12 * _MS)
    steepest = velocity[first:last].max()
    surroundings = np.sort(velocity[max(first - round(120 * _MS), 0) : last + round(400 * _MS)])
    usual = surroundings[len(surroundings) // 2]
    at_rest = max(
        _QRS_AT_REST * steepest + _USUAL_ALLOWANCE * usual, rules.above_ripple * _ripple(beat, last)
    )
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


def _t_wave(
    beat: Floats, probability: Floats, qrs: Span, next_qrs: float, rules: Rules
) -> tuple[Span, float]:
    """The wave, and the standard deviation of its offset in samples."""
    leads = likeliest_wave(beat, probability, qrs.offset, next_qrs)
    if not leads:
        return Span(), math.nan
    leads = leads.favouring_sure_offsets(rules.doubt_power)
    marked = leads.over_leads(rules.t_outliers, spread_of=leads.offsets)
    limit = min(round(next_qrs), beat.shape[1] - _T_SMOOTHING)
    first = max(round(marked.offset - 90 * _MS), round(marked.onset))
    steepest_by = min(round(marked.offset + 28 * _MS), limit) - round(50 * _MS)
    last = min(round(marked.offset + rules.t_search_s * BEAT_RATE_HZ), limit)
    if not marked.found or first >= last:  # it outlasts the stretch
        return Span(), math.nan
    levels_off = _end_of_descent(beat, first, steepest_by, last)
    return marked._replace(offset=(marked.offset + levels_off) / 2), leads.offset_doubt()


def _end_of_descent(beat: Floats, first: int, steepest_by: int, last: int) -> float:
    """Where the last limb of a T wave levels off, between the samples `first` and `last`."""
    velocity = _smooth_velocity(beat, first, last)
    steepest = int(velocity[: max(steepest_by - first, 1)].argmax())
    descent = velocity[steepest:]
    at_rest = descent.min() + _T_AT_REST * (descent[0] - descent.min())
    return first + steepest + 0.5 + int((descent <= at_rest).argmax())


def _following_share(beat: Floats, qrs: Span, t: Span, next_wave: float) -> float:
    """How large the trace is between a T wave's end and the next beat, as a share of the ST-T before."""
    smooth = moving_sum(beat, _T_SMOOTHING // 2)
    end = round(t.offset)
    st_t = smooth[:, round(qrs.offset) + _ST_AFTER_J : end + 1]
    following = smooth[:, end : min(round(next_wave), end + _FOLLOWING, beat.shape[1] - _T_SMOOTHING)]
    if not st_t.size or not following.size:
        return 0.0
    return float(np.linalg.norm(np.ptp(following, axis=1)) / (np.linalg.norm(np.ptp(st_t, axis=1)) + 1e-9))


def _spatial_velocity(beat: Floats) -> Floats:
    """How fast the leads move together at each sample, in no particular unit."""
    steps = beat[:, 2:] - beat[:, :-2]
    velocity = np.zeros(beat.shape[1], np.float32)
    velocity[1:-1] = np.sqrt(np.einsum("lt,lt->t", steps, steps))
    return velocity


def _ripple(beat: Floats, first: int) -> float:
    """The spatial velocity that noise alone gives the slow waves from that sample on."""
    slow_waves = beat[:, first : first + round(300 * _MS)]
    steps = slow_waves[:, 2:] - slow_waves[:, :-2]
    changes = steps[:, 2:] - steps[:, :-2]
    # The waves cancel in the changes. White noise has three times the power in them that it has in the steps.
    return float(np.sqrt(np.square(changes).mean(axis=1).sum() / 3))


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
