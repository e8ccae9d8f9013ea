"""95% intervals and significance tests."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fewbeat.core.arrays import Ints

Z_95 = float(special.ndtri(0.975))


class Estimate(NamedTuple):
    """A figure and its 95% interval. Unpacks into a row: `Result(method, setting, metric, *estimate)`."""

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


def bootstrap_interval(
    statistic: Callable[[Ints], float], groups: int | ArrayLike, resamples: int = 1000, seed: int = 0
) -> Estimate:
    """A percentile interval for `statistic(rows)`.

    `groups` is the number of rows, or each row's patient: a patient's rows are drawn together. For a
    paired comparison, let the statistic be the difference of two methods on the same rows. A resample
    on which the statistic is NaN is left out.
    """
    owners = np.arange(groups) if isinstance(groups, int) else np.unique(groups, return_inverse=True)[1]
    rows, n_groups, rng = np.arange(len(owners)), int(owners.max()) + 1, np.random.default_rng(seed)
    replicates = []
    for _ in range(resamples):
        times_drawn = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)
        replicates.append(statistic(np.repeat(rows, times_drawn[owners])))
    low, high = np.nanquantile(replicates, [0.025, 0.975])
    return Estimate(float(statistic(rows)), float(low), float(high))


def paired_t_test(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p-value that two methods, scored on the same runs or folds, have the same mean."""
    from scipy import stats

    return float(stats.ttest_rel(first, second).pvalue)


def wilcoxon_test(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p-value of the signed-rank test, for pairs whose differences are far from normal."""
    from scipy import stats

    return float(stats.wilcoxon(first, second).pvalue)


def anova(groups: Sequence[ArrayLike]) -> float:
    """The p-value of a one-way ANOVA: that the runs of all methods share one mean."""
    from scipy import stats

    return float(stats.f_oneway(*groups).pvalue)
