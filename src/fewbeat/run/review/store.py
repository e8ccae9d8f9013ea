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
from fewbeat.io.output import state_file, stream_csv
from fewbeat.pipeline.tables import Table
from fewbeat.pipeline.targets import Target
from fewbeat.run.audit import Audit, AuditResult
from fewbeat.run.review.changes import Answer, Change, Rename, SetFocus, SetKind

FORMAT_VERSION = 3
LABELS_FILE, AUDIT_LABELS_FILE, ANSWERS_FILE = "labels.csv", "audit-labels.csv", "answers.json"
_CHANGES = {"answers": Answer, "renames": Rename, "kinds": SetKind, "foci": SetFocus}


@dataclass(frozen=True)
class Saved:
    changes: list[Change] = field(default_factory=list)  # in order
    audits: list[Audit] = field(default_factory=list)  # the one that was last begun or resumed comes last
    finished: list[AuditResult] = field(default_factory=list)  # of audits whose samples were not kept
    last_number: int = 0  # an undone answer's number is not used again
    written: dict[str, str] = field(default_factory=dict)  # each labels file's hash, to notice edits
    taught: str | None = None  # a hash of the taught labels that went into those files
    taught_classes: dict[str, list[str]] = field(default_factory=dict)  # a hash of each of their examples

    def plus(self, step: list[Change]) -> "Saved":
        number = self.last_number + 1
        numbered = [change._replace(number=number) for change in step]
        return replace(self, changes=[*self.changes, *numbered], last_number=number)

    def is_edited(self, path: Path) -> bool:
        return path.exists() and _hash(path) != self.written.get(path.name)


class Store:
    """For one process at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            folder.mkdir(exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise FewbeatError(
                f"{folder.parent} is already open in another fewbeat review. Use its page, or stop it."
            ) from None
        except OSError as error:
            raise not_written(folder, error) from error

    def close(self) -> None:
        self._lock.release()

    def save(self, saved: Saved, tables: Mapping[str, Table]) -> None:
        """Write the labels files that changed, then the answers, from which they can be made again."""
        for name, table in tables.items():
            with state_file(self.folder / name) as draft:
                stream_csv(draft, *table)
            saved.written[name] = _hash(self.folder / name)
        fields = {"format_version": FORMAT_VERSION, **vars(saved)}
        del fields["changes"]
        for key, kind in _CHANGES.items():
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
    path = folder / ANSWERS_FILE
    if not path.exists():
        return Saved()
    fields = read_versioned(path, FORMAT_VERSION, oldest=1)
    try:
        if fields["format_version"] < 2:
            fields = _from_version_1(fields, folder, classes)
        if fields["format_version"] < 3:
            fields |= {"audits": list(fields["audits"].values()), "kinds": [], "taught_classes": {}}
        changes: list[Change] = [_answer(*cells) for cells in fields["answers"]]
        changes += [Rename(*cells) for cells in fields["renames"]]
        changes += [SetKind(*cells) for cells in fields["kinds"]]
        changes += [SetFocus(*cells) for cells in fields.get("foci", ())]
        return Saved(
            changes=sorted(changes, key=lambda change: change.number),
            audits=[Audit.from_json(audit) for audit in fields["audits"]],
            finished=[AuditResult.from_json(cells) for cells in fields["finished"]],
            last_number=fields["last_number"],
            written=fields["written"],
            taught=fields["taught"],
            taught_classes=fields["taught_classes"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise FewbeatError(
            f"{path} is damaged ({error}). Restore it, or move it away and teach from {LABELS_FILE}."
        ) from error


def _answer(*cells: Any) -> Answer:
    answer = Answer(*cells)
    return answer._replace(
        target=Target(*answer.target),
        present=tuple(answer.present),
        over=tuple(answer.over),
        absent=tuple(answer.absent),
    )


def _from_version_1(fields: dict[str, Any], folder: Path, classes: list[str]) -> dict[str, Any]:
    """Answers did not say which classes they ruled out. The labels file has those of the last review."""
    with suppress(FewbeatError, OSError):
        classes = [cells["label"] for _, cells in read_sheet(folder / LABELS_FILE, ("record", "label"))]
    named = [name for *_, labels, _, over in fields["answers"] for name in (*labels, *over)]
    known = sorted({*classes, *named} - {NONE, ""})
    answers = []
    for *about, action, labels, audit, over in fields["answers"]:
        present = [name for name in labels if action == "label" and name != NONE]
        absent = [name for name in known if name not in present] if action == "label" else labels
        answers.append([*about, "skip" if action == "skip" else "label", present, audit, over, absent])
    return fields | {"answers": answers, "renames": [], "finished": [], "taught": None}


def _hash(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
