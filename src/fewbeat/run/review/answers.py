"""A person's answers, and the labels that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from fewbeat.io.labels import Label
from fewbeat.run.patients import named_patients
from fewbeat.run.review.targets import Target
from fewbeat.run.run import Run

_SHORTEST_REMAINDER_S = 2.0

# "reject" is "not this class" in a closed run, where it is known to be some other and so teaches nothing.
Kind = Literal["label", "reject", "skip"]


class Answer(NamedTuple):
    number: int
    target: Target
    fingerprint: str  # of the record, in case the run is taught again on other files of the same names
    kind: Kind
    labels: tuple[str, ...]
    audit: str | None  # the class whose audit asked
    over: tuple[str, ...]  # what the run had been taught there

    @property
    def teaches(self) -> bool:
        """An audit's answers stay out of the model, which is thus still the one that was measured."""
        return self.kind == "label" and self.audit is None


def still_standing(run: Run, answers: Iterable[Answer]) -> list[Answer]:
    """Without those whose record has left the run, or that a label taught since has replaced."""
    rows, records, taught = run.folder.row_of, run.folder.records, _by_record(run.labels)

    def stands(answer: Answer) -> bool:
        row = rows.get(answer.target.record)
        if row is None or records[row].fingerprint != answer.fingerprint:
            return False
        return not answer.teaches or labels_on(taught[answer.target.record], answer.target) in (
            (),
            answer.over,
        )

    return list(filter(stands, answers))


def labels_on(labels: Iterable[Label], target: Target) -> tuple[str, ...]:
    return tuple(sorted({label.label for label in labels if target.overlaps(_target(label))}))


def apply_answers(run: Run, taught: Sequence[Label], answers: Iterable[Answer]) -> list[Label]:
    """The taught labels with each answer laid over them: the later word holds where two overlap."""
    patients = named_patients(run.labels, run.metadata)
    by_record = _by_record(taught)
    for answer in answers:
        record, start_s, end_s = answer.target
        duration_s = run.folder.records[run.folder.row_of[record]].duration_s
        kept = [part for label in by_record[record] for part in _outside(label, answer.target, duration_s)]
        by_record[record] = kept + [
            Label(record, name, patients.get(record), start_s, end_s) for name in answer.labels
        ]
    return [label for own in by_record.values() for label in own]


def verdicts(answers: Iterable[Answer], label: str) -> dict[Target, bool | None]:
    """Yes, no or skipped (None), for what the audits of a class have asked."""
    return {
        answer.target: None if answer.kind == "skip" else answer.kind == "label" and label in answer.labels
        for answer in answers
        if answer.audit == label
    }


def _outside(label: Label, target: Target, duration_s: float) -> Iterator[Label]:
    if target.start_s is None or target.end_s is None:
        return
    start_s, end_s = label.start_s or 0.0, label.end_s or duration_s
    if not target.overlaps(_target(label)):
        yield label
        return
    for first_s, last_s in ((start_s, target.start_s), (target.end_s, end_s)):
        if last_s - first_s >= _SHORTEST_REMAINDER_S:
            yield replace(label, start_s=first_s, end_s=last_s)


def _target(label: Label) -> Target:
    return Target(label.record, label.start_s, label.end_s)


def _by_record(labels: Iterable[Label]) -> defaultdict[str, list[Label]]:
    by_record = defaultdict(list)
    for label in labels:
        by_record[label.record].append(label)
    return by_record
