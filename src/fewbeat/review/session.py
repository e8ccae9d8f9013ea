"""A review: answers go to disk at once, and the model follows in the background."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Literal, NamedTuple

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE
from fewbeat.io.output import REVIEW_FOLDER, whole_folder
from fewbeat.report import write_report
from fewbeat.review.ranking import Ranking
from fewbeat.run.estimates import read_estimates
from fewbeat.run.review.answers import Answer, Change, Rename
from fewbeat.run.review.audit import ROUND, Audit, AuditResult
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.reviewed import with_edits
from fewbeat.run.review.store import AUDIT_LABELS_FILE, LABELS_FILE, Saved, Store, read_saved
from fewbeat.run.review.targets import Target
from fewbeat.run.run import Run

EXPORT_FOLDER = "export"
_HEAD_START_S = 0.04  # for drawing the next ECG, which a fit would slow by holding the interpreter

# "reject" rules out the classes that it names, and "none" all that there are. "clear" takes a label away.
ReplyKind = Literal["label", "reject", "none", "skip", "clear"]


class Reply(NamedTuple):
    target: Target
    kind: ReplyKind
    labels: Sequence[str] = ()


class Session:
    """Safe to share between threads. `progress` and `ranking` are replaced, never changed."""

    def __init__(self, path: Path) -> None:
        self.path, self.taught = path.resolve(), Run.load(path)
        if self.taught.model.task == "number":
            raise FewbeatError(
                f"{path} predicts a number, and review is for classes. Its report says what to label next."
            )
        self.store = Store(self.path / REVIEW_FOLDER)
        self.progress = Progress(self.taught, read_saved(self.store.folder, self.taught.model.classes))
        self.version = 0  # counts changes, so that a page can tell a late reply from a new one
        self.notice = self.problem = ""  # what became of an edited file; why the model lags behind
        self.undone: list[list[Change]] = []
        self.reported: list[AuditResult] = []
        self._lock, self._worker = RLock(), ThreadPoolExecutor(1)
        self._take_edits()
        saved = replace(self.progress.saved, taught=self.progress.taught_hash())
        self._save(self.progress.after(saved), is_whole=True)
        self.ranking, self._learned = Ranking(self.taught), self.progress.after(Saved()).lesson
        self._refit()
        self._worker.submit(self._report_audits)

    def close(self) -> None:
        self._worker.shutdown()
        self.store.close()

    @property
    def is_fitting(self) -> bool:
        return not self.problem and self.progress.lesson != self._learned

    def settle(self) -> Ranking:
        """Wait until the model has every answer given so far."""
        self._take_edits()
        self._worker.submit(self._refit).result()
        return self.ranking

    def row(self, record: str) -> int:
        return self.taught.folder.row_of[record]

    def answer(self, *replies: Reply, audit: str | None = None, seen: int | None = None) -> list[Change]:
        """One step. `seen` is the number of the last that the page knew of when it showed these ECGs."""
        with self._lock:
            self._take_edits()
            step = [self._understand(reply, audit) for reply in replies]
            if seen is not None:
                _check_unanswered(step, [other for other in self.progress.answers if other.number > seen])
            return self._add(step)

    def rename(self, old: str, new: str | None) -> list[Change]:
        """To another class it is a merge, and to None a deletion."""
        with self._lock:
            self._take_edits()
            progress = self.progress
            if old not in progress.classes:
                raise FewbeatError(f"There is no class {old!r}.")
            if new is not None and (new := progress.spelling(new, but=old)) == NONE:
                raise FewbeatError("A class cannot be called none. Delete it, or relabel its ECGs.")
            return self._add([Rename(0, old, new, progress.taught_hash(old))])

    def undo(self, number: int) -> list[Change]:
        with self._lock:
            self._take_edits()
            saved = self.progress.saved
            if not (step := [change for change in self.progress.changes if change.number == number]):
                raise FewbeatError("That answer has been undone already.")
            self._commit(replace(saved, changes=[own for own in saved.changes if own.number != number]))
            self.undone.append(step)
            return step

    def redo(self) -> list[Change]:
        with self._lock:
            self._take_edits()
            if not (undone := self.undone):
                raise FewbeatError("There is nothing to redo.")
            step, self.undone = self._add(undone[-1]), undone[:-1]
            return step

    def start_audit(self, label: str) -> None:
        """Draw a sample for the model as it now stands or, if it has one, ask for more of that."""
        ranking = self.settle()
        if label not in ranking.classes:
            raise FewbeatError(f"The model has no class {label!r}. Label an example of it first.")
        with self._lock:
            saved, last = self.progress.saved, self.progress.audits.get(label)
            if (audit := saved.audits.get(label)) and audit.blank.model == ranking.mark:
                audit = replace(audit, planned=min(audit.planned + ROUND, len(audit.sample)))
            else:
                audit = Audit.draw(ranking.run, label, np.random.default_rng())
            is_over = last and last.is_finished and audit != saved.audits[label]
            finished = [*saved.finished, last] if last and is_over else saved.finished
            self._commit(replace(saved, audits=saved.audits | {label: audit}, finished=finished))

    def export(self) -> Path:
        """Write the model as it now stands, with its predictions and report, as a run of its own."""
        self.settle()
        return self._worker.submit(self._export).result()

    def _understand(self, reply: Reply, audit: str | None) -> Answer:
        progress, (target, kind, typed) = self.progress, reply
        audits = progress.saved.audits
        if audit is not None and (audit not in audits or target not in audits[audit].asked):
            raise FewbeatError(f"The audit of {audit} has changed. Reload the page.")
        if kind == "skip" or kind == "clear":
            return progress.answer(target, kind, audit=audit)
        names = [NONE] if kind == "none" else sorted({progress.spelling(name) for name in typed})
        if not names or (NONE in names and (len(names) > 1 or kind == "reject")):
            raise FewbeatError("Give one or more classes, or none alone.")
        if kind == "reject":
            return progress.answer(target, "label", (), names, audit)
        if names == [NONE] and not progress.classes:
            raise FewbeatError("There is no class yet. Name one with A, or skip with S.")
        if names == [NONE] and self.taught.model.closed:
            raise FewbeatError(
                "This run was taught with --closed, so every record has a class. Name a new one."
            )
        labels = [name for name in names if name != NONE]
        return progress.answer(target, "label", labels, progress.rivals(target, labels), audit)

    def _add(self, step: Sequence[Change]) -> list[Change]:
        self._commit(self.progress.saved.plus(list(step)))
        self.undone = []
        return self.progress.saved.changes[-len(step) :]

    def _commit(self, saved: Saved) -> None:
        self._save(self.progress.after(saved))
        self._worker.submit(self._refit_soon)
        self._worker.submit(self._report_audits)

    def _save(self, progress: Progress, is_whole: bool = False) -> None:
        """`self.progress` changes only once the disk has."""
        tables = {
            LABELS_FILE: (self.progress.table, progress.table),
            AUDIT_LABELS_FILE: (self.progress.audit_table, progress.audit_table),
        }
        changed = {
            name: new
            for name, (old, new) in tables.items()
            if new != old or (is_whole and (any(new) or (self.store.folder / name).exists()))
        }
        self.store.save(progress.saved, changed)
        self.progress, self.version = progress, self.version + 1

    def _take_edits(self) -> None:
        with self._lock:
            folder, saved = self.store.folder, self.progress.saved
            if edited := [
                name for name in (LABELS_FILE, AUDIT_LABELS_FILE) if saved.is_edited(folder / name)
            ]:
                progress, note = with_edits(self.progress, folder)
                if AUDIT_LABELS_FILE in edited:
                    note += f" The edits to {AUDIT_LABELS_FILE} are not used: change an audit in the history."
                kept = " and ".join(self.store.set_aside(name).name for name in edited)
                self.notice = f"{note} Your version is kept as {kept}.".strip()
                self._save(progress, is_whole=True)

    def _refit_soon(self) -> None:
        if self.is_fitting:
            time.sleep(_HEAD_START_S)
        self._refit()

    def _refit(self) -> None:
        progress = self.progress
        try:
            if progress.lesson != self._learned:
                self.ranking = Ranking(progress.learn(), self.ranking)
                self._learned = progress.lesson
            self.problem = ""
        except FewbeatError as error:
            self.problem = f"Your answers are saved, but the model cannot follow them. {error}"

    def _export(self) -> Path:
        if self.problem or not self.ranking.classes:
            raise FewbeatError(self.problem or "There is no model to export yet. Name a class first.")
        folder, run = self.store.folder / EXPORT_FOLDER, self.ranking.run
        evaluations = {own.model: own for own in read_estimates(self.path).evaluations}
        with whole_folder(folder, overwrite=True) as draft:
            run.write(draft)
            write_report(
                run, draft, evaluations.get(self.ranking.mark), self.progress.finished_audits, folder
            )
        return folder

    def _report_audits(self) -> None:
        """The run is read afresh, for it may have been taught again since the review began.

        The report of an explored run has no place for them.
        """
        if (audits := self.progress.finished_audits) != self.reported and self.taught.model.classes:
            try:
                write_report(Run.load(self.path), self.path, audits=audits)
                self.reported = audits
            except FewbeatError as error:
                self.notice = f"The audit is saved, but is not in the report. {error}"


def _check_unanswered(step: list[Answer], unseen: list[Answer]) -> None:
    for other in unseen:
        for answer in step:
            is_rival = other.audit == answer.audit and other.target.overlaps(answer.target)
            if is_rival and other.kind == answer.kind == "label" and other.labels != answer.labels:
                raise FewbeatError(
                    f"Another tab has labelled {other.target.record} {' and '.join(other.labels) or NONE}. "
                    "Answer again to change that."
                )
