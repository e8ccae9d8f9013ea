"""One fit of the model, and what a review asks of it."""

from functools import cached_property

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.embed import mean_embedding
from fewbeat.heads.grouping import measure_oddness
from fewbeat.pipeline.examples import Examples, gather_examples
from fewbeat.pipeline.parts.classes import ClassPart
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Units
from fewbeat.report.cohorts import Cohort, describe_cohorts
from fewbeat.run.review import queues
from fewbeat.run.run import Run


class Ranked:
    """One kind of unit, windows or beats, with what the model says of each. It may have no classes yet."""

    def __init__(self, run: Run, units: Units) -> None:
        self.run, self.units = run, units
        judged = next((judged for judged in run.predictions.parts if judged.units is units), None)
        self._part = judged.part if judged and isinstance(judged.part, ClassPart) else None
        nothing = np.zeros((len(units), 0), bool)
        self.classes = judged.classes if judged else []  # in the order of the columns
        self.scores = judged.scores if judged else nothing.astype(float)
        self.called = judged.called if judged else nothing

    @cached_property
    def probabilities(self) -> Floats:
        """(units, classes)"""
        if self._part is None:
            return self.scores
        probabilities = np.full(self.scores.shape, np.nan)
        probabilities[self.units.usable] = self._part.head.probabilities(self.scores[self.units.usable])[
            :, :-1
        ]
        return probabilities

    @cached_property
    def priority(self) -> Floats:
        """(units, classes): how much an answer would help the head."""
        if self._part is None:
            return self.scores
        return self._part.priority(self.run.dataset, self.scores)

    @cached_property
    def examples(self) -> Examples:
        if self._part is None:
            return gather_examples(self.run.learned.limited_to(()), self.run.dataset, self.units)
        return self._part.examples(self.run.dataset, self.run.learned)

    @cached_property
    def unlike(self) -> Floats:
        """Unlike the examples or, before there are any, unlike the rest of the folder."""
        units, dataset = self.units, self.run.dataset
        if len(self.examples):
            distances = queues.unlike(units.embeddings, self.examples.embeddings)
        else:
            distances = np.zeros(len(units))
            oddness = measure_oddness(
                units.embedded(units.usable), dataset.patients[units.owner[units.usable]]
            )
            distances[units.usable] = np.nan_to_num(oddness)
        # Noise is unlike everything, and would fill that queue.
        is_flagged = np.array([info.quality != "ok" for info in dataset.records])[units.owner]
        priority: Floats = distances - is_flagged * np.nanmax(distances)
        return priority

    def has(self, label: str | None) -> Bools:
        """For each unit. All False for a class that it does not judge."""
        if label is None or label not in self.classes:
            return np.zeros(len(self.units), bool)
        return self.called[:, self.classes.index(label)]

    def likeliest(self, label: str) -> Floats:
        return queues.likeliest(self.scores, self.classes.index(label), self.run.model.closed)

    def under(self, target: Target) -> Ints:
        return self.run.dataset.under(self.units, target)

    def embedding(self, target: Target) -> Floats:
        """NaN if the target has no usable unit."""
        units = self.under(target)
        if not len(units):
            return np.full(self.units.embeddings.shape[1], np.nan)
        return mean_embedding(self.units.embedded(units))

    def nearest_example(self, target: Target, label: str | None) -> int | None:
        """Its place in `examples`: of the class if one is named, and from another record if there is one."""
        examples, embedding = self.examples, self.embedding(target)
        if not len(examples) or not np.isfinite(embedding[0]):
            return None
        row = self.run.dataset.row_of[target.record]
        is_other = np.array([stretch.row != row for stretch in examples.stretches])
        is_wanted = np.array([label in verdict.present for verdict in examples.verdicts])
        return int(np.lexsort((queues.like(examples.embeddings, embedding), is_wanted, is_other))[-1])


class Ranking:
    def __init__(self, run: Run) -> None:
        self.run, self.classes = run, run.model.classes
        every_kind = [units for units in (run.dataset.windows, run.dataset.beats) if units is not None]
        self.parts = [Ranked(run, units) for units in every_kind]

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        return describe_cohorts(self.run)

    def part(self, label: str | None) -> Ranked:
        """That of a class or, failing that, the first that has classes."""
        with_classes = [part for part in self.parts if part.classes] or self.parts
        return next((part for part in with_classes if label in part.classes), with_classes[0])

    def part_for(self, target: Target) -> Ranked:
        with_classes = [part for part in self.parts if part.classes] or self.parts
        return with_classes[-1 if target.is_brief else 0]

    def has(self, label: str, target: Target) -> bool:
        """Whether the cohort of a class holds any of a target."""
        part = self.part(label)
        return bool(part.has(label)[part.under(target)].any())
