"""How a head decides when its classes exclude each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import logit, softmax
from fewbeat.heads.interface import NO_CLASS, Features


@dataclass(frozen=True, kw_only=True)
class ExclusiveClasses(ABC):
    """All of `Head` but the log-odds, which are each class's against none."""

    closed: bool = False
    prevalence: Floats | None = None

    @abstractmethod
    def log_odds(self, features: Features) -> Floats:
        """(units, classes)."""

    def probabilities(self, log_odds: Floats) -> Floats:
        of_none = np.full(len(log_odds), -np.inf if self.closed else 0.0)
        return softmax(np.c_[log_odds, of_none])

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        has_class = self.closed | (log_odds.max(axis=1) > 0)
        choice = np.where(has_class, log_odds.argmax(axis=1), NO_CLASS)
        return choice, self.probabilities(log_odds).max(axis=1)

    def present(self, log_odds: Floats) -> Bools:
        choice, _ = self.decide(log_odds)
        present: Bools = (log_odds > 0) | (choice[:, None] == np.arange(log_odds.shape[1]))
        return present

    def evidence(self, log_odds: Floats) -> Floats:
        evidence: Floats = np.maximum(logit(self.probabilities(log_odds)[:, :-1]), log_odds)
        return evidence

    def priority(self, features: Features) -> Floats:
        """First come the units for which a class is as likely as not."""
        return -np.abs(logit(self.probabilities(self.log_odds(features))[:, :-1]))
