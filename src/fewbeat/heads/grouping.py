"""With no labels: which embeddings are alike, and which are like no other."""

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import evenly, squared_distances

_SAMPLE, _BLOCK = 1500, 2048
_MOST_GROUPS = 8
_NEIGHBOUR = 3


def find_groups(embeddings: Floats) -> Ints:
    """By k-means on a sample, numbered from the largest."""
    from sklearn.cluster import KMeans

    sample = np.unique(embeddings[evenly(len(embeddings), _SAMPLE)], axis=0)
    count = int(np.clip(np.sqrt(len(sample) / 5), 1, _MOST_GROUPS))
    nearest = KMeans(count, n_init=1, random_state=0).fit(sample).predict(embeddings)
    by_size = np.argsort(-np.bincount(nearest), kind="stable")
    groups: Ints = np.argsort(by_size)[nearest]
    return groups


def measure_oddness(embeddings: Floats, patients: Ints) -> Floats:
    """The distance to the third nearest of a sample, as a multiple of its median. NaN among too few.

    A patient's own records and windows are no company, unless there are hardly any others.
    """
    if len(embeddings) <= _NEIGHBOUR:
        return np.full(len(embeddings), np.nan)
    sample = evenly(len(embeddings), _SAMPLE)
    if len(np.unique(patients[sample])) <= _NEIGHBOUR:
        patients = np.arange(len(embeddings))
    distances = np.empty(len(embeddings))
    for block in (slice(start, start + _BLOCK) for start in range(0, len(embeddings), _BLOCK)):
        squares = squared_distances(embeddings[block], embeddings[sample])
        squares[patients[block, None] == patients[sample]] = np.inf
        of_neighbour = np.partition(squares, _NEIGHBOUR - 1)[:, _NEIGHBOUR - 1]
        distances[block] = np.sqrt(of_neighbour.clip(min=1e-12))
    oddness: Floats = distances / np.median(distances)
    return oddness
