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
    """With today's id for each signal, and today's name for each class that has kept its examples."""
    signals = _Signals(dataset)
    examples = {name: _examples(dataset, taught, name) for name in taught.classes}
    kept = {name for name, before in saved.taught_classes.items() if examples.get(name) == before}
    names = {name: name for name in kept} | _new_names(saved, examples)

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
        saved, changes=changes, audits=list(map(carried_audit, saved.audits)), taught_classes=examples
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


def _new_names(saved: Saved, examples: Mapping[str, list[str]]) -> dict[str, str]:
    """A class that is gone has been renamed if one new class has all its examples, bar any answered since."""
    answers = [change for change in saved.changes if isinstance(change, Answer)]
    answered = {_example(answer.fingerprint, answer.target) for answer in answers}
    changed_in_review = {change.old for change in saved.changes if isinstance(change, Rename)}
    newcomers = examples.keys() - saved.taught_classes.keys()
    names = {}
    for old in saved.taught_classes.keys() - examples.keys() - changed_in_review:
        before = set(saved.taught_classes[old])
        heirs = [name for name in newcomers if (before - answered or before) <= set(examples[name])]
        if len(heirs) == 1:
            names[old] = heirs[0]
    return names


def _examples(dataset: Dataset, taught: LabelSet, name: str) -> list[str]:
    return sorted(
        _example(dataset.records[dataset.row_of[target.record]].fingerprint, target)
        for target, present, _ in taught.verdicts
        if name in present and target.record in dataset.row_of
    )


def _example(fingerprint: str, target: Target) -> str:
    return _hash([(fingerprint, target.bounds_s)])


def _hash(items: Iterable[object]) -> str:
    texts = sorted(map(repr, items))
    return sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def _renamed(old: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted({names.get(name, name) for name in old}))
