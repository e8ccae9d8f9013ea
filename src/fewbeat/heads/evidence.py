"""What a folder and a few examples say of each class: how far it stands out, and how common it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import against_rivals
from fewbeat.heads.closed import ALONE, can_leave_out, fit_against_folder, fit_logits
from fewbeat.heads.growth import grow
from fewbeat.heads.kernel import KernelMap, evenly
from fewbeat.heads.nearness import Nearness, fit_nearness
from fewbeat.heads.resemblance import resemblance

_MOST_CLUSTERED = 1500
_NONE_FIGURES = 11  # besides two for each cluster
_RIVALRY, _CLOSENESS = 0.3, 0.3  # of the mix of scores by which records are ranked here


class Scores(NamedTuple):
    against: Floats  # (records, classes) in standard deviations of the folder
    among: Floats  # the log of each class's chance, given that the record has one
    near: Floats  # in standard deviations of the folder

    @property
    def mixed(self) -> Floats:
        mixed: Floats = self.against + _RIVALRY * self.among + _CLOSENESS * self.near
        return mixed

    def beside(self, grown: Floats) -> Floats:
        """(records, classes, scores): these, then one for each grown cluster."""
        clusters = np.arcsinh(3 * grown.reshape(*self.against.shape, grown.shape[1] // self.against.shape[1]))
        return np.concatenate([np.stack(self, axis=2), clusters], axis=2)


@dataclass(frozen=True)
class Scorer:
    against: KernelMap
    nearness: Nearness
    grown: KernelMap
    rivals: Bools  # (classes, classes): False for two classes that an example has together
    among: KernelMap | None = None  # None for a lone class

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes, scores)."""
        against = self.against(embeddings)
        among = against_rivals(self.among(embeddings), self.rivals) if self.among else np.zeros_like(against)
        return Scores(against, among, self.nearness(embeddings)).beside(self.grown(embeddings))


@dataclass(frozen=True)
class Evidence:
    scorer: Scorer
    folder: Floats  # the scores of the folder
    figures: Floats  # (classes, figures)


def gather_evidence(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> Evidence:
    fit, has_class = fit_against_folder(examples, members, folder), members.sum(axis=1) > 0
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
    some = evenly(len(folder), _MOST_CLUSTERED)
    grown, inside, clusters = grow(folder[some], of_folder.mixed[some])
    parts = np.dstack([inside, np.exp(of_folder.among[some])])
    likeness = resemblance(examples, members, folder[some], parts)
    depths = of_examples.beside(grown(examples))[..., len(of_examples) :]
    figures = [
        [
            *_figures(of_examples, of_folder, own, column, groups),
            *clusters[column].ravel(),
            *likeness[column].ravel(),
            *(3 * inside.max(axis=1).mean(axis=0) - 1),
            *_place_in_clusters(depths[:, column], own),
            *_nones(
                of_examples.mixed[:, column], depths[:, column], own, ~has_class, of_folder.mixed[:, column]
            ),
        ]
        for column, own in enumerate(members.T)
    ]
    scorer = Scorer(fit.map.shifted(-centre).scaled(1 / spread), nearness, grown, rivals, among)
    return Evidence(scorer, of_folder.beside(grown(folder)), np.array(figures))


def _place_in_clusters(scores: Floats, own: Bools) -> Floats:
    """How deep a class's examples lie in each of its clusters, and how many other examples lie there."""
    intruders = (scores[~own] > 0).sum(axis=0) / own.sum()
    depth = scores[own]
    return np.concatenate(
        [depth.mean(axis=0), np.quantile(depth, 0.1, axis=0), depth.std(axis=0), np.arcsinh(intruders)]
    )


def _nones(mixed: Floats, depths: Floats, own: Bools, is_none: Bools, folder: Floats) -> Floats:
    """Where the examples of none lie: in the folder, against the class's examples, and in its clusters."""
    if not is_none.any():
        return np.zeros(_NONE_FIGURES + 2 * depths.shape[1])
    nones = mixed[is_none]
    in_folder = np.log(_share_above(np.quantile(nones, (0.5, 0.9, 1)), folder))
    above_examples = _share_above(np.quantile(mixed[own], (0.1, 0.5, 0.9)), nones)
    counts = [np.log1p(len(nones)), np.log(len(nones) / own.sum())]
    trust = len(nones) / (len(nones) + 3)
    places = np.r_[np.log(above_examples) / 2, 2 * above_examples, in_folder / 2]
    figures: Floats = trust * np.concatenate(
        [np.divide(counts, 2), places, depths[is_none].mean(axis=0), 3 * (depths[is_none] > 0).mean(axis=0)]
    )
    return figures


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
