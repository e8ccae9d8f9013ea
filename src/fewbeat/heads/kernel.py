"""Kernel ridge regression: prototypes with one example a class, a trained probe with thousands.

The large products are done in the precision of the embeddings, which is usually single.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats, Ints

_MOST_LANDMARKS = 400
_LINEAR = 2.0  # the weight of the kernel's linear part. Stored models rest on it
_BLOCK = 512  # rows scored at a time, which stay in the processor's cache


@dataclass(frozen=True)
class Basis:
    """Features of an embedding: its likeness to some examples, the embedding itself, and a constant."""

    landmarks: Floats
    centre: Floats
    scale: Floats  # of each feature: a typical distance becomes 1. Twice as many: see `above_and_below`

    @classmethod
    def around(cls, examples: Floats, population: Floats, emphasis: Floats | float = 1.0) -> "Basis":
        """`population` may be two-sided."""
        population = population[evenly(len(population), 4 * _BLOCK)]
        variances = population.var(axis=0) * np.square(emphasis, dtype=np.float64)
        scale = np.full(len(variances), emphasis) / np.sqrt(2 * variances.sum() or 1.0)
        return cls(examples[evenly(len(examples), _MOST_LANDMARKS)], population.mean(axis=0), scale)

    def parts(self, points: Floats) -> tuple[Floats, Floats]:
        """The Cauchy kernel, whose long tail still ranks far records, and the linear part."""
        placed = self.placed(points)
        likeness = 1 / (1 + squared_distances(placed, self.placed_landmarks))
        placed *= _LINEAR**0.5
        return likeness, placed

    def __call__(self, points: Floats) -> Floats:
        likeness, linear = self.parts(points)
        return np.hstack([likeness, linear, np.ones((len(points), 1), linear.dtype)])

    def placed(self, points: Floats) -> Floats:
        precision = np.result_type(points, np.float32)
        if len(self.centre) > points.shape[1]:
            points = above_and_below(points)
        placed: Floats = np.subtract(points, self.centre.astype(precision))
        placed *= self.scale.astype(precision)
        return placed

    @cached_property
    def placed_landmarks(self) -> Floats:
        return self.placed(self.landmarks)


@dataclass(frozen=True)
class KernelMap:
    basis: Basis
    weights: Floats  # (features of the basis, outputs)

    def __call__(self, embeddings: Floats) -> Floats:
        return by_blocks(self._of_block, embeddings)

    def scaled(self, factor: float | Floats) -> "KernelMap":
        return KernelMap(self.basis, self.weights * factor)

    def shifted(self, amount: float | Floats) -> "KernelMap":
        return KernelMap(self.basis, np.vstack([self.weights[:-1], self.weights[-1] + amount]))

    def _of_block(self, block: Floats) -> Floats:
        """The same as `basis(block) @ weights`, in a single product with the embeddings."""
        placed, landmarks = self.basis.placed(block), self.basis.placed_landmarks
        products = placed @ self._directions.astype(placed.dtype)
        with_landmarks, linear = np.split(products, [len(landmarks)], axis=1)
        distances = _squared_lengths(placed)[:, None] + _squared_lengths(landmarks) - 2 * with_landmarks
        likeness = 1 / (1 + np.maximum(distances, 0))
        values: Floats = likeness @ self.weights[: len(landmarks)] + linear + self.weights[-1]
        return values

    @cached_property
    def _directions(self) -> Floats:
        landmarks = self.basis.placed_landmarks
        return np.hstack([landmarks.T, _LINEAR**0.5 * self.weights[len(landmarks) : -1]])


@dataclass(frozen=True)
class KernelFit:
    """The fit is made in coordinates in which the ridge is the same in every direction."""

    basis: Basis
    axes: tuple[Floats, Floats | None]  # from those coordinates to the likenesses, and to the linear part
    design: Floats  # each row, in those coordinates
    cholesky: Any  # of the normal equations
    targets: Floats
    importance: Floats

    @cached_property
    def map(self) -> KernelMap:
        curved, straight = self.axes
        of_likeness, of_linear = np.split(self._solution[:-1], [curved.shape[1]])
        if straight is not None:
            of_linear = straight @ of_linear
        return KernelMap(self.basis, np.vstack([curved @ of_likeness, of_linear, self._solution[-1:]]))

    @cached_property
    def fitted(self) -> Floats:
        return self.design @ self._solution.astype(self.design.dtype)

    def held_out(self, groups: Ints) -> Floats:
        """What the first len(groups) rows would score if each group were left out, without refitting.

        A group's residuals become (I - H)^-1 times as large, where H is its block of the hat matrix.
        """
        design, targets = self.design[: len(groups)], self.targets[: len(groups)]
        residuals = targets - self.fitted[: len(groups)]
        solved = self._solve(design.T).T.astype(design.dtype)
        leverage = np.einsum("ij,ij->i", solved, design) * self.importance[: len(groups)]
        missed = residuals / np.maximum(1 - leverage, 1e-4)[:, None]
        names, counts = np.unique(groups, return_counts=True)
        for name in names[counts > 1]:
            rows = np.flatnonzero(groups == name)
            hat = solved[rows] @ design[rows].T * self.importance[rows]
            missed[rows] = np.linalg.solve((1 + 1e-6) * np.eye(len(rows)) - hat, residuals[rows])
        scores: Floats = targets - missed
        return scores

    @cached_property
    def _solution(self) -> Floats:
        weighted = (self.targets * self.importance[:, None]).astype(self.design.dtype)
        return self._solve(self.design.T @ weighted)

    def _solve(self, right_side: Floats) -> Floats:
        from scipy.linalg import cho_solve

        solution: Floats = cho_solve(self.cholesky, right_side, check_finite=False)
        return solution


def fit_kernel(basis: Basis, rows: Floats, targets: Floats, importance: Floats) -> KernelFit:
    """Least squares weighted by `importance`, which is thus the inverse of the ridge."""
    from scipy.linalg import cho_factor

    likeness, linear = basis.parts(rows)
    strengths, directions = np.linalg.eigh(basis.parts(basis.landmarks.astype(np.float64))[0])
    is_kept = strengths > 1e-4
    curved = directions[:, is_kept] / np.sqrt(strengths[is_kept])  # Nyström's features
    straight = None
    if 2 * len(rows) < linear.shape[1]:  # few rows span few directions, and the others get no weight
        straight = np.linalg.qr(linear.T).Q
        linear = linear @ straight
    parts = [likeness @ curved.astype(linear.dtype), linear, np.ones((len(rows), 1), linear.dtype)]
    design = np.hstack(parts)
    rooted = design * np.sqrt(importance).astype(design.dtype)[:, None]
    ridge = np.r_[np.ones(design.shape[1] - 1), 1e-6]  # the constant is free
    cholesky = cho_factor((rooted.T @ rooted + np.diag(ridge)).T, overwrite_a=True, check_finite=False)
    return KernelFit(basis, (curved, straight), design, cholesky, targets, importance)


def above_and_below(centred: Floats) -> Floats:
    """Each feature as two, since being high and being low are usually different findings."""
    both: Floats = np.concatenate([centred, -centred], axis=1)
    np.maximum(both, 0, out=both)
    return both


def by_blocks(work: Callable[[Floats], Floats], rows: Floats, size: int = _BLOCK) -> Floats:
    """In bounded memory."""
    return np.concatenate([work(rows[start : start + size]) for start in range(0, len(rows) or 1, size)])


def evenly(count: int, most: int) -> Ints:
    """At most `most` of range(count), evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def squared_distances(points: Floats, others: Floats) -> Floats:
    precision = np.result_type(points, others, np.float32)
    points, others = np.asarray(points, precision), np.asarray(others, precision)
    distances: Floats = _squared_lengths(points)[:, None] + _squared_lengths(others) - 2 * (points @ others.T)
    return np.maximum(distances, 0)


def unit_length(rows: Floats) -> Floats:
    """Along the last axis. Zeros stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows) + 1e-12)
    scaled: Floats = rows / lengths[..., None]
    return scaled


def _squared_lengths(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares
