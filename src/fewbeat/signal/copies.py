"""Copies of one signal within a folder, whatever their offset, gain, sampling rate or start.

As in audio fingerprinting, a few neighbouring peaks make a key, and copies share keys at one lag.
The signals of such a pair are then compared.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.signal.conditioning import bridge_gaps
from fewbeat.signal.fingerprint import telling_lead
from fewbeat.signal.peaks import between_samples, local_maxima

_RATE_HZ = 200  # times are in ticks of this rate
_STRETCH_S = 300
_BAND_PASS = np.diff(np.exp(-0.5 * (np.arange(-20, 21) / 4) ** 2), 2)  # about 5 to 20 Hz
_BAND_PASS -= _BAND_PASS.mean()
_SPACING = 12  # ticks: so close that peaks of noise count, which no other recording shares
_INTERVAL_STEP, _LOG_HEIGHT_STEP = 2.5, 0.25
_KEY = 1_000_003 ** np.arange(4)  # joins the steps between five peaks
_FAINTEST_MV = 1e-4
_KEYS_AT_ONCE = 200_000
_FEWEST_KEYS, _LAG_STEP = 3, 4
_COMPARED, _FEWEST_COMPARED = 10 * _RATE_HZ, 2 * _RATE_HZ
_UNEXPLAINED = 0.006  # of the variance


def landmarks(recording: Recording) -> Ints:
    """(keys, 2): each key and its time."""
    found = [np.empty((0, 2), np.int32)]
    row = telling_lead(recording)
    for start, signal in recording.stretches(_STRETCH_S):
        heights = np.abs(_filtered(signal[row], recording.fs))
        peaks = local_maxima(heights, _FAINTEST_MV, _SPACING)
        if len(peaks) > len(_KEY):
            intervals = np.diff(between_samples(heights, peaks)) // _INTERVAL_STEP
            steps = 128 * intervals + np.rint(np.diff(np.log(heights[peaks])) / _LOG_HEIGHT_STEP)
            keys = np.convolve(steps.astype(np.int64), _KEY, "valid")
            ticks = peaks[: len(keys)] + round(start * _RATE_HZ / recording.fs)
            found.append(np.column_stack([keys, ticks]).astype(np.int32))
    return np.concatenate(found)


def find_copies(by_record: Sequence[Ints], read: Callable[[int], Recording]) -> list[int]:
    """For each record's landmarks, the first record that holds some of its signal, directly or by a third."""
    first = list(range(len(by_record)))

    def root(row: int) -> int:
        while first[row] != row:
            row = first[row]
        return row

    for earlier, later, *ticks in _candidates(by_record).tolist():
        with suppress(FewbeatError):  # a file that has gone meanwhile
            if root(earlier) != root(later) and _are_alike(read(earlier), read(later), *ticks):
                low, high = sorted((root(earlier), root(later)))
                first[high] = low
    return [root(row) for row in range(len(by_record))]


def _candidates(by_record: Sequence[Ints]) -> Ints:
    """(pairs, 4): two records that share keys at one lag, and the time of one such key in each."""
    keyed = np.concatenate(by_record)
    ends = np.cumsum([len(keys) for keys in by_record])
    batches = len(keyed) // _KEYS_AT_ONCE | 1  # to bound the memory; equal keys share a batch
    batch_of_key = (keyed[:, 0] % batches).astype(np.int16)
    by_batch = [_matches(keyed, np.flatnonzero(batch_of_key == batch), ends) for batch in range(batches)]
    matches = np.concatenate(by_batch)
    lags = (matches[:, 2] - matches[:, 3] + _LAG_STEP // 2) // _LAG_STEP
    pairs = matches[:, 0] * len(by_record) + matches[:, 1]
    order = np.lexsort((lags, pairs))
    matches, lags, pairs = matches[order], lags[order], pairs[order]
    # A lag may fall on either side of a step, so neighbouring steps vote together.
    starts = np.flatnonzero((np.diff(pairs, prepend=-1) != 0) | (np.diff(lags, prepend=0) > 1))
    votes = np.diff(starts, append=len(pairs))
    by_votes = np.lexsort((-votes, pairs[starts]))
    is_best_of_pair = np.diff(pairs[starts][by_votes], prepend=-1) != 0
    best = by_votes[is_best_of_pair & (votes[by_votes] >= _FEWEST_KEYS)]
    candidates: Ints = matches[starts[best] + votes[best] // 2]
    return candidates


def _matches(keyed: Ints, places: Ints, ends: Ints) -> Ints:
    """As `_candidates`, for every one of some keys. Each is matched with its first holder only."""
    places = places[np.argsort(keyed[places, 0], kind="stable")]
    keys, ticks = keyed[places].T
    rows = np.searchsorted(ends, places, "right")
    holder = np.searchsorted(keys, keys)
    matches: Ints = np.column_stack([rows[holder], rows, ticks[holder], ticks])[rows[holder] != rows]
    return matches


def _are_alike(first: Recording, second: Recording, first_tick: int, second_tick: int) -> bool:
    before = min(first_tick, second_tick, _COMPARED // 2)
    one, other = _stretch(first, first_tick - before), _stretch(second, second_tick - before)
    if (length := min(len(one), len(other))) < _FEWEST_COMPARED:
        return False
    # A mix of neighbouring ticks takes up the gain, and what is left of the lag.
    shifted = sliding_window_view(other[:length], 3)
    target = one[1 : length - 1]
    residual = target - shifted @ np.linalg.lstsq(shifted, target)[0]
    return bool(residual @ residual < _UNEXPLAINED * (target @ target))


def _stretch(recording: Recording, first_tick: int) -> Floats:
    start, stop = (round(tick * recording.fs / _RATE_HZ) for tick in (first_tick, first_tick + _COMPARED))
    return _filtered(recording.samples(start, stop)[telling_lead(recording)], recording.fs)


def _filtered(lead: Floats, fs: float) -> Floats:
    edges = np.arange(0, len(lead) - 1, fs / _RATE_HZ)
    if len(edges) <= len(_BAND_PASS):
        return np.empty(0)
    [lead] = bridge_gaps(lead[None])
    whole = edges.astype(np.intp)
    # Differences of the running total are means over each tick, at any rate.
    totals = lead.cumsum(dtype=float)[whole] + (edges - whole) * lead.take(whole + 1, mode="clip")
    return np.convolve(totals[1:] - totals[:-1], _BAND_PASS * (_RATE_HZ / fs), "valid")
