"""95% intervals over runs and draws. The patient bootstrap is in core/metrics.py."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

Z_95 = float(special.ndtri(0.975))


class Estimate(NamedTuple):
    """A value and its 95% interval. Unpacks into a row: `Result(method, setting, metric, *estimate)`."""

    value: float
    low: float | None = None
    high: float | None = None


def normal_interval(value: float, variance: float) -> Estimate:
    half = Z_95 * float(np.sqrt(variance))
    return Estimate(float(value), float(value) - half, float(value) + half)


def t_interval(values: ArrayLike) -> Estimate:
    """The mean of independent runs or folds, with Student's interval. One value gets no interval."""
    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean)
    half = float(special.stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return Estimate(mean, mean - half, mean + half)
