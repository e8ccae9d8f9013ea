"""What a model's examples say of themselves: how well they do when left out, and which look mislabelled."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.kernel import squared_distances
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.examples import Examples
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.parts.interface import PartPredictions
from fewbeat.pipeline.parts.quantity import numbers
from fewbeat.run.crossvalidation import (
    CrossValidation,
    NumberFit,
    Separation,
    Standing,
    fit_numbers,
    separate,
    stand_out,
)

_NEIGHBOURS = 3
_FEWEST_PEERS = 3  # other patients, without which one cannot be called the odd one out
_OUTSTANDING_SHARE, _FAR_BELOW = 0.75, 0.3  # of the folder, outranked
_FAR_OFF = 5  # times the median error


class Doubt(NamedTuple):
    example: int
    reason: str


@dataclass(frozen=True)
class Judged:
    examples: Examples
    classes: list[str] = field(default_factory=list)  # by name, as in a Separation
    estimate: CrossValidation | None = None  # None where there are too few patients
    doubts: list[Doubt] = field(default_factory=list)  # gravest first

    @property
    def kind(self) -> str | None:
        return self.estimate.kind if self.estimate else None

    @property
    def is_like_guessing(self) -> bool:
        """The estimate does not beat its baseline by more than luck would."""
        return self.estimate is not None and self.estimate.is_like_guessing


def judge_examples(judged: PartPredictions, dataset: Dataset, labels: LabelSet) -> Judged:
    """Cross-validate the head of one part.

    Examples of none are no class here: review picks hard ones, which would make any head look bad.
    """
    examples = judged.part.examples(dataset, labels)
    classes = sorted(judged.classes)
    if len(set(examples.patients)) < 2:
        return Judged(examples, classes)
    held_out = judged.part.held_out_scores(dataset, labels)
    if not classes:
        fit = fit_numbers(held_out[:, 0], numbers(examples), examples.patients)
        return Judged(examples, estimate=fit, doubts=_far_off(fit) if fit else [])
    members = examples.members(classes)
    if len(classes) > 1:
        by_name = held_out[:, [judged.classes.index(name) for name in classes]]
        separation = separate(by_name, members, examples.patients)
        doubts = _misplaced(separation, examples, classes) if separation else []
        return Judged(examples, classes, separation, doubts=doubts)
    is_unlabelled = judged.units.usable & ~dataset.of_patients(labels.by_record)[judged.units.owner]
    others = np.concatenate([judged.scores[is_unlabelled, 0], held_out[~members[:, 0], 0]])
    standing = stand_out(held_out[:, 0], members[:, 0], examples.patients, others[np.isfinite(others)])
    class_share = float(judged.called[judged.units.usable, 0].mean())
    doubts = _ordinary(standing, class_share) if standing else []
    return Judged(examples, classes, standing, doubts=doubts)


def _misplaced(separation: Separation, examples: Examples, classes: list[str]) -> list[Doubt]:
    """Few examples make many mistakes. A doubt needs a sure one, in a class that is otherwise learned."""
    margins, truth = separation.margins, separation.truth
    if not (margins > 0).any():
        return []
    embeddings, patients = examples.embeddings[separation.tested], examples.patients[separation.tested]
    sure_mistakes = np.flatnonzero(-margins > np.median(margins[margins > 0]) / 2)
    doubts = []
    for row in sure_mistakes[np.argsort(margins[sure_mistakes])]:
        taken_for = separation.scores[row].argmax()
        others = np.flatnonzero(patients != patients[row])
        peers = others[truth[others][:, truth[row]].any(axis=1)]
        is_learned = len(np.unique(patients[peers])) >= _FEWEST_PEERS and (margins[peers] > 0).mean() > 0.5
        distances: Floats = squared_distances(embeddings[[row]], embeddings[others])[0]
        nearest = truth[others[np.argsort(distances)[:_NEIGHBOURS]]]
        lies_among_others = nearest[:, taken_for].mean() > 0.5 and not nearest[:, truth[row]].any()
        if is_learned and lies_among_others:
            doubts.append(Doubt(int(separation.tested[row]), f"looks like {classes[taken_for]}"))
    return doubts


def _ordinary(standing: Standing, class_share: float) -> list[Doubt]:
    """Even a perfect ranking puts half of the class above a typical example."""
    at_best = 1 - class_share / 2
    typical = np.median(standing.shares)
    if len(standing.shares) <= _FEWEST_PEERS or typical < _OUTSTANDING_SHARE * at_best:
        return []
    return [
        Doubt(
            int(standing.tested[row]), f"{1 - standing.shares[row]:.0%} of the folder is more like the others"
        )
        for row in np.argsort(standing.shares)
        if standing.shares[row] < typical - _FAR_BELOW
    ]


def _far_off(fit: NumberFit) -> list[Doubt]:
    errors = np.abs(fit.guesses - fit.values)
    return [
        Doubt(int(row), f"looks like {fit.guesses[row]:.3g}")
        for row in np.argsort(-errors)
        if errors[row] > _FAR_OFF * np.median(errors)
    ]
