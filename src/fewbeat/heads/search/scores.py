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
from fewbeat.heads.search.clusters import Clusters, fit_clusters, unit

# Each score adds up these, in standard deviations of the folder:
# ranking, cosine to the examples, nearness to their mean, cosine to their cluster; the ranking in the focus.
SCORES = {
    "ranking": (1.0, 0.0, 0.0, 0.0, 1.0),
    "cluster": (0.1, 0.0, 0.0, 0.9, 1.0),
    "likeness": (0.0, 0.7, 0.3, 0.0, 1.0),
}
_TAIL = 2.0  # standard deviations, beyond which a score grows only as its logarithm
_BELIEF, _EXPECTED = (
    1.0,
    1.5,
)  # in so many examples' worth: that they stand out by so many standard deviations
_FOCUS_TRUST, _MOST_FOCUS = 1.25, 2.0
_MOST_CLUSTERED = 1200


@dataclass(frozen=True)
class Scorer:
    ranking: Discriminant
    clusters: Clusters
    directions: (
        Floats  # (2, classes, features) from the centre: the examples' mean unit vector, and their mean
    )
    least_distance: float  # squared; keeps an example's nearness to itself finite
    focus: Discriminant | None = None  # of the columns beyond the embedding
    usual: Floats | float = 0.0  # (classes, parts), of the folder
    weights: Floats | float = 1.0

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes, scores)."""
        return self.mixed(self.parts(embeddings))

    def mixed(self, parts: Floats) -> Floats:
        mixed = (parts - self.usual) * self.weights @ np.array([*SCORES.values()]).T
        scores: Floats = _TAIL * np.arcsinh(mixed / _TAIL)
        return scores

    def parts(self, embeddings: Floats) -> Floats:
        """(records, classes, parts), as SCORES lists them."""
        return by_blocks(self._parts, embeddings)

    def _parts(self, block: Floats) -> Floats:
        width = len(self.ranking.centre)
        centred, extra = block[:, :width] - self.ranking.centre, block[:, width:]
        ranking = self.ranking.of_centred(centred)
        squares = np.einsum("ij,ij->i", centred, centred)[:, None] + 1e-12
        like, mean = np.split(centred @ self.directions.reshape(-1, width).T, 2, axis=1)
        near = self.nearness(squares - 2 * mean + self._mean_squares)
        focus = self.focus(extra) if self.focus else np.zeros_like(ranking)
        return np.dstack([ranking, like / np.sqrt(squares), near, self.clusters(centred), focus])

    def nearness(self, squared_distances: Floats) -> Floats:
        nearness: Floats = -np.log(squared_distances.clip(min=0) + self.least_distance)
        return nearness

    @cached_property
    def _mean_squares(self) -> Floats:
        squares: Floats = np.square(self.directions[1]).sum(axis=1)
        return squares


def fit_scorer(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, focus: Bools, population: Floats | None
) -> tuple[Scorer, Floats, Floats]:
    """The scorer, the parts of the examples' scores with each patient left out, and the folder's parts.

    `focus` is (classes, extra): which of the last columns, beyond the embedding, each class attends to.
    """
    width = examples.shape[1] - focus.shape[1]
    own, some = examples[:, :width], folder[evenly(len(folder), _MOST_CLUSTERED)]
    ranking, held_ranking = fit_ranking(own, members, groups, folder[:, :width], population)
    centred, rest = own - ranking.centre, some[:, :width] - ranking.centre
    shares = (members / members.sum(axis=0)).T.astype(centred.dtype)
    like = unit(shares @ unit(centred))
    clusters, held_clusters = fit_clusters(centred, members, groups, rest)
    least_distance = 0.1 * float(np.vdot(rest, rest)) / len(rest) + 1e-9
    scorer = Scorer(ranking, clusters, np.stack([like, shares @ centred]), least_distance)
    held_focus: Floats = np.zeros(members.shape)
    if focus.any():
        attention, held_focus = fit_ranking(
            examples[:, width:], members, groups, folder[:, width:], attends=focus
        )
        scorer = replace(scorer, focus=attention)
    held_out, of_folder = scorer.parts(examples), scorer.parts(folder)
    held_out[..., 0], held_out[..., 3], held_out[..., 4] = held_ranking, held_clusters, held_focus
    for column, is_own in enumerate(members.T):
        if len(np.unique(groups[is_own])) > 1:
            cosines, distances = _without_own_patient(centred[is_own], groups[is_own])
            held_out[is_own, column, 1:3] = np.c_[cosines, scorer.nearness(distances)]
    weights = 1 / (of_folder.std(axis=0) + 1e-6)
    # The focus and the embedding each count by how far the examples, left out, stand out in them.
    standings = [
        ((members * held).sum(axis=0) + _BELIEF * _EXPECTED) / (members.sum(axis=0) + _BELIEF)
        for held in (held_focus, held_ranking)
    ]
    share = (_FOCUS_TRUST * standings[0] / standings[1].clip(min=1)).clip(0, _MOST_FOCUS) * focus.any(axis=1)
    weights[:, 4] *= share
    weights /= np.sqrt(1 + share**2)[:, None]
    return replace(scorer, usual=of_folder.mean(axis=0), weights=weights), held_out, of_folder


def _without_own_patient(centred: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each example's cosine to the other patients' examples, and its squared distance from their mean."""
    _, patient, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    others = len(groups) - sizes[patient]

    def sum_of_others(rows: Floats) -> Floats:
        sums = rows[np.argsort(patient, kind="stable")]
        sums = sums if len(sizes) == len(rows) else np.add.reduceat(sums, sizes.cumsum() - sizes)
        total: Floats = rows.sum(axis=0) - sums[patient]
        return total

    units = unit(centred)
    distances = np.square(centred - sum_of_others(centred) / others[:, None].astype(units.dtype)).sum(axis=1)
    # A mean of fewer examples is further from everything.
    distances = distances * (1 + 1 / len(groups)) / (1 + 1 / others)
    return (unit(sum_of_others(units)) * units).sum(axis=1), distances
