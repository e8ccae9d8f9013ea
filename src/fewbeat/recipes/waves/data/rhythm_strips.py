"""Strips whose rhythm is known at each moment, and the batches that the rhythm network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Bools, Floats
from fewbeat.datasets import mitdb, vfdb
from fewbeat.recipes.waves.data.marked import STORED_HZ, STRIP, stored
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.runs import surely
from fewbeat.recipes.waves.data.tachycardias import Replayed
from fewbeat.signal.peaks import runs
from fewbeat.waves.blocks import RATE_HZ, level
from fewbeat.waves.ventricular import STEP

OTHER, TACHYCARDIA, FIBRILLATION = 1, 2, 4  # bits, so that a doubtful moment may allow several
ANY = OTHER | TACHYCARDIA | FIBRILLATION
_VFDB = dict.fromkeys(vfdb.ORGANISED, OTHER) | {
    "VT": TACHYCARDIA,
    "VFL": TACHYCARDIA | FIBRILLATION,
    "VF": FIBRILLATION,
}
_EXCERPT_S, _EDGE_S, _SLOWEST_CYCLE_S = 10, 0.3, 0.6
_MOST_STRETCH = 1.25
_NOISE_ALONE, _SPLICED, _TREMBLING, _CUT_SHORT = 0.07, 0.12, 0.08, 0.05  # shares of the strips


class Strip(NamedTuple):
    signal: Floats  # (leads, samples) at STORED_HZ
    allowed: np.ndarray  # (samples,) of bits

    @classmethod
    def of(cls, signal: Floats, rhythm: int = OTHER) -> "Strip":
        return cls(signal, np.broadcast_to(np.uint8(rhythm), signal.shape[1]))

    def excerpts(self) -> list["Strip"]:
        step = _EXCERPT_S * STORED_HZ
        parts = [slice(start, start + step) for start in range(0, len(self.allowed) - step, step // 2)]
        return [Strip(self.signal[:, part], self.allowed[part]) for part in parts]

    def share(self, rhythm: int) -> float:
        return float(np.mean(self.allowed == rhythm))


def _allow(allowed: np.ndarray, start_s: float, end_s: float, rhythm: int, edge_s: float = _EDGE_S) -> None:
    for reach_s, value in ((edge_s, ANY), (-edge_s, rhythm)):
        first, stop = (max(0, round(time_s * STORED_HZ)) for time_s in (start_s - reach_s, end_s + reach_s))
        allowed[first:stop] = value


def with_runs(signal: Floats, beats_s: Floats, is_ventricular: Bools) -> Strip:
    """Four or more fast ventricular beats are a tachycardia. Three, or slow ones, may pass for one."""
    allowed = np.full(signal.shape[1], OTHER, np.uint8)
    for first, stop in zip(*runs(is_ventricular), strict=True):
        if stop - first >= 3:
            is_sure = stop - first > 3 and np.diff(beats_s[first:stop]).mean() < _SLOWEST_CYCLE_S
            rhythm = TACHYCARDIA if is_sure else OTHER | TACHYCARDIA
            _allow(allowed, beats_s[first] - _EDGE_S, beats_s[stop - 1] + _EDGE_S, rhythm)
    return Strip(signal, allowed)


def replayed_strip(made: Replayed) -> Strip:
    return with_runs(made.signal[None].astype(np.float16), made.beats_s, surely(made.allowed, "V"))


def holter_excerpts(annotated: mitdb.Annotated) -> list[Strip]:
    whole = with_runs(stored(annotated.recording), annotated.beats_s, annotated.labels == "V")
    for start_s, end_s in annotated.unmarked_s:
        _allow(whole.allowed, start_s, end_s, TACHYCARDIA | FIBRILLATION)
    return whole.excerpts()


def vfdb_excerpts(record: str) -> list[Strip]:
    annotated = vfdb.load(record)
    signal = stored(annotated.recording)
    allowed = np.full(signal.shape[1], ANY, np.uint8)
    for name, start_s, end_s in annotated.rhythms:
        _allow(allowed, start_s, end_s, _VFDB.get(name, ANY), edge_s=0.5)
    return [strip for strip in Strip(signal, allowed).excerpts() if strip.share(ANY) < 0.6]


def oscillation(count: int, rate_hz: float, rng: Generator) -> Floats:
    """Waves of 4.5 to 7 Hz, steady as in flutter, or waxing, waning and drifting as in fibrillation."""
    time_s, disorder = np.arange(count) / rate_hz, rng.random()
    knots_s = np.arange(0, time_s[-1] + 1, rng.uniform(0.3, 1))
    pace, height, skew = (np.interp(time_s, knots_s, rng.standard_normal(len(knots_s))) for _ in range(3))
    phase = 2 * np.pi * np.cumsum(rng.uniform(4.5, 7) * np.exp(0.25 * disorder * pace)) / rate_hz
    overtone = rng.uniform(0, 0.35) * np.sin(2 * phase + rng.uniform(0, 6) + 2 * disorder * skew)
    waves: Floats = np.exp(0.5 * disorder * height) * (np.sin(phase) + overtone)
    return waves


@dataclass(frozen=True)
class RhythmBatches:
    """A set number of strips from each pool, stretched, flipped, spliced and made noisy."""

    pools: Sequence[tuple[Sequence[Strip], int]]
    noise: Noise

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        chosen = [pool[index] for pool, count in self.pools for index in rng.integers(len(pool), size=count)]
        signal, allowed = map(np.array, zip(*(_cut(strip, rng) for strip in chosen), strict=True))
        signal = level(signal) * rng.choice((-1, 1), (len(signal), 1))
        shares = np.cumsum((_NOISE_ALONE, _SPLICED, _TREMBLING, _CUT_SHORT))
        kinds = np.searchsorted(shares, rng.random(len(signal)))
        for row, kind in enumerate(kinds):
            other, edge = rng.integers(len(signal)), rng.integers(100, STRIP - 100)
            if kind == 0:
                signal[row], allowed[row] = self.noise.alone(STRIP, rng), OTHER
            elif kind == 1:
                signal[row, edge:] = signal[other, edge:] * np.exp(rng.normal(0, 0.4))
                allowed[row, edge:], allowed[row, edge - 40 : edge + 40] = allowed[other, edge:], ANY
            elif kind == 2 and (allowed[row] == OTHER).all():  # beats that march on through a tremor
                signal[row] += rng.uniform(0.03, 0.2) * oscillation(STRIP, RATE_HZ * rng.uniform(0.8, 2), rng)
        signal += self.noise.draw(signal.shape, rng) * np.where(allowed.min(axis=1) > OTHER, 0.4, 1)[:, None]
        for row in np.flatnonzero(kinds == 3).tolist():
            edge = rng.integers(150, STRIP)
            signal[row, edge:], allowed[row, edge:], allowed[row, edge - 30 : edge + 30] = 0, OTHER, ANY
        signal = level(signal, signal == 0) * np.exp(rng.normal(0, 0.2, (len(signal), 1)))
        bits = allowed[:, None, STEP // 2 :: STEP] & np.array([[OTHER], [TACHYCARDIA], [FIBRILLATION]])
        batch = {"signal": signal[:, None], "allowed": bits > 0}
        return {name: torch.from_numpy(values.astype(np.float32)) for name, values in batch.items()}


def _cut(strip: Strip, rng: Generator) -> tuple[Floats, np.ndarray]:
    """One lead, or a blend of two, which is how a lead between them would look."""
    lead, other = strip.signal[rng.integers(len(strip.signal), size=2)].astype(np.float32)
    lead += other * rng.normal(0, 0.4) * (rng.random() < 0.4)
    step = min(_MOST_STRETCH ** rng.uniform(-1, 1) * STORED_HZ / RATE_HZ, (len(lead) - 1) / STRIP)
    places = rng.uniform(0, len(lead) - 1 - step * (STRIP - 1)) + step * np.arange(STRIP)
    return np.interp(places, np.arange(len(lead)), lead), strip.allowed[places.astype(int)]
