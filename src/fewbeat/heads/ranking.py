"""The ranking score: shrinkage discriminant analysis of each class against the folder.

After Ahdesmäki and Strimmer (2010). The folder's covariance discounts whatever varies a lot in it.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import by_blocks, evenly

MOST_IN_POPULATION = 2000
_SHRINKAGE, _SHRINKAGE_WHEN_FEW = 1.5, 2.0  # the second for each feature per record
_POOLED = 4  # examples' worth of belief that a feature varies in a class as it does in the folder
_HALF_WEIGHT_T = 27.0  # divided by the root of the count of examples
_FOLDS = 5


@dataclass(frozen=True)
class Discriminant:
    """Linear in how far each feature lies above the folder's mean, and in how far below."""

    centre: Floats
    weights: Floats  # (2, features, classes): of the difference from the centre, and of its size
    offset: Floats

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes), in standard deviations of the folder."""
        return by_blocks(lambda block: self.of_centred(block - self.centre), embeddings)

    def of_centred(self, centred: Floats) -> Floats:
        scores: Floats = centred @ self.weights[0] + np.abs(centred) @ self.weights[1] + self.offset
        return scores


def fit_ranking(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, population: Floats | None = None
) -> tuple[Discriminant, Floats]:
    """The score, and what it would be for each example if the example's patient were left out.

    `population` samples the examples and the folder together. Giving the same one again saves time.
    """
    from scipy.linalg import cho_solve

    if population is None:
        chosen = evenly(len(examples) + len(folder), MOST_IN_POPULATION) - len(examples)
        population = np.concatenate([examples[chosen[chosen < 0]], folder[chosen[chosen >= 0]]])
    centre, mean, scale, shrinkage, factor = _spread_of(
        population.tobytes(), population.dtype, population.shape
    )
    features = (_above_and_below(examples - centre) - mean) * scale
    fold, kept = leave_folds_out(members, groups)
    contrasts = _contrasts(
        features, (kept[:, None] * members.T).reshape(-1, len(fold)).astype(features.dtype)
    ).T
    weights = cho_solve(factor, contrasts, check_finite=False)
    variances = (weights * (contrasts - shrinkage * weights)).sum(axis=0)  # of the scores in the folder
    weights /= np.sqrt(variances.clip(min=1e-12))
    scores = (features @ weights).reshape(len(fold), _FOLDS + 1, -1)
    final = weights[:, -members.shape[1] :] * scale[:, None]
    above, below = np.split(final, 2)
    ranking = Discriminant(centre, np.stack([above - below, above + below]) / 2, -mean @ final)
    return ranking, scores[np.arange(len(fold)), fold]


def leave_folds_out(members: Bools, groups: Ints) -> tuple[Ints, Bools]:
    """Each example's fold, and the (fits, examples) that are kept: all but one fold, and last of all, all.

    Patients are dealt out class by class, so that every fit has something of each class to learn from.
    """
    _, first, patient = np.unique(groups, return_index=True, return_inverse=True)
    classes = np.where(members.any(axis=1), members.argmax(axis=1), -1)
    fold = np.argsort(np.argsort(classes[first], kind="stable"))[patient] % _FOLDS
    return fold, fold != np.arange(_FOLDS + 1)[:, None]


def count_patients(members: Bools, groups: Ints) -> Ints:
    """For each class. With one, leaving a patient out leaves it no example."""
    return np.array([len(np.unique(groups[own])) for own in members.T])


@lru_cache(maxsize=3)
def _spread_of(
    rows: bytes, dtype: np.dtype, shape: tuple[int, ...]
) -> tuple[Floats, Floats, Floats, float, Any]:
    """A population's centre; its features' means and scales; and their shrunken correlations, factored."""
    from scipy.linalg import cho_factor

    population = np.frombuffer(rows, dtype).reshape(shape)
    centre = population.mean(axis=0)
    features = _above_and_below(population - centre)
    features -= (mean := features.mean(axis=0))
    covariance = features.T @ features / len(features)
    spread = np.sqrt(covariance.diagonal())
    scale = 1 / (spread + 0.02 * spread.mean() + 1e-9)
    covariance *= np.outer(scale, scale)
    shrinkage = _SHRINKAGE + _SHRINKAGE_WHEN_FEW * len(mean) / len(features)
    covariance[np.diag_indices_from(covariance)] += shrinkage
    return centre, mean, scale, shrinkage, cho_factor(covariance.T, overwrite_a=True, check_finite=False)


def _above_and_below(centred: Floats) -> Floats:
    both: Floats = np.concatenate([centred, -centred], axis=1)
    np.maximum(both, 0, out=both)
    return both


def _contrasts(features: Floats, own: Floats) -> Floats:
    """Each class's mean, weighted by t statistics, so that what all its examples share leads."""
    counts = own.sum(axis=1, keepdims=True).clip(min=1)
    means = own @ features / counts
    scatter = (own @ np.square(features) - counts * np.square(means)).clip(min=0)
    t = np.abs(means) * np.sqrt(counts * (counts + _POOLED) / (scatter + _POOLED))
    contrasts: Floats = means * t / (t + _HALF_WEIGHT_T / np.sqrt(counts.clip(min=5)))
    return contrasts
