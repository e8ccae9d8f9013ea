"""What people have said of records and stretches: which classes they have, and which they do not."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE, Label
from fewbeat.pipeline.targets import Target

# What a class is a property of: a window (or a whole short record), one beat, or a run of beats.
Kind = Literal["window", "beat", "run"]


class Verdict(NamedTuple):
    """All that is known of one target. It says nothing of a class that is in neither list."""

    target: Target
    present: tuple[str, ...]
    absent: tuple[str, ...]

    def speaks_of(self, name: str) -> bool:
        return name in self.present or name in self.absent

    def without(self, names: Collection[str]) -> "Verdict":
        present = tuple(name for name in self.present if name not in names)
        absent = tuple(name for name in self.absent if name not in names)
        return Verdict(self.target, present, absent)

    def over(self, earlier: "Verdict") -> "Verdict":
        """With what an earlier one says of the classes on which this is silent."""
        rest = earlier.without(self.present + self.absent)
        present, absent = sorted(self.present + rest.present), sorted(self.absent + rest.absent)
        return Verdict(self.target, tuple(present), tuple(absent))


@dataclass(frozen=True)
class LabelSet:
    """Verdicts, and the kinds of those classes whose kind is not left to the length of their examples."""

    verdicts: Sequence[Verdict] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.verdicts)

    @cached_property
    def counts(self) -> Counter[str]:
        """For each class, the targets that have it."""
        return Counter(name for verdict in self.verdicts for name in verdict.present)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(self.counts)

    @cached_property
    def brief_classes(self) -> set[str]:
        """Those of beats or runs: by their kind, or else because most of their examples are brief."""
        lead: Counter[str] = Counter()
        for verdict in self.verdicts:
            for name in verdict.present:
                lead[name] += 1 if verdict.target.is_brief else -1
        by_length = {name for name in self.classes if name not in self.kinds and lead[name] > 0}
        by_kind = {name for name in self.classes if self.kinds.get(name, "window") != "window"}
        return by_length | by_kind

    @cached_property
    def by_record(self) -> dict[str, list[Verdict]]:
        verdicts = defaultdict(list)
        for verdict in self.verdicts:
            verdicts[verdict.target.record].append(verdict)
        return dict(verdicts)

    def rivals(self, target: Target, present: Collection[str] = ()) -> tuple[str, ...]:
        """The classes that a label rules out. A beat says nothing of a rhythm, nor a rhythm of its beats."""
        brief = self.brief_classes
        if present:
            scales = {name in brief if name in self.counts else target.is_brief for name in present}
        elif target.is_brief and brief:
            scales = {True}
        else:
            scales = {True, False}
        return tuple(name for name in self.classes if name not in present and (name in brief) in scales)

    def is_none(self, verdict: Verdict) -> bool:
        """Whether it rules out every class that it could."""
        return not verdict.present and set(self.rivals(verdict.target)) <= set(verdict.absent)

    def in_words(self, verdict: Verdict) -> str:
        """Such as "AF and LBBB", "none" or "not AF"."""
        if verdict.present:
            return " and ".join(verdict.present)
        return NONE if self.is_none(verdict) else f"not {' or '.join(verdict.absent)}"

    def limited_to(self, classes: Collection[str]) -> "LabelSet":
        """Without what is said of any other class."""
        kept = set(classes)
        verdicts = []
        for target, present, absent in self.verdicts:
            verdict = Verdict(target, _among(present, kept), _among(absent, kept))
            if verdict.present or verdict.absent:
                verdicts.append(verdict)
        return LabelSet(verdicts, {name: kind for name, kind in self.kinds.items() if name in kept})

    def is_met_by(self, other: "LabelSet") -> bool:
        """Whether another says the same, and gives each class any kind that this one fixes."""
        same_kinds = all(other.kinds.get(name) == kind for name, kind in self.kinds.items())
        return same_kinds and set(self.verdicts) == set(other.verdicts)


class LabelRows(NamedTuple):
    """A table of labels. A target has the classes that its `labels` name, and none of their rivals."""

    labels: Sequence[Label]
    ruled_out: Sequence[Label] = ()  # each names one class that its target does not have
    not_asked: Sequence[Label] = ()  # each names a rival of which nothing is known
    kinds: Mapping[str, Kind] = {}

    @classmethod
    def joined(cls, tables: Sequence["LabelRows"]) -> "LabelRows":
        return cls(
            [row for table in tables for row in table.labels],
            [row for table in tables for row in table.ruled_out],
            [row for table in tables for row in table.not_asked],
            {name: kind for table in tables for name, kind in table.kinds.items()},
        )

    def positives(self) -> LabelSet:
        """Only the classes that are present."""
        named = _by_target(label for label in self.labels if label.label != NONE)
        return LabelSet(
            [Verdict(target, tuple(sorted(names)), ()) for target, names in named.items()], self.kinds
        )

    def meaning(self, among: LabelSet | None = None) -> LabelSet:
        """The verdicts on the classes of `among`, or on those that it names itself."""
        among = among or self.positives()
        named, denied, unknown = map(_by_target, (self.labels, self.ruled_out, self.not_asked))
        verdicts = []
        for target in named | denied:
            names = named.get(target, set())
            present = names - {NONE}
            if present and NONE in names:
                raise FewbeatError(
                    f"{target.record} is labelled both none and {min(present)}. Remove one of its rows."
                )
            implied = set(among.rivals(target, present)) - unknown.get(target, set()) if names else set()
            absent = (implied | denied.get(target, set())) - present
            verdicts.append(Verdict(target, tuple(sorted(present)), tuple(sorted(absent))))
        return LabelSet(verdicts, among.kinds).limited_to(among.classes)


def _by_target(labels: Iterable[Label]) -> dict[Target, set[str]]:
    names = defaultdict(set)
    for label in labels:
        names[Target(label.record, label.start_s, label.end_s)].add(label.label)
    return dict(names)


def _among(names: Iterable[str], kept: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in names if name in kept))
