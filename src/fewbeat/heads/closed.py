"""Telling classes apart when every record belongs to one."""

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.arrays import Bools, Floats
from fewbeat.heads.kernel import KernelFit, evenly, fit_kernel, typical_squared_distance

MOST_LANDMARKS = 1500
_IMPORTANCE = 3.0


def fit_closed(examples: Floats, members: Bools) -> KernelFit:
    """`members` is (examples, classes). Each class weighs the same, however many examples it has."""
    landmarks = examples[evenly(len(examples), MOST_LANDMARKS)]
    importance = _IMPORTANCE * balance(members)
    return fit_kernel(
        examples, members.astype(float), importance, landmarks, typical_squared_distance(examples)
    )


def balance(members: Bools) -> Floats:
    """Weights that even out the classes, and are 1 where they are even. Examples of none form one more."""
    members = np.c_[members, ~members.any(axis=1)]
    counts = members.sum(axis=0)
    weights: Floats = (members / np.maximum(counts, 1)).max(axis=1) * np.exp(
        np.log(counts[counts > 0]).mean()
    )
    return weights


def closed_scores(support: Floats, labels: ArrayLike, queries: Floats) -> Floats:
    """(queries, classes in sorted order); higher is likelier."""
    return fit_closed(support, np.asarray(labels)[:, None] == np.unique(labels)).map(queries)
