"""Where a review stands: its labels, its audits, and what is still to be asked."""

import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE, Label
from fewbeat.run.review.answers import Answer, apply_answers, still_standing, verdicts
from fewbeat.run.review.audit import AuditResult
from fewbeat.run.review.store import Saved
from fewbeat.run.review.targets import Target, pieces_of, target_of, unanswered
from fewbeat.run.run import Run

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Progress:
    taught: Run
    saved: Saved
    answers: list[Answer]
    labels: list[Label]  # what the model learns from
    audit_labels: list[Label]
    audits: list[AuditResult]
    classes: list[str]  # in the order of their first use, so that each keeps its key

    @classmethod
    def of(cls, taught: Run, saved: Saved) -> Self:
        answers = still_standing(taught, saved.answers)
        labelling = [answer for answer in answers if answer.kind == "label"]
        labels = apply_answers(taught, taught.labels, [answer for answer in labelling if answer.teaches])
        audit_labels = apply_answers(taught, [], [answer for answer in labelling if not answer.teaches])
        audits = [audit.result(verdicts(answers, label)) for label, audit in saved.audits.items()]
        names = dict.fromkeys(
            [*taught.model.classes, *(name for answer in labelling for name in answer.labels)]
        )
        return cls(
            taught, saved, answers, labels, audit_labels, audits, [name for name in names if name != NONE]
        )

    def spelling(self, typed: str) -> str:
        """A class's name as the labels file will be read: one that differs only in case is the same."""
        name = " ".join(unicodedata.normalize("NFC", typed).split())
        known = {own.casefold(): own for own in (*self.classes, NONE)}
        if name.casefold() not in known and not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise FewbeatError(f"Give the class a name of 1 to {_LONGEST_NAME} printable characters.")
        return known.get(name.casefold(), name)

    def first(self, priority: Floats, label: str | None = None) -> Target | None:
        """The head of a queue, which is for `label` if it has one. What was skipped comes last, in turn."""
        rejected = (answer for answer in self.answers if answer.kind == "reject" and label in answer.labels)
        audited = (answer for answer in self.answers if answer.audit and answer.kind != "skip")
        folder = self.taught.folder
        is_open = unanswered(folder, [*self.labels, *(answer.target for answer in (*rejected, *audited))])
        skipped_at = np.zeros(len(is_open), int)
        for answer in self.answers:
            if answer.kind == "skip":
                skipped_at[self.pieces(answer.target)] = answer.number
        if not is_open.any():
            return None
        pieces = np.flatnonzero(is_open & (skipped_at == skipped_at[is_open].min()))
        return target_of(folder, int(pieces[priority[pieces].argmax()]))

    def unaudited(self, label: str) -> list[Target]:
        answered, rows = verdicts(self.answers, label), self.taught.folder.row_of
        asked = self.saved.audits[label].asked if label in self.saved.audits else []
        return [target for target in asked if target not in answered and target.record in rows]

    def pieces(self, target: Target) -> slice:
        folder = self.taught.folder
        return pieces_of(folder, folder.row_of[target.record], target.start_s, target.end_s)
