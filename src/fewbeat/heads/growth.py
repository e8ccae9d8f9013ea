"""Growing a class through the folder, to find where it ends.

The records that score highest seed a cluster, which a few rounds of expectation and maximisation move
to the nearest gap. Nobody knows how common the class is, so seeds of several sizes are tried.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.kernel import Basis, KernelMap, evenly, fit_kernel

SEED_SHARES = (0.015, 0.06, 0.2, 0.5)
_ROUNDS = 4
_LANDMARKS = 100
_IMPORTANCE = 100.0  # of all records together
_SEED_WEIGHT = 0.2  # keeps a cluster from wandering off


class Clusters(NamedTuple):
    depth: (
        KernelMap  # an output for each class and seed: 0 at the edge, and on average 1 more inside than out
    )
    inside: Floats  # (records, classes, seeds), 0 to 1
    figures: Floats  # (classes, seeds, 3): a cluster's size, its clarity, and its likeness to its seed


def grow(folder: Floats, scores: Floats) -> Clusters:
    """From the folder's (records, classes) scores."""
    edges = np.quantile(scores, 1 - np.array(SEED_SHARES), axis=0).T
    inside = seeds = (scores[..., None] >= edges).reshape(len(folder), -1) * 1.0
    importance = np.full(len(folder), min(1.0, _IMPORTANCE / len(folder)))
    fit = fit_kernel(Basis.around(folder[evenly(len(folder), _LANDMARKS)], folder), folder, seeds, importance)
    for _ in range(_ROUNDS):
        weights = fit.weights_for(inside + _SEED_WEIGHT * (seeds - inside))
        smooth = fit.design @ weights
        edge, gap, clarity = _two_bells(smooth, inside)
        inside = sigmoid(clarity**2 * (smooth - edge) / gap)
    share = inside.mean(axis=0)
    kept = np.minimum(inside, seeds).sum(axis=0) / np.maximum(inside, seeds).sum(axis=0)
    figures = np.stack([np.log(share + 1e-3) / 2 + 1, 2 * np.log(clarity + 0.1) - 2, 4 * kept - 2], axis=1)
    depth = replace(fit.map, weights=weights).shifted(-edge).scaled(1 / gap)
    return Clusters(depth, inside.reshape(-1, *edges.shape), figures.reshape(*edges.shape, -1))


def _two_bells(values: Floats, inside: Floats) -> tuple[Floats, Floats, Floats]:
    """Of two normal curves with one spread: where they cross, their distance, and that in spreads."""
    share = inside.mean(axis=0).clip(1e-4, 1 - 1e-4)
    mean = values.mean(axis=0)
    gap = (((values - mean) * inside).mean(axis=0) / share / (1 - share)).clip(min=1e-6)
    variance = np.maximum(values.var(axis=0) - share * (1 - share) * gap**2, (gap / 20) ** 2)
    edge = mean + (0.5 - share) * gap - variance / gap * np.log(share / (1 - share))
    return edge, gap, gap / np.sqrt(variance)
