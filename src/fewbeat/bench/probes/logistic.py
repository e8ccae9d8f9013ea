"""Many penalised logistic regressions on one table of features, fitted together.

`ptbxl-super` makes about 270 fits for each encoder and run. Twenty of them, on 8,000 embeddings of 365
features, take 0.46 s of one core here and 2.3 s in scikit-learn's LogisticRegression at the same tolerance.
"""

import math

import numpy as np
import torch
from scipy import optimize
from torch import Tensor
from torch.nn import functional

from fewbeat.core.arrays import Bools, Floats

_TYPICAL_CURVATURE = 0.1  # of the log loss; it only sets the scale in which the solver moves
_TOLERANCE = 3e-4
_EPOCHS, _BATCH, _RATE = 5, 128, 2.0  # of descent; the rate is shared among the features


def fit_logistic(features: Floats, targets: Bools, penalties: Floats, used: Bools | None = None) -> Floats:
    """Weights (features + 1, columns), the intercept last, for each column of `targets` (rows, columns).

    Each column minimises the mean log loss over the rows that it has `used`, plus its penalty times
    half its squared weights. All start from zero, so a row that a column leaves out cannot sway it.
    """
    values = torch.from_numpy(features).float()
    truth = torch.from_numpy(targets).float()
    shares = _shares(truth, used)
    mean = values.mean(dim=0)
    centred = values - mean
    # Along the principal axes, each rescaled, the loss is nearly round: L-BFGS needs some twenty steps.
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(values))
    design = functional.pad(centred @ axes.float(), (0, 1), value=1)
    ridge = torch.from_numpy(penalties).float().expand(len(variances), -1)
    ridge = functional.pad(ridge, (0, 0, 0, 1))  # the intercept is free
    curvature = _TYPICAL_CURVATURE * functional.pad(variances.float().clamp(min=0), (0, 1), value=1)
    scale = (curvature[:, None] + ridge).rsqrt()

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = torch.from_numpy(flat).float().view_as(scale) * scale
        logits = design @ weights
        losses = functional.binary_cross_entropy_with_logits(logits, truth, shares, reduction="none")
        loss = losses.sum(dim=0).double().sum() + (ridge * weights.square()).double().sum() / 2
        errors = logits.sigmoid_().sub_(truth).mul_(shares)
        gradient = design.T @ errors + ridge * weights
        return float(loss), (gradient * scale).flatten().double().numpy()

    options = {"gtol": _TOLERANCE, "ftol": 0, "maxiter": 300}
    solution = optimize.minimize(
        loss_and_gradient, np.zeros(scale.numel()), jac=True, method="L-BFGS-B", options=options
    )
    found = torch.from_numpy(solution.x).float().view_as(scale) * scale
    weights = axes.float() @ found[:-1]
    intercepts = found[-1:] - mean @ weights
    return torch.cat([weights, intercepts]).numpy()


def fit_by_descent(features: Floats, targets: Bools, penalties: Floats, used: Bools | None = None) -> Floats:
    """As `fit_logistic`, by Adam on small batches: for thousands of features, whose axes take too long.

    Its few epochs stop short of the minimum, which acts as a further penalty.
    """
    values = torch.from_numpy(features).float()
    truth = torch.from_numpy(targets).float()
    shares = _shares(truth, used)
    weights = torch.zeros(values.shape[1], truth.shape[1])
    intercepts = (truth * shares).sum(dim=0, keepdim=True).logit(eps=1e-6)
    ridge = torch.from_numpy(penalties).float()
    groups = [{"params": [weights], "lr": _RATE / values.shape[1]}, {"params": [intercepts], "lr": 0.01}]
    optimizer = torch.optim.Adam(groups, fused=True)
    steps = _EPOCHS * math.ceil(len(values) / _BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=steps)
    rng = np.random.default_rng(0)
    for _ in range(steps):
        rows = torch.from_numpy(rng.integers(len(values), size=_BATCH))
        batch = values[rows]
        errors = (batch @ weights + intercepts).sigmoid() - truth[rows]
        errors *= shares[rows] * len(values) / _BATCH
        weights.grad = torch.addmm(ridge * weights, batch.T, errors)
        intercepts.grad = errors.sum(dim=0, keepdim=True)
        optimizer.step()
        schedule.step()
    return torch.cat([weights, intercepts]).numpy()


def _shares(truth: Tensor, used: Bools | None) -> Tensor:
    """Each row's share in each column's loss."""
    counts = torch.ones_like(truth) if used is None else torch.from_numpy(used).float()
    return counts / counts.sum(dim=0)


def logits(features: Floats, weights: Floats) -> Floats:
    scores: Floats = features @ weights[:-1] + weights[-1]
    return scores


def best_thresholds(scores: Floats, truth: Bools) -> Floats:
    """For each column, the score from which saying yes gives the highest F1."""
    order = np.argsort(-scores, axis=0)
    hits = np.take_along_axis(truth, order, axis=0).cumsum(axis=0)
    said_yes = np.arange(1, len(scores) + 1)[:, None]
    best = (hits / (said_yes + hits[-1])).argmax(axis=0)  # half of F1
    columns = np.arange(scores.shape[1])
    thresholds: Floats = scores[order[best, columns], columns]
    return thresholds
