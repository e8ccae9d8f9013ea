"""The R peaks alone. In a long recording, the networks read only the seconds in which a beat is in doubt."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.signal.peaks import around, local_maxima, moving_sum
from fewbeat.waves.blocks import RATE_HZ, Block, blocks, preferred_rows
from fewbeat.waves.detection import detect_in_block, peak_places
from fewbeat.waves.evidence import Network

# A burst of slope, against the tall ones nearby: below the first it is no beat, and between the others it is.
_NO_BEAT, _BEAT = 0.22, (0.45, 2.5)
_CYCLE_S, _LONG_CYCLE = (0.3, 2.0), 1.5  # the second in usual cycles
_BURST_REACH, _CLOSEST = round(0.04 * RATE_HZ), round(0.16 * RATE_HZ)
_DOUBT_REACH_S, _CONTEXT_S = 1, 2
_SHORTEST_S = 120  # the networks read all of a shorter recording in a moment


def r_peaks(
    recording: Recording, network: Network, rhythm_network: Network
) -> Iterator[tuple[Floats, Floats]]:
    """For each block in turn, its beats' times and (stretches, 2) its seconds of flutter or fibrillation."""
    rows = preferred_rows(recording.leads)
    by_network = partial(detect_in_block, rows, network, rhythm_network)

    def in_block(block: Block) -> tuple[Floats, Floats]:
        if recording.duration_s < _SHORTEST_S:
            found, fibrillation_s = by_network(block)
            return found.time_s, fibrillation_s
        [lead], [dead] = block.view(rows[:1])
        bursts, doubts = _obvious(lead, dead)
        time_s: Floats = peak_places(lead, bursts) / RATE_HZ
        fibrillation_s = np.empty((0, 2))
        if doubts.any():
            asked = moving_sum(1.0 * doubts, _CONTEXT_S) > 0
            edges = np.rint(np.arange(len(asked)) * block.fs).astype(int)
            places = np.flatnonzero(asked.repeat(np.diff(edges, append=block.samples.shape[1]).clip(0)))
            found, spans_s = by_network(Block(block.samples[:, places], block.fs, 0, (0, np.inf)))
            found_s, fibrillation_s = (_unspliced(each, places, block.fs) for each in (found.time_s, spans_s))
            time_s = _joined(time_s, found_s, doubts)
        time_s, fibrillation_s = block.start_s + time_s, (block.start_s + fibrillation_s).clip(*block.own_s)
        return time_s[block.owns(time_s)], fibrillation_s[np.diff(fibrillation_s)[:, 0] > 0]

    return map_in_threads(in_block, blocks(recording))


def _obvious(lead: Floats, dead: Bools) -> tuple[Ints, Bools]:
    """The middles of the bursts that are clearly beats, and for each second whether anything is in doubt."""
    slope = np.sqrt(moving_sum(np.square(lead[2:] - lead[:-2]), _BURST_REACH).clip(0))
    bursts = local_maxima(slope, 0.05, _CLOSEST)
    tall = np.sort(around(slope[bursts], np.arange(len(bursts)), 12, 12), axis=1)[:, -4]
    shares = slope[bursts] / tall
    is_beat = (shares > _BEAT[0]) & (shares < _BEAT[1])
    ends = np.r_[0, bursts[is_beat], len(lead) - 1]
    cycles_s = np.diff(ends) / RATE_HZ
    usual_s = np.sort(around(cycles_s, np.arange(len(cycles_s)), 6, 6), axis=1)[:, 6]
    is_odd = (cycles_s < _CYCLE_S[0]) | (cycles_s > np.minimum(_CYCLE_S[1], _LONG_CYCLE * usual_s))
    in_doubt = dead | np.append(is_odd.repeat(np.diff(ends)), False)
    in_doubt[bursts[~is_beat & (shares > _NO_BEAT)]] = True
    by_second = np.logical_or.reduceat(in_doubt, np.arange(0, len(lead), RATE_HZ))
    return bursts[is_beat] + 1, moving_sum(1.0 * by_second, _DOUBT_REACH_S) > 0


def _unspliced(time_s: Floats, places: Ints, fs: float) -> Floats:
    """Times among the samples at `places`, laid end to end, as times among all."""
    samples = (time_s * fs).astype(int).clip(0, len(places) - 1)
    unspliced: Floats = time_s + (places[samples] - samples) / fs
    return unspliced


def _joined(obvious_s: Floats, found_s: Floats, doubts: Bools) -> Floats:
    """The networks' beats where there is doubt. One on the edge of that may be in both, and counts once."""
    found_s = found_s[doubts.take((found_s[:, None] + (-0.1, 0.1)).astype(int), mode="clip").any(axis=1)]
    obvious_s = obvious_s[~doubts[obvious_s.astype(int)]]
    nearby = np.searchsorted(found_s, obvious_s[:, None] + np.array([-_CLOSEST, _CLOSEST]) / RATE_HZ)
    return np.sort(np.r_[found_s, obvious_s[nearby[:, 0] == nearby[:, 1]]])
