"""How a part with classes decides: the model judges every unit, and labels overrule it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.interface import NO_CLASS, Features, Head
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import Kind, LabelSet, Verdict
from fewbeat.pipeline.parts.interface import Part, PartPredictions, RecordCalls
from fewbeat.pipeline.segments import Segment, Track
from fewbeat.pipeline.targets import Target

_RULED_OUT = -30.0  # log-odds that no other class loses to
_ROUNDING_S = 0.5  # by which a stretch may fall short of the whole record


@dataclass(frozen=True)
class ClassPart(Part):
    head: Head

    @abstractmethod
    def kind_of(self, name: str) -> Kind:
        """Of one of its classes."""

    @abstractmethod
    def judge_units(self, dataset: Dataset) -> tuple[Floats, Bools]:
        """(units, classes): the scores, and the yes or no of a unit that is a record by itself."""

    @abstractmethod
    def tracks(self, dataset: Dataset, row: int, scores: Floats, verdicts: Sequence[Verdict]) -> list[Track]:
        """Where each class lies in a tracked record, from the scores of its units."""

    def score(self, features: Features) -> Floats:
        return self.head.log_odds(features)

    def priority(self, dataset: Dataset, scores: Floats) -> Floats:
        """(units, classes): higher where an answer would help more, given the units' scores."""
        return self.for_every_unit(dataset, self.head.priority)

    def locates(self, verdict: Verdict, name: str) -> bool:
        """Whether a label says where in a tracked record a class is, or is not.

        A class given to a whole recording says that it is there, but not where, nor what else is.
        """
        return verdict.speaks_of(name) and not (verdict.target.is_whole and verdict.present)

    def labelled_stretches(self, verdicts: Sequence[Verdict], name: str) -> tuple[list[Target], list[Target]]:
        """Those of a tracked record that have a class, and those that do not."""
        locating = [verdict for verdict in verdicts if self.locates(verdict, name)]
        yes = [verdict.target for verdict in locating if name in verdict.present]
        no = [verdict.target for verdict in locating if name in verdict.absent]
        return yes, no

    def decide(self, scores: Floats) -> tuple[Ints, Floats]:
        """Each row's class and the chance that it is right: NO_CLASS and NaN where there is no score."""
        choice, confidence = np.full(len(scores), NO_CLASS), np.full(len(scores), np.nan)
        usable = np.isfinite(scores[:, 0])
        choice[usable], confidence[usable] = self.head.decide(scores[usable])
        return choice, confidence

    def predict(self, dataset: Dataset, labels: LabelSet) -> PartPredictions:
        units = self.units(dataset)
        scores, called = self.judge_units(dataset)
        records = RecordCalls.undecided(scores[units.first[:-1]], len(self.classes))
        records.choice[:], records.confidence[:] = self.decide(records.scores)
        records.present[:] = called[units.first[:-1]]

        segments = []
        for row in np.flatnonzero(units.is_tracked & units.has_signal).tolist():
            verdicts = labels.by_record.get(dataset.records[row].record, [])
            of_record = units.of(row)
            tracks = self.tracks(dataset, row, scores[of_record], verdicts)
            segments += self._summarise(records, row, tracks, np.nanmean(scores[of_record], axis=0))
            called[of_record] = np.transpose([track.at(units.middles_s[of_record]) for track in tracks])

        is_yes, is_no = self._said_of_units(dataset, labels)
        called = (called & ~is_no) | is_yes
        self._overrule(records, *self._said_of_records(dataset, labels))
        return PartPredictions(self, units, scores, called, is_yes | is_no, records, segments)

    def _summarise(
        self, records: RecordCalls, row: int, tracks: list[Track], mean_scores: Floats
    ) -> list[Segment]:
        """Fill in the row of a tracked record, and give its segments in order of time."""
        found = [track.segments(row, name) for name, track in zip(self.classes, tracks, strict=True)]
        records.counts[row] = [len(segments) for segments in found]
        records.burdens[row] = [track.burden for track in tracks]
        present = records.counts[row] > 0
        if self.head.closed:  # the prevailing class
            scores = mean_scores
            (choice,), (confidence,) = self.decide(scores[None])
            present[choice] = True
        else:  # the class of the strongest episode
            scores = np.array([track.strongest for track in tracks])
            choice = np.where(present, scores, -np.inf).argmax() if present.any() else NO_CLASS
            model_agrees = (scores.max() > 0) == present.any()
            confidence = sigmoid(np.abs(scores.max())) if model_agrees else 1.0
        records.scores[row], records.present[row] = scores, present
        records.choice[row], records.confidence[row] = choice, confidence
        every = (segment for segments in found for segment in segments)
        return sorted(every, key=lambda segment: (segment.start_s, segment.label))

    def _said_of_units(self, dataset: Dataset, labels: LabelSet) -> tuple[Bools, Bools]:
        """(units, classes): where a label says yes, and where no."""
        units = self.units(dataset)
        is_yes, is_no = np.zeros((2, len(units), len(self.classes)), bool)
        record_yes, record_no = self._said_of_records(dataset, labels)
        whole = ~units.is_tracked
        is_yes[units.first[:-1][whole]] = record_yes[whole]
        is_no[units.first[:-1][whole]] = record_no[whole]
        for row in units.tracked_rows.tolist():
            for verdict in labels.by_record.get(dataset.records[row].record, ()):
                covered = units.under(row, verdict.target)
                for column, name in enumerate(self.classes):
                    if self.locates(verdict, name):
                        (is_yes if name in verdict.present else is_no)[covered, column] = True
        return is_yes, is_no & ~is_yes

    def _said_of_records(self, dataset: Dataset, labels: LabelSet) -> tuple[Bools, Bools]:
        """(records, classes): a class is in a record if it is in any part, and out if it is out of all."""
        is_tracked = self.units(dataset).is_tracked
        is_yes, is_no = np.zeros((2, len(dataset.records), len(self.classes)), bool)
        columns = {name: column for column, name in enumerate(self.classes)}
        for target, present, absent in labels.verdicts:
            if (row := dataset.row_of.get(target.record)) is None:
                continue
            start_s, end_s = target.bounds_s
            covers_all = end_s - start_s >= dataset.records[row].duration_s - _ROUNDING_S
            for name in columns.keys() & present:
                is_yes[row, columns[name]] = True
            if covers_all and not (is_tracked[row] and present):
                for name in columns.keys() & absent:
                    is_no[row, columns[name]] = True
        return is_yes, is_no & ~is_yes

    def _overrule(self, records: RecordCalls, is_yes: Bools, is_no: Bools) -> None:
        # Where only some classes are ruled out, the model chooses among the others.
        rows = np.flatnonzero(is_no.any(axis=1))
        remaining = np.where(is_no[rows], _RULED_OUT, records.scores[rows])
        remaining[np.isnan(records.scores[rows, 0])] = np.nan
        records.choice[rows], records.confidence[rows] = self.decide(remaining)
        chosen = records.choice[:, None] == np.arange(len(self.classes))
        has_label = is_yes.max(axis=1)
        records.present[:] = ((records.present | (chosen & ~has_label[:, None])) & ~is_no) | is_yes

        best_labelled = np.where(is_yes, np.nan_to_num(records.scores), -np.inf).argmax(axis=1)
        records.choice[has_label] = best_labelled[has_label]
        records.choice[is_no.all(axis=1)] = NO_CLASS
        records.confidence[has_label | is_no.all(axis=1)] = 1.0
