"""A run: what the three steps leave behind, with what its review has added."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from fewbeat.core.arrays import Bools
from fewbeat.core.recording import Recording
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.predictions import Predictions, predict
from fewbeat.pipeline.tables import Table, records_table, segments_table
from fewbeat.run.audit import AuditResult, CohortEstimate, estimate_cohort
from fewbeat.run.judging import Judged, judge_examples
from fewbeat.run.origin import Origin
from fewbeat.run.readers import Comparison, Conflict

if TYPE_CHECKING:
    import pandas as pd


class Taught(NamedTuple):
    """What `teach` was given and what it made, before any review."""

    labels: LabelSet
    model: Model
    readers: Comparison = Comparison()


@dataclass(frozen=True)
class Run:
    """What `teach` returns: the records, their labels, and the model that was learned from them."""

    dataset: Dataset
    taught: Taught
    model: Model  # as the review has left it
    learned: LabelSet  # the labels and answers behind `model`
    decided: LabelSet  # those, and the answers to audits. They decide the rows that they cover
    audits: Sequence[AuditResult] = ()
    origin: Origin = field(default_factory=Origin)
    notice: str = ""  # what every reader of the report should know
    folder: Path | None = None  # where it is saved

    @classmethod
    def of(cls, dataset: Dataset, labels: LabelSet, model: Model, readers: Comparison = Comparison()) -> Self:
        """A run that has just been taught. From here on, its classes keep their kinds."""
        labels = replace(labels, kinds=model.kinds)
        return cls(dataset, Taught(labels, model, readers), model, labels, labels)

    @classmethod
    def load(cls, path: Path | str) -> "Run":
        """Open a run as it was last saved. It needs none of the ECG files until one is to be drawn."""
        from fewbeat.run.storage import load_run

        return load_run(Path(path))

    def as_taught(self) -> "Run":
        """Without what its review has added."""
        labels, model, _ = self.taught
        return replace(self, model=model, learned=labels, decided=labels, audits=())

    @cached_property
    def predictions(self) -> Predictions:
        return predict(self.model, self.dataset, self.decided)

    @cached_property
    def example_patient(self) -> Bools:
        """For each record, whether the model has learned from its patient."""
        return self.dataset.of_patients(self.learned.by_record)

    @cached_property
    def judged(self) -> list[Judged]:
        """For each part of the model: its examples, and its cross-validation."""
        return [judge_examples(part, self.dataset, self.learned) for part in self.predictions.parts]

    @cached_property
    def cohort_estimates(self) -> dict[str, CohortEstimate]:
        """For each class with an audit of this model, finished or not."""
        return {
            audit.label: estimate_cohort(audit, self.predictions)
            for audit in self.audits
            if audit.describes(self.model)
        }

    @property
    def open_conflicts(self) -> list[Conflict]:
        """Those between readers that no answer has settled."""
        answers = set(self.decided.verdicts) - set(self.taught.labels.verdicts)
        settled = {verdict.target for verdict in answers}
        return [conflict for conflict in self.taught.readers.conflicts if conflict.target not in settled]

    def table(self) -> "pd.DataFrame":
        """predictions.csv as a DataFrame."""
        return self.records_table().frame()

    def segments(self) -> "pd.DataFrame":
        """segments.csv as a DataFrame: the beats, runs and episodes found."""
        return segments_table(self.predictions).frame()

    def read(self, row: int) -> Recording:
        """One of the records, from its file."""
        return self.dataset.read(row)

    def said_of(self, record: str) -> str:
        """Its labels and answers, in words."""
        verdicts = self.decided.by_record.get(record, ())
        words = (name for said in verdicts for name in said.present or [self.decided.in_words(said)])
        return "; ".join(sorted(set(words)))

    def records_table(self) -> Table:
        about_labels = {
            "taught_as": [self.said_of(info.record) for info in self.dataset.records],
            "example_patient": self.example_patient.astype(int).tolist(),
        }
        return records_table(self.predictions, about_labels)

    def __repr__(self) -> str:
        learned = ", ".join(self.model.classes) or ("a number" if self.model.quantity else "no classes")
        return f"<Run: {learned}, from {len(self.learned)} labels, on {len(self.dataset.records)} records>"
