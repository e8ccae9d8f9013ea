"""What a run's examples say of themselves: how well they do when left out, and which look mislabelled."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import evenly, squared_distances
from fewbeat.io.labels import NONE
from fewbeat.report.pages import percent
from fewbeat.run.crossvalidation import (
    MOST_EXAMPLES,
    NumberFit,
    Separation,
    Standing,
    fit_numbers,
    separate,
    stand_out,
)
from fewbeat.run.model import numbers
from fewbeat.run.run import Run

_SHARED = 0.003  # variance of a mean rank that comes from the folds sharing their examples
_BEYOND_CHANCE = 2.0  # standard errors
_NEIGHBOURS = 3
_FEWEST_PEERS = 3  # other patients, without which one cannot be called the odd one out
_OUTSTANDING_SHARE, _FAR_BELOW = 0.75, 0.3  # of the folder, outranked
_FAR_OFF = 5  # times the median error


class Doubt(NamedTuple):
    example: int
    reason: str


@dataclass(frozen=True)
class Judged:
    """At most one of the three estimates; none where there are too few patients."""

    classes: list[str] = field(default_factory=list)  # with `none`, if it has examples
    separation: Separation | None = None
    standing: Standing | None = None
    numbers: NumberFit | None = None
    doubts: list[Doubt] = field(default_factory=list)  # gravest first

    @property
    def is_like_guessing(self) -> bool:
        """The estimate does not beat its baseline by more than luck would."""
        if found := self.separation:
            variance = found.baseline * (1 - found.baseline) / found.patients
            return bool(found.accuracy.value - found.baseline <= _BEYOND_CHANCE * np.sqrt(variance))
        if standing := self.standing:
            variance = 1 / (12 * standing.patients) + _SHARED
            return bool(standing.mean.value - 0.5 <= _BEYOND_CHANCE * np.sqrt(variance))
        return self.numbers is not None and self.numbers.mae.value >= 0.95 * self.numbers.baseline_mae


def judge_examples(run: Run) -> Judged:
    examples, folder = run.examples, run.folder
    others = np.flatnonzero(folder.usable & ~run.example_patient[folder.owner])
    features, background = _features(run, others[evenly(len(others), MOST_EXAMPLES)])
    if run.model.task == "number":
        fit = fit_numbers(features, numbers(examples), examples.groups)
        return Judged(numbers=fit, doubts=_far_off(fit, len(examples.items)) if fit else [])
    classes, members = examples.classes, examples.members
    if not members.any(axis=1).all():
        classes, members = [*classes, NONE], np.c_[members, ~members.any(axis=1)]
    if separation := separate(features, members, examples.groups):
        return Judged(classes, separation, doubts=_misplaced(run, separation, classes))
    if len(examples.classes) > 1:
        return Judged(classes)
    own = np.flatnonzero(members[:, 0])
    standing = stand_out(features[own], examples.groups[own], background)
    return Judged(classes, standing=standing, doubts=_ordinary(standing, own) if standing else [])


def _features(run: Run, pieces: Ints) -> tuple[Floats, Floats]:
    """Of the examples, and of some pieces. A focus weighs as much as the embedding, so no label sets it."""
    examples, folder = run.examples, run.folder
    if not run.model.focus:
        return examples.embeddings, folder.embeddings[pieces]
    joined = run.model.focus.joined(examples, folder, run.options).embeddings
    both, width = np.nan_to_num(np.r_[joined, folder.features(pieces)]), examples.embeddings.shape[1]
    variances = both.var(axis=0)
    both[:, width:] *= np.sqrt(variances[:width].sum() / (variances[width:].sum() or 1))
    return both[: len(joined)], both[len(joined) :]


def _misplaced(run: Run, found: Separation, classes: list[str]) -> list[Doubt]:
    """Few examples make many mistakes. A doubt needs a sure one, in a class that is otherwise learned."""
    margins, taken_for = found.margins, found.scores.argmax(axis=1)
    if not (margins > 0).any():
        return []
    embeddings, groups = run.examples.embeddings[found.tested], run.examples.groups[found.tested]
    sure, doubts = np.flatnonzero(-margins > np.median(margins[margins > 0]) / 2), []
    for row in sure[np.argsort(margins[sure])]:
        others = np.flatnonzero(groups != groups[row])
        distances = squared_distances(embeddings[[row]], embeddings[others])[0]
        nearest = found.truth[others[np.argsort(distances)[:_NEIGHBOURS]]]
        peers = others[found.truth[others][:, found.truth[row]].any(axis=1)]
        has_peers = len(np.unique(groups[peers])) >= _FEWEST_PEERS and (margins[peers] > 0).mean() > 0.5
        if has_peers and nearest[:, taken_for[row]].mean() > 0.5 and not nearest[:, found.truth[row]].any():
            doubts.append(Doubt(int(found.tested[row]), f"looks like {classes[taken_for[row]]}"))
    return doubts


def _ordinary(found: Standing, examples: Ints) -> list[Doubt]:
    if len(found.shares) <= _FEWEST_PEERS or np.median(found.shares) < _OUTSTANDING_SHARE:
        return []
    return [
        Doubt(int(examples[found.tested[row]]), f"{percent(1 - share)} of the folder is more like the others")
        for row in np.argsort(found.shares)
        if (share := found.shares[row]) < np.median(found.shares) - _FAR_BELOW
    ]


def _far_off(fit: NumberFit, count: int) -> list[Doubt]:
    errors, tested = np.abs(fit.guesses - fit.values), evenly(count, MOST_EXAMPLES)
    return [
        Doubt(int(tested[row]), f"looks like {fit.guesses[row]:.3g}")
        for row in np.argsort(-errors)
        if errors[row] > _FAR_OFF * np.median(errors)
    ]
