"""Classes whose examples are single beats or short runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.beat_head import fit_beat_head
from fewbeat.heads.folds import FOLDS, deal_folds
from fewbeat.heads.interface import Features, Head
from fewbeat.heads.kernel import evenly
from fewbeat.heads.storage import head_tensors, load_head
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.examples import Examples, gather_examples, unlabelled_units
from fewbeat.pipeline.featurize import Needs
from fewbeat.pipeline.labels import Kind, LabelSet, Verdict
from fewbeat.pipeline.parts.classes import ClassPart
from fewbeat.pipeline.parts.interface import PartPredictions, Tensors
from fewbeat.pipeline.parts.other_patients import Kinship, LabelledBeats, find_kinship
from fewbeat.pipeline.segments import Track, beat_track
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Beats
from fewbeat.waves.features import emphasis, strays

_MOST_UNLABELLED = 300_000


@dataclass(frozen=True)
class BeatClasses(ClassPart):
    name: ClassVar[str] = "beats"
    min_beats: Mapping[str, int]  # for each class: 1 for a kind of beat, or how many in a row make a run
    kinships: Mapping[str, Kinship]  # for each kind of beat that was taught in few patients

    @classmethod
    def fit(cls, dataset: Dataset, labels: LabelSet, closed: bool, min_beats: Mapping[str, int]) -> Self:
        examples = _gather(dataset, labels, min_beats)
        examples.require(labels.classes)
        classes = examples.classes
        every = np.ones(len(examples), bool)
        head = _fit_head(dataset, examples, every, classes, min_beats, closed)
        part = cls(classes, head, {name: min_beats[name] for name in classes}, kinships={})
        return part._with_kinships(dataset, examples, every)

    def _with_kinships(self, dataset: Dataset, examples: Examples, kept: Bools) -> Self:
        """From the examples that are `kept`."""
        rows = np.array([stretch.row for stretch in examples.stretches])
        members, known = examples.members(self.classes), examples.known(self.classes)
        kinships = {}
        for column, name in enumerate(self.classes):
            if self.kind_of(name) == "beat":
                used = kept & known[:, column]
                labelled = LabelledBeats(rows[used], examples.embeddings[used], members[used, column])
                if kinship := find_kinship(dataset, labelled, partial(self._calls, column)):
                    kinships[name] = kinship
        return replace(self, kinships=kinships)

    def _calls(self, column: int, features: Floats) -> Bools:
        is_called: Bools = self.score_embeddings(features)[:, column] > 0
        return is_called

    @property
    def needs(self) -> Needs:
        return Needs(beats=True)

    def kind_of(self, name: str) -> Kind:
        return "beat" if self.min_beats[name] == 1 else "run"

    def units(self, dataset: Dataset) -> Beats:
        return dataset.require_beats()

    def examples(self, dataset: Dataset, labels: LabelSet) -> Examples:
        return _gather(dataset, labels.limited_to(self.classes), self.min_beats)

    def locates(self, verdict: Verdict, name: str) -> bool:
        return _locates(verdict, name, self.min_beats)

    def held_out_scores(self, dataset: Dataset, labels: LabelSet) -> Floats:
        examples = self.examples(dataset, labels)
        members = examples.members(self.classes)
        scores = np.full(members.shape, np.nan)
        for kept in deal_folds(members, examples.patients) != np.arange(FOLDS)[:, None]:
            if not kept.all() and members[kept].any(axis=0).all():
                head = _fit_head(dataset, examples, kept, self.classes, self.min_beats, self.head.closed)
                left_out = examples.embeddings[~kept]
                scores[~kept] = head.log_odds(Features.plain(left_out))
                for name, kinship in (
                    replace(self, head=head)._with_kinships(dataset, examples, kept).kinships.items()
                ):
                    column = self.classes.index(name)
                    scores[~kept, column] = kinship.rescore(scores[~kept, column], left_out)
        return scores

    def judge_units(self, dataset: Dataset) -> tuple[Floats, Bools]:
        beats = dataset.require_beats()
        scores = self.for_every_unit(dataset, self.score)
        for column, kinship, row in self._in_other_patients(dataset):
            of_record = beats.of(row)
            scores[of_record, column] = kinship.rescore(
                scores[of_record, column], beats.embeddings[of_record]
            )
        return scores, np.zeros(scores.shape, bool)  # a beat is never a record by itself

    def predict(self, dataset: Dataset, labels: LabelSet) -> PartPredictions:
        """A record that cannot be judged has no count and no burden."""
        predicted = super().predict(dataset, labels)
        beats, records = predicted.units, predicted.records
        for column, kinship, row in self._in_other_patients(dataset):
            of_record = beats.of(row)
            if not kinship.can_judge(predicted.scores[of_record, column], beats.embeddings[of_record]):
                records.counts[row, column] = records.burdens[row, column] = np.nan
        return predicted

    def priority(self, dataset: Dataset, scores: Floats) -> Floats:
        """The beats nearest the threshold, which those that cannot be judged are."""
        return -np.abs(scores)

    def _in_other_patients(self, dataset: Dataset) -> Iterator[tuple[int, Kinship, int]]:
        """Each class's column and kinship, with the row of each record that the kinship applies to."""
        for name, kinship in self.kinships.items():
            for row in kinship.elsewhere(dataset).tolist():
                yield self.classes.index(name), kinship, row

    def tracks(self, dataset: Dataset, row: int, scores: Floats, verdicts: Sequence[Verdict]) -> list[Track]:
        beats = dataset.require_beats()
        of_record = beats.of(row)
        spans, duration_s = beats.spans[of_record], dataset.records[row].duration_s

        def covered(targets: list[Target]) -> Bools:
            is_covered = np.zeros(len(spans), bool)
            for target in targets:
                is_covered[beats.under(row, target) - of_record.start] = True
            return is_covered

        tracks = []
        for name, evidence in zip(self.classes, self._evidence(scores).T, strict=True):
            yes, no = self.labelled_stretches(verdicts, name)
            tracks.append(
                beat_track(spans, duration_s, evidence, self.min_beats[name], covered(yes), covered(no))
            )
        return tracks

    def judge_stretch(self, judged: PartPredictions, row: int, target: Target) -> tuple[Floats, Bools]:
        """A stretch has a class if one of its beats has, and the score of its best."""
        beats = judged.units.under(row, target)
        return judged.scores[beats].max(axis=0, initial=-np.inf), np.asarray(judged.called[beats].any(axis=0))

    def stored(self) -> tuple[dict[str, Any], Tensors]:
        kinships = {name: asdict(kinship) for name, kinship in self.kinships.items()}
        return {"min_beats": self.min_beats, "kinships": kinships}, head_tensors(self.head)

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors, version: int) -> Self:
        head = load_head(tensors, version, of_beats=True)
        kinships = {name: Kinship(**fields) for name, fields in settings.get("kinships", {}).items()}
        return cls(settings["classes"], head, settings["min_beats"], kinships)

    def _evidence(self, scores: Floats) -> Floats:
        """Above 0 for at most one kind of beat and one kind of run. If closed, every beat has a kind."""
        is_run = _are_runs(self.classes, self.min_beats)
        evidence = scores.copy()
        for column, of_runs in enumerate(is_run):
            is_rival = (is_run == of_runs) & (np.arange(len(is_run)) != column)
            must_have_one = self.head.closed and is_rival.any() and not of_runs
            evidence[:, column] -= scores[:, is_rival].max(axis=1, initial=-math.inf if must_have_one else 0)
        return evidence


def _are_runs(classes: Sequence[str], min_beats: Mapping[str, int]) -> Bools:
    return np.array([min_beats[name] > 1 for name in classes])


def _locates(verdict: Verdict, name: str, min_beats: Mapping[str, int]) -> bool:
    """Whether a label says of each beat that it covers that it has the class, or that it has not.

    A strip that is labelled with a kind of beat holds some, but does not say which. A beat may be of a kind
    and in a run, so a label of one says nothing of the other.
    """
    given = [min_beats[other] > 1 for other in verdict.present if other in min_beats]
    if not given:
        return name in verdict.absent
    is_run = min_beats[name] > 1
    marks_every_beat = not verdict.target.is_whole if is_run else verdict.target.is_brief
    return verdict.speaks_of(name) and is_run in given and marks_every_beat


def _gather(dataset: Dataset, labels: LabelSet, min_beats: Mapping[str, int]) -> Examples:
    verdicts = []
    for verdict in labels.verdicts:
        present = tuple(name for name in verdict.present if _locates(verdict, name, min_beats))
        absent = tuple(name for name in verdict.absent if _locates(verdict, name, min_beats))
        if present or absent:
            verdicts.append(Verdict(verdict.target, present, absent))
    return gather_examples(LabelSet(verdicts), dataset, dataset.require_beats())


def _fit_head(
    dataset: Dataset,
    examples: Examples,
    kept: Bools,
    classes: list[str],
    min_beats: Mapping[str, int],
    closed: bool,
) -> Head:
    """From the examples that are `kept`."""
    beats = dataset.require_beats()
    embeddings, patients = examples.embeddings[kept], examples.patients[kept]
    members, known = examples.members(classes)[kept], examples.known(classes)[kept]
    is_run = _are_runs(classes, min_beats)
    for column in np.flatnonzero(is_run):
        rows = np.flatnonzero(members[:, column])
        at_edges = rows[strays(embeddings[rows])]
        members[at_edges, column] = known[at_edges, column] = False
    is_shared = np.array([len(set(patients[is_member])) > 1 for is_member in members.T])
    groups = np.where(is_shared & ~is_run, patients[:, None], _run_numbers(examples)[kept, None])
    weights = np.array(list(map(emphasis, is_run.tolist(), is_shared.tolist())))
    unlabelled = unlabelled_units(examples, dataset, beats)
    sample = beats.embeddings[unlabelled[evenly(len(unlabelled), _MOST_UNLABELLED)]]
    return fit_beat_head(embeddings, members, known, groups, sample, weights, closed)


def _run_numbers(examples: Examples) -> Ints:
    """A number for each example, shared by beats that follow one another within a second."""
    places = np.array([(row, start_s) for row, start_s, _ in examples.stretches])
    starts_anew = (np.abs(np.diff(places, axis=0, prepend=math.inf)) >= 1).any(axis=1)
    numbers: Ints = starts_anew.cumsum()
    return numbers
