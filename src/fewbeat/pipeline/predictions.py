"""The third step: what a model says of each record and unit of a data set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewbeat.core.arrays import Ints
from fewbeat.heads.interface import NO_CLASS
from fewbeat.io.labels import NONE
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.parts.interface import PartPredictions, RecordCalls
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.pipeline.segments import Segment


@dataclass(frozen=True)
class Predictions:
    model: Model
    dataset: Dataset
    parts: list[PartPredictions]

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @cached_property
    def records(self) -> RecordCalls:
        """With a column for each of `classes`. A class of beats names a record only where no other does."""
        if not self.classes:
            no_scores = np.empty((len(self.dataset.records), 0))
            return self.parts[0].records if self.parts else RecordCalls.undecided(no_scores, classes=0)
        by_part = [name for part in self.parts for name in part.classes]
        order = [by_part.index(name) for name in self.classes]

        def joined(field: str) -> np.ndarray:
            return np.hstack([getattr(part.records, field) for part in self.parts])[:, order]

        choice = np.full(len(self.dataset.records), NO_CLASS)
        confidence = self.parts[0].records.confidence.copy()
        for part in self.parts:
            takes = (choice == NO_CLASS) & (part.records.choice != NO_CLASS)
            columns = np.array([self.classes.index(name) for name in part.classes])
            choice[takes] = columns[part.records.choice[takes]]
            confidence[takes] = part.records.confidence[takes]
        return RecordCalls(
            joined("scores"), choice, confidence, joined("present"), joined("counts"), joined("burdens")
        )

    @cached_property
    def labels(self) -> list[str]:
        names = [*self.classes, NONE]
        return [names[choice] for choice in self.records.choice]

    @cached_property
    def segments(self) -> list[Segment]:
        every = (segment for part in self.parts for segment in part.segments)
        return sorted(every, key=lambda segment: (segment.row, segment.start_s))

    @property
    def has_tracks(self) -> bool:
        """Whether anything is located within a record."""
        return any(len(part.units.tracked_rows) for part in self.parts)

    def unjudged(self, name: str) -> Ints:
        """The rows of the records in which a class, taught in other patients, cannot be counted."""
        part, column = self.of_class(name)
        could_count = part.units.is_tracked & part.units.has_signal
        return np.flatnonzero(could_count & np.isnan(part.records.counts[:, column]))

    def may_be_missed(self, name: str) -> Ints:
        """The rows of the long recordings without an episode of a class that was taught in few patients."""
        judged, column = self.of_class(name)
        if not isinstance(judged.part, WindowClasses) or name not in judged.part.of_few_patients:
            return np.empty(0, int)
        is_all_read = np.logical_and.reduceat(judged.known[:, column], judged.units.first[:-1])
        return np.flatnonzero((judged.records.counts[:, column] == 0) & ~is_all_read)

    def of_class(self, name: str) -> tuple[PartPredictions, int]:
        """The part that judged a class, and the class's column in it."""
        part = next(part for part in self.parts if name in part.classes)
        return part, part.classes.index(name)


def predict(model: Model, dataset: Dataset, labels: LabelSet = LabelSet()) -> Predictions:
    """Judge a data set that was featurized for `model.needs`. `labels` decide what they cover."""
    return Predictions(model, dataset, [part.predict(dataset, labels) for part in model.parts])
