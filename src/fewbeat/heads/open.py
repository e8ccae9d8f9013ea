"""The head that searches a folder. Findings occur together, so each class has a model of its own."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import sigmoid, softmax
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import MOST_IN_POPULATION, Centred, Population
from fewbeat.heads.rivalry import Rivalry, cross_validate_rivalry, fit_rivalry
from fewbeat.heads.scoring import ClassLabels, View, fit_score
from fewbeat.heads.search import Scored, Search, fit_search, held_out_search
from fewbeat.heads.settings import Settings

_BLOCK = 512  # units scored at a time, which stay in the processor's cache


@dataclass(frozen=True)
class OpenHead:
    centres: tuple[Floats, ...]  # of each view
    searches: tuple[Search, ...]  # for each class
    rivalry: Rivalry | None = None  # None for a lone class
    closed: bool = False  # a lone class is searched for even then, so that its scores rank the units
    prevalence: Floats | None = None

    def log_odds(self, features: Features) -> Floats:
        starts = range(0, len(features) or 1, _BLOCK)
        return np.concatenate([self._of_block(features.take(slice(at, at + _BLOCK))) for at in starts])

    def probabilities(self, log_odds: Floats) -> Floats:
        """The classes share what none leaves, in proportion to their odds."""
        of_none = sigmoid(-log_odds).prod(axis=1, keepdims=True) * (not self.closed)
        return np.hstack([(1 - of_none) * softmax(log_odds), of_none])

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        """The likeliest of the classes that are present. A unit that has two is rightly given either."""
        present = self.present(log_odds)
        has_class = present.any(axis=1)
        of_present = np.where(present, log_odds, -np.inf)
        choice = np.where(has_class, of_present.argmax(axis=1), NO_CLASS)
        of_class = 1.0 if self.closed else sigmoid(of_present.max(axis=1))
        of_none = self.probabilities(log_odds)[:, -1]
        return choice, np.where(has_class, of_class, of_none)

    def present(self, log_odds: Floats) -> Bools:
        present: Bools = (self.evidence(log_odds) > 0) | self.closed
        return present

    def evidence(self, log_odds: Floats) -> Floats:
        evidence: Floats = log_odds - [search.threshold for search in self.searches]
        return evidence

    def priority(self, features: Features) -> Floats:
        """First come the units for which a class is as likely as not."""
        return -np.abs(self.log_odds(features))

    def _of_block(self, features: Features) -> Floats:
        columns = _columns_of_views(features)
        views = [Centred(values - centre) for values, centre in zip(columns, self.centres, strict=False)]
        log_factors = self.rivalry(features) if self.rivalry else np.zeros((len(features), 1))
        classes = zip(self.searches, log_factors.T, strict=True)
        return np.column_stack([search.log_odds(views, of_class) for search, of_class in classes])


@dataclass(frozen=True)
class Haystack:
    """The units among which the classes are searched for."""

    unlabelled: Features
    count: int  # of the units of which `unlabelled` is a sample
    population: Floats | None = None  # a sample of all embeddings, labelled or not


def fit_open_head(labelled: Labelled, haystack: Haystack, attends: Bools, settings: Settings) -> OpenHead:
    """`attends` is (classes, focus columns)."""
    classes, rivalry = score_with_rivals(labelled, haystack, attends, settings)
    searches, shares = zip(*(fit_search(scored, settings) for scored in classes), strict=True)
    centres = tuple(view.population.centre for view in classes[0].views)
    return OpenHead(centres, searches, rivalry, prevalence=np.array(shares))


def held_out_open(labelled: Labelled, haystack: Haystack, attends: Bools, settings: Settings) -> Floats:
    """(labelled, classes) log-odds."""
    log_factors = cross_validate_rivalry(labelled, settings)
    classes = _score_classes(labelled, haystack, attends, log_factors, settings)
    return np.transpose([held_out_search(scored, settings)[: len(labelled)] for scored in classes])


def score_with_rivals(
    labelled: Labelled, haystack: Haystack, attends: Bools, settings: Settings
) -> tuple[list[Scored], Rivalry | None]:
    rivalry, log_factors = fit_rivalry(labelled, haystack.unlabelled, settings)
    if rivalry:
        log_factors = np.r_[log_factors, rivalry(haystack.unlabelled)]
    return _score_classes(labelled, haystack, attends, log_factors, settings), rivalry


def _score_classes(
    labelled: Labelled, haystack: Haystack, attends: Bools, log_factors: Floats, settings: Settings
) -> list[Scored]:
    """`log_factors` has a row for each labelled unit, and may go on with the unlabelled ones."""
    units = Features.concatenate([labelled.features, haystack.unlabelled])
    embedding, focus = _columns_of_views(units)
    views = [_view(embedding, haystack.population, settings)]
    if attends.any():
        views.append(_view(focus, None, settings))
    stands_for = haystack.count / max(1, len(haystack.unlabelled))
    counts = np.repeat([1, stands_for], [len(labelled), len(haystack.unlabelled)])
    log_factors = np.pad(log_factors, ((0, len(units) - len(log_factors)), (0, 0)))
    classes = []
    for column, in_focus in enumerate(attends):
        is_member, is_known = labelled.members[:, column], labelled.known[:, column]
        labels = ClassLabels.of(is_member, is_known, labelled.groups, len(units))
        columns = [np.ones(embedding.shape[1], bool), in_focus][: len(views)]
        score, scores = fit_score(views, columns, labels, settings)
        classes.append(Scored(views, columns, labels, counts, log_factors[:, column], score, scores))
    return classes


def _view(values: Floats, sample: Floats | None, settings: Settings) -> View:
    if sample is None:
        sample = values[evenly(len(values), MOST_IN_POPULATION)]
    population = Population.of(sample.astype(values.dtype, copy=False), settings.shrinkage)
    return View(Centred(values - population.centre), population)


def _columns_of_views(features: Features) -> tuple[Floats, Floats]:
    """A normal score that was not measured counts as typical."""
    precision = np.result_type(features.embedding, np.float32)
    return features.embedding.astype(precision, copy=False), np.nan_to_num(features.focus)
