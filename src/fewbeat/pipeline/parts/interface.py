"""What every part of a model does, and what it says of a data set."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.heads.interface import NO_CLASS, Features
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.examples import Examples
from fewbeat.pipeline.featurize import Needs
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.segments import Segment
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Units

Tensors = dict[str, np.ndarray]
_UNITS_AT_ONCE = 2048


@dataclass(frozen=True)
class RecordCalls:
    """A row for each record. Labels decide the rows that they cover, but `scores` are always the model's."""

    scores: Floats  # (records, classes) log-odds, or one column of a quantity. NaN with no usable signal
    choice: Ints  # a column, or NO_CLASS
    confidence: Floats
    present: Bools  # (records, classes): the independent yes or no
    counts: Floats  # (records, classes) of segments. NaN for a record that is judged as a whole
    burdens: Floats  # their share of the usable time or, for a kind of beat, of the beats

    @classmethod
    def undecided(cls, scores: Floats, classes: int) -> Self:
        shape = (len(scores), classes)
        return cls(
            scores=scores,
            choice=np.full(len(scores), NO_CLASS),
            confidence=np.full(len(scores), np.nan),
            present=np.zeros(shape, bool),
            counts=np.full(shape, np.nan),
            burdens=np.full(shape, np.nan),
        )


@dataclass(frozen=True)
class PartPredictions:
    """Columns are in the order of the part's classes."""

    part: "Part"
    units: Units
    scores: Floats  # (units, classes): the model's
    called: Bools  # (units, classes): the units that have the class, by a label or else by the model
    known: Bools  # (units, classes): those that a label decides
    records: RecordCalls
    segments: list[Segment]  # in long recordings: episodes, runs or beats

    @property
    def classes(self) -> list[str]:
        return self.part.classes


@dataclass(frozen=True)
class Part(ABC):
    name: ClassVar[str]  # in a saved model
    classes: list[str]  # in the order of the head's columns. None for a quantity

    @property
    @abstractmethod
    def needs(self) -> Needs:
        """What a data set must hold to be judged."""

    @abstractmethod
    def units(self, dataset: Dataset) -> Units:
        """Those that it judges."""

    @abstractmethod
    def examples(self, dataset: Dataset, labels: LabelSet) -> Examples:
        """What it learns from."""

    @abstractmethod
    def score(self, features: Features) -> Floats:
        """(units, classes) log-odds, or one column of a quantity, for usable units."""

    @abstractmethod
    def held_out_scores(self, dataset: Dataset, labels: LabelSet) -> Floats:
        """The score of each of `examples` when its patient is left out. NaN where it cannot be."""

    @abstractmethod
    def predict(self, dataset: Dataset, labels: LabelSet) -> PartPredictions:
        """Judge every unit and record. `labels` overrule the model."""

    @abstractmethod
    def judge_stretch(self, judged: PartPredictions, row: int, target: Target) -> tuple[Floats, Bools]:
        """The scores of a stretch, and the yes or no of each class, from what `predict` gave."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], Tensors]:
        """Its settings, as JSON can hold them, and its head."""

    @classmethod
    @abstractmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors, version: int) -> Self:
        """`version` is that of the model's format."""

    def features(self, dataset: Dataset, units: Ints) -> Features:
        """What its head sees of some units."""
        return Features.plain(self.units(dataset).embedded(units))

    def features_of(self, embeddings: Floats) -> Features:
        """The same for embeddings of anything else, of which nothing was measured."""
        return Features.plain(embeddings)

    def for_every_unit(self, dataset: Dataset, work: Callable[[Features], Floats]) -> Floats:
        """(units, columns) of `work`, such as `score`, with NaN for a unit that is not usable."""
        usable = self.units(dataset).usable
        results = np.full((len(usable), max(1, len(self.classes))), np.nan)
        if usable.any():
            blocks = np.array_split(np.flatnonzero(usable), 1 + usable.sum() // _UNITS_AT_ONCE)
            done = map_in_threads(lambda block: work(self.features(dataset, block)), blocks)
            results[usable] = np.concatenate(list(done))
        return results

    def score_embeddings(self, embeddings: Floats) -> Floats:
        """With NaN where the embedding is."""
        return self.score_usable(self.features_of(embeddings))

    def score_usable(self, features: Features) -> Floats:
        """With NaN where the embedding is."""
        usable = np.isfinite(features.embedding[:, 0])
        scores = np.full((len(features), max(1, len(self.classes))), np.nan)
        if usable.any():
            scores[usable] = self.score(features.take(usable))
        return scores
