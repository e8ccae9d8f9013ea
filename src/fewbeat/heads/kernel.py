"""Kernel ridge regression: prototypes with one example a class, a trained probe with thousands."""

from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Floats, Ints

_BLOCK = 4096  # rows scored at a time


@dataclass(frozen=True)
class KernelMap:
    """A function of an embedding: a weighted sum of its likeness to some landmarks."""

    landmarks: Floats  # (landmarks, features)
    weights: Floats  # (landmarks + 1, outputs); the last row is a constant
    reach: float  # the squared distance over which likeness fades

    def __call__(self, embeddings: Floats) -> Floats:
        blocks = np.split(embeddings, range(_BLOCK, len(embeddings), _BLOCK))
        return np.concatenate(
            [likeness(block, self.landmarks, self.reach) @ self.weights for block in blocks]
        )


@dataclass(frozen=True)
class KernelFit:
    map: KernelMap
    design: Floats  # the likeness of each example to the landmarks
    inverse: Floats  # of the normal equations
    targets: Floats
    importance: Floats

    def held_out(self, groups: Ints) -> Floats:
        """What the first len(groups) examples would score if each group were left out, without refitting."""
        design, targets = self.design[: len(groups)], self.targets[: len(groups)]
        residuals, solved = targets - design @ self.map.weights, design @ self.inverse
        leverage = (solved * design).sum(axis=1) * self.importance[: len(groups)]
        missed = residuals / np.maximum(1 - leverage, 1e-9)[:, None]
        names, counts = np.unique(groups, return_counts=True)
        for name in names[counts > 1]:
            rows = np.flatnonzero(groups == name)
            hat = solved[rows] @ design[rows].T * self.importance[rows]
            missed[rows] = np.linalg.solve((1 + 1e-9) * np.eye(len(rows)) - hat, residuals[rows])
        scores: Floats = targets - missed
        return scores


def fit_kernel(
    examples: Floats, targets: Floats, importance: Floats, landmarks: Floats, reach: float
) -> KernelFit:
    """Least squares weighted by `importance`, which is thus the inverse of the ridge."""
    design = likeness(examples, landmarks, reach)
    penalty = np.zeros((len(landmarks) + 1,) * 2)
    penalty[:-1, :-1] = likeness(landmarks, landmarks, reach)[:, :-1]
    rooted = design * np.sqrt(importance)[:, None]
    inverse = np.linalg.inv(rooted.T @ rooted + penalty + 1e-6 * np.eye(len(penalty)))
    weights = inverse @ (design.T @ (targets * importance[:, None]))
    return KernelFit(KernelMap(landmarks, weights, reach), design, inverse, targets, importance)


def likeness(points: Floats, landmarks: Floats, reach: float) -> Floats:
    """A Cauchy kernel, whose long tail still ranks records far from every landmark; then a column of ones."""
    design = np.ones((len(points), len(landmarks) + 1))
    design[:, :-1] /= 1 + squared_distances(points, landmarks) / reach
    return design


def squared_distances(points: Floats, others: Floats) -> Floats:
    a, b = points.astype(np.float64), others.astype(np.float64)
    distances: Floats = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
    return np.maximum(distances, 0)


def typical_squared_distance(points: Floats) -> float:
    """Between two of the points; 1 if they do not differ."""
    return 2 * float(points.var(axis=0, dtype=np.float64).sum()) or 1.0


def evenly(count: int, most: int) -> Ints:
    """At most `most` of range(count), evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
