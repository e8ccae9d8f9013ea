"""The ranking score: shrinkage discriminant analysis of each class against the folder.

After Ahdesmäki and Strimmer (2010). The folder's covariance discounts whatever varies a lot in it.
Nearness to the examples, in the features that set them apart, keeps a far greater abnormality from the top.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import above_and_below, by_blocks, evenly

MOST_IN_POPULATION = 2000
_SHRINKAGE, _SHRINKAGE_WHEN_FEW = 1.5, 2.0  # the second for each feature per record
_POOLED = 4  # examples' worth of belief that a feature varies in a class as it does in the folder
_HALF_WEIGHT = 20.0  # the evidence at which a feature of five examples counts by half
_NEARNESS, _SELECTIVITY = 0.5, 4  # its weight beside the discriminant, and the power of its features' weights
_LEAST_DISTANCE = 0.1  # squared, in variances of the folder
_FOLDS, _SAMPLE = 5, 500


@dataclass(frozen=True)
class Discriminant:
    """Of the difference from the folder's mean. Every array but `centre` ends in an axis of classes."""

    centre: Floats
    weights: Floats  # (2, features, classes): of the difference, and of its size
    means: Floats  # (features, classes): of the examples
    emphasis: Floats  # of each feature, in the squared distance from those means
    nearness: Floats | float = 0.0  # the weight of the log of that distance
    offset: Floats | float = 0.0

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes), in standard deviations of the folder."""
        return by_blocks(lambda block: self.of_centred(block - self.centre), embeddings)

    def of_centred(self, centred: Floats) -> Floats:
        scores: Floats = self.linear(centred) - self.nearness * self.log_distance(centred) + self.offset
        return scores

    def linear(self, centred: Floats) -> Floats:
        scores: Floats = centred @ self.weights[0] + np.abs(centred) @ self.weights[1]
        return scores

    def log_distance(self, centred: Floats) -> Floats:
        pull = self.emphasis * self.means
        squares = np.square(centred) @ self.emphasis - centred @ (2 * pull) + (pull * self.means).sum(axis=0)
        logs: Floats = np.log(squares.clip(min=0) + _LEAST_DISTANCE)
        return logs

    def standardised(self, centred: Floats) -> "Discriminant":
        """With its two parts in their proportion, and a mean of 0 and a spread of 1 on these records."""
        linear, distance = self.linear(centred), self.log_distance(centred)
        nearness = _NEARNESS * linear.std(axis=0) / (distance.std(axis=0) + 1e-6)
        scores = linear - nearness * distance
        spread = scores.std(axis=0) + 1e-9
        offset = -scores.mean(axis=0) / spread
        return replace(self, weights=self.weights / spread, nearness=nearness / spread, offset=offset)


class _Population(NamedTuple):
    centre: Floats
    precision: Floats  # 1 over each column's variance
    mean: Floats  # of the features, which are how far each column lies above the centre and how far below
    scale: Floats
    kinship: Floats  # (features, features): rows that add up to 1, by the square of positive correlations
    factor: Any  # Cholesky's, of the shrunken correlations


def fit_ranking(
    examples: Floats,
    members: Bools,
    groups: Ints,
    folder: Floats,
    population: Floats | None = None,
    attends: Bools | None = None,
) -> tuple[Discriminant, Floats]:
    """The score, and what it would be for each example if the example's patient were left out.

    `population` samples the examples and the folder together. Giving the same one again saves time.
    `attends` is (classes, columns): where a class may differ from the folder.
    """
    from scipy.linalg import cho_solve

    if population is None:
        chosen = evenly(len(examples) + len(folder), MOST_IN_POPULATION) - len(examples)
        population = np.concatenate([examples[chosen[chosen < 0]], folder[chosen[chosen >= 0]]])
    usual = _describe(population.tobytes(), population.dtype, population.shape)
    centred, (fold, kept) = examples - usual.centre, leave_folds_out(members, groups)
    own = (kept[:, None] * members.T).reshape(-1, len(fold)).astype(centred.dtype)  # each fit of each class
    counts = own.sum(axis=1, keepdims=True).clip(min=1)
    means, t = _t_statistics((above_and_below(centred) - usual.mean) * usual.scale, own, counts)
    if attends is not None:
        t *= np.tile(attends, (len(kept), 2))
    # A difference counts for more if the features that go with it differ too, as neighbouring leads do.
    evidence = t * np.sqrt(np.square(t) @ usual.kinship.T)
    contrasts = means * evidence / (evidence + _HALF_WEIGHT * np.sqrt(5 / counts.clip(min=5)))
    above, below = np.split(
        cho_solve(usual.factor, contrasts.T, check_finite=False) * usual.scale[:, None], 2
    )
    emphasis = np.maximum(*np.split(evidence / (evidence + _HALF_WEIGHT * counts / 5), 2, axis=1)).T
    emphasis = (emphasis / (emphasis.max(axis=0) + 1e-12)).clip(min=1e-4) ** _SELECTIVITY * (emphasis > 0)
    fits = Discriminant(
        usual.centre,
        np.stack([above - below, above + below]),
        (own @ centred / counts).T,
        emphasis / (emphasis.sum(axis=0) + 1e-12) * usual.precision[:, None],
    ).standardised(population[evenly(len(population), _SAMPLE)] - usual.centre)
    held_out = fits.of_centred(centred).reshape(len(fold), len(kept), -1)[np.arange(len(fold)), fold]
    last = {name: values[..., -members.shape[1] :].copy() for name, values in vars(fits).items()}
    return Discriminant(**last | {"centre": usual.centre}), held_out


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
def _describe(rows: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> _Population:
    from scipy.linalg import cho_factor

    population = np.frombuffer(rows, dtype).reshape(shape)
    centre = population.mean(axis=0)
    features = above_and_below(population - centre)
    features -= (mean := features.mean(axis=0))
    correlations = features.T @ features / len(features)
    scale = _inverse(np.sqrt(correlations.diagonal()))
    correlations *= np.outer(scale, scale)
    kinship = np.square(correlations.clip(min=0))
    kinship /= kinship.sum(axis=1, keepdims=True) + 1e-9
    correlations[np.diag_indices(len(mean))] += _SHRINKAGE + _SHRINKAGE_WHEN_FEW * len(mean) / len(features)
    factor = cho_factor(correlations.T, overwrite_a=True, check_finite=False)
    return _Population(centre, _inverse(population.std(axis=0)) ** 2, mean, scale, kinship, factor)


def _inverse(spread: Floats) -> Floats:
    """A feature that hardly varies stays small."""
    inverse: Floats = 1 / (spread + 0.02 * spread.mean() + 1e-9)
    return inverse


def _t_statistics(features: Floats, own: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The mean of each row of `own`, and the size of its t statistic: high for what all examples share."""
    means = own @ features / counts
    scatter = (own @ np.square(features) - counts * np.square(means)).clip(min=0)
    return means, np.abs(means) * np.sqrt(counts * (counts + _POOLED) / (scatter + _POOLED))
