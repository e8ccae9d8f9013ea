"""Scoring a run's model against labels of patients that it has not learned from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import patient_weights
from fewbeat.heads.interface import NO_CLASS
from fewbeat.io.labels import NONE, Label, class_key
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.parts.quantity import as_number
from fewbeat.pipeline.patients import named_patients, patient_groups
from fewbeat.pipeline.predictions import Predictions, predict
from fewbeat.pipeline.tables import Table
from fewbeat.pipeline.targets import Target
from fewbeat.run.figures import OVERALL, Metric, class_figures, number_figures, overall_figures
from fewbeat.run.run import Run

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 30
Cases = dict[Target, set[str]]  # the true labels of each


@dataclass(frozen=True)
class Evaluation:
    """Metrics with 95% intervals, which treat patients, not records, as independent."""

    figures: list[Metric]
    scored: int
    left_out: dict[str, int]  # reason: labels
    model: str = ""  # the identity of the model that was scored
    notes: list[str] = field(default_factory=list)  # how the labels were read, and what they cannot show
    of_new_files: bool = False
    is_fair: bool = True  # whether the labels stand for patients that the model has not met

    def __getitem__(self, metric: str) -> float:
        """One of the overall figures, such as evaluation["balanced_accuracy"]."""
        return {figure.metric: figure.value for figure in self.figures if figure.label == OVERALL}[metric]

    def table(self) -> "pd.DataFrame":
        """A row for each metric, overall and of each class."""
        return self.rows().frame()

    frame = table

    def rows(self) -> Table:
        return Table(list(Metric._fields), self.figures)


class _Call(NamedTuple):
    """What the model says of one target, with a column for each of its classes."""

    scores: Floats
    choice: int
    present: Bools


def score_model(run: Run, readers: Sequence[Sequence[Label]], new_files: Dataset | None = None) -> Evaluation:
    """On the run's own records, or on `new_files`. `readers` holds the true labels of each table."""
    dataset = new_files or run.dataset
    predictions = predict(run.model, dataset)
    labels = [label for table in readers for label in table]
    patients, is_taught = _patients(run, dataset, labels)
    cases, disputed = _cases(readers)
    notes = []  # so far, of what makes the labels no fair sample
    is_all_taught = all(is_taught[dataset.row_of.get(target.record, 0)] for target in cases)
    if is_all_taught and not new_files and (of_beats := _other_beats(run, cases)):
        cases, is_taught = of_beats, np.zeros_like(is_taught)
        notes.append("These are other beats of the examples' own patients. Expect less on new patients.")
    elif not new_files and run.model is not run.taught.model:
        notes.append(
            "These are the records that review did not ask about, so they are no random sample. "
            "An audit describes the cohort, and new files show how the model does on other patients."
        )
    is_fair = not notes

    doubtful = _doubtful_names({label.label for label in labels}, predictions.classes)
    left_out = Counter({"on which the readers disagree": disputed} if disputed else {})
    for target, names in list(cases.items()):
        for name in sorted(names):
            if reason := _why_left_out(target, name, predictions, is_taught, doubtful):
                left_out[reason] += 1
                names.remove(name)
        if not names:
            del cases[target]
    if not cases:
        causes = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        raise FewbeatError(f"No label can be used ({causes}). Give labels of records that were not examples.")

    weights = patient_weights(patients[[dataset.row_of[target.record] for target in cases]])
    if run.model.quantity:
        figures = _of_quantity(run, predictions, cases, weights)
    else:
        is_everything = all(target.is_whole for target in cases) and len(cases) == (~is_taught).sum()
        figures, more_notes = _of_classes(predictions, cases, weights, is_everything)
        notes += more_notes
    of_new_files = new_files is not None
    return Evaluation(figures, len(cases), dict(left_out), run.model.identity, notes, of_new_files, is_fair)


def _patients(run: Run, dataset: Dataset, labels: Sequence[Label]) -> tuple[Ints, Bools]:
    """For each record of `dataset`: a number for its patient, and whether the model learned from them."""
    named = named_patients(
        labels, {record: {"patient": name} for record, name in dataset.patient_names.items()}
    )
    records, names = dataset.records, [named.get(info.record) for info in dataset.records]
    offset = 0
    if dataset is not run.dataset:  # new ids may be the same as the run's, and mean other records
        offset = len(records)
        records = [*records, *(info._replace(record="", copy_of=None) for info in run.dataset.records)]
        names += [run.dataset.patient_names.get(info.record) for info in run.dataset.records]
    groups = patient_groups(records, names)
    taught_groups = groups[offset + np.flatnonzero(run.example_patient)]
    patients = groups[: len(dataset.records)]
    return patients, np.isin(patients, taught_groups)


def _cases(readers: Sequence[Sequence[Label]]) -> tuple[Cases, int]:
    """The targets on which the readers agree, and the number of the others."""
    readings: dict[Target, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for reader, labels in enumerate(readers):
        for label in labels:
            readings[Target(label.record, label.start_s, label.end_s)][reader].add(label.label)
    cases = {}
    for target, by_reader in readings.items():
        first, *others = by_reader.values()
        if all(names == first for names in others):
            cases[target] = first
    return cases, len(readings) - len(cases)


def _other_beats(run: Run, cases: Cases) -> Cases:
    """The cases that are not about classes of windows, and hold no beat that was taught."""
    beats = run.dataset.beats
    of_windows = {name for name, kind in run.model.kinds.items() if kind == "window"}
    of_beats = set(run.model.classes) - of_windows
    if beats is None or not of_beats:
        return {}
    was_taught = np.zeros(len(beats), bool)
    for verdict in run.learned.limited_to(of_beats).verdicts:
        was_taught[run.dataset.under(beats, verdict.target)] = True
    return {
        target: names - of_windows
        for target, names in cases.items()
        if names - of_windows and not was_taught[run.dataset.under(beats, target)].any()
    }


def _doubtful_names(names: set[str], classes: Sequence[str]) -> dict[str, str]:
    """Labels that shorten or spell out the name of a class that no label has, as AF does AFIB."""

    def shortens(short: str, long: str) -> bool:
        key, letters = class_key(short), iter(class_key(long))
        return key[:1] == next(letters, "") and all(letter in letters for letter in key[1:])

    return {
        name: missing
        for name in names - {NONE, *classes}
        for missing in sorted(set(classes) - names)
        if shortens(name, missing) or shortens(missing, name)
    }


def _why_left_out(
    target: Target, name: str, predictions: Predictions, is_taught: Bools, doubtful: dict[str, str]
) -> str | None:
    row = predictions.dataset.row_of.get(target.record)
    if row is None:
        return "of files that were skipped"
    if is_taught[row]:
        return "of examples or their patients"
    if name in doubtful:
        return f"of {name}, which may mean {doubtful[name]}: rename them to that or to none"
    if predictions.model.closed and name not in predictions.classes:
        return "of classes that this closed run was not taught"
    return None


def _of_quantity(run: Run, predictions: Predictions, cases: Cases, weights: Floats) -> list[Metric]:
    for names in cases.values():
        if len(names) > 1 or not np.isfinite(as_number(min(names))):
            wrong = " and ".join(sorted(names))
            raise FewbeatError(
                f"This run predicts one number a record, but a record is labelled {wrong}. Correct it."
            )
    values = np.array([as_number(min(names)) for names in cases.values()])
    guesses = np.array([_call(predictions, target).scores[0] for target in cases])
    taught = [as_number(name) for verdict in run.learned.verdicts for name in verdict.present]
    return list(number_figures(values, guesses, float(np.mean(taught)), weights))


def _of_classes(
    predictions: Predictions, cases: Cases, weights: Floats, is_everything: bool
) -> tuple[list[Metric], list[str]]:
    """The figures, and notes on them. `is_everything` says that every record that can be scored is."""
    classes = predictions.classes
    calls = [_call(predictions, target) for target in cases]
    scores, choice, present = (np.array(column) for column in zip(*calls, strict=True))
    truth = np.array([[name in names for name in classes] for names in cases.values()])
    truth = np.column_stack([truth, ~truth.any(axis=1)])  # a class that was not taught counts as none
    # An open search is wrong mostly on records of no class, so finds alone cannot show how often.
    has_negatives = predictions.model.closed or is_everything or bool(truth[:, -1].any())
    figures = [
        *overall_figures(truth, choice, weights),
        *class_figures(classes, truth, scores, present, weights, has_negatives),
    ]
    return figures, list(_notes(classes, cases, has_negatives))


def _notes(classes: Sequence[str], cases: Cases, has_negatives: bool) -> Iterator[str]:
    counts = Counter(name for names in cases.values() for name in sorted(names))
    others = [f"{name} ({count:,})" for name, count in counts.most_common() if name not in (NONE, *classes)]
    if others:
        more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        yield f"Counted as none, since they were not taught: {', '.join(others[:_MOST_NAMED])}{more}."
    if missing := [name for name in classes if not counts[name]]:
        yield f"No label is {' or '.join(missing)}, so its sensitivity and precision are unknown."
    if not has_negatives or any(counts[name] == len(cases) for name in classes):
        yield "The labels hold no negatives, so precision and specificity are unknown. Label others too."


def _call(predictions: Predictions, target: Target) -> _Call:
    """In a stretch, the class of a later part comes first: a beat before the rhythm around it."""
    row = predictions.dataset.row_of[target.record]
    if target.is_whole:
        records = predictions.records
        return _Call(records.scores[row], records.choice[row], records.present[row])
    classes = predictions.classes
    scores, present = np.full(max(1, len(classes)), np.nan), np.zeros(len(classes), bool)
    choice = NO_CLASS
    for part in predictions.parts:
        columns = [classes.index(name) for name in part.classes]
        of_part, is_present = part.part.judge_stretch(part, row, target)
        scores[columns or [0]], present[columns] = of_part, is_present
        if is_present.any():
            choice = columns[np.where(is_present, of_part, -np.inf).argmax()]
    return _Call(scores, choice, present)
