"""Metrics and the patient bootstrap, for the product and the benchmarks alike.

A metric takes a weight for each case. Given the rows of `patient_weights`, it returns its value and
then its bootstrap replicates, all at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Bools, Floats


class Interval(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def patient_weights(patients: ArrayLike | int, resamples: int = 400, seed: int = 0) -> Floats:
    """(1 + resamples, cases): ones, then Bayesian bootstrap weights, which a patient's cases share.

    `patients` is each case's patient, or the number of cases if they are independent.
    """
    patient = np.unique(np.arange(patients) if isinstance(patients, int) else patients, return_inverse=True)[
        1
    ]
    draws = np.random.default_rng(seed).standard_exponential((resamples, patient.max() + 1), np.float32)
    return np.vstack([np.ones(len(patient), np.float32), draws[:, patient]])


def bootstrap_interval(replicates: Floats) -> Interval:
    """From a metric under `patient_weights`."""
    return Interval(float(replicates[0]), *np.quantile(replicates[1:], (0.025, 0.975)).tolist())


def weighted_mean(values: Floats | Bools, weights: Floats) -> Floats:
    return np.asarray(weights @ values / weights.sum(axis=-1))


def f1_of_counts(counts: Floats) -> Floats:
    """From (..., 3) numbers of hits, misses and false finds. With none of the three it is 0."""
    return np.asarray(2 * counts[..., 0] / np.maximum(counts @ (2, 1, 1), 1e-12))


def f1(said: Bools, truth: Bools, weights: Floats | None = None) -> Floats:
    """Of (cases,), or of each column of (cases, classes).

    >>> float(f1(np.array([True, True, False]), np.array([True, False, True])))
    0.5
    """
    outcomes = np.stack([said & truth, ~said & truth, said & ~truth], axis=-1)
    return f1_of_counts(outcomes.sum(axis=0) if weights is None else np.tensordot(weights, outcomes, 1))


def average_precision(scores: Floats, truth: Bools, weights: Floats | None = None) -> Floats:
    """Of (cases,). NaN ranks last, and a tie never favours a true case.

    >>> float(average_precision(np.array([3.0, 2.0, 2.0, np.nan]), np.array([False, True, False, False])))
    0.3333333333333333
    """
    order = np.lexsort((truth, -np.where(np.isnan(scores), -np.inf, scores)))
    places = np.flatnonzero(truth[order])
    ranked = (np.ones(len(truth)) if weights is None else weights)[..., order[: places[-1] + 1]]
    found, passed = ranked[..., places], np.add.reduceat(ranked, np.r_[0, places[:-1] + 1], axis=-1)
    return np.asarray(np.average(found.cumsum(axis=-1) / passed.cumsum(axis=-1), axis=-1, weights=found))


def auroc(scores: Floats, truth: Bools, weights: Floats | None = None) -> Floats:
    """The area under the ROC curve of (cases,), or of each column of (cases, classes). A tie counts half."""
    if scores.ndim == 2:
        return np.stack([auroc(*column, weights) for column in zip(scores.T, truth.T, strict=True)], axis=-1)
    weights, order = np.ones(len(truth)) if weights is None else weights, np.argsort(scores[~truth])
    below = np.insert(weights[..., ~truth][..., order].cumsum(axis=-1), 0, 0, axis=-1)
    ends = (np.searchsorted(scores[~truth][order], scores[truth], side) for side in ("left", "right"))
    beaten = sum(below[..., end] for end in ends) / (2 * below[..., -1:])
    return np.asarray(np.average(beaten, axis=-1, weights=weights[..., truth]))
