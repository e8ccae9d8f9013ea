"""Noise to train with: recorded wander, muscle and electrode noise, and made-up hiss, pops and hum."""

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats
from fewbeat.datasets import nstdb
from fewbeat.signal.conditioning import condition
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ

_FAINTEST = 0.006


class Noise:
    """A bank of filtered noise at RATE_HZ.

    `loudest` is an RMS, as a share of the QRS complex's height: 0.3 is about 1 dB in the noise stress test.
    """

    def __init__(self, loudest: float) -> None:
        self.loudest = loudest
        recorded = nstdb.noise(RATE_HZ)
        rng, count = np.random.default_rng(0), recorded.shape[1]
        hiss = rng.standard_normal((count,))
        pops = rng.standard_t(3, (2, count)) * (rng.random((2, count)) < 0.5 / RATE_HZ)
        hum = np.sin(np.cumsum(np.repeat(rng.uniform(0.05, 3, count // 2000), 2000)))
        made: list[Floats] = [hiss, np.cumsum(hiss), pops[0] + 0.01 * hiss, np.cumsum(pops[1]), hum]
        bank = condition(np.vstack([recorded, *made]).astype(np.float32), RATE_HZ, CONDITIONING)
        self.bank = bank / bank.std(axis=1, keepdims=True)
        self.probabilities = np.array([2, 2, 4, 4, 4, 4, 2, 1, 1, 1, 0.5]) / 25.5
        self.loudness = np.array([1, 1, 1, 1, 0.7, 0.7, 0.4, 1, 0.4, 0.7, 0.25])

    def draw(self, shape: tuple[int, ...], rng: Generator) -> Floats:
        """Two kinds of noise for each of (strips, samples), steady or in a burst, mostly faint."""
        strips, count = shape
        kinds = rng.choice(len(self.bank), (2, strips), p=self.probabilities)
        rms = _FAINTEST * (self.loudest / _FAINTEST) ** rng.random((2, strips)) ** np.array([[1], [3]])
        middle, width = rng.uniform((0, 30), (count, 200), (2, strips, 2)).transpose(2, 0, 1)[..., None]
        burst = 1.8 / (1 + ((np.arange(count) - middle) / width) ** 2) ** 2
        envelope = np.where(rng.random((2, strips, 1)) < 0.3, burst, 1.0)
        noise: Floats = self._excerpts(kinds, count, rng) * envelope * (rms * self.loudness[kinds])[..., None]
        both: Floats = noise.sum(axis=0)
        return both

    def alone(self, count: int, rng: Generator) -> Floats:
        """What a loose electrode records."""
        mixed: Floats = rng.uniform(0.01, 0.3, 2) ** (1, 2) @ self._excerpts(
            rng.choice(len(self.bank), 2, p=self.probabilities), count, rng
        )
        return mixed

    def _excerpts(self, kinds: np.ndarray, count: int, rng: Generator) -> Floats:
        """Played forwards or backwards, either way up."""
        middles = rng.integers(count, self.bank.shape[1] - count, kinds.shape)[..., None]
        direction, sign = rng.choice((-1, 1), (2, *kinds.shape, 1))
        excerpts: Floats = sign * self.bank[kinds[..., None], middles + direction * np.arange(count)]
        return excerpts
