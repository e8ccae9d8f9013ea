"""Which peaks of the network's score are beats. The threshold depends on what surrounds each."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.signal.peaks import around, local_maxima, sum_within
from fewbeat.waves.blocks import RATE_HZ

# The score that a beat needs: where one is overdue, as a rule, far from good beats, and amid noise.
_OVERDUE, _LIKELY, _ALONE, _CERTAIN = 0.2, 0.45, 0.85, 0.95
_GOOD = 0.7
_NOISE, _ECG = 0.2, 0.45  # how sure the neighbouring candidates are in each
_LONG_CYCLE = 1.3  # times the usual one
_CLOSEST = round(0.16 * RATE_HZ)
_CONTEXT_REACH = 8 * RATE_HZ
_LONGEST_WITHOUT_GOOD = 5 * RATE_HZ


def pick_beats(score: Floats) -> Ints:
    candidates = local_maxima(score, _OVERDUE / 2, _CLOSEST)
    scores = score[candidates].clip(max=1)
    thresholds = [
        np.interp(_sureness_nearby(candidates, scores), (_NOISE, _ECG), (_CERTAIN, _OVERDUE)),
        _LIKELY * ~_in_long_cycle(candidates, candidates[scores > _LIKELY]),
        _ALONE * _stranded(candidates, candidates[scores > _GOOD], len(score)),
    ]
    beats: Ints = candidates[scores > np.max(thresholds, axis=0)]
    return beats


def _sureness_nearby(candidates: Ints, scores: Floats) -> Floats:
    """Near 1 among sure beats, and near 0 among the many doubtful candidates that noise throws up."""

    def of_neighbours(values: Floats) -> Floats:
        return sum_within(candidates, values, candidates, _CONTEXT_REACH) - values

    return of_neighbours(scores**4) / (of_neighbours(scores) + 1)


def _in_long_cycle(candidates: Ints, beats: Ints) -> Bools:
    cycles = np.diff(beats, prepend=-np.inf, append=np.inf)
    enclosing = np.searchsorted(beats, candidates)
    median_nearby = np.sort(around(cycles, enclosing, 4, 4))[:, 4]
    is_long: Bools = cycles[enclosing] >= _LONG_CYCLE * median_nearby
    return is_long


def _stranded(candidates: Ints, good: Ints, count: int) -> Bools:
    """Which candidates lie in a long stretch that has no other good beat, as noise beside an ECG does."""
    ends = np.concatenate([[0], good, [count]])
    before = ends[np.searchsorted(good, candidates)]
    after = ends[np.searchsorted(good, candidates, "right") + 1]
    stranded: Bools = after - before > _LONGEST_WITHOUT_GOOD
    return stranded
