"""Signals with known beats and waves, and the batches of strips that are cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Floats
from fewbeat.core.recording import Recording
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.signal.conditioning import condition
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ, level
from fewbeat.waves.evidence import BEAT_SPREAD_S

STORED_HZ = 2 * RATE_HZ  # fine enough to be stretched by straight-line interpolation
STRIP = 640
_MOST_STRETCH = 1.25
_NOISE_ALONE, _INTERRUPTED, _CUT_SHORT = 0.04, 0.08, 0.08  # shares of the strips


@dataclass(frozen=True)
class Marked:
    """Leads that share their marks."""

    signal: Floats  # (leads, samples) at STORED_HZ
    beats_s: Floats
    spans: dict[str, Floats] | None  # P, QRS and T: (waves, 2) seconds, in order
    known_s: tuple[float, float]  # where the marks are complete
    slack_s: float = 0.0  # nothing is learned this near to a boundary


def stored(recording: Recording) -> Floats:
    spec = replace(CONDITIONING, rate_hz=STORED_HZ)
    return condition(recording.signal, recording.fs, spec).astype(np.float16)


@dataclass(frozen=True)
class Strips:
    """Batches with a set number of strips from each pool, stretched, flipped and made noisy."""

    pools: Sequence[tuple[Sequence[Marked], int]]
    noise: Noise

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        chosen = [pool[index] for pool, count in self.pools for index in rng.integers(len(pool), size=count)]
        signal, targets, weights = map(np.array, zip(*(_cut(marked, rng) for marked in chosen), strict=True))
        signal = level(signal) * rng.choice((-1, 1), (len(signal), 1), p=(0.3, 0.7))
        noisy = signal + self.noise.draw(signal.shape, rng)
        self._remove_stretches(noisy, targets, weights, rng)
        noisy = level(noisy, noisy == 0) * np.exp(rng.normal(0, 0.2, (len(signal), 1)))
        batch = {"signal": noisy[:, None], "targets": targets, "weights": weights}
        return {name: torch.from_numpy(values.astype(np.float32)) for name, values in batch.items()}

    def _remove_stretches(self, signal: Floats, targets: Floats, weights: Floats, rng: Generator) -> None:
        """Put noise or nothing in place of the ECG, in part or all of some strips."""
        shares = np.cumsum((_NOISE_ALONE, _INTERRUPTED, _CUT_SHORT))
        for row, kind in enumerate(np.searchsorted(shares, rng.random(len(signal)))):
            if kind == len(shares):
                continue
            start, stop = np.sort(rng.integers(STRIP, size=2))
            part = slice(*((0, STRIP), (start, stop), (stop, STRIP))[kind])
            silent = kind == 2 or (kind == 1 and rng.random() < 0.4)
            signal[row, part] = 0 if silent else self.noise.alone(STRIP, rng)[part]
            targets[row, :, part] = np.array([0, 1, 0, 0, 0])[:, None]
            weights[row, 0, part] = 1
            for edge in {part.start, part.stop} - {0, STRIP}:
                weights[row, :, max(edge - 5, 0) : edge + 5] = 0


def _cut(marked: Marked, rng: Generator) -> tuple[Floats, Floats, Floats]:
    """One strip, its five targets, and the weights of the beat target and of the wave targets."""
    lead = marked.signal[rng.integers(len(marked.signal))]
    step_s = _MOST_STRETCH ** rng.uniform(-1, 1) / RATE_HZ
    length_s, (first_s, last_s) = STRIP * step_s, marked.known_s
    earliest_s, latest_s = sorted((first_s - 0.3, last_s + 0.3 - length_s))
    start_s = rng.uniform(earliest_s, latest_s)
    time_s = np.clip(start_s, 0, len(lead) / STORED_HZ - length_s) + step_s * np.arange(STRIP)
    near = np.arange(int(time_s[0] * STORED_HZ), min(int(time_s[-1] * STORED_HZ) + 2, len(lead)))
    signal = np.interp(time_s * STORED_HZ, near, lead[near])
    beats = np.concatenate([[-np.inf], marked.beats_s, [np.inf]])
    following = np.searchsorted(beats, time_s)
    away = np.minimum(beats[following] - time_s, time_s - beats[following - 1]) / step_s
    targets, weights = np.zeros((5, STRIP)), np.zeros((2, STRIP))
    targets[0] = np.exp(-0.5 * np.minimum(away / (BEAT_SPREAD_S * RATE_HZ), 8) ** 2)
    weights[0] = (time_s >= first_s - step_s) & (time_s <= last_s + step_s)
    if marked.spans is not None:
        targets[1:] = _wave_shares(marked.spans, time_s, step_s)
        weights[1] = weights[0]
        if reach := round(marked.slack_s / step_s):
            changes = np.diff(targets[1:].argmax(axis=0), prepend=0) != 0
            weights[1] *= np.convolve(changes, np.ones(2 * reach), "same") == 0
    return signal, targets, weights


def _wave_shares(spans: dict[str, Floats], time_s: Floats, step_s: float) -> Floats:
    """How much of each sample is baseline, P, QRS and T. A QRS hides a P, and a P the end of a T."""
    edges = np.append(time_s, time_s[-1] + step_s) - step_s / 2
    left, shares = np.ones(len(time_s)), {}
    for wave in ("QRS", "P", "T"):
        knots = np.append(-1, spans[wave])
        covered = np.append(0, np.cumsum(np.diff(knots) * (np.arange(len(knots) - 1) % 2)))
        shares[wave] = np.diff(np.interp(edges, knots, covered)).clip(0, left * step_s) / step_s
        left = (left - shares[wave]).clip(0)
    return np.array([left, shares["P"], shares["QRS"], shares["T"]])
