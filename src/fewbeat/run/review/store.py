"""RUN/review/: the answers on disk. `teach --overwrite` keeps this folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.io.drafts import not_written
from fewbeat.io.labels import NONE
from fewbeat.io.labels.sheet import read_sheet
from fewbeat.io.output import state_file
from fewbeat.run.review.answers import Answer, Change, Rename
from fewbeat.run.review.audit import Audit, AuditResult
from fewbeat.run.review.labels_file import LabelTable
from fewbeat.run.review.targets import Target

FORMAT_VERSION = 2
LABELS_FILE, AUDIT_LABELS_FILE, ANSWERS_FILE = "labels.csv", "audit-labels.csv", "answers.json"


@dataclass(frozen=True)
class Saved:
    changes: list[Change] = field(default_factory=list)  # in order
    audits: dict[str, Audit] = field(default_factory=dict)  # the latest of each class
    finished: list[AuditResult] = field(default_factory=list)  # before another or a longer one began
    last_number: int = 0  # an undone answer's number is not used again
    written: dict[str, str] = field(default_factory=dict)  # each labels file's hash, to notice edits
    taught: str | None = None  # a hash of the taught labels that went into those files

    def plus(self, step: list[Change]) -> "Saved":
        number = self.last_number + 1
        step = [change._replace(number=number) for change in step]
        return replace(self, changes=[*self.changes, *step], last_number=number)

    def is_edited(self, path: Path) -> bool:
        return path.exists() and _hash(path) != self.written.get(path.name)


class Store:
    """For one process at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self._lock = folder, FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise FewbeatError(
                f"{folder.parent} is already open in another fewbeat review. Use its page, or stop it."
            ) from None

    def close(self) -> None:
        self._lock.release()

    def save(self, saved: Saved, tables: Mapping[str, LabelTable]) -> None:
        """Write the labels files that changed, then the answers, from which they can be made again."""
        for name, table in tables.items():
            table.write(self.folder / name)
            saved.written[name] = _hash(self.folder / name)
        fields = {"format_version": FORMAT_VERSION, **vars(saved)}
        del fields["changes"]
        for key, kind in (("answers", Answer), ("renames", Rename)):
            fields[key] = [change for change in saved.changes if isinstance(change, kind)]
        with state_file(self.folder / ANSWERS_FILE) as draft:
            draft.write_text(json.dumps(fields, default=vars), encoding="utf-8")

    def set_aside(self, name: str) -> Path:
        path = self.folder / name
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        try:
            return path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise not_written(path, error) from error


def read_saved(folder: Path, classes: list[str]) -> Saved:
    """`classes` are the run's."""
    if not (path := folder / ANSWERS_FILE).exists():
        return Saved()
    fields = read_versioned(path, FORMAT_VERSION, oldest=1)
    try:
        if fields["format_version"] == 1:
            fields = _from_version_1(fields, folder, classes)
        answers = [
            Answer(
                number,
                Target(*target),
                fingerprint,
                kind,
                tuple(labels),
                audit,
                tuple(over),
                tuple(ruled_out),
            )
            for number, target, fingerprint, kind, labels, audit, over, ruled_out in fields["answers"]
        ]
        changes: list[Change] = [*answers, *(Rename(*cells) for cells in fields["renames"])]
        return Saved(
            sorted(changes, key=lambda change: change.number),
            {label: Audit.from_json(audit) for label, audit in fields["audits"].items()},
            [AuditResult.from_json(cells) for cells in fields["finished"]],
            *(fields[key] for key in ("last_number", "written", "taught")),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise FewbeatError(
            f"{path} is damaged ({error}). Restore it, or move it away and teach from {LABELS_FILE}."
        ) from error


def _from_version_1(fields: dict[str, Any], folder: Path, classes: list[str]) -> dict[str, Any]:
    """Answers did not say which classes they ruled out. The labels file has those of the last review."""
    with suppress(FewbeatError, OSError):
        classes = [cells["label"] for _, cells in read_sheet(folder / LABELS_FILE, ("record", "label"))]
    named = [name for *_, labels, _, over in fields["answers"] for name in (*labels, *over)]
    known, answers = sorted({*classes, *named} - {NONE, ""}), []
    for *about, kind, labels, audit, over in fields["answers"]:
        has = [name for name in labels if kind == "label" and name != NONE]
        ruled_out = [name for name in known if name not in has] if kind == "label" else labels
        answers.append([*about, "skip" if kind == "skip" else "label", has, audit, over, ruled_out])
    return fields | {"answers": answers, "renames": [], "finished": [], "taught": None}


def _hash(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
