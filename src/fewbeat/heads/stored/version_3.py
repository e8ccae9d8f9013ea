"""The odds of a version 3 model that searched a folder: three scores, with probabilities in tables."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.interface import Features
from fewbeat.heads.kernel import KernelMap, unit_length
from fewbeat.heads.stored.version_2 import among_rivals

# A row for each score. Columns: the ranking, the cosine to the examples, nearness to their mean,
# the cosine to their cluster, and the ranking in the focus.
_MIXES = np.array([(1.0, 0.0, 0.0, 0.0, 1.0), (0.1, 0.0, 0.0, 0.9, 1.0), (0.0, 0.7, 0.3, 0.0, 1.0)])
_TAIL = 2.0
_BINS = 96
_RIVALRY = (0.25, 1.0)  # for each table, the power of a class's probability among its rivals
_TIE_BREAK = 0.05
_LEAST_DISTANCE = 0.1


@dataclass(frozen=True)
class Ranking:
    """Every array but `centre` ends in an axis of classes."""

    centre: Floats
    weights: Floats  # (2, features, classes): of the difference from the centre, and of its size
    means: Floats
    emphasis: Floats
    nearness: Floats
    offset: Floats

    def __call__(self, centred: Floats) -> Floats:
        linear = centred @ self.weights[0] + np.abs(centred) @ self.weights[1]
        pull = self.emphasis * self.means
        squares = np.square(centred) @ self.emphasis - centred @ (2 * pull) + (pull * self.means).sum(axis=0)
        scores: Floats = linear - self.nearness * np.log(squares.clip(min=0) + _LEAST_DISTANCE) + self.offset
        return scores


@dataclass(frozen=True)
class Clusters:
    axes: Floats  # (features, components)
    centres: Floats  # (classes, components)


@dataclass(frozen=True)
class Scorer:
    ranking: Ranking
    clusters: Clusters
    directions: Floats  # (2, classes, features): the examples' mean unit vector, and their mean
    least_distance: float
    usual: Floats  # (classes, parts)
    weights: Floats
    focus: Ranking | None = None

    def __call__(self, features: Features) -> Floats:
        """(units, classes, scores)."""
        centred = features.embedding - self.ranking.centre
        ranking = self.ranking(centred)
        mean_direction, mean = self.directions
        squares = np.square(centred).sum(axis=1, keepdims=True) + 1e-12
        cosine = centred @ mean_direction.T / np.sqrt(squares)
        distances = squares - 2 * centred @ mean.T + np.square(mean).sum(axis=1)
        nearness = -np.log(distances.clip(min=0) + self.least_distance)
        cluster = unit_length(centred @ self.clusters.axes) @ self.clusters.centres.T
        focus = self.focus(features.focus - self.focus.centre) if self.focus else np.zeros_like(ranking)
        parts = np.dstack([ranking, cosine, nearness, cluster, focus])
        mixed = (parts - self.usual) * self.weights @ _MIXES.T
        scores: Floats = _TAIL * np.arcsinh(mixed / _TAIL)
        return scores


@dataclass(frozen=True)
class Tables:
    lowest: Floats  # (classes, scores): the middle of the first bin
    step: Floats
    heights: Floats  # (classes, tables, scores, bins)
    score_weights: Floats  # (classes, scores)

    def probabilities(self, scores: Floats, among: Floats) -> Floats:
        """From (units, classes, scores), and each class's probability among its rivals."""
        place = ((scores - self.lowest) / self.step).clip(0, _BINS - 1.001)
        below = np.nan_to_num(place).astype(np.intp)
        beyond = place - below
        below += _BINS * np.arange(self.step.size).reshape(self.step.shape)
        total = np.zeros(among.shape)
        for table, power in zip(self.heights.swapaxes(0, 1).reshape(2, -1), _RIVALRY, strict=True):
            heights = table[below] + beyond * np.diff(table)[below]
            total += among**power * heights.sum(axis=2)
        return total


@dataclass(frozen=True)
class TabledScores:
    scorer: Scorer
    edges: Tables
    rivals: Bools
    among: KernelMap | None = None  # None for a class without rivals

    def log_odds(self, features: Features) -> Floats:
        scores = self.scorer(features)
        among: Floats = np.ones((len(features), 1))
        if self.among:
            among = among_rivals(self.among(np.hstack([features.embedding, features.focus])), self.rivals)
        probabilities = self.edges.probabilities(scores, among).clip(1e-12, 1 - 1e-6)
        mean_score = np.einsum("rcs,cs->rc", scores, self.edges.score_weights)
        log_odds: Floats = np.log(probabilities / (1 - probabilities)) + _TIE_BREAK * (mean_score - 2)
        return log_odds
