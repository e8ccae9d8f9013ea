"""Many penalised logistic regressions on one table of features, fitted together.

`ptbxl-super` makes about 270 fits for each encoder and run. Twenty of them, on 8,000 embeddings of 365
features, take 0.46 s of one core here and 2.3 s in scikit-learn's LogisticRegression at the same tolerance.
"""

import numpy as np
import torch
from scipy import optimize
from torch.nn import functional

from fewbeat.core.arrays import Bools, Floats

_TYPICAL_CURVATURE = 0.1  # of the log loss; it only sets the scale in which the solver moves
_TOLERANCE = 3e-4


def fit_logistic(features: Floats, targets: Bools, penalties: Floats, used: Bools | None = None) -> Floats:
    """Weights (features + 1, columns), the intercept last, for each column of `targets` (rows, columns).

    Each column minimises the mean log loss over the rows that it has `used`, plus its penalty times
    half its squared weights. All start from zero, so a row that a column leaves out cannot sway it.
    """
    values, truth = torch.from_numpy(features).float(), torch.from_numpy(targets).float()
    shares = torch.ones_like(truth) if used is None else torch.from_numpy(used).float()
    shares /= shares.sum(dim=0)
    mean = values.mean(dim=0)
    centred = values - mean
    # Along the principal axes, each rescaled, the loss is nearly round: L-BFGS needs some twenty steps.
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(values))
    design = functional.pad(centred @ axes.float(), (0, 1), value=1)
    ridge = functional.pad(torch.from_numpy(penalties).float().expand(len(variances), -1), (0, 0, 0, 1))
    scale = (
        _TYPICAL_CURVATURE * functional.pad(variances.float().clamp(min=0), (0, 1), value=1)[:, None] + ridge
    ).rsqrt()

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = torch.from_numpy(flat).float().view_as(scale) * scale
        logits = design @ weights
        losses = functional.binary_cross_entropy_with_logits(logits, truth, shares, reduction="none")
        gradient = design.T @ logits.sigmoid_().sub_(truth).mul_(shares) + ridge * weights
        loss = losses.sum(dim=0).double().sum() + (ridge * weights.square()).double().sum() / 2
        return float(loss), (gradient * scale).flatten().double().numpy()

    options = {"gtol": _TOLERANCE, "ftol": 0, "maxiter": 300}
    solution = optimize.minimize(
        loss_and_gradient, np.zeros(scale.numel()), jac=True, method="L-BFGS-B", options=options
    )
    found = torch.from_numpy(solution.x).float().view_as(scale) * scale
    weights = axes.float() @ found[:-1]
    return torch.cat([weights, found[-1:] - mean @ weights]).numpy()


def logits(features: Floats, weights: Floats) -> Floats:
    scores: Floats = features @ weights[:-1] + weights[-1]
    return scores


def best_thresholds(scores: Floats, truth: Bools) -> Floats:
    """For each column, the score from which saying yes gives the highest F1."""
    order = np.argsort(-scores, axis=0)
    hits = np.take_along_axis(truth, order, axis=0).cumsum(axis=0)
    best = (hits / (np.arange(1, len(scores) + 1)[:, None] + hits[-1])).argmax(axis=0)
    columns = np.arange(scores.shape[1])
    thresholds: Floats = scores[order[best, columns], columns]
    return thresholds
