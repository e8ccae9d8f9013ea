"""Searching a folder for some classes: scores, the classes' rivalry, and edges that make probabilities."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import among_rivals
from fewbeat.heads.closed import fit_logits
from fewbeat.heads.kernel import KernelMap, evenly
from fewbeat.heads.ranking import count_patients
from fewbeat.heads.search.edges import Edges, Observed, fit_edges, share_range
from fewbeat.heads.search.scores import Scorer, fit_scorer

_TIE_BREAK = 0.05  # log-odds for each unit of the ranking score, which orders records where curves are flat
_SEEDS, _HIGH, _YES_PER_NO = 5, 0.05, 4
_MOST_EACH = 400  # examples of a class from which the rivalry is learned
_FEWEST_NONES = 3  # from so many, examples of none are a rival of every class
_NARROW, _LITTLE = 1.4, 0.01  # high over low; and the share of the variance that the best answer would remove


class Labelled(NamedTuple):
    """The arguments of `fit_classifier` that have a row for each example."""

    examples: Floats
    members: Bools
    groups: Ints
    asked: Bools
    known: Bools

    def only(self, rows: Bools) -> "Labelled":
        return Labelled(*(values[rows] for values in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Search:
    scorer: Scorer
    edges: Edges
    rivals: Bools  # (classes and perhaps none, classes): False for two classes that an example has together
    among: KernelMap | None = None  # None for a class without rivals

    def __call__(self, embeddings: Floats) -> Floats:
        """(records, classes) log-odds."""
        scores = self.scorer(embeddings)
        own = self.edges.probabilities(scores, self._leaning(embeddings))
        own = own.clip(1e-12, 1 - 1e-6)
        log_odds: Floats = np.log(own / (1 - own)) + _TIE_BREAK * (
            np.einsum("rcs,cs->rc", scores, self.edges.score_weights) - 2
        )
        return log_odds

    def information(self, embeddings: Floats) -> Floats:
        return self.edges.information(self.scorer(embeddings), self._leaning(embeddings))

    def discounted(self, factor: float) -> "Search":
        return replace(self, edges=replace(self.edges, heights=factor * self.edges.heights))

    def _leaning(self, embeddings: Floats) -> Floats:
        return (
            among_rivals(self.among(embeddings), self.rivals) if self.among else np.ones((len(embeddings), 1))
        )


class SearchFit(NamedTuple):
    search: Search
    probabilities: Floats  # of the folder
    prevalence: Floats
    settled: Bools


def fit_search(
    labelled: Labelled, folder: Floats, focus: Bools, size: int, population: Floats | None
) -> SearchFit:
    """`folder` is a sample of `size` unlabelled records."""
    examples, members, groups, asked, known = labelled
    scorer, held_out, of_folder = fit_scorer(examples, members, groups, folder, focus, population)
    scores, count = scorer.mixed(np.concatenate([held_out, of_folder])), len(examples)
    among, rivals, leaning = _fit_rivalry(labelled, folder, focus.shape[1])
    # One patient's records are one observation, and a class's only patient cannot be held out.
    is_yes = members & (count_patients(members, groups) > 1)
    is_no = ~members & known & (asked | ~members.any(axis=1))[:, None]
    observed, records = [], np.repeat([1, size / len(folder)], [count, len(folder)])
    for column, (yes, no) in enumerate(zip(is_yes.T, is_no.T, strict=True)):
        sought = _sought(scores[:, column, 0], yes, no, asked)
        labels = (_per_patient(yes, groups), _per_patient(no, groups), sought)
        padded = (np.pad(values, (0, len(folder))) for values in labels)
        observed.append(Observed(scores[:, column], leaning[:, column], records, *padded))
    edges, mean, variance = fit_edges(observed)
    unlabelled = scores[count:], leaning[count:]
    prevalence = (size * share_range(mean, variance, size) + members.sum(axis=0)[:, None]) / (size + count)
    settled = prevalence[:, 2] < _NARROW * prevalence[:, 0]
    settled |= edges.information(*unlabelled).max(axis=0) < _LITTLE * variance
    search = Search(scorer, edges, rivals, among)
    return SearchFit(search, edges.probabilities(*unlabelled), prevalence, settled)


def _fit_rivalry(labelled: Labelled, folder: Floats, extra: int) -> tuple[KernelMap | None, Bools, Floats]:
    """`among` and `rivals` of a search, and how the examples, held out, and then the folder lean."""
    examples, members, groups, _, known = labelled
    count, is_none = members.shape[1], ~members.any(axis=1) & known.all(axis=1)
    if is_none.sum() >= _FEWEST_NONES:
        members = np.c_[members, is_none]
    rivals = (~(members.T @ members.astype(float) > 0) | np.eye(members.shape[1], dtype=bool))[:, :count]
    leaning = np.ones((len(examples) + len(folder), count))
    if members.shape[1] == 1:
        return None, rivals, leaning
    used = np.unique(
        np.concatenate([np.flatnonzero(own)[evenly(own.sum(), _MOST_EACH)] for own in members.T])
    )
    among, held_out = fit_logits(examples[used], members[used], groups[used], folder[:0], extra)
    unused = np.setdiff1d(np.arange(len(examples)), used)
    leaning[used] = among_rivals(held_out, rivals)
    leaning[unused] = among_rivals(among(examples[unused]), rivals)
    leaning[len(examples) :] = among_rivals(among(folder), rivals)
    return among, rivals, leaning


def _per_patient(is_label: Bools, groups: Ints) -> Floats:
    """The windows or records of one patient say less than as many patients would."""
    patient = np.unique(groups, return_inverse=True)[1]
    weights: Floats = is_label / np.sqrt(np.bincount(patient, is_label)[patient].clip(min=1))
    return weights


def _sought(ranking: Floats, is_yes: Bools, is_no: Bools, asked: Bools) -> Floats:
    """How far each example counts as a sample of its class, or of none.

    A labels file does not say how its records were picked. If its nones crowd the top of the ranking, someone
    went down that ranking, and will have met most of the yeses on the way.
    """
    own, folder = np.split(ranking, [len(asked)])
    sought, is_yes, is_no = 1.0 - asked, is_yes & ~asked, is_no & ~asked
    high = own[is_no] > np.quantile(folder, 1 - _HIGH)
    if (crowd := high.sum() - 3 * _HIGH * len(high)) > 0 and is_yes.any():
        sought[is_yes] = min(1, max(_SEEDS, is_yes.sum() - _YES_PER_NO * crowd) / is_yes.sum())
        sought[is_no] = 1 - crowd / len(high)
    return sought
