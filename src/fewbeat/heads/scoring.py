"""One score for a class: its ranking in each view, and its likeness to the examples.

The views are the embedding and, if there is one, the focus. Five examples describe a rare class as well as
anything can, but a common one is better described by the many units like them. So the score is fitted twice,
and the units that outscore a typical example are examples the second time. That is pseudo-relevance feedback.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.folds import FOLDS, count_patients, deal_folds
from fewbeat.heads.kernel import unit_length
from fewbeat.heads.prior import Split
from fewbeat.heads.ranking import Centred, Population, Ranking, fit_ranking
from fewbeat.heads.settings import Settings


@dataclass(frozen=True)
class View:
    """The embedding, or the focus, of the labelled units and then of the unlabelled ones."""

    units: Centred
    population: Population


@dataclass(frozen=True)
class ClassLabels:
    """What is known of one class. Each array has a row for each unit of the views."""

    is_yes: Bools
    is_no: Bools
    folds: Ints  # the fit that leaves the unit out, or FOLDS for the fit on all examples

    @classmethod
    def of(cls, is_member: Bools, is_known: Bools, groups: Ints, units: int) -> "ClassLabels":
        """From the labelled units, which come first. A class in one patient is left out unit by unit."""
        if count_patients(is_member[:, None], groups)[0] == 1:
            groups = np.arange(len(groups))
        folds = np.full(units, FOLDS)
        if is_member.sum() > 1:
            folds[: len(groups)] = deal_folds(is_member[:, None], groups)
        padding = (0, units - len(groups))
        return cls(np.pad(is_member, padding), np.pad(is_known & ~is_member, padding), folds)

    @property
    def is_labelled(self) -> Bools:
        return self.is_yes | self.is_no

    @property
    def is_example(self) -> Bools:
        """(fits, units): without each fold in turn, and last with all."""
        is_left_out = (self.folds == np.arange(FOLDS + 1)[:, None]) & (self.folds < FOLDS)
        is_example: Bools = self.is_yes & ~is_left_out
        return is_example

    def held_out(self, scores: Floats) -> Floats:
        """From (units, fits): each unit's score in the fit that did not learn from it."""
        held_out: Floats = scores[np.arange(len(scores)), self.folds]
        if self.is_yes.sum() == 1:  # it cannot be left out, so it stands where its best matches do
            best_matches = np.sort(held_out[~self.is_yes])[-math.isqrt(len(held_out)) :]
            held_out[self.is_yes] = best_matches.mean()
        return held_out

    def clarity(self, scores: Floats) -> float:
        """How far the examples stand out from the units without the class, from scores of (units, fits)."""
        held_out = self.held_out(scores)
        return Split.of(held_out, np.ones(len(held_out)), float(held_out[self.is_yes].mean())).clarity

    def typical(self, scores: Floats) -> float:
        """The mean of the examples' held-out scores, from standard scores of (units, fits). At least 1."""
        return max(1.0, float(self.held_out(scores)[self.is_yes].mean()))


@dataclass(frozen=True)
class Score:
    rankings: tuple[Ranking, ...]  # for each view: from the examples, and with the feedback
    view_weights: Floats
    feedback: float  # the weight of the second ranking, from 0 to 1
    direction: Floats  # (columns of the embedding,): scaled so that a cosine to it has the likeness's weight

    def __call__(self, views: Sequence[Centred]) -> Floats:
        """(units,)."""
        of_views = np.array([ranking(units) for ranking, units in zip(self.rankings, views, strict=True)])
        ranked = self.view_weights @ (of_views @ [1 - self.feedback, self.feedback])
        likeness = views[0].values @ self.direction / views[0].lengths[:, 0]
        scores: Floats = ranked + likeness
        return scores


def fit_score(
    views: Sequence[View], attends: Sequence[Bools], labels: ClassLabels, settings: Settings
) -> tuple[Score, Floats]:
    """The score, and each unit's with its patient left out. `attends` has a mask of columns for each view."""
    first_rankings, first = _fit_rankings(views, attends, labels.is_example, settings)
    view_weights = _view_weights(first, attends, labels, settings)
    _, likeness = _fit_likeness(views[0].units, labels.is_example)
    guide = _standard(np.tensordot(view_weights, first, 1) + _standard(likeness))
    is_found = (guide > labels.typical(guide)).T & ~labels.is_labelled

    second_rankings, second = _fit_rankings(views, attends, labels.is_example | is_found, settings)
    # The few units that outscore the examples of a rare class are mostly not of that class.
    feedback_odds = float((labels.is_yes | is_found[-1]).mean() / settings.feedback_share) ** 2
    feedback = feedback_odds / (1 + feedback_odds)
    ranked = np.tensordot(view_weights, (1 - feedback) * first + feedback * second, 1)

    # The ranking discounts what varies in the folder, and so a class that is much of it. The likeness does
    # not, and counts as far as it shows the class more clearly.
    directions, likeness = _fit_likeness(views[0].units, labels.is_example | is_found)
    advantage = max(0, (labels.clarity(likeness) / labels.clarity(ranked)) ** 2 - 1)

    rankings = tuple(map(Ranking.last_of_each, first_rankings, second_rankings))
    score = Score(rankings, view_weights, feedback, advantage * directions[:, -1])
    return score, labels.held_out(ranked + advantage * likeness)


def _fit_rankings(
    views: Sequence[View], attends: Sequence[Bools], is_example: Bools, settings: Settings
) -> tuple[list[Ranking], Floats]:
    """With their scores, of (views, units, fits)."""
    fits = [
        fit_ranking(view.units, is_example, view.population, columns, settings)
        for view, columns in zip(views, attends, strict=True)
    ]
    return [ranking for ranking, _ in fits], np.array([scores for _, scores in fits])


def _fit_likeness(units: Centred, is_example: Bools) -> tuple[Floats, Floats]:
    """The examples' mean directions, (columns, fits), and the cosines to them in standard deviations."""
    directions = ((is_example / units.lengths.T) @ units.values).T
    cosines = units.values @ directions / units.lengths
    spread = cosines.std(axis=0) + 1e-9
    return directions / spread, cosines / spread


def _view_weights(
    scores: Floats, attends: Sequence[Bools], labels: ClassLabels, settings: Settings
) -> Floats:
    """Each view counts by how far the examples, left out, stand out in it.

    The user expects that of a focus, so one more example is imagined that does as well as in the embedding.
    """
    in_embedding = labels.typical(scores[0])
    weights = np.array([in_embedding] * len(scores))
    for view in range(1, len(scores)):
        of_examples = labels.held_out(scores[view])[labels.is_yes]
        weights[view] = settings.focus * max(0, np.mean([*of_examples, in_embedding]))
    weights *= [columns.any() for columns in attends]
    return unit_length(weights)


def _standard(scores: Floats) -> Floats:
    standard: Floats = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)
    return standard
