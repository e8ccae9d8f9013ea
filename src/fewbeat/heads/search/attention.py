"""Two scores from the columns of a class's focus: its discriminant, and nearness to its mean.

The second finds a class that lies inside the folder's range, such as a flat T wave.
"""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.ranking import Discriminant, fit_ranking, leave_folds_out

_LEAST_DISTANCE = 0.1  # squared, in variances of the folder


@dataclass(frozen=True)
class Attention:
    ranking: Discriminant  # of all the extra columns; each class weighs only its own
    means: Floats  # (classes, columns), from the ranking's centre
    weights: Floats  # (classes, columns)

    def __call__(self, columns: Floats) -> Floats:
        """(records, classes, 2)."""
        centred = columns - self.ranking.centre
        return np.dstack([self.ranking.of_centred(centred), _nearness(centred, self.means, self.weights)])


def fit_attention(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, focus: Bools
) -> tuple[Attention, Floats]:
    """`focus` is (classes, columns). With the result, each example's scores when its patient is left out."""
    whole = Discriminant(*(np.zeros(shape) for shape in (focus.shape[1], (2, *focus.T.shape), len(focus))))
    held_out = np.zeros((*members.shape, 2))
    for used in np.unique(focus[focus.any(axis=1)], axis=0):
        classes = (focus == used).all(axis=1)
        own, held_out[:, classes, 0] = fit_ranking(
            examples[:, used], members[:, classes], groups, folder[:, used]
        )
        whole.centre[used], whole.offset[classes] = own.centre, own.offset
        whole.weights[np.ix_([0, 1], used, classes)] = own.weights
    weights = focus / focus.sum(axis=1, keepdims=True).clip(min=1) / (folder.var(axis=0) + 1e-9)
    centred, (fold, kept) = examples - whole.centre, leave_folds_out(members, groups)
    for number, rows in enumerate(kept):
        means = members[rows].T @ centred[rows] / members[rows].sum(axis=0).clip(min=1)[:, None]
        held_out[fold == number, :, 1] = _nearness(centred[fold == number], means, weights)
    return Attention(whole, means, weights), held_out


def _nearness(centred: Floats, means: Floats, weights: Floats) -> Floats:
    distances = centred**2 @ weights.T - 2 * centred @ (weights * means).T + (weights * means**2).sum(axis=1)
    nearness: Floats = -np.log(distances.clip(min=0) + _LEAST_DISTANCE)
    return nearness
