"""Where the R peaks are, and what each beat looks like."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.card import SHIPPED
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.signal.peaks import around, between_samples, runs
from fewbeat.waves.blocks import RATE_HZ, Block, blocks, preferred_rows
from fewbeat.waves.evidence import Evidence, Network
from fewbeat.waves.ventricular import countable_beats, ventricular_rhythm

DETECTOR = SHIPPED / "beat-detector"
SHAPE_REACH = round(0.48 * RATE_HZ)

_LEADS_AT_FIRST = 3
_CLEAR = 0.3  # a lead's weight; where no lead reaches it, the other leads are consulted
_PEAK_REACH = round(0.06 * RATE_HZ)
_OTHER_WAY = 2.0  # how much larger a deflection must be to win against the lead's usual direction
_LONGEST_CYCLE_S = 8.0


@dataclass(frozen=True)
class Detections:
    """Consecutive beats, with what the classifier needs to know of each.

    Each beat has a shape in its clearest lead, and a view in each of the first leads. Both span
    SHAPE_REACH samples either side of the peak. Cues are as `Evidence.cues` gives them.
    """

    time_s: Floats
    cycle_s: Floats  # since the beat before; 0 after a gap, where that is not known
    ventricular: Floats  # the probability that it is part of a ventricular tachycardia
    lead: Ints  # the clearest lead, by rank
    shape: Floats  # (beats, samples)
    cues: Floats  # (beats, 2)
    views: Floats  # (beats, leads, samples)
    view_cues: Floats  # (beats, leads, 2)

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    def __add__(self, later: Self) -> Self:
        pairs = zip(self._columns(), later._columns(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, column.name) for column in fields(self)]


class BlockResult(NamedTuple):
    beats: Detections
    fibrillation_s: Floats  # (stretches, 2) of ventricular flutter or fibrillation


def detect(
    recording: Recording, detector: Network, rhythm_network: Network | None = None
) -> Iterator[BlockResult]:
    """What is found in each block in turn."""
    work = partial(_detect_in_block, preferred_rows(recording.leads), detector, rhythm_network)
    return map_in_threads(work, blocks(recording))


def _detect_in_block(
    rows: list[int], detector: Network, rhythm_network: Network | None, block: Block
) -> BlockResult:
    evidence = _enough_evidence(block, rows, detector)
    rhythm = ventricular_rhythm(evidence, rhythm_network)
    middles = countable_beats(evidence, rhythm)
    leads = evidence.clearest(middles)
    peaks, shapes = _peaks_and_shapes(evidence.signal, leads, middles)
    time_s = block.seconds(peaks)
    places = (time_s - block.start_s) * RATE_HZ
    views = [_cut_shapes(lead, places) for lead in evidence.signal[:_LEADS_AT_FIRST]]
    cues = evidence.cues(middles)
    beats = Detections(
        time_s=time_s,
        cycle_s=_cycles(time_s, middles, is_unseen=evidence.silent | rhythm.fibrillation),
        ventricular=rhythm.probability[middles],
        lead=leads,
        shape=shapes,
        cues=cues[np.arange(len(middles)), leads],
        views=np.stack(views, axis=1),
        view_cues=cues[:, :_LEADS_AT_FIRST],
    )
    return BlockResult(beats[block.owns(block.seconds(middles))], _stretches(rhythm.fibrillation, block))


def _enough_evidence(block: Block, rows: list[int], detector: Network) -> Evidence:
    """From the first leads, or from all of them if those are ever unclear together."""
    evidence = Evidence.gather(block, rows[:_LEADS_AT_FIRST], detector)
    best_weight = evidence.weight.max(axis=0)[RATE_HZ:-RATE_HZ]
    if len(rows) > _LEADS_AT_FIRST and best_weight.min(initial=1) < _CLEAR:
        return Evidence.gather(block, rows, detector)
    return evidence


def _cycles(time_s: Floats, middles: Ints, is_unseen: Bools) -> Floats:
    """The time since the beat before, or 0 if beats may have gone unseen in between."""
    cycle_s = np.diff(time_s, prepend=time_s[:1])
    cycle_s[cycle_s > _LONGEST_CYCLE_S] = 0
    unseen_so_far = np.cumsum(is_unseen)[middles]
    cycle_s[1:] *= np.diff(unseen_so_far) == 0
    return cycle_s


def _stretches(mask: Bools, block: Block) -> Floats:
    """(stretches, 2) seconds in which `mask` holds, without the block's margins."""
    stretches_s = block.seconds(np.column_stack(runs(mask))).clip(*block.own_s)
    kept: Floats = stretches_s[stretches_s[:, 1] > stretches_s[:, 0]]
    return kept


def _peaks_and_shapes(signal: Floats, leads: Ints, middles: Ints) -> tuple[Floats, Floats]:
    """The peak of each complex in its lead of (leads, samples), and the beat around it."""
    room = SHAPE_REACH + _PEAK_REACH + 2
    padded = np.pad(signal, ((0, 0), (room, room)), mode="edge")
    # With the leads laid end to end, one index reaches any lead.
    end_to_end = padded.ravel()
    origins = leads * padded.shape[1] + room
    peaks = _peaks(end_to_end, origins + middles, leads)
    return (peaks - origins).clip(0, signal.shape[1] - 1), _cut_shapes(end_to_end, peaks)


def _cut_shapes(signal: Floats, peaks: Floats) -> Floats:
    """(beats, 2 * SHAPE_REACH), interpolated so that a peak between two samples lies in the middle."""
    wide = around(signal, peaks.astype(int), SHAPE_REACH, SHAPE_REACH)
    fraction = (peaks % 1).astype(np.float32)
    shapes: Floats = wide[:, :-1] + fraction[:, None] * np.diff(wide)
    return shapes


def _peaks(signal: Floats, middles: Ints, leads: Ints) -> Floats:
    """The tallest deflection, favouring the lead's usual one, so that beats do not hop from R to S."""
    wide = around(signal, middles, 2 * _PEAK_REACH, 2 * _PEAK_REACH)
    baseline = wide[:, [0, 1, -2, -1]].mean(axis=1, keepdims=True)
    heights = wide[:, _PEAK_REACH:-_PEAK_REACH] - baseline
    up = heights.max(axis=1)
    down = -heights.min(axis=1)
    usually_up = np.bincount(leads, np.sign(up - down))[leads] >= 0
    is_up = np.where(usually_up, _OTHER_WAY * up >= down, up > _OTHER_WAY * down)
    tallest = np.where(is_up, heights.argmax(axis=1), heights.argmin(axis=1))
    return between_samples(signal, middles + tallest - _PEAK_REACH)
