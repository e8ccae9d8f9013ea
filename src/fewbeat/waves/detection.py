"""Where the R peaks are, and what each beat looks like."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import numpy as np

from fewbeat.core.arrays import Floats, Ints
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
    """A run of beats, with what the classifier needs to know of each."""

    time_s: Floats
    cycle_s: Floats  # since the beat before; 0 after a gap, where that is not known
    lead: Ints  # the lead that shows it, by rank
    shape: Floats  # (beats, samples) of that lead, SHAPE_REACH either side of the peak
    ventricular: Floats  # the probability that it is part of a ventricular tachycardia
    views: Floats  # (beats, leads, samples): its shape in each of the first leads

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, part: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, item.name)[part] for item in fields(self)))

    def __add__(self, later: Self) -> Self:
        pairs = ((getattr(self, item.name), getattr(later, item.name)) for item in fields(self))
        return type(self)(*map(np.concatenate, pairs))


def detect(
    recording: Recording, network: Network, rhythm_network: Network | None = None
) -> Iterator[tuple[Detections, Floats]]:
    """The beats of each block in turn, and (stretches, 2) its seconds of flutter or fibrillation."""
    work = partial(detect_in_block, preferred_rows(recording.leads), network, rhythm_network)
    return map_in_threads(work, blocks(recording))


def detect_in_block(
    rows: list[int], network: Network, rhythm_network: Network | None, block: Block
) -> tuple[Detections, Floats]:
    evidence = _enough_evidence(block, rows, network)
    rhythm = ventricular_rhythm(evidence, rhythm_network)
    middles = countable_beats(evidence, rhythm)
    found = describe(evidence.signal, evidence.clearest(middles), middles, block.start_s)
    found.cycle_s[1:] *= np.diff(np.cumsum(evidence.silent | rhythm.fibrillation)[middles]) == 0
    peaks = (found.time_s - block.start_s) * RATE_HZ
    found = replace(
        found,
        ventricular=rhythm.probability[middles],
        views=np.stack([cut_shapes(lead, peaks) for lead in evidence.signal[:_LEADS_AT_FIRST]], axis=1),
    )
    fibrillation_s = block.seconds(np.column_stack(runs(rhythm.fibrillation))).clip(*block.own_s)
    return found[block.owns(block.seconds(middles))], fibrillation_s[np.diff(fibrillation_s)[:, 0] > 0]


def _enough_evidence(block: Block, rows: list[int], network: Network) -> Evidence:
    evidence = Evidence.gather(block, rows[:_LEADS_AT_FIRST], network)
    if len(rows) > _LEADS_AT_FIRST and evidence.weight.max(axis=0)[RATE_HZ:-RATE_HZ].min(initial=1) < _CLEAR:
        return Evidence.gather(block, rows, network)
    return evidence


def describe(signal: Floats, leads: Ints, middles: Ints, start_s: float = 0.0) -> Detections:
    """Find the peak of each complex in its lead of (leads, samples), and cut out the beat."""
    padded, origins = _end_to_end(signal, leads)
    peaks = _peaks(padded, origins + middles, leads)
    time_s = start_s + (peaks - origins).clip(0, signal.shape[1] - 1) / RATE_HZ
    cycle_s = np.diff(time_s, prepend=time_s[:1])
    cycle_s[cycle_s > _LONGEST_CYCLE_S] = 0
    shapes = cut_shapes(padded, peaks)
    return Detections(time_s, cycle_s, leads, shapes, np.zeros(len(middles)), shapes[:, None])


def _end_to_end(signal: Floats, leads: Ints) -> tuple[Floats, Ints]:
    """The leads in one row, with room for a beat between them, and where each of `leads` starts."""
    room = SHAPE_REACH + _PEAK_REACH + 2
    padded = signal.take(np.arange(-room, signal.shape[1] + room), axis=1, mode="clip")
    return padded.ravel(), leads * padded.shape[1] + room


def cut_shapes(signal: Floats, peaks: Floats) -> Floats:
    wide = around(signal, peaks.astype(int), SHAPE_REACH, SHAPE_REACH)
    shapes: Floats = wide[:, :-1] + (peaks % 1).astype(np.float32)[:, None] * np.diff(wide)
    return shapes


def _peaks(signal: Floats, middles: Ints, leads: Ints) -> Floats:
    """The tallest deflection, with a lean to the lead's usual one, so that beats do not hop from R to S."""
    wide = around(signal, middles, 2 * _PEAK_REACH, 2 * _PEAK_REACH)
    heights = wide[:, _PEAK_REACH:-_PEAK_REACH] - wide[:, [0, 1, -2, -1]].mean(axis=1, keepdims=True)
    up, down = heights.max(axis=1), -heights.min(axis=1)
    usually_up = np.bincount(leads, np.sign(up - down))[leads] >= 0
    is_up = np.where(usually_up, _OTHER_WAY * up >= down, up > _OTHER_WAY * down)
    tallest = np.where(is_up, heights.argmax(axis=1), heights.argmin(axis=1))
    return between_samples(signal, middles + tallest - _PEAK_REACH)
