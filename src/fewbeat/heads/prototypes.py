"""Prototypes and the BDcross shift (STCP-Net eq. 8-11), for NumPy arrays and PyTorch tensors alike."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats

Array = TypeVar("Array", bound=Any)  # a NumPy array or a PyTorch tensor


def class_means(support: Array, membership: Array) -> Array:
    """The prototype of each class (eq. 8), from (records, features) and 0/1 floats (classes, records)."""
    means: Array = membership @ support / membership.sum(1)[:, None]
    return means


def shift_queries(support: Array, queries: Array) -> Array:
    """Move the queries so that their mean meets the support's (BDcross, eq. 9-10).

    Both are (records, features). Sound only when the two sets have the same class mix: a lone
    query lands exactly on the support's mean, whatever it was.
    """
    shifted: Array = queries + support.mean(0) - queries.mean(0)
    return shifted


def squared_distances(queries: Array, prototypes: Array) -> Array:
    """Squared Euclidean distances, (queries, classes)."""
    distances: Array = ((queries[:, None] - prototypes[None]) ** 2).sum(2)
    return distances


def nearest_mean_scores(support: Floats, labels: NDArray[Any], queries: Floats) -> Floats:
    """Minus the squared distance to each class's mean: (queries, classes), classes in sorted order.

    >>> nearest_mean_scores(np.array([[0.0], [4.0]]), np.array(["a", "b"]), np.array([[1.0]]))
    array([[-1., -9.]])
    """
    membership = (np.unique(labels)[:, None] == labels).astype(support.dtype)
    return -squared_distances(queries, class_means(support, membership))
