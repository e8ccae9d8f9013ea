"""The head of a taught model: log-odds of each class, and the decision that follows from them."""

from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.heads.closed import fit_closed
from fewbeat.heads.kernel import KernelMap

NO_CLASS = -1


@dataclass(frozen=True)
class Classifier:
    closed: bool
    scores: KernelMap

    def log_odds(self, embeddings: Floats) -> Floats:
        """(records, classes): of each class against everything else."""
        return 10 * (self.scores(embeddings) - 0.5)


def fit_classifier(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, closed: bool
) -> Classifier:
    return Classifier(closed, fit_closed(examples, members).map)


def decide(log_odds: Floats, closed: bool) -> tuple[Ints, Floats]:
    """Each record's class, or NO_CLASS, and the chance that this is right."""
    best, chances = log_odds.argmax(axis=1), probabilities(log_odds, closed)
    if not closed:
        best = np.where(log_odds.max(axis=1) > 0, best, NO_CLASS)
    return best, chances[np.arange(len(best)), best]


def probabilities(log_odds: Floats, closed: bool) -> Floats:
    """(records, classes + 1), adding up to 1: the last column is for none of the classes."""
    logits = np.c_[log_odds, np.full(len(log_odds), -np.inf if closed else 0.0)]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Floats = odds / odds.sum(axis=1, keepdims=True)
    return chances
