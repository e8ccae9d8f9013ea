"""The cluster of the folder that each class's examples belong to.

Spherical k-means with soft members. Each class has a centre that is tied to its examples. The other centres
are free, and stand for what was not taught: they take a neighbouring rhythm away from the class.
"""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import leave_folds_out

_COMPONENTS, _SHRINKAGE = 48, 1 / 90  # the second as a share of the whole variance
_RIVALS = (4, 8, 14)  # nobody knows how many there are, so the centres of three clusterings are averaged
_CONCENTRATION, _TIE, _ROUNDS = 10.0, 0.7, 4


@dataclass(frozen=True)
class Clusters:
    axes: Floats  # (features, components): the folder's principal components, partly whitened
    centres: Floats  # (classes, components)

    def __call__(self, centred: Floats) -> Floats:
        """(records, classes) cosines."""
        return unit(centred @ self.axes) @ self.centres.T


def fit_clusters(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> tuple[Clusters, Floats]:
    """From centred embeddings. With the clusters, each example's cosines when its patient is left out."""
    axes = _whitened_axes(folder)
    own, records = unit(examples @ axes), unit(folder @ axes)
    fold, kept = leave_folds_out(members, groups)
    ties = unit((kept[:, None] * members.T).astype(own.dtype) @ own)
    centres = unit(np.sum([_class_centres(ties, records, rivals) for rivals in _RIVALS], axis=0))
    return Clusters(axes, centres[-1]), (own @ centres.swapaxes(1, 2))[fold, np.arange(len(own))]


def unit(rows: Floats) -> Floats:
    units: Floats = rows / np.sqrt(np.einsum("...i,...i->...", rows, rows) + 1e-12)[..., None]
    return units


def _whitened_axes(folder: Floats) -> Floats:
    """By two rounds of subspace iteration, from some of the records."""
    axes = folder[evenly(len(folder), _COMPONENTS)].T
    for _ in range(2):
        axes = np.linalg.qr(folder.T @ (folder @ axes)).Q
    projected = folder @ axes
    variances, turn = np.linalg.eigh(projected.T @ projected / len(folder))
    shrinkage = _SHRINKAGE * np.vdot(folder, folder) / len(folder) + 1e-12
    whitened: Floats = axes @ turn / np.sqrt(variances.clip(min=0) + shrinkage)
    return whitened


def _class_centres(ties: Floats, records: Floats, rivals: int) -> Floats:
    """`ties` is (fits, classes, components), and so is the result."""
    free = records[evenly(len(records), rivals)]
    centres, count = np.hstack([ties, np.tile(free, (len(ties), 1, 1))]), ties.shape[1]
    for _ in range(_ROUNDS):
        shares = np.exp(_CONCENTRATION * (centres @ records.T))
        centres = unit(shares / shares.sum(axis=1, keepdims=True) @ records)
        centres[:, :count] = unit(centres[:, :count] + _TIE * ties)
    return centres[:, :count]
