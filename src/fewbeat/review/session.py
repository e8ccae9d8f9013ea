"""A review: answers go to disk at once, and the model follows in the background."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import RLock

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE
from fewbeat.io.output import REVIEW_FOLDER, whole_folder
from fewbeat.report import write_report
from fewbeat.review.ranking import Ranking
from fewbeat.run.review.answers import Answer, Kind, labels_on
from fewbeat.run.review.audit import ROUND, Audit
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.store import AUDIT_LABELS_FILE, LABELS_FILE, Saved, Store
from fewbeat.run.review.targets import Target
from fewbeat.run.run import Run

EXPORT_FOLDER = "export"
_HEAD_START_S = 0.08  # for drawing the next ECG, which a fit would slow by holding the interpreter


class Session:
    """Safe to share between threads. `progress` and `ranking` are replaced, never changed."""

    def __init__(self, path: Path) -> None:
        self.path, self.taught = path.resolve(), Run.load(path)
        if not self.taught.model.classes:
            raise FewbeatError(
                f"{path} predicts a number, and review is for classes. Its report says what to label next."
            )
        self.store = Store(self.path / REVIEW_FOLDER)
        self.progress, self.ranking = Progress.of(self.taught, self.store.saved), Ranking.of(self.taught)
        self.problem = ""  # why the model lags behind the answers
        self._lock, self._worker = RLock(), ThreadPoolExecutor(1)
        self._reported: object = []
        tables = {LABELS_FILE: self.progress.labels, AUDIT_LABELS_FILE: self.progress.audit_labels}
        self.store.save(self.store.saved, {name: labels for name, labels in tables.items() if labels})
        self._refit()

    def close(self) -> None:
        self._worker.shutdown()
        try:
            self._report_audits()
        finally:
            self.store.close()

    @property
    def is_fitting(self) -> bool:
        return not self.problem and set(self.progress.labels) != set(self.ranking.run.labels)

    def settle(self) -> Ranking:
        """Wait until the model has every answer given so far."""
        self._worker.submit(self._refit).result()
        return self.ranking

    def row(self, record: str) -> int:
        return self.taught.folder.row_of[record]

    def answer(
        self,
        target: Target,
        kind: Kind,
        labels: Sequence[str] = (),
        audit: str | None = None,
        seen: int | None = None,
    ) -> Answer:
        """`seen` is the number of the last answer that the page knew of when it showed the ECG."""
        info = self.taught.folder.records[self.row(target.record)]
        if (
            target[1:] != (None, None)
            and not 0 <= (target.start_s or 0) < (target.end_s or 0) <= info.duration_s + 0.01
        ):
            raise FewbeatError(
                f"A stretch must lie within the {info.duration_s:g} s of {info.record}, start first."
            )
        with self._lock:
            saved, names = self.store.saved, () if kind == "skip" else self._names(labels)
            if audit is not None and (audit not in saved.audits or target not in saved.audits[audit].asked):
                raise FewbeatError(f"The audit of {audit} has changed. Reload the page.")
            over = labels_on(self.taught.labels, target)
            answer = Answer(saved.last_number + 1, target, info.fingerprint, kind, names, audit, over)
            if seen is not None:
                _check_unanswered(answer, [other for other in self.progress.answers if other.number > seen])
            self._commit(replace(saved, answers=[*saved.answers, answer], last_number=answer.number))
        return answer

    def undo(self, number: int) -> Answer:
        with self._lock:
            saved = self.store.saved
            undone = next((answer for answer in self.progress.answers if answer.number == number), None)
            if undone is None:
                raise FewbeatError("That answer has been undone already.")
            self._commit(replace(saved, answers=[answer for answer in saved.answers if answer != undone]))
        return undone

    def start_audit(self, label: str) -> None:
        """Draw a sample for the model as it now stands or, if it has one, ask for more of that."""
        ranking = self.settle()
        if label not in ranking.run.model.classes:
            raise FewbeatError(f"The model has no class {label!r}. Label an example of it first.")
        with self._lock:
            saved = self.store.saved
            if (audit := saved.audits.get(label)) and audit.blank.model == ranking.mark:
                audit = replace(audit, planned=min(audit.planned + ROUND, len(audit.sample)))
            else:
                audit = Audit.draw(ranking.run, label, np.random.default_rng())
            self._commit(replace(saved, audits=saved.audits | {label: audit}))

    def export(self) -> Path:
        """Write the model as it now stands, with its predictions and report, as a run of its own."""
        self._worker.submit(self._export).result()
        return self.store.folder / EXPORT_FOLDER

    def _names(self, labels: Sequence[str]) -> tuple[str, ...]:
        names = tuple(sorted({self.progress.spelling(label) for label in labels}))
        if not names or (NONE in names and len(names) > 1):
            raise FewbeatError("Give one or more classes, or none alone.")
        if NONE in names and self.taught.model.closed:
            raise FewbeatError(
                "This run was taught with --closed, so every record has a class. Name a new one."
            )
        return names

    def _commit(self, saved: Saved) -> None:
        before, after = self.progress, Progress.of(self.taught, saved)
        tables = {
            LABELS_FILE: (before.labels, after.labels),
            AUDIT_LABELS_FILE: (before.audit_labels, after.audit_labels),
        }
        self.store.save(saved, {name: new for name, (old, new) in tables.items() if new != old})
        self.progress = after
        self._worker.submit(self._refit_soon)
        if after.audits != before.audits and not any(map(after.unaudited, saved.audits)):
            self._worker.submit(self._report_audits)

    def _refit_soon(self) -> None:
        if self.is_fitting:
            time.sleep(_HEAD_START_S)
        self._refit()

    def _refit(self) -> None:
        labels = self.progress.labels
        try:
            if set(labels) != set(self.ranking.run.labels):
                is_as_taught = set(labels) == set(self.taught.labels)
                self.ranking = Ranking.of(self.taught if is_as_taught else self.taught.relearn(labels))
            self.problem = ""
        except FewbeatError as error:
            self.problem = f"Your answers are saved, but the model cannot follow them. {error}"

    def _export(self) -> None:
        self._refit()
        if self.problem:
            raise FewbeatError(self.problem)
        with whole_folder(self.store.folder / EXPORT_FOLDER, overwrite=True) as draft:
            self.ranking.run.write(draft)
            write_report(
                self.ranking.run,
                draft,
                audits=self.progress.audits,
                earlier=self.store.folder / EXPORT_FOLDER,
            )
        self._report_audits()

    def _report_audits(self) -> None:
        """The run is read afresh, for it may have been taught again since the review began."""
        if (audits := self.progress.audits) != self._reported:
            write_report(Run.load(self.path), self.path, audits=audits)
            self._reported = audits


def _check_unanswered(answer: Answer, unseen: list[Answer]) -> None:
    for other in unseen:
        is_rival = (
            other.kind == "label" and other.audit == answer.audit and other.target.overlaps(answer.target)
        )
        if is_rival and answer.kind != "skip" and other.labels != answer.labels:
            raise FewbeatError(
                f"Another tab has labelled this {' and '.join(other.labels)}. Answer again to change that."
            )
