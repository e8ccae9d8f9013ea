"""The ranking: shrinkage discriminant analysis of a class against the folder.

After Ahdesmäki and Strimmer (2010). The folder's covariance discounts whatever varies a lot in it.
Nearness to the examples, in the features that set them apart, keeps a far greater abnormality from the top.

A column is one number of an embedding or a focus. It gives two features: how far it lies above the folder's
mean, and how far below. Several rankings are fitted at once, one for each set of examples.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import above_and_below
from fewbeat.heads.settings import Settings

MOST_IN_POPULATION = 2000
_HANDFUL = 5  # the count of examples for which `half_evidence` is stated
_LEAST_DISTANCE = 0.1  # squared, in variances of the folder: keeps its log finite


@dataclass(frozen=True)
class Centred:
    """(units, columns) less the folder's mean, in the forms that every class's scores are linear in."""

    values: Floats

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.values)

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.values)

    @cached_property
    def lengths(self) -> Floats:
        """(units, 1)."""
        lengths: Floats = np.sqrt(self.squares.sum(axis=1, keepdims=True) + 1e-12)
        return lengths

    def weigh(self, weights: Floats) -> Floats:
        """The same as `above_and_below(values) @ weights`, without making the features."""
        above, below = np.split(weights.astype(self.values.dtype), 2)
        weighed: Floats = (self.values @ (above - below) + self.sizes @ (above + below)) / 2
        return weighed


@dataclass(frozen=True)
class Population:
    """What is usual in a folder."""

    centre: Floats  # (columns,)
    precision: Floats  # (columns,): 1 over the variance
    mean: Floats  # (features,)
    scale: Floats  # (features,): 1 over the standard deviation
    kinship: Floats  # (features, features): rows that add up to 1, by the square of positive correlations
    cholesky: Any  # of the shrunken correlations

    @classmethod
    def of(cls, sample: Floats, shrinkage: float) -> "Population":
        """The last few are remembered, since review fits again and again in one folder."""
        return _describe(sample.tobytes(), sample.dtype, sample.shape, shrinkage)

    def standard_features(self, centred: Floats) -> Floats:
        features = above_and_below(centred)
        features -= self.mean
        features *= self.scale
        return features


@dataclass(frozen=True)
class Ranking:
    """Each array ends in an axis of rankings."""

    weights: Floats  # (features, rankings)
    means: Floats  # (columns, rankings): of the examples
    emphasis: Floats  # (columns, rankings): in the squared distance from those means
    nearness: Floats  # the weight of minus the log of that distance
    offset: Floats

    def __call__(self, units: Centred) -> Floats:
        """(units, rankings), in standard deviations of the folder."""
        closeness = _closeness(units, self.means, self.emphasis)
        scores: Floats = units.weigh(self.weights) + self.nearness * closeness + self.offset
        return scores

    @classmethod
    def last_of_each(cls, *sources: "Ranking") -> "Ranking":
        arrays = {name: [vars(source)[name][..., -1] for source in sources] for name in vars(sources[0])}
        return cls(**{name: np.stack(of_sources, axis=-1) for name, of_sources in arrays.items()})


def fit_ranking(
    units: Centred, is_example: Bools, population: Population, attends: Bools, settings: Settings
) -> tuple[Ranking, Floats]:
    """The rankings, and their scores of `units`.

    Args:
        units: The examples and a sample of the folder.
        is_example: (rankings, units), the examples of each ranking.
        population: Of the folder.
        attends: (columns,), where the class may differ from the folder.
        settings: The tuned numbers.
    """
    from scipy.linalg import cho_solve

    rows: Ints = np.flatnonzero(is_example.any(axis=0))
    examples = units.values[rows]
    counts = is_example.sum(axis=1, keepdims=True).clip(min=1).astype(examples.dtype)
    shares = is_example[:, rows] / counts
    features = population.standard_features(examples)
    differences = shares @ features
    t = _t_statistics(differences, shares @ np.square(features), counts, settings.pooling)
    t *= np.tile(attends, 2)
    # A difference counts for more if the features that go with it differ too, as neighbouring leads do.
    evidence = t * np.sqrt(np.square(t) @ population.kinship.T)

    handfuls = counts / _HANDFUL
    trust = evidence / (evidence + settings.half_evidence / np.sqrt(handfuls.clip(min=1)))
    weights = cho_solve(population.cholesky, (trust * differences).T, check_finite=False)
    weights *= population.scale[:, None]

    strength = evidence / (evidence + settings.half_evidence * handfuls)
    emphasis = _sharpened(np.maximum(*np.split(strength.T, 2)), settings.selectivity)
    emphasis *= population.precision[:, None]
    means = (shares @ examples).T

    linear, closeness = units.weigh(weights), _closeness(units, means, emphasis)
    nearness = settings.nearness * linear.std(axis=0) / (closeness.std(axis=0) + 1e-6)
    scores = linear + nearness * closeness
    mean, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-9
    ranking = Ranking(weights / spread, means, emphasis, nearness / spread, -mean / spread)
    return ranking, (scores - mean) / spread


def _t_statistics(means: Floats, mean_squares: Floats, counts: Floats, pooling: float) -> Floats:
    """Unsigned, and high for what all examples share. The variance is pooled with the folder's, 1."""
    scatter = counts * (mean_squares - np.square(means)).clip(min=0)
    variances = (scatter + pooling) / (counts + pooling)
    t: Floats = np.abs(means) * np.sqrt(counts / variances)
    return t


def _sharpened(weights: Floats, power: float) -> Floats:
    """Favour each ranking's strongest columns. `weights` is (columns, rankings); each then adds up to 1."""
    relative = weights / (weights.max(axis=0) + 1e-12)
    sharpened = np.where(relative > 1e-4, relative, 0) ** power
    shares: Floats = sharpened / (sharpened.sum(axis=0) + 1e-12)
    return shares


def _closeness(units: Centred, means: Floats, emphasis: Floats) -> Floats:
    """(units, rankings): minus the log of the weighted squared distance from `means`."""
    pull = emphasis * means
    distances = units.squares @ emphasis - units.values @ (2 * pull) + (pull * means).sum(axis=0)
    closeness: Floats = -np.log(distances.clip(min=0) + _LEAST_DISTANCE)
    return closeness


@lru_cache(maxsize=6)
def _describe(content: bytes, dtype: np.dtype, shape: tuple[int, ...], shrinkage: float) -> Population:
    from scipy.linalg import cho_factor

    sample = np.frombuffer(content, dtype).reshape(shape)
    centre = sample.mean(axis=0)
    features = above_and_below(sample - centre)
    mean = features.mean(axis=0)
    features -= mean
    correlations = features.T @ features / len(features)
    scale = _inverse(np.sqrt(correlations.diagonal()))
    correlations *= np.outer(scale, scale)
    kinship = np.square(correlations.clip(min=0))
    kinship /= kinship.sum(axis=1, keepdims=True) + 1e-9
    # The fewer units there are for each feature, the less their correlations are believed.
    correlations[np.diag_indices(len(mean))] += shrinkage * (1 + len(mean) / len(sample))
    cholesky = cho_factor(correlations.T, overwrite_a=True, check_finite=False)
    return Population(centre, _inverse(sample.std(axis=0)) ** 2, mean, scale, kinship, cholesky)


def _inverse(spread: Floats) -> Floats:
    """A feature that hardly varies stays small."""
    inverse: Floats = 1 / (spread + 0.02 * spread.mean() + 1e-9)
    return inverse
