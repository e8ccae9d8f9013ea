"""How well a head does on one set of labels."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Ints
from fewbeat.core.metrics import f1
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.open import Haystack, score_with_rivals
from fewbeat.heads.ranking import Centred
from fewbeat.heads.scoring import ClassLabels
from fewbeat.heads.search import Scored, fit_search
from fewbeat.heads.settings import Settings

OF_REGRESSION = (
    *("intercept", "most_clarity", "per_share", "slope", "intercept_sd", "slope_sd", "detail_sd"),
    *("yes_per_no", "boldness", "range_margin"),
)
_OF_SCORE = ("shrinkage", "pooling", "half_evidence", "nearness", "selectivity", "feedback_share")
_OF_CLOSED = ("importance", "evening", "most_emphasis", "temperature", "temperature_sd", "guesses")
_LOG_LOSS_WEIGHT, _RANGE_WEIGHT = 0.5, 0.03  # beside 1 - F1
_JUDGED = 300  # unread units, besides the cases


class Outcome(NamedTuple):
    loss: float
    f1: float


@dataclass(frozen=True)
class Trial(ABC):
    finding: str
    folder: Features
    truth: Bools  # (units, classes)
    rows: Ints  # the labelled units
    given: int  # how many of those were examples. The others were answers, which count in the cohort

    @property
    def labelled(self) -> Labelled:
        members = self.truth[self.rows]
        return Labelled(self.folder.take(self.rows), members, np.ones_like(members), self.rows)

    @property
    def unread(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.truth)), self.rows)

    @property
    def is_plain_search(self) -> bool:
        """For one class, without a focus."""
        return self.truth.shape[1] == 1 and not self.folder.focus.size

    @abstractmethod
    def depends_on(self, numbers: Collection[str]) -> bool:
        """Whether any of these fields of Settings bears on it."""

    @abstractmethod
    def outcomes(self, candidates: Sequence[Settings]) -> list[Outcome]:
        """Of a head with each."""


class ClosedTrial(Trial):
    def depends_on(self, numbers: Collection[str]) -> bool:
        return not set(numbers).isdisjoint(_OF_CLOSED)

    def outcomes(self, candidates: Sequence[Settings]) -> list[Outcome]:
        rows = self.unread[self.truth[self.unread].any(axis=1)]
        return [_by_class(self, rows, self.folder.take(rows), True, settings) for settings in candidates]


class FolderlessTrial(Trial):
    def depends_on(self, numbers: Collection[str]) -> bool:
        return "reach" in numbers

    def outcomes(self, candidates: Sequence[Settings]) -> list[Outcome]:
        nothing = self.folder.take(slice(0))
        return [_by_class(self, self.unread, nothing, False, settings) for settings in candidates]


class SearchTrial(Trial):
    def depends_on(self, numbers: Collection[str]) -> bool:
        if "focus" in numbers:
            return self.folder.focus.size > 0
        if "overlap" in numbers:
            return len(self.truth.T) > 1
        return not set(numbers).isdisjoint(_OF_SCORE + OF_REGRESSION)

    def outcomes(self, candidates: Sequence[Settings]) -> list[Outcome]:
        """Candidates that differ from the first only in the regression share its scores."""
        first, shared = candidates[0], self.scored(candidates[0])
        of_first = {name: getattr(first, name) for name in OF_REGRESSION}
        return [
            self.judge(shared if replace(settings, **of_first) == first else self.scored(settings), settings)
            for settings in candidates
        ]

    def scored(self, settings: Settings) -> list[tuple[Scored, Bools]]:
        """For each class, with the truth of its rows."""
        haystack = Haystack(self.folder.take(self.unread), len(self.unread), self.folder.embedding)
        attends = np.ones((self.truth.shape[1], self.folder.focus.shape[1]), bool)
        classes, _ = score_with_rivals(self.labelled, haystack, attends, settings)
        truth = self.truth[np.r_[self.rows, self.unread]]
        return [_thinned(scored, of_class) for scored, of_class in zip(classes, truth.T, strict=True)]

    def judge(self, classes: list[tuple[Scored, Bools]], settings: Settings) -> Outcome:
        return Outcome(*np.mean([self._judge_class(*of_class, settings) for of_class in classes], axis=0))

    def _judge_class(self, scored: Scored, truth: Bools, settings: Settings) -> Outcome:
        search, (low, _, high) = fit_search(scored, settings)
        log_odds, is_read, counts = (
            scored.log_odds(search.regression),
            scored.labels.is_labelled,
            scored.counts,
        )
        listed = np.where(is_read, truth, log_odds > search.threshold)
        counted = counts * (np.arange(len(counts)) >= self.given)
        cohort_f1 = 2 * counted @ (listed & truth) / (counted @ listed + counted @ truth)

        share = counts @ truth / counts.sum()
        entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
        log_loss = (counts * ~is_read) @ np.logaddexp(0, np.where(truth, -log_odds, log_odds)) / counts.sum()
        # The interval score of a 90% range (Gneiting and Raftery 2007), in logs.
        range_loss = np.log(high / low) + 20 * max(0, np.log(low / share), np.log(share / high))
        loss = 1 - cohort_f1 + _LOG_LOSS_WEIGHT * log_loss / entropy + _RANGE_WEIGHT * range_loss
        return Outcome(float(loss), float(cohort_f1))


def _by_class(trial: Trial, rows: Ints, unlabelled: Features, closed: bool, settings: Settings) -> Outcome:
    """Of a head whose classes exclude each other, on `rows`."""
    head = fit_head(trial.labelled, unlabelled, closed=closed, settings=settings)
    log_odds, truth = head.log_odds(trial.folder.take(rows)), trial.truth[rows]
    macro_f1 = float(f1(head.decide(log_odds)[0][:, None] == np.arange(truth.shape[1]), truth).mean())
    of_truth = head.probabilities(log_odds)[np.c_[truth, ~truth.any(axis=1)]]
    log_loss = -np.log(of_truth + 1e-6).mean() / np.log(truth.shape[1] + (not closed))
    return Outcome(1 - macro_f1 + _LOG_LOSS_WEIGHT * log_loss, macro_f1)


def _thinned(scored: Scored, truth: Bools) -> tuple[Scored, Bools]:
    """For speed, the lower the units without the class score, the more of them one row stands for."""
    labels = scored.labels
    is_whole = labels.is_labelled | truth
    others = np.flatnonzero(~is_whole)
    others = others[np.argsort(-scored.scores[others])]
    ranks = np.unique(np.geomspace(100, 100 + len(others), _JUDGED).round().astype(int)) - 100
    rows = np.r_[np.flatnonzero(is_whole), others[(ranks[:-1] + ranks[1:]) // 2]]
    thinned = replace(
        scored,
        views=[replace(view, units=Centred(view.units.values[rows])) for view in scored.views],
        labels=ClassLabels(labels.is_yes[rows], labels.is_no[rows], labels.folds[rows]),
        counts=np.r_[np.ones(is_whole.sum()), np.diff(ranks)],
        log_factors=scored.log_factors[rows],
        scores=scored.scores[rows],
    )
    return thinned, truth[rows]
