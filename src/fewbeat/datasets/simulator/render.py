"""From a timing and a heart to signals, and to the true boundaries of their waves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats, Ints
from fewbeat.datasets.simulator.heart import Heart, Lobes
from fewbeat.datasets.simulator.rhythms import Atrial, Beat, Timing

_ST_SHARES = np.array([(0.0, 0.15, 1.0)])
_SPIKE_SHARES = np.array([(0.0, 0.5, 1.0)])
_SPIKE_S = 0.006
_ATRIAL_RECOVERY = -0.12  # a shallow, long wave that follows each P wave


@dataclass(frozen=True)
class Train:
    """One wave, repeated: (repeats, 2) onsets and offsets in seconds, and the size of each repeat."""

    lobes: Lobes
    spans_s: Floats
    sizes: Floats


def atrial_spans(timing: Timing, heart: Heart) -> Floats:
    """Onset and offset of each atrial wave. Flutter and fibrillation fill the whole cycle."""
    cycles = np.diff(timing.atrial_s, append=timing.atrial_s[-1] + 0.2)
    lengths = np.where(
        timing.atrial_kind >= Atrial.FLUTTER, cycles, np.minimum(heart.p_s, 0.22 * cycles + 0.02)
    )
    return np.column_stack([timing.atrial_s, timing.atrial_s + lengths])


def ventricular_spans(timing: Timing, heart: Heart) -> tuple[Floats, Floats]:
    """Onset and offset of each QRS complex, and of each T wave. QT follows the last two cycles."""
    onset = timing.beats_s - heart.early_s * (timing.beat_kind <= Beat.ATRIAL_ECTOPIC)
    cycles = np.diff(onset)
    before, after = np.append(cycles[0], cycles), np.append(cycles, cycles[-1])
    recent = 0.55 * np.median(cycles) + 0.3 * before + 0.15 * np.append(before[0], before[:-1])
    qrs = np.minimum(np.array([shape.qrs_s for shape in heart.complexes])[timing.beat_kind], 0.45 * after)
    qt = np.minimum(heart.qtc_s * np.minimum(recent, 1.6) ** 0.4 + 0.7 * (qrs - 0.09), after - 0.01)
    t_onset = qt - heart.t_share * (qt - qrs) * (1 + 0.3 * (qrs > 0.12))
    return np.column_stack([onset, onset + qrs]), onset[:, None] + np.column_stack([t_onset, qt])


def trains(timing: Timing, heart: Heart, rng: Generator) -> Iterator[Train]:
    """Every wave of the recording, grouped by shape."""
    spans = atrial_spans(timing, heart)
    for kind, of_kind in _groups(timing.atrial_kind):
        lobes = heart.atrial[kind]
        sizes = rng.normal(1, 0.5 if kind == Atrial.FIBRILLATION else 0.05, len(of_kind))
        yield Train(lobes, spans[of_kind], sizes)
        if kind < Atrial.FLUTTER:
            recovery = Lobes(np.array([(0.7, 1.6, 3.4)]), _ATRIAL_RECOVERY * lobes.heights.sum(axis=0)[None])
            yield Train(recovery, spans[of_kind], sizes)
    qrs, t = ventricular_spans(timing, heart)
    breathing = 1 + rng.uniform(0.01, 0.07) * np.sin(timing.beats_s * rng.uniform(1, 2) + rng.uniform(0, 7))
    for kind, of_kind in _groups(timing.beat_kind):
        shape, sizes = heart.complexes[kind], breathing[of_kind]
        yield Train(shape.qrs, qrs[of_kind], sizes)
        yield Train(shape.t, t[of_kind], sizes)
        st = np.column_stack([qrs[of_kind].mean(axis=1), t[of_kind, 1]])
        yield Train(Lobes(_ST_SHARES, shape.st[None]), st, sizes)
        if kind == Beat.PACED:
            yield Train(Lobes(_SPIKE_SHARES, heart.spike[None]), qrs[of_kind, :1] + (0, _SPIKE_S), sizes)


def render(train: Train, fs: float, start: int, stop: int) -> Floats:
    """The lobes of one train as (lobes, samples), each peaking near 1, between two sample numbers."""
    near = slice(*np.searchsorted(train.spans_s[:, 0], (start / fs - 2, stop / fs + 1)))
    spans, count = train.spans_s[near] * fs - start, stop - start
    lengths = spans[:, 1] - spans[:, 0]
    first, peak, last = (spans[:, 0] + train.lobes.shares.T[:, :, None] * lengths)[..., None]
    # A lobe narrower than a sample would come and go with its phase, so it is spread out.
    widen = np.maximum(1, 2 / (last - first))
    rise, fall = (peak - first) * widen, (last - peak) * widen
    at = np.ceil(peak - rise) + np.arange(int((rise + fall).max(initial=0)) + 1)
    away = np.minimum(np.maximum((peak - at) / rise, (at - peak) / fall), 1).astype(np.float32)
    values = (1 - away**2) ** 2 * (1 - 0.35 * away) * (train.sizes[near, None] / widen)
    rows = (count + 2) * np.arange(len(peak))[:, None, None]  # with a bin each side for what falls outside
    bins = (at.clip(-1, count) + 1 + rows).astype(np.intp)
    summed = np.bincount(bins.ravel(), values.ravel(), (count + 2) * len(peak))
    return summed.reshape(len(peak), -1)[:, 1:-1].astype(float, copy=False)


def _groups(kinds: Ints) -> Iterator[tuple[int, Ints]]:
    for kind in np.flatnonzero(np.bincount(kinds)):
        yield int(kind), np.flatnonzero(kinds == kind)
