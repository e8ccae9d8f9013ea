"""Carrying answers over to a run that was taught again. They follow the signal, and not a name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import PurePosixPath

from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.targets import Target
from fewbeat.run.audit import Audit
from fewbeat.run.review.changes import Answer, Change, Rename
from fewbeat.run.review.store import Saved


def taught_hash(taught: LabelSet, name: str | None = None) -> str:
    """Of the taught labels of one class, or of all. Empty if there are none."""
    return _hash(
        (target, present) for target, present, _ in taught.verdicts if name is None or name in present
    )


def carried_over(saved: Saved, dataset: Dataset, taught: LabelSet) -> Saved:
    """With today's id for each signal, and today's name for each class whose examples are the same."""
    signals = _Signals(dataset)
    hashes = {name: _signals_hash(dataset, taught, name) for name in taught.classes}
    kept = {name for name, digest in saved.taught_classes.items() if hashes.get(name) == digest}
    newly_named = {digest: name for name, digest in hashes.items() if name not in saved.taught_classes}
    names = {name: name for name in kept} | {
        old: newly_named[digest]
        for old, digest in saved.taught_classes.items()
        if old not in hashes and digest in newly_named
    }

    def carried(change: Change) -> Change:
        if isinstance(change, Answer):
            return change._replace(
                target=signals.find(change.target, change.fingerprint),
                present=_renamed(change.present, names),
                absent=_renamed(change.absent, names),
                over=_renamed(change.over, names),
                audit=change.audit and names.get(change.audit, change.audit),
                asked_about=change.asked_about and names.get(change.asked_about, change.asked_about),
            )
        if isinstance(change, Rename):
            if change.old not in names:
                return change
            return change._replace(old=names[change.old], over=taught_hash(taught, names[change.old]))
        return change._replace(name=names.get(change.name, change.name))

    def carried_audit(audit: Audit) -> Audit:
        sample = [
            drawn._replace(target=signals.find(drawn.target, drawn.fingerprint)) for drawn in audit.sample
        ]
        label = names.get(audit.blank.label, audit.blank.label)
        return replace(audit, sample=sample, blank=audit.blank._replace(label=label))

    changes = [carried(change) for change in saved.changes]
    return replace(
        saved, changes=changes, audits=list(map(carried_audit, saved.audits)), taught_classes=hashes
    )


class _Signals:
    def __init__(self, dataset: Dataset) -> None:
        self._holders: dict[str, list[RecordInfo]] = defaultdict(list)
        for info in dataset.records:
            self._holders[info.fingerprint].append(info)

    def find(self, target: Target, fingerprint: str) -> Target:
        """The target in the record that holds its signal now. Unchanged, if no one record surely does."""
        holders = self._holders.get(fingerprint, [])
        if any(info.record == target.record for info in holders):
            return target
        name = PurePosixPath(target.record).name
        holders = [info for info in holders if PurePosixPath(info.record).name == name] or holders
        originals = {info.copy_of or info.record for info in holders}  # flat lines share a fingerprint too
        return target._replace(record=holders[0].record) if len(originals) == 1 else target


def _signals_hash(dataset: Dataset, taught: LabelSet, name: str) -> str:
    return _hash(
        (dataset.records[dataset.row_of[target.record]].fingerprint, target.bounds_s)
        for target, present, _ in taught.verdicts
        if name in present and target.record in dataset.row_of
    )


def _hash(items: Iterable[object]) -> str:
    texts = sorted(map(repr, items))
    return sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def _renamed(old: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted({names.get(name, name) for name in old}))
