"""How the heads of versions 2 and 3 decide. Each kind has the odds that its name says."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.calibration import log_sum_exp, logit, sigmoid, softmax
from fewbeat.heads.exclusive import ExclusiveClasses
from fewbeat.heads.interface import NO_CLASS, Features
from fewbeat.heads.kernel import KernelMap, by_blocks, squared_distances
from fewbeat.heads.stored.version_2 import Curves
from fewbeat.heads.stored.version_3 import TabledScores

_SHARPNESS, _SHARPER_WITHIN = 2.5, 3.0
_NEGLIGIBLE = -2.0


@dataclass(frozen=True)
class Novelty:
    examples: Floats
    limit: float  # the log of a squared distance
    spread: float

    def highest_log_odds(self, embeddings: Floats) -> Floats:
        """For any class, given how far the nearest example is."""
        nearest = by_blocks(lambda block: squared_distances(block, self.examples).min(axis=1), embeddings)
        highest = _SHARPNESS * (self.limit - np.log(nearest + 1e-12)) / self.spread
        sharpened: Floats = np.maximum(highest, _SHARPER_WITHIN * highest)
        return sharpened


@dataclass(frozen=True, kw_only=True)
class StoredHead(ExclusiveClasses):
    any_class_offset: float = 0.0  # added to the log-odds of any class at all
    threshold: Floats | float = 0.5  # for each class: its probability against none from which it is given
    novelty: Novelty | None = None
    usual_focus: Floats | None = None  # stands in for what was not measured

    novelty_from = -np.inf  # log-odds of any class below which novelty is not asked

    @abstractmethod
    def _log_odds(self, features: Features) -> Floats:
        """Before novelty lowers them."""

    def log_odds(self, features: Features) -> Floats:
        if self.usual_focus is not None:
            focus = np.where(np.isnan(features.focus), self.usual_focus, features.focus)
            features = Features(features.embedding, focus.astype(features.focus.dtype))
        log_odds = self._log_odds(features)
        if self.novelty is not None:
            any_class = log_sum_exp(log_odds) + self.any_class_offset
            rows = np.flatnonzero(any_class > self.novelty_from)
            excess = any_class[rows] - self.novelty.highest_log_odds(features.embedding[rows])
            log_odds[rows] -= excess.clip(min=0)[:, None]
        return log_odds

    def probabilities(self, log_odds: Floats) -> Floats:
        return super().probabilities(log_odds + self.any_class_offset)

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        probabilities = self.probabilities(log_odds)
        best = log_odds.argmax(axis=1)
        of_best, of_none = probabilities[np.arange(len(best)), best], probabilities[:, -1]
        threshold = np.broadcast_to(self.threshold, log_odds.shape[1])[best]
        is_none = of_best <= (of_best + of_none) * threshold
        return np.where(is_none, NO_CLASS, best), np.where(is_none, of_none, of_best)

    def evidence(self, log_odds: Floats) -> Floats:
        above_threshold = logit(self.probabilities(log_odds)[:, :-1]) - logit(np.asarray(self.threshold))
        evidence: Floats = np.maximum(above_threshold, log_odds)
        return evidence


@dataclass(frozen=True, kw_only=True)
class KernelHead(StoredHead):
    among: KernelMap

    def _log_odds(self, features: Features) -> Floats:
        return self.among(np.hstack([features.embedding, features.focus]))


@dataclass(frozen=True, kw_only=True)
class CurvesHead(StoredHead):
    released: Curves

    def _log_odds(self, features: Features) -> Floats:
        return self.released.log_odds(features.embedding)


@dataclass(frozen=True, kw_only=True)
class TablesHead(StoredHead):
    search: TabledScores

    novelty_from = _NEGLIGIBLE

    def _log_odds(self, features: Features) -> Floats:
        return self.search.log_odds(features)

    def probabilities(self, log_odds: Floats) -> Floats:
        if self.closed:
            return softmax(np.c_[log_odds, np.full(len(log_odds), -np.inf)])
        of_classes = sigmoid(log_odds)
        of_none = (1 - of_classes.sum(axis=1)).clip(min=1e-12) * np.exp(-self.any_class_offset)
        weights = np.c_[of_classes, of_none]
        probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        """A unit that has two classes is rightly given either."""
        choice, confidence = super().decide(log_odds)
        either = np.maximum(confidence, sigmoid(log_odds.max(axis=1)))
        return choice, np.where(choice == NO_CLASS, confidence, either)
