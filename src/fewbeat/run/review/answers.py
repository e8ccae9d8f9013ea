"""A person's answers, and what follows from them for each record."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.io.labels import NONE, Label
from fewbeat.run.review.targets import Target

_SHORTEST_REMAINDER_S = 2.0

Kind = Literal["label", "skip", "clear"]


class Answer(NamedTuple):
    """It speaks only of the classes that it names: `none` rules out those that there were at the time."""

    number: int  # shared by the answers of one step, such as a sheet, which are undone together
    target: Target
    fingerprint: str  # of the record, in case the run is taught again on other files of the same names
    kind: Kind
    labels: tuple[str, ...]
    audit: str | None  # the class whose audit asked. Such an answer stays out of the model.
    over: tuple[str, ...]  # what the run had been taught there
    ruled_out: tuple[str, ...]


class Rename(NamedTuple):
    """To the name of another class it is a merge, and to None a deletion."""

    number: int
    old: str
    new: str | None
    over: str  # a hash of the class's taught labels, in case the run is taught again with others


Change = Answer | Rename


class Entry(NamedTuple):
    """What is known of one target: its classes or, failing those, the classes that it does not have."""

    target: Target
    labels: tuple[str, ...]
    ruled_out: tuple[str, ...]
    number: int  # of the answer; 0 for what was taught


class Ledger:
    """The taught labels, with each change laid over them in turn."""

    def __init__(
        self, folder: EmbeddedFolder, labels: Sequence[Label] = (), rejections: Sequence[Label] = ()
    ) -> None:
        self._folder = folder
        self._by_record: dict[str, list[Entry]] = defaultdict(list)  # by start: a Holter has thousands
        self._longest_s: dict[str, float] = defaultdict(float)
        self.first_use = dict.fromkeys(sorted({label.label for label in labels} - {NONE}), 0)
        for target, names in by_target(labels).items():
            self._add(
                Entry(target, (), tuple(self.first_use), 0) if NONE in names else Entry(target, names, (), 0)
            )
        for target, names in by_target(rejections).items():
            self._add(Entry(target, (), names, 0))

    def copy(self) -> "Ledger":
        twin = Ledger(self._folder)
        twin._by_record.update((record, own.copy()) for record, own in self._by_record.items())
        twin._longest_s, twin.first_use = self._longest_s.copy(), self.first_use.copy()
        return twin

    def __iter__(self) -> Iterator[Entry]:
        return (entry for own in self._by_record.values() for entry in own)

    def at(self, target: Target) -> list[Entry]:
        own = self._by_record.get(target.record, [])
        first = bisect_left(own, (target.start_s or 0) - self._longest_s[target.record], key=_start_s)
        last = bisect_left(own, target.end_s or math.inf, key=_start_s)
        return [entry for entry in own[first:last] if entry.target.overlaps(target)]

    def apply(self, change: Change) -> None:
        if isinstance(change, Rename):
            self._rename(change)
        elif change.kind == "clear":
            for entry in self.at(change.target):
                if entry.target == change.target:
                    self._remove(entry)
        elif change.kind == "label":
            self._label(change)

    def _label(self, answer: Answer) -> None:
        """The later word holds where two overlap, on the classes that both speak of."""
        target, labels, ruled_out = answer.target, set(answer.labels), set(answer.ruled_out)
        spoken = labels | ruled_out
        for entry in self.at(target):
            rest = entry._replace(
                labels=_without(entry.labels, spoken), ruled_out=_without(entry.ruled_out, spoken)
            )
            if entry.target == target:
                self._remove(entry)
                labels, ruled_out = labels | set(rest.labels), ruled_out | set(rest.ruled_out)
            elif rest != entry:
                self._remove(entry)
                self._split(entry, rest, target)
        self._add(Entry(target, tuple(sorted(labels)), tuple(sorted(ruled_out)), answer.number))
        self.first_use |= {name: answer.number for name in answer.labels if name not in self.first_use}

    def _split(self, entry: Entry, rest: Entry, target: Target) -> None:
        """Outside the target the entry stays whole. Inside, only its `rest` does."""
        duration_s = self._folder.records[self._folder.row_of[target.record]].duration_s
        start_s, end_s = entry.target.start_s or 0.0, entry.target.end_s or duration_s
        first_s, last_s = max(start_s, target.start_s or 0.0), min(end_s, target.end_s or duration_s)
        for part, span in ((entry, (start_s, first_s)), (rest, (first_s, last_s)), (entry, (last_s, end_s))):
            if span[1] - span[0] >= min(_SHORTEST_REMAINDER_S, end_s - start_s):
                self._add(part._replace(target=Target(target.record, *span)))

    def _rename(self, rename: Rename) -> None:
        """A merged class is ruled out where each of its two halves was, or did not yet exist."""
        _, old, new, _ = rename
        if old not in self.first_use:
            return
        present = {name for entry in self for name in entry.labels}
        halves = {name: self.first_use[name] for name in (old, new) if name and name in present}
        entries, self._by_record = list(self), defaultdict(list)
        for entry in entries:
            labels = {new if name == old else name for name in entry.labels}
            ruled_out: set[str | None] = {name for name in entry.ruled_out if name not in (old, new)}
            is_open = any(
                name not in entry.ruled_out and first <= entry.number for name, first in halves.items()
            )
            if halves.keys() & entry.ruled_out and not is_open:
                ruled_out.add(new)
            self._add(entry._replace(labels=_names(labels), ruled_out=_names(ruled_out)))
        if new and new not in halves:  # it keeps its place, and so its key
            self.first_use = {new if name == old else name: first for name, first in self.first_use.items()}
        self.first_use.pop(old, None)

    def _add(self, entry: Entry) -> None:
        record, start_s, end_s = entry.target
        if entry.labels or entry.ruled_out:
            insort(
                self._by_record[record], entry._replace(ruled_out=()) if entry.labels else entry, key=_start_s
            )
            self._longest_s[record] = max(self._longest_s[record], (end_s or math.inf) - (start_s or 0))

    def _remove(self, entry: Entry) -> None:
        self._by_record[entry.target.record].remove(entry)


def by_target(labels: Iterable[Label]) -> dict[Target, tuple[str, ...]]:
    names = defaultdict(set)
    for label in labels:
        names[Target(label.record, label.start_s, label.end_s)].add(label.label)
    return {target: tuple(sorted(own)) for target, own in names.items()}


def verdicts(answers: Iterable[Answer], label: str) -> dict[Target, bool | None]:
    """Yes, no or skipped (None), for what the audits of a class have asked."""
    last = {answer.target: answer for answer in answers if answer.audit == label}
    return {
        target: None if answer.kind == "skip" else label in answer.labels
        for target, answer in last.items()
        if answer.kind != "clear"
    }


def _start_s(entry: Entry) -> float:
    return entry.target.start_s or 0.0


def _without(names: tuple[str, ...], others: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name not in others)


def _names(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted(filter(None, names)))
