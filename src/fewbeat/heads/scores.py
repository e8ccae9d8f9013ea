"""The few scores by which a class might be told from the rest of a folder.

A rare class is best found by what sets it apart from the folder. A common one is much of the folder, and is
better found as a cluster. Nobody knows beforehand which it is, so `edges` weighs the scores.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import by_blocks, evenly
from fewbeat.heads.ranking import Discriminant, fit_ranking

# Each score adds up these, in standard deviations of the folder:
# ranking, cosine to the examples, nearness to their mean, cosine to the grown cluster, focus.
SCORES = {
    "ranking": (1.0, 0.0, 0.0, 0.0, 0.0),
    "cluster": (0.4, 0.0, 0.0, 0.6, 0.0),
    "likeness": (0.0, 0.67, 0.33, 0.0, 0.0),
    "ranking and focus": (0.55, 0.0, 0.0, 0.0, 0.55),
    "focus": (0.15, 0.0, 0.0, 0.0, 0.9),
}
WITHOUT_FOCUS = 3  # the first so many
_TAIL = 2.0  # standard deviations, beyond which a score grows only as its logarithm
_CLUSTER_SHARE, _ROUNDS, _SEED_WEIGHT, _MOST_CLUSTERED = 0.08, 3, 0.35, 1500


@dataclass(frozen=True)
class Scorer:
    ranking: Discriminant
    directions: Floats  # (3, classes, features) from its centre: mean unit vector, mean, grown cluster
    least_distance: float  # squared; keeps an example's nearness to itself finite
    focus: Discriminant | None = None  # of the columns beyond the embedding
    usual: Floats | float = 0.0  # (classes, parts), of the folder
    spread: Floats | float = 1.0

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes, scores)."""
        return self.mixed(self.parts(embeddings))

    def mixed(self, parts: Floats) -> Floats:
        mixes = np.array(list(SCORES.values())[: None if self.focus else WITHOUT_FOCUS])
        scores: Floats = _TAIL * np.arcsinh((parts - self.usual) / self.spread @ mixes.T / _TAIL)
        return scores

    def parts(self, embeddings: Floats) -> Floats:
        """(records, classes, parts), as SCORES lists them."""
        return by_blocks(self._parts, embeddings)

    def _parts(self, block: Floats) -> Floats:
        width = len(self.ranking.centre)
        centred, extra = block[:, :width] - self.ranking.centre, block[:, width:]
        ranking = self.ranking.of_centred(centred)
        squares = np.einsum("ij,ij->i", centred, centred)[:, None] + 1e-12
        like, mean, grown = np.split(centred @ self.directions.reshape(-1, width).T, 3, axis=1)
        near = self.nearness(squares - 2 * mean + self._mean_squares)
        focus = self.focus(extra) if self.focus else np.zeros_like(ranking)
        return np.stack([ranking, like / np.sqrt(squares), near, grown / np.sqrt(squares), focus], axis=2)

    def nearness(self, squared_distances: Floats) -> Floats:
        return -np.log(squared_distances.clip(min=0) + self.least_distance)

    @cached_property
    def _mean_squares(self) -> Floats:
        squares: Floats = np.square(self.directions[1]).sum(axis=1)
        return squares


def fit_scorer(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, known: Bools, focus: Bools
) -> tuple[Scorer, Floats, Floats]:
    """The scorer, the parts of the examples' scores with each patient left out, and the folder's parts.

    `focus` is (classes, extra): which of the last columns, beyond the embedding, each class attends to.
    """
    width = examples.shape[1] - focus.shape[1]
    own, some = examples[:, :width], folder[evenly(len(folder), _MOST_CLUSTERED)]
    ranking, held_ranking = fit_ranking(own, members, groups, folder[:, :width], known)
    centred, rest = own - ranking.centre, some[:, :width] - ranking.centre
    shares = (members / members.sum(axis=0)).T.astype(centred.dtype)
    like = _unit(shares @ _unit(centred))
    directions = np.stack([like, shares @ centred, _grow(_unit(rest), like, ranking.of_centred(rest))])
    scorer = Scorer(ranking, directions, 0.1 * float(np.vdot(rest, rest)) / len(rest) + 1e-9)
    held_focus = 0.0
    if focus.any():
        attention, held_focus = _fit_focus(
            examples[:, width:], members, groups, folder[:, width:], known, focus
        )
        scorer = replace(scorer, focus=attention)
    held_out, of_folder = scorer.parts(examples), scorer.parts(folder)
    held_out[..., 0], held_out[..., 4] = held_ranking, held_focus
    for column, is_own in enumerate(members.T):
        if len(np.unique(groups[is_own])) > 1:
            cosines, distances = _without_own_patient(centred[is_own], groups[is_own])
            held_out[is_own, column, 1:3] = np.c_[cosines, scorer.nearness(distances)]
    scorer = replace(scorer, usual=of_folder.mean(axis=0), spread=of_folder.std(axis=0) + 1e-6)
    return scorer, held_out, of_folder


def _grow(units: Floats, like: Floats, ranking: Floats) -> Floats:
    """The direction of the cluster nearest to each class: of the best records, again and again."""
    scores = seed = _standard(_standard(ranking) + _standard(units @ like.T))
    units = units - units.mean(axis=0)
    for _ in range(_ROUNDS):
        best = scores >= np.quantile(scores, 1 - min(0.5, max(_CLUSTER_SHARE, 4 / len(units))), axis=0)
        directions = _unit(best.T.astype(units.dtype) @ units)
        scores = _SEED_WEIGHT * seed + _standard(units @ directions.T)
    return directions


def _without_own_patient(centred: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each example's cosine to the other patients' examples, and its squared distance from their mean."""
    _, patient, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    others = len(groups) - sizes[patient]

    def sum_of_others(rows: Floats) -> Floats:
        sums = rows[np.argsort(patient, kind="stable")]
        sums = sums if len(sizes) == len(rows) else np.add.reduceat(sums, sizes.cumsum() - sizes)
        total: Floats = rows.sum(axis=0) - sums[patient]
        return total

    units = _unit(centred)
    distances = np.square(centred - sum_of_others(centred) / others[:, None].astype(units.dtype)).sum(axis=1)
    # A mean of fewer examples is further from everything.
    distances = distances * (1 + 1 / len(groups)) / (1 + 1 / others)
    return (_unit(sum_of_others(units)) * units).sum(axis=1), distances


def _fit_focus(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, known: Bools, focus: Bools
) -> tuple[Discriminant, Floats]:
    """One discriminant of all the extra columns, in which each class weighs only its own."""
    whole = Discriminant(*(np.zeros(shape) for shape in (focus.shape[1], (2, *focus.T.shape), len(focus))))
    held_out = np.zeros(members.shape)
    for used in np.unique(focus[focus.any(axis=1)], axis=0):
        classes = (focus == used).all(axis=1)
        own, held_out[:, classes] = fit_ranking(
            examples[:, used], members[:, classes], groups, folder[:, used], known[:, classes]
        )
        whole.centre[used], whole.offset[classes] = own.centre, own.offset
        whole.weights[np.ix_([0, 1], used, classes)] = own.weights
    return whole, held_out


def _unit(rows: Floats) -> Floats:
    units: Floats = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None]
    return units


def _standard(scores: Floats) -> Floats:
    standard: Floats = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)
    return standard
