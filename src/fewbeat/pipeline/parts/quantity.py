"""A numeric label, such as an age or an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.interface import Features
from fewbeat.heads.regressor import Regressor, fit_regressor
from fewbeat.heads.storage import from_tensors, to_tensors
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.examples import Examples, gather_examples
from fewbeat.pipeline.featurize import Needs
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.parts.interface import Part, PartPredictions, RecordCalls, Tensors
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Windows

_FEWEST_NUMBERS = 5
_MOST_CODES = 20
_SMALLEST_CODE = 10_000  # whole numbers this large are codes, such as SNOMED's


@dataclass(frozen=True)
class Quantity(Part):
    name: ClassVar[str] = "quantity"
    regressor: Regressor

    @classmethod
    def fit(cls, dataset: Dataset, labels: LabelSet) -> Self:
        examples = gather_examples(labels, dataset, dataset.require_windows())
        if not examples.items:
            examples.require(labels.classes)
        regressor, _ = fit_regressor(examples.embeddings, numbers(examples), examples.patients)
        return cls([], regressor)

    @property
    def needs(self) -> Needs:
        return Needs(windows=True)

    def units(self, dataset: Dataset) -> Windows:
        return dataset.require_windows()

    def examples(self, dataset: Dataset, labels: LabelSet) -> Examples:
        return gather_examples(labels, dataset, dataset.require_windows())

    def score(self, features: Features) -> Floats:
        return self.regressor.values(features.embedding)

    def held_out_scores(self, dataset: Dataset, labels: LabelSet) -> Floats:
        examples = gather_examples(labels, dataset, dataset.require_windows())
        return fit_regressor(examples.embeddings, numbers(examples), examples.patients)[1][:, None]

    def predict(self, dataset: Dataset, labels: LabelSet) -> PartPredictions:
        """A long recording gets the mean of its windows. Labels overrule nothing."""
        windows = self.units(dataset)
        values = self.for_every_unit(dataset, self.score)
        records = RecordCalls.undecided(values[windows.first[:-1]], classes=0)
        for row in np.flatnonzero(windows.is_tracked & windows.has_signal):
            records.scores[row] = np.nanmean(values[windows.of(row)])
        no_classes = np.zeros((len(windows), 0), bool)
        return PartPredictions(self, windows, values, no_classes, no_classes, records, [])

    def judge_stretch(self, judged: PartPredictions, row: int, target: Target) -> tuple[Floats, Bools]:
        return judged.units.mean_over(judged.scores, row, target), np.zeros(0, bool)

    def stored(self) -> tuple[dict[str, Any], Tensors]:
        return {}, to_tensors(self.regressor)

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors, version: int) -> Self:
        return cls([], from_tensors(Regressor, tensors))


def is_quantity(labels: Sequence[str]) -> bool:
    """Numbers are a quantity unless they look like codes: few, consecutive from 0 or 1, or very large."""
    values = sorted({as_number(label) for label in labels})
    if len(values) < _FEWEST_NUMBERS or not all(map(math.isfinite, values)):
        return False
    if len(values) <= min(_MOST_CODES, len(labels) / 2):
        return False
    if not all(value.is_integer() for value in values):
        return True
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return not (counts_up and len(values) <= _MOST_CODES) and values[0] < _SMALLEST_CODE


def numbers(examples: Examples) -> Floats:
    for verdict in examples.verdicts:
        if len(verdict.present) != 1 or not math.isfinite(as_number(verdict.present[0])):
            raise FewbeatError(
                f"A record is labelled {' and '.join(verdict.present)}, but one number is expected. "
                "Correct it, or pass --task classes."
            )
    if len(set(examples.patients)) < 2:
        raise FewbeatError("A number cannot be learned from one patient. Label more records.")
    return np.array([as_number(verdict.present[0]) for verdict in examples.verdicts])


def as_number(label: str) -> float:
    """NaN for text. A decimal comma is read as a point."""
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return math.nan
