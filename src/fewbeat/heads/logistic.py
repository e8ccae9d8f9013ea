"""Logistic regression around a prior, by Newton's method."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import sigmoid

_MOST_STEPS = 50
_SETTLED = 1e-6  # a gain in log probability


def fit_logistic(design: Floats, prior_log_odds: Floats, is_yes: Bools, weights: Floats) -> Floats:
    """The likeliest coefficients under a standard normal prior.

    The log-odds are `prior_log_odds + design @ coefficients`, and `weights` are powers of the likelihoods.
    The coefficients lie in the span of the rows, so with few rows the fit is made there.
    """
    rows, features = design.shape
    axes = np.linalg.qr(design.T.astype(np.float64)).Q if rows < features else np.eye(features)
    design = design @ axes
    signs = np.where(is_yes, 1, -1)

    def cost(coefficients: Floats) -> float:
        margins = signs * (prior_log_odds + design @ coefficients)
        return float(weights @ np.logaddexp(0, -margins) + coefficients @ coefficients / 2)

    coefficients = np.zeros(axes.shape[1])
    for _ in range(_MOST_STEPS):
        probabilities = sigmoid(prior_log_odds + design @ coefficients)
        gradient = design.T @ (weights * (probabilities - is_yes)) + coefficients
        rooted = design * np.sqrt(weights * probabilities * (1 - probabilities))[:, None]
        step = np.linalg.solve(rooted.T @ rooted + np.eye(len(coefficients)), gradient)
        if step @ gradient / 2 < _SETTLED:
            break
        while cost(coefficients - step) > cost(coefficients):  # Newton's step can overshoot
            step /= 2
        coefficients -= step
    return axes @ coefficients
