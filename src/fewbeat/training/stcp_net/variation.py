"""Altering the signals of a training episode."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from fewbeat.core.arrays import Floats, Ints

_KNOTS = 5


@dataclass(frozen=True)
class Variation:
    """How training examples are altered. The defaults alter nothing, as in the paper."""

    crop: float = 1.0  # the share of a typical example's length that is used, from a random start
    speed: float = 0.0  # the most that an episode is played slower or faster, in log units
    warp: float = 0.0  # SD of a smooth shift in time, as a share of the length
    gain: float = 0.0  # SD of a smooth change of gain
    noise: float = 0.0  # SD of white noise, as a share of the example's SD

    def apply(self, signals: Floats, lengths: Ints, typical: int, rng: Generator) -> Floats:
        """(rows, samples), each true up to its entry in `lengths`, to (rows, crop × typical)."""
        count, stored_samples = signals.shape
        samples = round(self.crop * typical)
        times = self._draw_times(lengths, samples, rng)
        row_starts = stored_samples * np.arange(count)[:, None]
        varied = ndimage.map_coordinates(signals.ravel(), [row_starts + times], mode="nearest")
        varied *= 1 + self.gain * _smooth_noise(count, samples, rng)
        varied += self.noise * varied.std(axis=1, keepdims=True) * rng.normal(size=varied.shape)
        return np.asarray(varied, np.float32)

    def _draw_times(self, lengths: Ints, samples: int, rng: Generator) -> Floats:
        """Where each row is read, in samples: (rows, samples). A row that is too short is repeated.

        All rows share one speed, which keeps classes that differ in rate apart.
        """
        speed = np.exp(self.speed * rng.uniform(-1, 1))
        elapsed = speed * np.arange(samples)
        spare = np.maximum(lengths - elapsed[-1], 0)
        starts = np.floor(rng.random(len(lengths)) * spare)
        times = np.mod(starts[:, None] + elapsed, lengths[:, None])
        times += self.warp * samples * _smooth_noise(len(lengths), samples, rng)
        inside: Floats = times.clip(0, lengths[:, None] - 1)
        return inside


def _smooth_noise(count: int, samples: int, rng: Generator) -> Floats:
    """Straight lines between a few standard normal knots: (count, samples)."""
    from_knots = np.linspace(0, _KNOTS - 1, samples) - np.arange(_KNOTS)[:, None]
    tents = np.maximum(1 - np.abs(from_knots), 0)
    curves: Floats = rng.normal(size=(count, _KNOTS)) @ tents
    return curves
