"""What a cohort is scored by."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import f1

Scores = dict[str, float]  # by metric
SHEET = 10  # answers between two fits


def score_cohort(listed: Bools, log_odds: Floats, truth: Bools, examples: Ints, read: Ints) -> Scores:
    """The list's F1 without the first examples, and the log loss of what was not read."""
    losses = np.logaddexp(0, np.where(truth, -log_odds, log_odds))
    return {
        "f1": float(f1(np.delete(listed, examples), np.delete(truth, examples))),
        "log_loss": float(np.delete(losses, read).mean()),
    }
