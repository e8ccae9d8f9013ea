"""The taught labels, with each change of a review laid over them in turn."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet, Verdict
from fewbeat.pipeline.targets import Target
from fewbeat.run.review.changes import Answer, Change, Rename, SetFocus, SetKind

_SHORTEST_REMAINDER_S = 2.0


class Entry(NamedTuple):
    verdict: Verdict
    number: int  # of the answer; 0 for what was taught


class Ledger:
    def __init__(self, dataset: Dataset, taught: LabelSet = LabelSet()) -> None:
        self._dataset = dataset
        self._by_record: dict[str, list[Entry]] = defaultdict(list)  # by start: a Holter has thousands
        self._longest_s: dict[str, float] = defaultdict(float)
        self.first_use = dict.fromkeys(taught.classes, 0)  # the number of each class's first answer
        self.kinds = dict(taught.kinds)
        for verdict in taught.verdicts:
            self._add(Entry(verdict, 0))

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entries in self._by_record.values() for entry in entries)

    def after(self, changes: Iterable[Change]) -> "Ledger":
        """A copy with these changes."""
        ledger = Ledger(self._dataset)
        ledger._by_record.update((record, entries.copy()) for record, entries in self._by_record.items())
        ledger._longest_s, ledger.first_use = self._longest_s.copy(), self.first_use.copy()
        ledger.kinds = self.kinds.copy()
        for change in changes:
            ledger._apply(change)
        return ledger

    def labels(self) -> LabelSet:
        """Without what is said of a class that nothing has."""
        labels = LabelSet([entry.verdict for entry in self], self.kinds)
        return labels.limited_to(labels.classes)

    def at(self, target: Target) -> list[Entry]:
        entries = self._by_record.get(target.record, [])
        start_s, end_s = target.bounds_s
        first = bisect_left(entries, start_s - self._longest_s[target.record], key=_start_s)
        stop = bisect_left(entries, end_s, key=_start_s)
        return [entry for entry in entries[first:stop] if entry.verdict.target.overlaps(target)]

    def _apply(self, change: Change) -> None:
        if isinstance(change, Rename):
            self._rename(change.old, change.new)
        elif isinstance(change, SetKind):
            self.kinds[change.name] = change.kind
        elif isinstance(change, SetFocus):
            return
        elif change.action == "clear":
            for entry in self.at(change.target):
                if entry.verdict.target == change.target:
                    self._remove(entry)
        elif change.action == "label":
            self._label(change)

    def _label(self, answer: Answer) -> None:
        """The later word holds where two overlap, on the classes that both speak of."""
        verdict = answer.verdict
        for entry in self.at(answer.target):
            rest = entry.verdict.without(answer.present + answer.absent)
            if entry.verdict.target == answer.target:
                self._remove(entry)
                verdict = verdict.over(entry.verdict)
            elif rest != entry.verdict and not self._is_somewhere_in(entry.verdict, answer.target):
                self._remove(entry)
                self._split(entry, rest, answer.target)
        self._add(Entry(verdict, answer.number))
        for name in answer.present:
            self.first_use.setdefault(name, answer.number)

    def _is_somewhere_in(self, verdict: Verdict, target: Target) -> bool:
        """A class given to a whole recording still holds when one stretch of it is answered."""
        return verdict.target.is_whole and bool(verdict.present) and not target.is_whole

    def _split(self, entry: Entry, rest: Verdict, target: Target) -> None:
        """Outside the target the entry stays whole. Inside, only its `rest` does."""
        duration_s = self._dataset.records[self._dataset.row_of[target.record]].duration_s
        start_s, end_s = entry.verdict.target.bounds_s
        end_s = duration_s if math.isinf(end_s) else end_s
        first_s, last_s = max(start_s, target.bounds_s[0]), min(end_s, target.bounds_s[1])
        parts = ((entry.verdict, start_s, first_s), (rest, first_s, last_s), (entry.verdict, last_s, end_s))
        for verdict, from_s, to_s in parts:
            if to_s - from_s >= min(_SHORTEST_REMAINDER_S, end_s - start_s):
                self._add(Entry(verdict._replace(target=Target(target.record, from_s, to_s)), entry.number))

    def _rename(self, old: str, new: str | None) -> None:
        """A merged class is ruled out where each of its two halves was, or did not yet exist."""
        if old not in self.first_use:
            return
        in_use = {name for entry in self for name in entry.verdict.present}
        halves = {name: self.first_use[name] for name in (old, new) if name and name in in_use}
        entries, self._by_record = list(self), defaultdict(list)
        for verdict, number in entries:
            renamed = verdict.without([old, new or old])
            is_open = any(name not in verdict.absent and first <= number for name, first in halves.items())
            if new and (old in verdict.present or new in verdict.present):
                renamed = Verdict(verdict.target, (new,), ()).over(renamed)
            elif new and halves.keys() & verdict.absent and not is_open:
                renamed = Verdict(verdict.target, (), (new,)).over(renamed)
            self._add(Entry(renamed, number))
        kind = self.kinds.pop(old, None)
        if new and new not in halves:  # it keeps its kind and its place, and so its key
            self.first_use = {new if name == old else name: first for name, first in self.first_use.items()}
            self.kinds |= {new: kind} if kind else {}
        self.first_use.pop(old, None)

    def _add(self, entry: Entry) -> None:
        target, present, absent = entry.verdict
        if present or absent:
            start_s, end_s = target.bounds_s
            insort(self._by_record[target.record], entry, key=_start_s)
            self._longest_s[target.record] = max(self._longest_s[target.record], end_s - start_s)

    def _remove(self, entry: Entry) -> None:
        self._by_record[entry.verdict.target.record].remove(entry)


def _start_s(entry: Entry) -> float:
    return entry.verdict.target.start_s or 0.0
