"""Searching a folder for one class: logistic regression on its score, around a prior.

The prior is the first guess of where the class ends. A label then counts only by the probability that the
model gives it. That is valid however its unit was picked: for being clear, by review, or at random.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import logit, sigmoid
from fewbeat.heads.details import Details
from fewbeat.heads.folds import FOLDS
from fewbeat.heads.logistic import fit_logistic
from fewbeat.heads.prior import Prior, Rest, Split
from fewbeat.heads.ranking import Centred
from fewbeat.heads.scoring import ClassLabels, Score, View
from fewbeat.heads.settings import Settings

_Z_90 = 1.645


@dataclass(frozen=True)
class Regression:
    rest: Rest
    intercept: float
    slope: float  # for the score's distance from the rest
    rivalry: float  # for the log factor from the other classes
    details: tuple[Floats, ...]  # for each view, the weights of its features

    def log_odds(self, scores: Floats, log_factors: Floats, views: Sequence[Centred]) -> Floats:
        log_odds: Floats = (
            self.intercept + self.slope * self.rest.distance(scores) + self.rivalry * log_factors
        )
        for units, weights in zip(views, self.details, strict=True):
            log_odds = log_odds + units.weigh(weights)
        return log_odds


@dataclass(frozen=True)
class Search:
    score: Score
    regression: Regression
    threshold: float  # the log-odds from which a unit has the class

    def log_odds(self, views: Sequence[Centred], log_factors: Floats) -> Floats:
        return self.regression.log_odds(self.score(views), log_factors, views)


@dataclass(frozen=True)
class Scored:
    """One class in a folder, ready to be fitted. The arrays have a row for each unit of the views."""

    views: Sequence[View]
    attends: Sequence[Bools]
    labels: ClassLabels
    counts: Floats  # how many of the folder's units the row stands for
    log_factors: Floats  # from the other classes, held out
    score: Score
    scores: Floats  # held out

    def log_odds(self, regression: Regression) -> Floats:
        return regression.log_odds(self.scores, self.log_factors, [view.units for view in self.views])


def fit_search(scored: Scored, settings: Settings) -> tuple[Search, Floats]:
    """The model, and the class's share of the folder: low end of a 90% range, estimate and high end."""
    labels = scored.labels
    regression = _regress(scored, labels.is_labelled, settings)
    log_odds = scored.log_odds(regression)
    # Only a no near the edge shows where the class ends. One far from it could have been foreseen.
    near_misses = np.square(sigmoid(log_odds[labels.is_no])).sum()
    doubt = 1 / np.sqrt(1 + near_misses)

    unread, counts = log_odds[~labels.is_labelled], scored.counts[~labels.is_labelled]
    known = int(labels.is_yes.sum())
    threshold = _best_threshold(sigmoid(unread), counts, known) - settings.boldness * doubt
    shares = (known + _count_range(unread, counts, settings.range_margin * doubt)) / scored.counts.sum()
    return Search(scored.score, regression, float(threshold)), shares


def held_out_search(scored: Scored, settings: Settings) -> Floats:
    """The log-odds of each unit in a fold, from a regression on the labels of the other folds."""
    labels = scored.labels
    log_odds = np.full(len(scored.scores), np.nan)
    for fold in np.unique(labels.folds[labels.folds < FOLDS]):
        is_left_out = labels.folds == fold
        regression = _regress(scored, labels.is_labelled & ~is_left_out, settings)
        log_odds[is_left_out] = scored.log_odds(regression)[is_left_out]
    return log_odds


def _regress(scored: Scored, is_used: Bools, settings: Settings) -> Regression:
    is_yes = scored.labels.is_yes[is_used]
    scores, log_factors = scored.scores[is_used], scored.log_factors[is_used]
    split = Split.of(scored.scores, scored.counts, float(scores[is_yes].mean()))
    rest, intercept, slope = Prior.of(split, settings)
    distances = rest.distance(scores)
    prior_log_odds = intercept + slope * distances + log_factors

    # The slope turns about a distance of 1, which is between the rest and the class.
    sds = np.array([settings.intercept_sd, settings.slope_sd, settings.slope_sd])
    of_score = np.c_[np.ones(len(scores)), distances - 1, log_factors] * sds
    details = [
        Details.choose(
            view.units.values[is_used], is_yes, view.population, columns, settings.detail_sd * weight
        )
        for view, columns, weight in zip(scored.views, scored.attends, scored.score.view_weights, strict=True)
    ]
    blocks = [of_score, *(of_view.design for of_view in details)]
    coefficients = fit_logistic(np.hstack(blocks), prior_log_odds, is_yes, _weights(is_yes, settings))

    ends = np.cumsum([block.shape[1] for block in blocks])
    changes, *of_views = np.split(coefficients, ends[:-1])
    lift, turn, more_rivalry = changes * sds
    weights, constants = zip(*map(Details.unscaled, details, of_views), strict=True)
    intercept += lift - turn + sum(constants)
    return Regression(rest, intercept, slope + turn, 1 + more_rivalry, weights)


def _weights(is_yes: Bools, settings: Settings) -> Floats:
    """Yeses with hardly a no among them were looked for, so their count says little of the class's size."""
    most = settings.yes_per_no * (1 + np.count_nonzero(~is_yes))
    return np.where(is_yes, min(1.0, most / is_yes.sum()), 1.0)


def _best_threshold(probabilities: Floats, counts: Floats, known: int) -> float:
    """In log-odds. Half the best expected F1 is the threshold that reaches it (Lipton et al. 2014).

    A fixed half would never name a class that is both rare and subtle.
    """
    order = np.argsort(-probabilities)
    listed = known + np.r_[0, counts[order].cumsum()]
    right = known + np.r_[0, (counts * probabilities)[order].cumsum()]
    best_f1 = (2 * right / (listed + right[-1])).max()
    return float(logit(best_f1 / 2))


def _count_range(log_odds: Floats, counts: Floats, margin: float) -> Floats:
    """Of the unread units with the class: with all log-odds moved by `margin` either way, and by chance."""
    low, expected, high = sigmoid(log_odds + np.array([[-margin], [0], [margin]])) @ counts
    probabilities = sigmoid(log_odds)
    by_chance = _Z_90 * np.sqrt(counts**2 @ (probabilities * (1 - probabilities)))
    below, above = np.hypot([expected - low, high - expected], by_chance)
    ends: Floats = np.clip([expected - below, expected, expected + above], 0, counts.sum())
    return ends
