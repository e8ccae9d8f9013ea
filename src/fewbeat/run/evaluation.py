"""Scoring a run against labels that it was not taught with."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import (
    average_precision,
    bootstrap_interval,
    patient_weights,
    weighted_mean,
)
from fewbeat.heads.classifier import NO_CLASS
from fewbeat.io.folder.scan import PathLike
from fewbeat.io.labels import NONE, Label, class_key, read_labels
from fewbeat.run.events.beat_classes import labels_for
from fewbeat.run.examples import beats_in
from fewbeat.run.model import as_number
from fewbeat.run.patients import named_patients, patient_groups
from fewbeat.run.review.reviewed import load_reviewed
from fewbeat.run.run import Run
from fewbeat.run.tables import Table

if TYPE_CHECKING:
    import pandas as pd

_Z = 1.96
_MOST_NAMED = 30


class Metric(NamedTuple):
    """With its 95% interval, and what guessing would give."""

    label: str  # a class, or "all"
    metric: str
    value: float
    low: float
    high: float
    baseline: float
    records: int


@dataclass(frozen=True)
class Evaluation:
    """Metrics with 95% intervals, which treat patients, not records, as independent."""

    figures: list[Metric]
    scored: int
    left_out: dict[str, int]  # reason: labels
    model: str = ""  # the mark of the model that was scored
    notes: list[str] = field(default_factory=list)  # how the labels were read, and what they cannot show

    def __getitem__(self, metric: str) -> float:
        """One of the overall figures, such as evaluation["balanced_accuracy"]."""
        return {figure.metric: figure.value for figure in self.figures if figure.label == "all"}[metric]

    def frame(self) -> "pd.DataFrame":
        """A row for each metric, overall and of each class."""
        return self.table().frame()

    def table(self) -> Table:
        return Table(list(Metric._fields), self.figures)


def evaluate(run: Run | PathLike, labels: Any, *, as_taught: bool = False) -> Evaluation:
    """Score a run's predictions for its own folder. Records of an example's patient are left out.

    Args:
        run: What `teach` returned, or a run's folder.
        labels: True labels, in any form that `teach` takes.
        as_taught: Leave out what a review has added to a saved run.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 8 + ["sinus"] * 32
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> run = fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})
        >>> truth = {f"r{n}": "flutter" if n < 8 else "none" for n in range(40)}
        >>> fewbeat.evaluate(run, truth)["accuracy"] > 0.9
        True
    """
    run = run if isinstance(run, Run) else load_reviewed(Path(run), as_taught).run
    run.model.require_taught()
    files = {info.record: Path(info.path) for info in run.folder.records}
    classes = run.findings.predictions.classes
    known = read_labels(labels, {item.record: item.path for item in run.folder.skipped} | files, classes)
    doubtful = _doubtful_names({label.label for label in known}, classes)
    patients = patient_groups(run.folder.records, named_patients([*run.labels, *known], run.metadata))
    is_taught = np.isin(patients, patients[run.taught_rows])
    notes = []
    if run.parts[-1].folder.of_beats and all(
        is_taught[run.folder.row_of.get(each.record, 0)] for each in known
    ):
        known, is_taught = _other_beats(run, known), np.zeros_like(is_taught)
        notes.append("These are other beats of the examples' own patients. Expect less on new patients.")
    cases: dict[tuple[int, float | None, float | None], set[str]] = defaultdict(set)
    left_out: dict[str, int] = defaultdict(int)
    for label in known:
        if reason := _why_left_out(label, run, is_taught, doubtful):
            left_out[reason] += 1
        else:
            cases[run.folder.row_of[label.record], label.start_s, label.end_s].add(label.label)
    if not cases:
        causes = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        raise FewbeatError(f"No label can be used ({causes}). Give labels of records that were not examples.")
    scores, choice, present = map(np.array, zip(*(_prediction(run, *case) for case in cases), strict=True))
    weights = patient_weights(patients[[row for row, _, _ in cases]])
    truths = list(cases.values())
    if not classes:
        return Evaluation(
            list(_number_figures(run, scores[:, 0], truths, weights)), len(cases), dict(left_out)
        )
    truth = np.array([[name in own for name in classes] for own in truths])
    truth = np.c_[truth, ~truth.any(axis=1)]  # a class that was not taught counts as none
    is_whole = len({row for row, _, _ in cases}) == (~is_taught).sum() and all(s is None for _, s, _ in cases)
    # An open search is wrong mostly on records of no class, so finds alone cannot show how often.
    has_negatives = run.model.closed or is_whole or bool(truth[:, -1].any())
    figures = [
        *_overall_figures(truth, choice, weights),
        *_class_figures(classes, truth, scores, present, weights, has_negatives),
    ]
    return Evaluation(
        figures, len(cases), dict(left_out), notes=[*notes, *_notes(classes, truths, has_negatives)]
    )


def _other_beats(run: Run, labels: Sequence[Label]) -> list[Label]:
    """The labelled stretches that are not about classes of windows, and hold no beat that was taught."""
    folder = run.parts[-1].folder

    def beats(label: Label) -> set[int]:
        row = folder.row_of.get(label.record)
        return set() if row is None else set(beats_in(folder, row, label.start_s, label.end_s).tolist())

    taught = set().union(*map(beats, labels_for(run.labels, run.parts[-1].model.classes, of_beats=True)))
    of_windows = run.model.classes if run.beats else []
    return [label for label in labels if label.label not in of_windows and not beats(label) & taught]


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


def _notes(classes: Sequence[str], truths: Sequence[set[str]], has_negatives: bool) -> Iterator[str]:
    counts = Counter(name for own in truths for name in sorted(own))
    if others := [f"{name} ({n:,})" for name, n in counts.most_common() if name not in (NONE, *classes)]:
        more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        yield f"Counted as none, since they were not taught: {', '.join(others[:_MOST_NAMED])}{more}."
    if missing := [name for name in classes if not counts[name]]:
        yield f"No label is {' or '.join(missing)}, so its sensitivity and precision are unknown."
    if not has_negatives or len(truths) in (counts[name] for name in classes):
        yield "The labels hold no negatives, so precision and specificity are unknown. Label others too."


def _why_left_out(label: Label, run: Run, is_taught: Bools, doubtful: dict[str, str]) -> str | None:
    if (row := run.folder.row_of.get(label.record)) is None:
        return "of files that were skipped"
    if is_taught[row]:
        return "of examples or their patients"
    if label.label in doubtful:
        return f"of {label.label}, which may mean {doubtful[label.label]}: rename them to that or to none"
    if run.model.closed and label.label not in run.findings.predictions.classes:
        return "of classes that this closed run was not taught"
    return None


def _prediction(run: Run, row: int, start_s: float | None, end_s: float | None) -> tuple[Floats, int, Bools]:
    """Scores, class and each yes or no. In a stretch, a class of beats comes before one of windows."""
    if start_s is None or end_s is None:
        found = run.findings.predictions
        return found.scores[row], found.choice[row], found.present[row]
    judge = _of_beats if run.folder.of_beats else _of_windows
    scores, choice, present = judge(run, row, start_s, end_s)
    if run.beats:
        more, own, is_present = _of_beats(run.beats, row, start_s, end_s)
        return (
            np.r_[scores, more],
            len(scores) + own if is_present.any() else choice,
            np.r_[present, is_present],
        )
    return scores, choice, present


def _of_beats(run: Run, row: int, start_s: float, end_s: float) -> tuple[Floats, int, Bools]:
    """A stretch has a class if one of its beats has, and the score of its best."""
    found, beats = run.predictions, beats_in(run.folder, row, start_s, end_s)
    scores = found.piece_scores[beats].max(axis=0, initial=-np.inf)
    present = np.asarray(found.called[beats].any(axis=0))
    return scores, int(np.where(present, scores, -np.inf).argmax()) if present.any() else NO_CLASS, present


def _of_windows(run: Run, row: int, start_s: float, end_s: float) -> tuple[Floats, int, Bools]:
    """A stretch gets the mean score of its usable windows."""
    found, pieces = run.predictions, run.folder.pieces(row)
    spans, usable = run.folder.spans[pieces], run.folder.usable[pieces]
    overlap = (np.minimum(spans[:, 1], end_s) - np.maximum(spans[:, 0], start_s)).clip(0) * usable
    scores = np.full(found.scores.shape[1], np.nan)
    if overlap.any():
        scores = overlap[overlap > 0] @ found.piece_scores[pieces][overlap > 0] / overlap.sum()
    choice = run.model.decide(scores[None])[0][0]
    return scores, choice, (scores > 0) | (np.arange(len(scores)) == choice)


def _overall_figures(truth: Bools, choice: Ints, weights: Floats) -> Iterator[Metric]:
    """Of the column `label`."""
    called = np.eye(truth.shape[1], dtype=bool)[choice]
    right = np.asarray((truth & called).any(axis=1))
    seen = [column for column in range(truth.shape[1]) if truth[:, column].any()]
    recalls = [_share(weights, right, truth[:, column]) for column in seen]
    everyone = np.ones(len(right), np.bool_)
    yield _proportion("all", "accuracy", weights, right, everyone, truth.mean(axis=0).max())
    if len(seen) < 2:
        return
    each = [_proportion("", "", weights, right, truth[:, column], 0) for column in seen]
    balanced = _figure("all", "balanced_accuracy", np.mean(recalls, axis=0), 1 / len(seen), len(right))
    doubt = np.sqrt(sum(((f.high - f.low) / 2) ** 2 for f in each)) / len(seen)
    yield balanced._replace(
        low=max(0.0, min(balanced.low, balanced.value - doubt)),
        high=min(1.0, max(balanced.high, balanced.value + doubt)),
    )


def _class_figures(
    classes: Sequence[str], truth: Bools, scores: Floats, present: Bools, weights: Floats, has_negatives: bool
) -> Iterator[Metric]:
    """Of the columns `is_<class>`. Each needs labelled cases, labelled others or both."""
    called = np.c_[present, ~present.any(axis=1)]
    for column, name in enumerate([*classes, NONE]):
        own, said = truth[:, column], called[:, column]
        has_others = has_negatives and not own.all()
        if own.any():
            yield _proportion(name, "sensitivity", weights, said, own, said.mean())
        if own.any() and has_others and said.any():
            yield _proportion(name, "precision", weights, own, said, own.mean())
        if name != NONE and has_others:
            yield _proportion(name, "specificity", weights, ~said, ~own, 1 - said.mean())
        if name != NONE and own.any() and has_others:
            precision = average_precision(scores[:, column], own, weights)
            yield _widened(_figure(name, "average_precision", precision, own.mean(), int(own.sum())))


def _number_figures(
    run: Run, guesses: Floats, truths: Sequence[set[str]], weights: Floats
) -> Iterator[Metric]:
    values = np.array([as_number(min(own)) if len(own) == 1 else np.nan for own in truths])
    if not np.isfinite(values).all():
        wrong = " and ".join(sorted(truths[int(np.isfinite(values).argmin())]))
        raise FewbeatError(
            f"This run predicts one number a record, but a record is labelled {wrong}. Correct it."
        )
    taught_mean = np.mean([as_number(item.labels[0]) for item in run.examples.items])
    errors = np.nan_to_num(guesses, nan=float(taught_mean)) - values  # an unusable signal gets the mean

    mean = partial(weighted_mean, weights=weights)
    yield _figure("all", "mae", mean(np.abs(errors)), np.abs(values - taught_mean).mean(), len(values))
    if values.var() > 0:
        centred = values - values.mean()
        r2 = 1 - mean(errors**2) / (mean(centred**2) - mean(centred) ** 2)
        yield _figure("all", "r2", r2, 1 - np.square(values - taught_mean).mean() / values.var(), len(values))


def _share(weights: Floats, hits: Bools, among: Bools) -> Floats:
    return np.asarray(weights[:, hits & among].sum(axis=1) / weights[:, among].sum(axis=1))


def _proportion(
    label: str, metric: str, weights: Floats, hits: Bools, among: Bools, baseline: float
) -> Metric:
    return _widened(_figure(label, metric, _share(weights, hits, among), baseline, int(among.sum())))


def _widened(figure: Metric) -> Metric:
    """No narrower than Wilson's interval, because resampling sees no doubt in ten right out of ten."""
    count = figure.records
    centre = (figure.value + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = (
        _Z
        * np.sqrt(abs(figure.value * (1 - figure.value)) / count + _Z**2 / (4 * count**2))
        / (1 + _Z**2 / count)
    )
    return figure._replace(
        low=max(0.0, min(figure.low, float(centre - half))),
        high=min(1.0, max(figure.high, float(centre + half))),
    )


def _figure(label: str, metric: str, replicates: Floats, baseline: float, records: int) -> Metric:
    return Metric(label, metric, *bootstrap_interval(replicates), float(baseline), records)
