"""Where a review stands: its labels, its classes and its audits, and the run that follows from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE, match_class
from fewbeat.pipeline.featurize import Needs, complete
from fewbeat.pipeline.focus import EVERY_CLASS, Focus
from fewbeat.pipeline.labels import LabelSet, Verdict
from fewbeat.pipeline.model import Model, fit
from fewbeat.pipeline.tables import Table
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Units
from fewbeat.run.audit import Audit, AuditResult
from fewbeat.run.label_tables import label_table
from fewbeat.run.readers import Conflict
from fewbeat.run.review.carrying import taught_hash
from fewbeat.run.review.changes import Action, Answer, Change, Purpose, Rename, SetFocus
from fewbeat.run.review.ledger import Ledger
from fewbeat.run.review.store import AUDIT_LABELS_FILE, LABELS_FILE, Saved
from fewbeat.run.run import Run
from fewbeat.run.stopping import Effort, effort

_LONGEST_NAME = 100
_ROUNDING_S = 0.01


class AuditProgress(NamedTuple):
    audit: Audit
    result: AuditResult  # under the name that its class has now
    left: list[Target]  # to be answered


class Progress:
    """It follows from what the run was taught and what is saved, and does not change."""

    def __init__(self, run: Run, saved: Saved, as_taught: Ledger | None = None) -> None:
        self.dataset, self.taught, self.saved = run.dataset, run.taught, saved
        self._run = run
        self._answered: dict[tuple[type[Units], str], Bools] = {}
        self._as_taught = as_taught or Ledger(run.dataset, run.taught.labels)
        self.changes = list(filter(self._stands, saved.changes))
        self.answers = [change for change in self.changes if isinstance(change, Answer)]
        teaching = [change for change in self.changes if not _is_audit_answer(change)]
        self.ledger = self._as_taught.after(teaching)
        self.labels = self.ledger.labels()  # taught or answered, outside audits
        has_audit_answers = len(teaching) < len(self.changes)
        self.whole_ledger = self._as_taught.after(self.changes) if has_audit_answers else self.ledger
        self.decided = self.whole_ledger.labels() if has_audit_answers else self.labels
        # In the order of their first use, so that each keeps its key.
        self.classes = [name for name in self.whole_ledger.first_use if name in self.decided.counts]

    def after(self, saved: Saved) -> "Progress":
        return Progress(self._run, saved, self._as_taught)

    @cached_property
    def to_learn(self) -> LabelSet:
        """A class waits until it has an example with a usable signal."""
        usable: set[str] = set()
        for verdict in self.labels.verdicts:
            if not usable.issuperset(verdict.present) and self._is_usable(verdict.target):
                usable.update(verdict.present)
        return self.labels if len(usable) == len(self.labels.classes) else self.labels.limited_to(usable)

    @cached_property
    def focus(self) -> Focus:
        """As it was taught, but for the classes that have been given another. It follows a new name."""
        taught, chosen = self.taught.model.focus, dict[str, str]()
        for change in self.changes:
            if isinstance(change, SetFocus):
                chosen[change.name] = change.words
            elif isinstance(change, Rename) and change.new:
                taught = taught.renamed(change.old, change.new)
                if change.old in chosen:
                    chosen.setdefault(change.new, chosen.pop(change.old))
        if not chosen:
            return taught
        asked = [(name, tuple(words.split())) for name, words in chosen.items() if words]
        for name in self.classes:
            if name not in chosen:
                asked += [
                    (name, tuple(words)) for owner, words in taught.asked if owner in (EVERY_CLASS, name)
                ]
        return Focus(tuple(asked))

    @property
    def taught_focus(self) -> str:
        return "; ".join(" ".join(words) for _, words in self.taught.model.focus.asked)

    @cached_property
    def efforts(self) -> dict[str, dict[Purpose, Effort]]:
        """For each class that the guided path has asked about, and each step. Answers since taught count."""
        asked: dict[str, list[Answer]] = defaultdict(list)
        for change in self.saved.changes:
            if isinstance(change, Answer) and change.purpose and change.asked_about:
                if self._has_signal(change):
                    asked[change.asked_about].append(change)
            elif isinstance(change, Rename) and change.old in asked and self._stands(change):
                answers = asked.pop(change.old)
                if change.new:
                    asked[change.new] += answers
        return {name: _efforts(answers) for name, answers in asked.items()}

    def effort_on(self, name: str, purpose: Purpose) -> Effort:
        return self.efforts[name][purpose] if name in self.efforts else effort([])

    def answered(self, units: Units, name: str) -> Bools:
        """For each unit, whether a label or an answer says if it has a class."""
        if (type(units), name) not in self._answered:
            self._answered[type(units), name] = self._find_answered(units, name)
        return self._answered[type(units), name]

    def _find_answered(self, units: Units, name: str) -> Bools:
        whole_records = np.zeros(len(self.dataset.records), bool)
        in_stretches = np.zeros(len(units), bool)
        for verdict in self.decided.verdicts:
            row = self.dataset.row_of.get(verdict.target.record)
            if row is None or not verdict.speaks_of(name):
                continue
            if not verdict.target.is_whole:
                in_stretches[units.under(row, verdict.target)] = True
            elif not (verdict.present and units.is_tracked[row]):  # that would not say where in it
                whole_records[row] = True
        is_answered: Bools = in_stretches | whole_records[units.owner]
        return is_answered

    def is_learned_by(self, run: Run) -> bool:
        return self._is_taught_to(run.model, run.learned)

    def _is_taught_to(self, model: Model, labels: LabelSet) -> bool:
        of_windows = [name for name, kind in model.kinds.items() if kind == "window"]
        has_focus = all(model.focus.words(name) == self.focus.words(name) for name in of_windows)
        return has_focus and self.to_learn.is_met_by(labels)

    def learned_by(self, run: Run) -> Run:
        """The run with the model that the labels teach. Only new stretches or units need the ECG files."""
        if self.is_learned_by(run):
            return run
        if self._is_taught_to(self.taught.model, self.taught.labels):
            return replace(run, model=run.taught.model, learned=run.taught.labels)
        labels, focus = self.to_learn, self.focus.limited_to(self.to_learn.classes)
        dataset = complete(run.dataset, Needs(labels=labels, regions=focus.regions))
        model = fit(dataset, labels, closed=self.taught.model.closed, focus=focus)
        learned = replace(labels, kinds=model.kinds)
        return replace(run, dataset=dataset, model=model, learned=learned, origin=run.origin.revised())

    def deciding(self, run: Run) -> Run:
        """The run with every answer deciding its row, and with the audits."""
        audits = [*self.saved.finished, *(standing.result for standing in self.audits)]
        answers = {answer.target for answer in self.answers if answer.action == "label"}
        efforts = {name: [list(spent) for spent in steps.values()] for name, steps in self.efforts.items()}
        origin = run.origin._replace(
            answers=len(answers), lost_answers=self._count_lost(), efforts=efforts or None
        )
        if self.decided.is_met_by(run.decided) and (audits, origin) == (list(run.audits), run.origin):
            return run
        return replace(run, decided=self.decided, audits=audits, origin=origin)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The labels files, by name."""
        audit_numbers = {change.number for change in self.changes if _is_audit_answer(change)}
        audited = [verdict for verdict, number in self.whole_ledger if number in audit_numbers]
        audited = list(LabelSet(audited).limited_to(self.classes).verdicts)
        patients, closed = self.dataset.patient_names, self.taught.model.closed
        return {
            LABELS_FILE: label_table(self.labels.verdicts, self.labels, patients, closed),
            AUDIT_LABELS_FILE: label_table(audited, self.decided, patients, closed),
        }

    @cached_property
    def audits(self) -> list[AuditProgress]:
        """Every audit, in the order of `saved`."""
        return [self._follow(audit) for audit in self.saved.audits]

    def audit_of(self, label: str, model: Model | None = None) -> AuditProgress | None:
        """The latest of a class, or the one that describes the cohort of `model`."""
        for standing in reversed(self.audits):
            if standing.result.label == label and (model is None or standing.result.describes(model)):
                return standing
        return None

    @cached_property
    def conflicts_to_ask(self) -> list[Conflict]:
        """Those between the readers of the taught labels that have been neither answered nor skipped."""
        skipped = {answer.target for answer in self.answers if answer.action == "skip"}
        return [
            conflict
            for conflict in self.taught.readers.conflicts
            if conflict.target.record in self.dataset.row_of
            and conflict.target not in skipped
            and not any(entry.number for entry in self.whole_ledger.at(conflict.target))
        ]

    def spelling(self, typed: str, but: str | None = None) -> str:
        """A class's name as the labels file will be read: that of any class `but` one, if it is alike."""
        name = match_class(typed, [known for known in (*self.classes, NONE) if known != but])
        if name not in self.classes and not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise FewbeatError(f"Give the class a name of 1 to {_LONGEST_NAME} printable characters.")
        return name

    def new_answer(self, action: Action, verdict: Verdict, audit: str | None = None) -> Answer:
        """One that is yet to be numbered and saved."""
        target, present, absent = verdict
        info = self.dataset.records[self.dataset.row_of[target.record]]
        if target != Target(target.record):
            start_s, end_s = target.start_s or 0, target.end_s or 0
            if not 0 <= start_s < end_s <= info.duration_s + _ROUNDING_S:
                raise FewbeatError(
                    f"A stretch must lie within the {info.duration_s:g} s of {info.record}, start first."
                )
        return Answer(0, target, info.fingerprint, action, present, audit, self._taught_at(target), absent)

    def in_words(self, verdict: Verdict) -> str:
        """A closed run has no `none`."""
        if self.taught.model.closed and not verdict.present:
            return f"not {' or '.join(verdict.absent)}"
        return self.decided.in_words(verdict)

    def _follow(self, audit: Audit) -> AuditProgress:
        label, asked = audit.blank.label, set(audit.asked)
        verdicts: dict[Target, bool | None] = {}
        for change in self.changes:
            if change.number <= audit.after:
                continue
            if isinstance(change, Rename) and change.old == label:
                label = change.new or label
            elif isinstance(change, Answer) and change.audit and change.target in asked:
                if change.action == "clear":
                    verdicts.pop(change.target, None)
                elif change.action == "skip" and change.audit == label:
                    verdicts[change.target] = None
                elif change.verdict.speaks_of(label):  # even if another class's audit asked
                    verdicts[change.target] = label in change.present
        left = [
            target
            for target in audit.asked
            if target not in verdicts and target.record in self.dataset.row_of
        ]
        return AuditProgress(audit, audit.result(verdicts)._replace(label=label), left)

    def _taught_at(self, target: Target) -> tuple[str, ...]:
        entries = self._as_taught.at(target)
        return tuple(sorted({name for entry in entries for name in entry.verdict.present or [NONE]}))

    def _has_signal(self, answer: Answer) -> bool:
        row = self.dataset.row_of.get(answer.target.record)
        return row is not None and self.dataset.records[row].fingerprint == answer.fingerprint

    def _stands(self, change: Change) -> bool:
        """Not if its signal has left the run, or a label taught since has replaced it."""
        if isinstance(change, Rename):
            return taught_hash(self.taught.labels, change.old) in ("", change.over)
        if isinstance(change, Answer):
            taught = self._taught_at(change.target)
            # An audit still needs the answers that a new label only repeats.
            is_repeated = change.audit is not None and taught == (change.present or (NONE,))
            return self._has_signal(change) and (taught in ((), change.over) or is_repeated)
        if isinstance(change, SetFocus):
            return self.taught_focus in ("", change.over)
        return True

    def _count_lost(self) -> int:
        answers = (change for change in self.saved.changes if isinstance(change, Answer))
        return len(
            {answer.target for answer in answers if answer.action == "label" and not self._has_signal(answer)}
        )

    def _is_usable(self, target: Target) -> bool:
        if (row := self.dataset.row_of.get(target.record)) is None:
            return False
        units = self.dataset.units
        covered = units.under(row, target)
        return bool(units.usable[covered].any() if len(covered) else units.has_signal[row])


def _efforts(answers: Sequence[Answer]) -> dict[Purpose, Effort]:
    return {
        purpose: effort([bool(answer.surprise) for answer in answers if answer.purpose == purpose])
        for purpose in get_args(Purpose)
    }


def _is_audit_answer(change: Change) -> bool:
    return isinstance(change, Answer) and change.audit is not None


def count_answers(changes: Sequence[Change]) -> int:
    return len({change.target for change in changes if isinstance(change, Answer)})
