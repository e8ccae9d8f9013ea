"""What a folder and a few examples say of each class: how far it stands out, and how common it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import against_rivals
from fewbeat.heads.closed import ALONE, can_leave_out, fit_against_folder, fit_logits
from fewbeat.heads.kernel import KernelMap
from fewbeat.heads.nearness import Nearness, fit_nearness

_RIVALRY = 0.3  # of the two scores' mix by which records are ranked here


class Scores(NamedTuple):
    against: Floats  # (records, classes) in standard deviations of the folder
    among: Floats  # the log of each class's chance, given that the record has one
    near: Floats  # in standard deviations of the folder

    @property
    def mixed(self) -> Floats:
        return self.against + _RIVALRY * self.among


@dataclass(frozen=True)
class Evidence:
    against: KernelMap
    among: KernelMap | None  # None for a lone class
    nearness: Nearness
    rivals: Bools  # (classes, classes): False for two classes that an example has together
    held_out: Scores  # of the examples, each with its patient left out
    folder: Scores
    figures: Floats  # (classes, figures)


def gather_evidence(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> Evidence:
    fit, has_class = fit_against_folder(examples, members, folder), members.any(axis=1)
    taught, scores = np.split(fit.fitted, [len(examples)])
    centre, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-6
    alone = members & ~can_leave_out(members, groups)
    held_out = np.where(alone, centre + ALONE * (taught - centre), fit.held_out(groups))
    among, logits, folder_logits = None, np.zeros_like(taught), np.zeros_like(scores)
    if members.shape[1] > 1:
        among, own = fit_logits(examples[has_class], members[has_class], groups[has_class], folder[:0])
        logits, folder_logits = among(examples), among(folder)
        logits[has_class] = np.where(
            alone[has_class].any(axis=1, keepdims=True), ALONE * logits[has_class], own
        )
    rivals = ~(members.T @ members) | np.eye(members.shape[1], dtype=bool)
    nearness, near = fit_nearness(examples, members, groups, folder)
    of_examples = Scores((held_out - centre) / spread, against_rivals(logits, rivals), near)
    of_folder = Scores((scores - centre) / spread, against_rivals(folder_logits, rivals), nearness(folder))
    figures = [_figures(of_examples, of_folder, own, column, groups) for column, own in enumerate(members.T)]
    return Evidence(
        fit.map.shifted(-centre).scaled(1 / spread),
        among,
        nearness,
        rivals,
        of_examples,
        of_folder,
        np.array(figures),
    )


def _figures(examples: Scores, folder: Scores, own: Bools, column: int, groups: Ints) -> list[float]:
    """Of one class, each on a scale of about one."""
    found, scores = examples.against[own, column], folder.against[:, column]
    mixed, leaning = folder.mixed, folder.mixed.argmax(axis=1) == column
    ranks = np.log(_share_above(examples.mixed[own, column], mixed[:, column]))
    # Among the records that lean to this class, examples rank anywhere if all of those belong to it.
    ranks_among_leaning = np.log(_share_above(examples.mixed[own, column], mixed[leaning, column]))
    # A class that stands clear leaves a gap between the folder and its examples.
    along = np.log(_share_above(max(found.mean(), 0.2) * np.array([0.3, 0.5, 0.7, 0.9]), scores))
    # A class that is much of the folder leaves its gap below the mean instead.
    low = np.quantile(scores, 0.1)
    bands = -np.diff(
        _share_above(low + max(found.mean() - low, 0.2) * np.array([0, 0.3, 0.5, 0.7, 1, 9]), scores)
    )
    near, is_nearest = examples.near[own, column], folder.among.argmax(axis=1) == column
    near_ranks = [_share_above(near, folder.near[rows, column]) for rows in (slice(None), is_nearest)]
    patients = len(np.unique(groups[own]))
    return [
        *np.log([min(patients, 60), min(mixed.shape[1], 10), leaning.mean() + 0.01]),
        float(patients == 1),
        *np.arcsinh([found.mean(), found.std(), np.quantile(found, 0.1), np.quantile(found, 0.9)]),
        *np.arcsinh([(scores**3).mean(), (scores**4).mean() - 3, np.median(scores) * 3]),
        *np.array([ranks.mean(), ranks.std(), np.quantile(ranks, 0.1), ranks_among_leaning.mean(), *along])
        / 2,
        *np.log(bands + 0.01) / 2 + 1,
        *(
            figure
            for own in near_ranks
            for figure in (np.log(own).mean() / 2, 3 * own.mean() - 1, 2 * own.max() - 1)
        ),
        *np.arcsinh([near.mean(), near.std(), (folder.near[:, column] ** 3).mean()]),
        float(np.log(is_nearest.mean() + 0.01)),
        float(np.exp(examples.among[own, column]).mean()),
        float(np.exp(folder.among.max(axis=1)).mean()),
    ]


def _share_above(values: Floats, scores: Floats) -> Floats:
    return (len(scores) - np.searchsorted(np.sort(scores), values) + 0.5) / (len(scores) + 1)
