"""RUN/review/: the answers on disk. `teach --overwrite` keeps this folder."""

import json
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import Label, write_labels
from fewbeat.io.output import state_file
from fewbeat.run.review.answers import Answer
from fewbeat.run.review.audit import Audit
from fewbeat.run.review.targets import Target

FORMAT_VERSION = 1
LABELS_FILE, AUDIT_LABELS_FILE, _ANSWERS_FILE = "labels.csv", "audit-labels.csv", "answers.json"


@dataclass(frozen=True)
class Saved:
    answers: list[Answer] = field(default_factory=list)
    audits: dict[str, Audit] = field(default_factory=dict)
    last_number: int = 0  # an undone answer's number is not used again
    written: dict[str, str] = field(default_factory=dict)  # each labels file's hash, to notice edits


class Store:
    """One process at a time. `saved` changes only once the disk has."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self._lock = folder, FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise FewbeatError(
                f"{folder.parent} is already open in another fewbeat review. Use its page, or stop it."
            ) from None
        self.saved = _read(folder / _ANSWERS_FILE) if (folder / _ANSWERS_FILE).exists() else Saved()

    def close(self) -> None:
        self._lock.release()

    def save(self, saved: Saved, tables: dict[str, list[Label]]) -> None:
        """Write the labels files that changed, then the answers, from which they can be made again."""
        for name, labels in tables.items():
            self._set_aside_if_edited(self.folder / name)
            write_labels(self.folder / name, labels)
            self.saved.written[name] = _hash(self.folder / name)
        saved = replace(saved, written=self.saved.written)
        with state_file(self.folder / _ANSWERS_FILE) as draft:
            fields = {"format_version": FORMAT_VERSION, **vars(saved)}
            draft.write_text(json.dumps(fields, default=vars), encoding="utf-8")
        self.saved = saved

    def _set_aside_if_edited(self, path: Path) -> None:
        if path.exists() and _hash(path) != self.saved.written.get(path.name):
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            path.rename(next(name for name in names if not name.exists()))


def _read(path: Path) -> Saved:
    fields = read_versioned(path, FORMAT_VERSION)
    try:
        answers = [
            Answer(number, Target(*target), fingerprint, kind, tuple(labels), audit, tuple(over))
            for number, target, fingerprint, kind, labels, audit, over in fields["answers"]
        ]
        audits = {label: Audit.from_json(audit) for label, audit in fields["audits"].items()}
        return Saved(answers, audits, fields["last_number"], fields["written"])
    except (KeyError, TypeError, ValueError) as error:
        raise FewbeatError(
            f"{path} is damaged ({error}). Restore it, or move it away and teach from {LABELS_FILE}."
        ) from error


def _hash(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
