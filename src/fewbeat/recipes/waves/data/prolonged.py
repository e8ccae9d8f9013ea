"""Marked strips with a long QT, without which a network ends every T wave where most T waves end."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from fewbeat.core.recording import Recording
from fewbeat.datasets.prolongation import Prolongation
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked, stored

_SHORTEST_S = 9.0  # room for a stretched training strip
_SHORTEST_CYCLE_S = 0.7  # in faster rhythms the T wave runs into the P wave, and only the rate tells its end


def prolonged_strips(sources: Sequence[Marked], rng: Generator) -> list[Marked]:
    """Each of `sources` that is slow enough, with a prolongation of its own."""
    slow = [source for source in sources if np.diff(source.beats_s).mean() >= _SHORTEST_CYCLE_S]
    strips = [_prolonged(source, Prolongation.draw(rng)) for source in slow]
    return [strip for strip in strips if strip.signal.shape[1] >= _SHORTEST_S * STORED_HZ]


def _prolonged(source: Marked, prolongation: Prolongation) -> Marked:
    assert source.spans is not None
    warp = prolongation.warp(source.spans, source.signal.shape[1] / STORED_HZ)
    first_s, last_s = warp.times(np.array(source.known_s))
    return Marked(
        signal=stored(Recording(warp.signal(source.signal, STORED_HZ), STORED_HZ)),
        beats_s=warp.times(source.beats_s),
        spans={wave: warp.times(spans) for wave, spans in source.spans.items()},
        known_s=(first_s, last_s),
    )
