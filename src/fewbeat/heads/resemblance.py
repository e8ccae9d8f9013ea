"""Whether a class's examples could be a random sample of some part of the folder."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats

_SHRINKAGE = 2.0  # times the mean variance


def resemblance(examples: Floats, members: Bools, folder: Floats, parts: Floats) -> Floats:
    """`parts` is (records, classes, parts), each 0 to 1. Gives (classes, parts, 4) figures, about 0 if so.

    The examples' mean and spread are set against the part's, as the embedding is and once whitened.
    """
    centre = folder.mean(axis=0)
    examples, folder = examples - centre, folder - centre
    covariance = folder.T @ folder / len(folder)
    ridge = _SHRINKAGE * covariance.diagonal().mean() + 1e-9
    whitening = np.linalg.inv(
        np.linalg.cholesky(covariance + ridge * np.eye(len(centre), dtype=folder.dtype))
    ).T
    weights = (parts + 1e-6) / (parts + 1e-6).sum(axis=0)
    plain = _mismatch(examples, members, folder, weights)
    return np.concatenate(
        [plain, _mismatch(examples @ whitening, members, folder @ whitening, weights)], axis=2
    )


def _mismatch(examples: Floats, members: Bools, folder: Floats, weights: Floats) -> Floats:
    means = np.tensordot(weights, folder, (0, 0))
    variances = np.tensordot(weights, np.square(folder).sum(axis=1), (0, 0)) - np.square(means).sum(axis=2)
    figures = []
    for own, mean, variance in zip(members.T, means, variances.clip(min=1e-9), strict=True):
        shift = np.square(examples[own].mean(axis=0) - mean).sum(axis=1)
        spread = examples[own].var(axis=0).sum() + shift
        figures.append(
            np.c_[1.5 * np.log(shift * own.sum() / variance + 0.1), 3 * np.log(spread / variance + 0.1)]
        )
    limited: Floats = np.arcsinh(figures)
    return limited
