"""With no labels: which embeddings are alike, and which are like no other."""

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import evenly, squared_distances

_SAMPLE, _BLOCK = 1500, 2048
_MOST_GROUPS, _ROUNDS = 8, 15
_NEIGHBOUR = 3


def find_groups(embeddings: Floats) -> Ints:
    """By k-means on a sample, numbered from the largest. Written here, as scikit-learn loads in a second."""
    sample, rng = embeddings[evenly(len(embeddings), _SAMPLE)], np.random.default_rng(0)
    centres = sample[[rng.integers(len(sample))]]
    for _ in range(min(int(np.sqrt(len(sample) / 5)), _MOST_GROUPS) - 1):  # k-means++
        reach = squared_distances(sample, centres).min(axis=1).clip(0).cumsum()
        centres = np.vstack([centres, sample[np.searchsorted(reach, rng.random() * reach[-1])]])
    for _ in range(_ROUNDS):
        nearest = squared_distances(sample, centres).argmin(axis=1)
        centres = np.array([sample[nearest == group].mean(axis=0) for group in np.unique(nearest)])
    nearest = (embeddings @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
    groups: Ints = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]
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
        distances[block] = np.sqrt(np.partition(squares, _NEIGHBOUR - 1)[:, _NEIGHBOUR - 1].clip(1e-12))
    oddness: Floats = distances / np.median(distances)
    return oddness
