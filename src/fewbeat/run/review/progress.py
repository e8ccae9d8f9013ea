"""Where a review stands: its labels, its classes and its audits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE, Label, match_class
from fewbeat.run.events.beat_classes import brief_classes
from fewbeat.run.patients import named_patients
from fewbeat.run.review.answers import Answer, Change, Entry, Kind, Ledger, Rename, verdicts
from fewbeat.run.review.audit import AuditResult
from fewbeat.run.review.labels_file import LabelTable
from fewbeat.run.review.store import Saved
from fewbeat.run.review.targets import Target, pieces_of
from fewbeat.run.run import Run

_LONGEST_NAME = 100


class Progress:
    """It follows from the run and what is saved, and does not change."""

    def __init__(self, taught: Run, saved: Saved, as_taught: Ledger | None = None) -> None:
        self.taught, self.saved = taught, saved
        self._taught = as_taught or Ledger(taught.folder, taught.labels, taught.rejections)
        self.changes = list(filter(self._stands, saved.changes))
        self.answers = [change for change in self.changes if isinstance(change, Answer)]
        self.ledger, audited = self._taught.copy(), Ledger(taught.folder)
        for change in self.changes:
            if isinstance(change, Rename) or change.audit is None:
                self.ledger.apply(change)
            if isinstance(change, Rename) or change.audit is not None:
                audited.apply(change)
        positive = self._table(entry for ledger in (self.ledger, audited) for entry in ledger if entry.labels)
        used = {label.label for label in positive.labels}
        # In the order of their first use, so that each keeps its key.
        self.classes = [name for name in self.ledger.first_use | audited.first_use if name in used]
        self._brief = brief_classes(positive.labels)
        self.table, self.audit_table = self._table(self.ledger), self._table(audited)

    def after(self, saved: Saved) -> "Progress":
        return Progress(self.taught, saved, self._taught)

    @cached_property
    def lesson(self) -> LabelTable:
        """What the model learns from. A class waits until it has an example with a usable signal."""
        taught = LabelTable(self.taught.labels, self.taught.rejections)
        sides = zip(self.table, taught, strict=True)
        if all(len(now) <= len(then) and _meaning(now) == _meaning(then) for now, then in sides):
            return taught
        usable = {NONE}
        for label in self.table.labels:
            if label.label not in usable and self._is_usable(label):
                usable.add(label.label)
        return LabelTable(*([own for own in side if own.label in usable] for side in self.table))

    def learn(self) -> Run:
        """The run with the answers learned. A class that was renamed keeps its focus."""
        if self.lesson.labels is self.taught.labels:
            return self.taught
        run = self.taught
        for change in self.changes:
            if isinstance(change, Rename) and change.new and (focus := run.model.focus):
                asked = [(change.new if name == change.old else name, words) for name, words in focus.asked]
                run = replace(run, model=replace(run.model, focus=replace(focus, asked=asked)))
        return run.relearn(self.lesson.labels, rejections=self.lesson.rejections)

    @cached_property
    def audits(self) -> dict[str, AuditResult]:
        """The latest of each class."""
        return {name: audit.result(verdicts(self.answers, name)) for name, audit in self.saved.audits.items()}

    @property
    def finished_audits(self) -> list[AuditResult]:
        return [*self.saved.finished, *(result for result in self.audits.values() if result.is_finished)]

    def unaudited(self, label: str) -> list[Target]:
        answered, rows = verdicts(self.answers, label), self.taught.folder.row_of
        asked = self.saved.audits[label].asked if label in self.saved.audits else []
        return [target for target in asked if target not in answered and target.record in rows]

    def spelling(self, typed: str, but: str | None = None) -> str:
        """A class's name as the labels file will be read: that of any class `but` one, if it is alike."""
        name = match_class(typed, [own for own in (*self.classes, NONE) if own != but])
        if name not in self.classes and not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise FewbeatError(f"Give the class a name of 1 to {_LONGEST_NAME} printable characters.")
        return name

    def answer(
        self,
        target: Target,
        kind: Kind,
        labels: Sequence[str] = (),
        ruled_out: Sequence[str] = (),
        audit: str | None = None,
    ) -> Answer:
        """One that is yet to be numbered and saved."""
        info = self.taught.folder.records[self.taught.folder.row_of[target.record]]
        if (
            target[1:] != (None, None)
            and not 0 <= (target.start_s or 0) < (target.end_s or 0) <= info.duration_s + 0.01
        ):
            raise FewbeatError(
                f"A stretch must lie within the {info.duration_s:g} s of {info.record}, start first."
            )
        return Answer(
            0, target, info.fingerprint, kind, tuple(labels), audit, self.taught_at(target), tuple(ruled_out)
        )

    def rivals(self, target: Target, labels: Sequence[str] = ()) -> tuple[str, ...]:
        """What an answer rules out. A beat says nothing of a rhythm, nor a rhythm of its beats."""
        kinds = {name in self._brief if name in self.classes else target.is_brief for name in labels}
        kinds = kinds or ({True} if target.is_brief and self._brief else {True, False})
        return tuple(name for name in self.classes if name not in labels and (name in self._brief) in kinds)

    def is_none(self, entry: Entry | Answer) -> bool:
        return (
            not entry.labels
            and not self.taught.model.closed
            and {*self.rivals(entry.target)} <= {*entry.ruled_out}
        )

    def taught_at(self, target: Target) -> tuple[str, ...]:
        return tuple(sorted({name for entry in self._taught.at(target) for name in entry.labels or [NONE]}))

    def taught_hash(self, name: str | None = None) -> str:
        """Of the taught labels of one class, or of all. Empty if there are none."""
        own = sorted(repr(entry[:2]) for entry in self._taught if name is None or name in entry.labels)
        return sha256(repr(own).encode()).hexdigest()[:16] if own else ""

    def _stands(self, change: Change) -> bool:
        """Not if its record has left the run, or a label taught since has replaced it."""
        if isinstance(change, Rename):
            return self.taught_hash(change.old) in ("", change.over)
        folder = self.taught.folder
        row = folder.row_of.get(change.target.record)
        if row is None or folder.records[row].fingerprint != change.fingerprint:
            return False
        return change.audit is not None or self.taught_at(change.target) in ((), change.over)

    def _is_usable(self, label: Label) -> bool:
        folder = self.taught.folder
        row = folder.row_of.get(label.record)
        return row is not None and bool(
            folder.usable[pieces_of(folder, row, label.start_s, label.end_s)].any()
        )

    def _table(self, entries: Iterable[Entry]) -> LabelTable:
        table = LabelTable([], [])
        for entry in entries:
            if entry.labels or self.is_none(entry):
                table.labels.extend(self._rows(entry, entry.labels or [NONE]))
            else:
                table.rejections.extend(
                    self._rows(entry, [own for own in entry.ruled_out if own in self.classes])
                )
        return table

    def _rows(self, entry: Entry, names: Sequence[str]) -> Iterator[Label]:
        record, start_s, end_s = entry.target
        patient = self._patients.get(record)
        return (Label(record, name, patient, start_s, end_s, asked=entry.number > 0) for name in names)

    @cached_property
    def _patients(self) -> dict[str, str]:
        return named_patients(self.taught.labels, self.taught.metadata)


def _meaning(labels: list[Label]) -> set[tuple[object, ...]]:
    return {(own.record, own.label, own.start_s, own.end_s) for own in labels}
