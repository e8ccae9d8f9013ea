"""Runs of beats with their classes, and the batches that the beat classifier learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets import mitdb
from fewbeat.datasets.simulator import RHYTHMS, Beat, Timing, draw_timing, simulate
from fewbeat.datasets.simulator.heart import Lobes
from fewbeat.datasets.simulator.rhythms import add_ventricular_beats
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.rule_labels import one_of, rule_labels
from fewbeat.recipes.waves.data.simulated import Template, varied_heart
from fewbeat.signal.conditioning import condition
from fewbeat.waves.beats import CLASSES, SEEN_REACH
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ, level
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
_UNUSUAL_BPM = {
    "atrial-runs": (25, 45),  # a sick sinus node: runs and long pauses take turns
    "sinus-tachycardia": (140, 190),
}
_PAROXYSMS = (
    *("atrial-fibrillation", "atrial-flutter") * 2,
    *("svt", "atrial-tachycardia", "ventricular-tachycardia", "junctional", "paced"),
)
_MOST_STRETCH = 1.15
_FASTEST = 2.3  # times the recorded speed


@dataclass(frozen=True)
class Run:
    """One lead's beats, and (beats, 5) which classes each may have."""

    beats: Detections
    allowed: Bools

    @cached_property
    def ectopic(self) -> np.ndarray:
        return np.flatnonzero(~self.allowed[:, 0] & ~self.allowed[:, -1])


def run_of(lead: Floats, beats_s: Floats, allowed: Bools, speed: float = 1.0) -> Run:
    """From one lead at STORED_HZ. Played faster, an adult's ECG is much like a child's."""
    signal = level(condition(lead[None].astype(np.float32), speed * STORED_HZ, CONDITIONING))
    middles = np.rint(beats_s / speed * RATE_HZ).astype(int)
    return Run(describe(signal, np.zeros_like(middles), middles), allowed)


def resting_runs(marked: Marked) -> list[Run]:
    """A run for each lead, and one more for the first."""
    allowed, middles = rule_labels(marked), np.rint(marked.beats_s * RATE_HZ).astype(int)
    signal = level(marked.signal[:, :: STORED_HZ // RATE_HZ].astype(np.float32))
    runs = [Run(describe(lead[None], np.zeros_like(middles), middles), allowed) for lead in signal]
    return [runs[0], *runs]


def hurried_runs(marked: Marked, rng: Generator) -> list[Run]:
    """A strip with P waves, at 125 to 200 a minute."""
    assert marked.spans is not None
    speed = rng.uniform(125, 200) / 60 * float(np.median(np.diff(marked.beats_s)))
    if len(marked.spans["P"]) < 0.8 * len(marked.beats_s) or not 1 < speed < _FASTEST:
        return []
    lead = marked.signal[max(0, int(rng.integers(-3, len(marked.signal))))]
    return [run_of(lead, marked.beats_s, rule_labels(marked), speed)]


def mitdb_runs(record: str, detector: Network) -> list[Run]:
    """Our own detections in each channel, with the nearest published label. Lead II counts thrice."""
    annotated, runs = mitdb.load(record), []
    for lead, signal in zip(annotated.recording.leads, annotated.recording.signal, strict=True):
        beats = reduce(add, (part for part, _ in detect(Recording(signal, annotated.recording.fs), detector)))
        nearest = np.searchsorted((annotated.beats_s[1:] + annotated.beats_s[:-1]) / 2, beats.time_s)
        unmatched = np.abs(annotated.beats_s[nearest] - beats.time_s) > 0.15
        allowed = (annotated.labels[nearest, None] == CLASSES) | unmatched[:, None]
        runs += [Run(beats, allowed)] * (3 if lead == "II" else 1)
    return runs


def simulated_run(template: Template | None, rng: Generator) -> Run:
    """A minute of one rhythm, played with a real beat or wholly simulated."""
    rhythm = str(rng.choice(_RHYTHM_URN))
    bpm = None
    if rhythm in _UNUSUAL_BPM and rng.random() < 0.5:
        bpm = rng.uniform(*_UNUSUAL_BPM[rhythm])
    timing = draw_timing(rhythm, _SIMULATED_S, rng, bpm)
    if not rhythm.startswith(("ventricular", "svt")) and rng.random() < 0.25:
        timing = add_ventricular_beats(timing, rng)
    # One lead cannot tell atrial from sinus tachycardia without its onset.
    return _played(timing, template, one_of("N", "S") if rhythm == "atrial-tachycardia" else one_of("S"), rng)


def changing_run(template: Template | None, rng: Generator) -> Run:
    """Sinus rhythm that turns into another or back, or whose conduction fails now and then."""
    sinus = draw_timing("sinus", _SIMULATED_S, rng, rng.uniform(50, 105))
    if rng.random() < 0.4:
        return _played(_intermittent_block(sinus, rng), template, one_of("N"), rng)
    other = draw_timing(str(rng.choice(_PAROXYSMS)), _SIMULATED_S, rng)
    first, second = (sinus, other) if rng.random() < 0.6 else (other, sinus)
    return _played(_spliced(first, second, rng.uniform(5, 40)), template, one_of("S"), rng)


def _intermittent_block(sinus: Timing, rng: Generator) -> Timing:
    """Spells of AV block, of bundle-branch block, or of one and then the other."""
    count = len(sinus.beats_s)
    in_spell = np.cumsum(rng.random(count) < rng.uniform(0.04, 0.2)) % 2 == 1
    drops, widens = ((True, False), (True, True), (False, True))[rng.integers(3)]
    kept = ~(drops & in_spell & (np.arange(count) % rng.choice((2, 2, 3)) == 0))
    kind = np.where(widens & ~in_spell, Beat.ABERRANT, Beat.CONDUCTED)
    return replace(sinus, beats_s=sinus.beats_s[kept], beat_kind=kind[kept])


def _spliced(first: Timing, second: Timing, time_s: float) -> Timing:
    """The second rhythm takes over one of its own cycles after a beat of the first."""
    last_s = first.beats_s[first.beats_s < time_s][-1]
    shift_s = last_s - second.beats_s[second.beats_s < time_s][-1]

    def joined(times: str, kinds: str) -> tuple[Floats, Ints]:
        early_s, late_s = getattr(first, times), getattr(second, times) + shift_s
        kept = np.r_[early_s < last_s + 0.01, late_s > last_s + 0.15]
        return np.r_[early_s, late_s][kept], np.r_[getattr(first, kinds), getattr(second, kinds)][kept]

    return Timing(*joined("atrial_s", "atrial_kind"), *joined("beats_s", "beat_kind"))


def _played(timing: Timing, template: Template | None, in_place_of_s: Bools, rng: Generator) -> Run:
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
    allowed[made.labels == "S"] = in_place_of_s
    return run_of(made.recording.signal[0], made.beats_s, allowed)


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
