"""Runs of beats with their classes, and the batches that the beat classifier learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets import mitdb
from fewbeat.datasets.simulator import RHYTHMS, Simulated, draw_timing, simulate
from fewbeat.datasets.simulator.heart import Lobes
from fewbeat.datasets.simulator.rhythms import add_ventricular_beats
from fewbeat.recipes.waves.data.marked import STORED_HZ
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.simulated import Template, varied_heart
from fewbeat.waves.beats import CLASSES, SEEN_REACH
from fewbeat.waves.blocks import RATE_HZ, blocks
from fewbeat.waves.detection import SHAPE_REACH, Detections, describe, detect
from fewbeat.waves.evidence import Network

_SIMULATED_S = 60.0
_OFTEN = {
    "atrial-ectopy": 5,
    "atrial-runs": 4,
    "atrial-fibrillation": 5,
    "ventricular-ectopy": 4,
    "sinus-arrhythmia": 2,
}
_RHYTHM_URN = [name for name in RHYTHMS for _ in range(_OFTEN.get(name, 1))]
_MOST_STRETCH = 1.15


@dataclass(frozen=True)
class Run:
    """One lead's beats, and (beats, 5) which classes each may have."""

    beats: Detections
    allowed: Bools

    @cached_property
    def ectopic(self) -> np.ndarray:
        return np.flatnonzero(~self.allowed[:, 0] & ~self.allowed[:, -1])


def one_of(*names: str) -> Bools:
    return np.isin(CLASSES, names)


def mitdb_runs(record: str, detector: Network) -> list[Run]:
    """Our own detections in each channel, with the nearest published label. Lead II counts thrice."""
    annotated, runs = mitdb.load(record), []
    for lead, signal in zip(annotated.recording.leads, annotated.recording.signal, strict=True):
        beats = reduce(add, detect(Recording(signal, annotated.recording.fs), detector))
        nearest = np.searchsorted((annotated.beats_s[1:] + annotated.beats_s[:-1]) / 2, beats.time_s)
        unmatched = np.abs(annotated.beats_s[nearest] - beats.time_s) > 0.15
        allowed = (annotated.labels[nearest, None] == CLASSES) | unmatched[:, None]
        runs += [Run(beats, allowed)] * (3 if lead == "II" else 1)
    return runs


def simulated_run(template: Template | None, rng: Generator) -> Run:
    """A minute of one rhythm, played with a real beat or wholly simulated."""
    rhythm = str(rng.choice(_RHYTHM_URN))
    sick_sinus = rhythm == "atrial-runs" and rng.random() < 0.5  # runs and long pauses take turns
    timing = draw_timing(rhythm, _SIMULATED_S, rng, rng.uniform(25, 45) if sick_sinus else None)
    if not rhythm.startswith(("ventricular", "svt")) and rng.random() < 0.25:
        timing = add_ventricular_beats(timing, rng)
    if template:
        made = template.play(timing, _SIMULATED_S, rng)
    else:
        heart, lead = varied_heart(rng), str(rng.choice(("II",) * 8 + STANDARD_LEADS))
        if rng.random() < 0.3:  # a focus near the sinus node
            sinus, _, *others = heart.atrial
            near = Lobes(sinus.shares, sinus.heights * rng.uniform(0.3, 1.4, (2, 1)))
            heart = replace(heart, atrial=(sinus, near, *others))
        made = simulate(timing, heart, duration_s=_SIMULATED_S, fs=STORED_HZ, leads=[lead], seed=rng)
    allowed = made.labels[:, None] == CLASSES
    if rhythm == "atrial-tachycardia":  # one lead cannot tell it from sinus tachycardia without its onset
        allowed[made.labels == "S"] = one_of("N", "S")
    return Run(_detections(made), allowed)


def _detections(made: Simulated) -> Detections:
    signal, _ = next(blocks(made.recording)).view([0])
    middles = (made.beats_s * RATE_HZ).astype(int)
    return describe(signal, np.zeros_like(middles), middles)


@dataclass(frozen=True)
class Group:
    """How many runs to draw from each pool, and how many beats to take of each run."""

    pools: Sequence[tuple[Sequence[Run], int]]
    beats: int

    def draw(self, noise: Noise, rng: Generator) -> dict[str, Tensor]:
        runs = [
            pool[index] for pool, count in self.pools if pool for index in rng.integers(len(pool), size=count)
        ]
        shapes = np.zeros((len(runs), self.beats, 2 * SHAPE_REACH), np.float32)
        cycles, leads = np.zeros(shapes.shape[:2]), np.full(shapes.shape[:2], -1)
        allowed = np.ones((*leads.shape, len(CLASSES)))
        for row, run in enumerate(runs):
            part = self._part(run, rng)
            own = row, slice(0, part.stop - part.start)
            shapes[own], cycles[own] = run.beats.shape[part], run.beats.cycle_s[part]
            leads[own], allowed[own] = 0, run.allowed[part]
            _cut_ends(shapes[own], rng)
        cycles[:, 0] = 0
        cycles *= np.exp(rng.normal(0, 0.08, (len(runs), 1)) + rng.normal(0, 0.005, cycles.shape))
        batch = {"shapes": _vary(shapes, noise, rng), "cycles": cycles, "leads": leads, "allowed": allowed}
        return {name: torch.from_numpy(values.astype(np.float32)) for name, values in batch.items()}

    def _part(self, run: Run, rng: Generator) -> slice:
        """Often around an ectopic beat, and now and then only a few beats."""
        count = min(len(run.beats), self.beats if rng.random() < 0.95 else int(rng.integers(2, 8)))
        start = rng.integers(len(run.beats) - count + 1)
        if len(run.ectopic) and rng.random() < 0.5:
            start = np.clip(rng.choice(run.ectopic) - rng.integers(count), 0, len(run.beats) - count)
        return slice(start, start + count)


def _cut_ends(shapes: Floats, rng: Generator) -> None:
    """Let the recording begin or end within the first and the last beat, as it often does."""
    first, last = SHAPE_REACH + rng.integers(0, 2 * SHAPE_REACH, 2) * (-1, 1)
    if first > 0:
        shapes[0, :first] = shapes[0, first]
    if last < shapes.shape[1]:
        shapes[-1, last:] = shapes[-1, last]


def _vary(shapes: Floats, noise: Noise, rng: Generator) -> Floats:
    """Give each run another width, sharpness, height and polarity, and add noise."""
    runs, beats, _ = shapes.shape
    stretch = _MOST_STRETCH ** rng.uniform(-1, 1, (runs, 1))
    source = SHAPE_REACH + stretch * np.arange(-SEEN_REACH, SEEN_REACH)
    away = (np.arange(2 * SHAPE_REACH)[:, None] - source[:, None]).astype(np.float32)
    tent, broad = np.maximum(1 - np.abs(away), 0), np.maximum(3 - np.abs(away), 0) / 9
    sharpen = rng.uniform(-0.3, 0.6, (runs, 1, 1)).astype(np.float32)
    gain = np.exp(rng.normal(0, 0.2, (runs, 1, 1))) * rng.choice((1, -1), (runs, 1, 1), p=(0.8, 0.2))
    varied: Floats = gain * (shapes @ (tent + sharpen * (tent - broad)))
    return varied + noise.draw((runs, beats * 2 * SEEN_REACH), rng).reshape(varied.shape)
