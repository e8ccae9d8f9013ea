"""Between scores, log-odds and probabilities. SciPy has these too, but takes a sixth of a second to load."""

import numpy as np

from fewbeat.core.arrays import Floats

_LEAST_PROBABILITY = 1e-9


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities


def log_sum_exp(logits: Floats) -> Floats:
    top = logits.max(axis=-1)
    total: Floats = top + np.log(np.exp(logits - top[..., None]).sum(axis=-1))
    return total


def sigmoid(log_odds: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return probabilities


def logit(probabilities: Floats) -> Floats:
    """Finite even at 0 and 1."""
    bounded = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY, dtype=np.float64)
    log_odds: Floats = np.log(bounded / (1 - bounded))
    return log_odds
