"""Turning scores into probabilities from a handful of held-out examples.

Each fit is on a grid, and a prior carries it where the examples are few.
"""

import numpy as np

from fewbeat.core.arrays import Bools, Floats

_TEMPERATURE, _TEMPERATURE_SPREAD = 8.0, 0.35  # the prior's median, and its spread in logs
_SPREADS = np.linspace(-3, 5, 25)


def fit_temperature(held_out: Floats, members: Bools, weights: Floats) -> float:
    """The factor that makes scores of (examples, classes) logits."""
    grid = _TEMPERATURE * np.exp(_TEMPERATURE_SPREAD * _SPREADS)
    right = (softmax(grid[:, None, None] * held_out) * members).sum(axis=2)
    return float(np.exp(softmax(np.log(right + 1e-9) @ weights - _SPREADS**2 / 2) @ np.log(grid)))


def match_confidence(scores: Floats, logits: Floats) -> float:
    """The factor that makes `scores` as sure of themselves, on average, as `logits` are."""
    grid = _TEMPERATURE * np.geomspace(0.05, 20, 24)
    sureness = [softmax(factor * scores).max(axis=1).mean() for factor in grid]
    return float(np.exp(np.interp(softmax(logits).max(axis=1).mean(), sureness, np.log(grid))))


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities


def log_sum_exp(logits: Floats) -> Floats:
    top = logits.max(axis=-1)
    total: Floats = top + np.log(np.exp(logits - top[..., None]).sum(axis=-1))
    return total


def among_rivals(logits: Floats, rivals: Bools) -> Floats:
    """The probability of each column of `rivals` among itself and the classes that it marks."""
    odds = np.exp((logits - logits.max(axis=-1, keepdims=True)).clip(min=-50))
    probabilities: Floats = odds[:, : rivals.shape[1]] / (odds @ rivals)
    return probabilities


def sigmoid(log_odds: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return probabilities
