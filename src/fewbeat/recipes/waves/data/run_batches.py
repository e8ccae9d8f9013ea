"""The batches that the beat classifier learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Bools, Floats
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.runs import Run, surely
from fewbeat.training.networks.beat_classifier import CUES
from fewbeat.waves.classes import OUTCOMES, SEEN_REACH
from fewbeat.waves.detection import SHAPE_REACH

_MOST_STRETCH = 1.15
_AROUND_ECTOPY, _VERY_SHORT, _ABERRANT = 0.5, 0.05, 0.3  # shares of the runs


@dataclass(frozen=True)
class Group:
    """How many runs to draw from each pool, and how many beats to take of each run."""

    pools: Sequence[tuple[Sequence[Run], int]]
    beats: int

    def draw(self, noise: Noise, rng: Generator) -> dict[str, Tensor]:
        """The classifier's inputs, and what each beat is `allowed` to be. Padding may be anything."""
        runs = [
            pool[index] for pool, count in self.pools if pool for index in rng.integers(len(pool), size=count)
        ]
        size = (len(runs), self.beats)
        shapes = np.zeros((*size, 2 * SHAPE_REACH), np.float32)
        cycles = np.zeros(size)
        leads = np.full(size, -1)
        cues = np.zeros((*size, CUES))
        allowed = np.ones((*size, len(OUTCOMES)))
        for row, run in enumerate(runs):
            taken = self._some_beats(run, rng)
            filled = (row, slice(0, taken.stop - taken.start))
            shapes[filled] = run.shapes[taken]
            cycles[filled] = run.cycle_s[taken]
            leads[filled] = 0
            cues[filled] = run.cues[taken]
            allowed[filled] = run.allowed[taken]
            if rng.random() < _ABERRANT:
                _conduct_aberrantly(shapes[filled], cycles[filled], surely(run.allowed[taken], "S"), rng)
            _cut_ends(shapes[filled], rng)
        cycles[:, 0] = 0
        cycles *= np.exp(rng.normal(0, 0.08, (len(runs), 1)) + rng.normal(0, 0.005, size))
        shapes = _vary(shapes, noise, rng)
        batch = {"shapes": shapes, "cycles": cycles, "leads": leads, "cues": cues, "allowed": allowed}
        return {name: torch.from_numpy(np.asarray(values, np.float32)) for name, values in batch.items()}

    def _some_beats(self, run: Run, rng: Generator) -> slice:
        wanted = int(rng.integers(2, 8)) if rng.random() < _VERY_SHORT else self.beats
        count = min(len(run), wanted)
        start = int(rng.integers(len(run) - count + 1))
        if len(run.ectopic) and rng.random() < _AROUND_ECTOPY:
            ectopic = run.ectopic[rng.integers(len(run.ectopic))]
            start = min(max(int(ectopic - rng.integers(count)), 0), len(run) - count)
        return slice(start, start + count)


def _conduct_aberrantly(shapes: Floats, cycles_s: Floats, is_atrial: Bools, rng: Generator) -> None:
    """Change the atrial beats, the more the earlier they come: another height, a late wave and another T.

    Their first deflection stays as steep as it was, which is what tells them from ventricular beats.
    """
    if not is_atrial.any():
        return
    beats = shapes[is_atrial]
    place = np.arange(shapes.shape[1]) - SHAPE_REACH
    complexes = (beats - beats[:, [SHAPE_REACH - 8]]) * np.interp(place, (-8, -5, 6, 10), (0, 1, 1, 0))
    late_wave = rng.uniform(-0.4, 0.4) * np.roll(complexes, rng.integers(2, 6), axis=1)
    t_wave = rng.normal(0, 0.15) * np.exp(-(((place - rng.uniform(20, 28)) / 7) ** 2))
    change = rng.uniform(-0.5, 0.3) * complexes + late_wave + t_wave
    longest_s = rng.uniform(0.5, 0.7)  # of the cycles after which conduction has not recovered
    strength = np.clip((longest_s - cycles_s[is_atrial]) / 0.15, 0, 1) * rng.uniform(0.5, 1, len(beats))
    shapes[is_atrial] += strength[:, None] * change


def _cut_ends(shapes: Floats, rng: Generator) -> None:
    """Let the recording begin or end within the first and the last beat, as it often does."""
    first = SHAPE_REACH - rng.integers(2 * SHAPE_REACH)
    last = SHAPE_REACH + rng.integers(2 * SHAPE_REACH)
    if first > 0:
        shapes[0, :first] = shapes[0, first]
    if last < shapes.shape[1]:
        shapes[-1, last:] = shapes[-1, last]


def _vary(shapes: Floats, noise: Noise, rng: Generator) -> Floats:
    """Give each of (runs, beats, samples) another width, sharpness, height and polarity, and add noise."""
    runs, beats, _ = shapes.shape
    stretch = _MOST_STRETCH ** rng.uniform(-1, 1, (runs, 1))
    sources = SHAPE_REACH + stretch * np.arange(-SEEN_REACH, SEEN_REACH)
    distance = np.abs(np.arange(2 * SHAPE_REACH)[:, None] - sources[:, None]).astype(np.float32)
    interpolation = np.maximum(1 - distance, 0)  # (runs, samples, seen samples)
    blur = np.maximum(3 - distance, 0) / 9
    sharpening = rng.uniform(-0.3, 0.6, (runs, 1, 1)).astype(np.float32)
    resampled = shapes @ (interpolation + sharpening * (interpolation - blur))
    polarity = rng.choice((1, -1), (runs, 1, 1), p=(0.75, 0.25))
    gain = polarity * np.exp(rng.normal(0, 0.2, (runs, 1, 1)))
    added = noise.draw((runs, beats * 2 * SEEN_REACH), rng).reshape(resampled.shape)
    varied: Floats = gain * resampled + added
    return varied
