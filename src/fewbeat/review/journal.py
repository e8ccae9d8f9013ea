"""The answers of a review. Each is on disk before it is confirmed."""

from collections.abc import Sequence
from dataclasses import replace
from threading import RLock

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE
from fewbeat.io.output import REVIEW_FOLDER
from fewbeat.pipeline.model import Model
from fewbeat.run.audit import ROUND, Audit
from fewbeat.run.review.carrying import taught_hash
from fewbeat.run.review.changes import Change, Rename, SetKind
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.reviewed import read_progress, with_edits
from fewbeat.run.review.store import AUDIT_LABELS_FILE, LABELS_FILE, Saved, Store
from fewbeat.run.run import Run


class Journal:
    """Safe to share between threads: `progress` is replaced, never changed. An unsaved run has no store."""

    def __init__(self, run: Run) -> None:
        self.store = Store(run.folder / REVIEW_FOLDER) if run.folder else None
        self.lock = RLock()
        self.version = 0  # counts changes, so that a page can tell a late reply from a new one
        self.notice = ""  # what became of an edited file
        self.undone: list[list[Change]] = []
        try:
            self.progress = read_progress(run, run.folder) if run.folder else Progress(run, Saved())
            self.take_edits()
            saved = replace(self.progress.saved, taught=taught_hash(run.taught.labels))
            self._save(self.progress.after(saved), is_whole=True)
        except FewbeatError:
            self.close()
            raise

    def close(self) -> None:
        if self.store:
            self.store.close()

    def add(self, step: Sequence[Change]) -> list[Change]:
        """One step, which comes back numbered."""
        with self.lock:
            self._commit(self.progress.saved.plus(list(step)))
            self.undone = []
            return self.progress.saved.changes[-len(step) :]

    def rename(self, old: str, new: str | None) -> list[Change]:
        """To another class it is a merge, and to None a deletion."""
        with self.lock:
            progress = self.take_edits()
            if old not in progress.classes:
                raise FewbeatError(f"There is no class {old!r}.")
            new = None if new is None else progress.spelling(new, but=old)
            if new == NONE:
                raise FewbeatError("A class cannot be called none. Delete it, or relabel its ECGs.")
            return self.add([Rename(0, old, new, taught_hash(progress.taught.labels, old))])

    def undo(self, number: int) -> list[Change]:
        with self.lock:
            progress = self.take_edits()
            step = [change for change in progress.changes if change.number == number]
            if not step:
                raise FewbeatError("That answer has been undone already.")
            kept = [change for change in progress.saved.changes if change.number != number]
            self._commit(replace(progress.saved, changes=kept))
            self.undone.append(step)
            return step

    def redo(self) -> list[Change]:
        with self.lock:
            self.take_edits()
            if not self.undone:
                raise FewbeatError("There is nothing to redo.")
            *earlier, last = self.undone
            step = self.add(last)
            self.undone = earlier
            return step

    def keep_kinds(self, model: Model) -> None:
        """A new class keeps the kind of its first fit. That is part of the step which named it."""
        with self.lock:
            ledger, saved = self.progress.ledger, self.progress.saved
            kinds = [
                SetKind(ledger.first_use[name], name, kind)
                for name, kind in model.kinds.items()
                if name in ledger.first_use and name not in ledger.kinds
            ]
            if kinds:
                changes = sorted([*saved.changes, *kinds], key=lambda change: change.number)
                self._commit(replace(saved, changes=changes))

    def start_audit(self, run: Run, label: str) -> None:
        """Draw a sample for the run's model, go on with the one that it has, or add a round to that."""
        with self.lock:
            saved, standing = self.progress.saved, self.progress.audit_of(label, run.model)
            others = [audit for audit in saved.audits if not standing or audit is not standing.audit]
            if standing is None:
                audit = Audit.draw(run.predictions, label, len(run.learned), saved.last_number)
            elif standing.left:
                audit = standing.audit
            else:
                planned = min(standing.audit.planned + ROUND, len(standing.audit.sample))
                audit = replace(standing.audit, planned=planned)
            self._commit(replace(saved, audits=[*others, audit]))

    def take_edits(self) -> Progress:
        """Take in a labels file that was edited by hand, and set the user's version aside."""
        with self.lock:
            if self.store is None:
                return self.progress
            folder, saved = self.store.folder, self.progress.saved
            edited = [name for name in (LABELS_FILE, AUDIT_LABELS_FILE) if saved.is_edited(folder / name)]
            if edited:
                progress, note = with_edits(self.progress, folder)
                if AUDIT_LABELS_FILE in edited:
                    note += f" The edits to {AUDIT_LABELS_FILE} are not used: change an audit in the history."
                kept = " and ".join(self.store.set_aside(name).name for name in edited)
                self.notice = f"{note} Your version is kept as {kept}.".strip()
                self._save(progress, is_whole=True)
            return self.progress

    def _commit(self, saved: Saved) -> None:
        self._save(self.progress.after(saved))

    def _save(self, progress: Progress, is_whole: bool = False) -> None:
        """`self.progress` changes only once the disk has."""
        if store := self.store:
            changed = {
                name: table
                for name, table in progress.tables.items()
                if table != self.progress.tables[name]
                or (is_whole and (table.rows or (store.folder / name).exists()))
            }
            store.save(progress.saved, changed)
        self.progress = progress
        self.version += 1
