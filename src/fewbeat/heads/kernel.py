"""Kernel ridge regression: prototypes with one example a class, a trained probe with thousands."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats, Ints

_MOST_LANDMARKS = 1200
_LINEAR = 2.0  # the weight of the linear part of the kernel
_BLOCK = 4096  # rows scored at a time


@dataclass(frozen=True)
class Basis:
    """Features of an embedding: its likeness to some examples, the embedding itself, and a constant."""

    landmarks: Floats
    centre: Floats
    scale: Floats  # of each feature: a typical distance becomes 1

    @classmethod
    def around(cls, examples: Floats, population: Floats, emphasis: Floats | float = 1.0) -> "Basis":
        variances = population.var(axis=0, dtype=np.float64) * np.square(emphasis)
        scale = np.full(len(variances), emphasis) / np.sqrt(2 * variances.sum() or 1.0)
        return cls(examples[evenly(len(examples), _MOST_LANDMARKS)], population.mean(axis=0), scale)

    def likeness(self, points: Floats) -> Floats:
        """A Cauchy kernel, whose long tail still ranks records far from every landmark."""
        return 1 / (1 + squared_distances(points * self.scale, self.landmarks * self.scale))

    def __call__(self, points: Floats) -> Floats:
        linear = (points - self.centre) * (_LINEAR**0.5 * self.scale)
        return np.hstack([self.likeness(points), linear, np.ones((len(points), 1))])


@dataclass(frozen=True)
class KernelMap:
    basis: Basis
    weights: Floats  # (features of the basis, outputs)

    def __call__(self, embeddings: Floats) -> Floats:
        return by_blocks(lambda block: self.basis(block) @ self.weights, embeddings)

    def scaled(self, factor: float | Floats) -> "KernelMap":
        return KernelMap(self.basis, self.weights * factor)

    def shifted(self, amount: float | Floats) -> "KernelMap":
        return KernelMap(self.basis, np.vstack([self.weights[:-1], self.weights[-1] + amount]))


@dataclass(frozen=True)
class KernelFit:
    map: KernelMap
    design: Floats  # the basis at each row
    inverse: Floats  # of the normal equations
    targets: Floats
    importance: Floats

    @property
    def fitted(self) -> Floats:
        return self.design @ self.map.weights

    def weights_for(self, targets: Floats) -> Floats:
        """The map's weights if the same rows had other targets."""
        weights: Floats = self.inverse @ (self.design.T @ (targets * self.importance[:, None]))
        return weights

    def held_out(self, groups: Ints) -> Floats:
        """What the first len(groups) rows would score if each group were left out, without refitting."""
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


def fit_kernel(basis: Basis, rows: Floats, targets: Floats, importance: Floats) -> KernelFit:
    """Least squares weighted by `importance`, which is thus the inverse of the ridge."""
    design, count = basis(rows), len(basis.landmarks)
    rooted, likeness = design * np.sqrt(importance)[:, None], basis.likeness(basis.landmarks)
    inverse: Floats
    if 2 * len(rows) < rows.shape[1]:  # few rows span few directions, and the others get no weight
        span = np.zeros((design.shape[1], count + len(rows) + 1))
        span[:count, :count], span[-1, -1] = np.eye(count), 1
        span[count:-1, count:-1] = np.linalg.qr(design[:, count:-1].T).Q
        inverse = span @ _inverse(rooted @ span, likeness) @ span.T
    else:
        inverse = _inverse(rooted, likeness)
    weights = inverse @ (design.T @ (targets * importance[:, None]))
    return KernelFit(KernelMap(basis, weights), design, inverse, targets, importance)


def _inverse(rooted: Floats, likeness: Floats) -> Floats:
    """Of the normal equations. The constant is free of the ridge."""
    count = len(likeness)
    penalty = np.diag(np.r_[np.full(count, 1e-6), np.ones(rooted.shape[1] - count - 1), 1e-6])
    penalty[:count, :count] += likeness
    return np.linalg.inv(rooted.T @ rooted + penalty)


def by_blocks(work: Callable[[Floats], Floats], rows: Floats) -> Floats:
    """In bounded memory."""
    return np.concatenate([work(block) for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK))])


def evenly(count: int, most: int) -> Ints:
    """At most `most` of range(count), evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def squared_distances(points: Floats, others: Floats) -> Floats:
    a, b = np.asarray(points, np.float64), np.asarray(others, np.float64)
    distances: Floats = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
    return np.maximum(distances, 0)
