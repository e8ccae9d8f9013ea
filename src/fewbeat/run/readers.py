"""Labels from several readers: what they agree on, where they conflict, and Cohen's kappa."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple, Self

from fewbeat.pipeline.labels import LabelRows, LabelSet, Verdict
from fewbeat.pipeline.targets import BRIEF_S, Target


class Reading(NamedTuple):
    reader: str
    verdict: Verdict


class Conflict(NamedTuple):
    target: Target
    readings: dict[str, str]  # reader: their label in words

    def __str__(self) -> str:
        record, start_s, end_s = self.target
        place = record if end_s is None else f"{record} from {start_s:g} to {end_s:g} s"
        return f"{place}: " + ", ".join(f"{label} in {reader}" for reader, label in self.readings.items())


class Agreement(NamedTuple):
    """Of two readers, on what both have labelled."""

    first: str
    second: str
    shared: int
    agreed: int
    kappa: float | None  # undefined where both give everything one label


class Comparison(NamedTuple):
    conflicts: Sequence[Conflict] = ()
    agreements: Sequence[Agreement] = ()

    @classmethod
    def from_json(cls, cells: list[Any]) -> Self:
        conflicts, agreements = cells
        return cls(
            [Conflict(Target(*target), readings) for target, readings in conflicts],
            [Agreement(*agreement) for agreement in agreements],
        )


def reconcile(tables: Mapping[str, LabelRows]) -> tuple[LabelSet, Comparison]:
    """All that is undisputed. A disputed class is left open where readers conflict, for review to ask."""
    among = LabelRows.joined(list(tables.values())).positives()
    readings = [
        Reading(reader, said) for reader, rows in tables.items() for said in rows.meaning(among).verdicts
    ]
    conflicts: dict[Target, dict[str, str]] = defaultdict(dict)
    disputes: dict[Verdict, list[tuple[Target, set[str]]]] = defaultdict(list)
    labels_given: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for one, other in _comparable_pairs(readings) if len(tables) > 1 else ():
        labels_given[one.reader, other.reader].append((_category(one.verdict), _category(other.verdict)))
        if disputed := _disputed(one.verdict, other.verdict):
            shared = one.verdict.target.shared_with(other.verdict.target)
            for reader, verdict in (one, other):
                conflicts[shared][reader] = among.in_words(verdict)
                disputes[verdict].append((shared, disputed))

    merged: dict[Target, Verdict] = {}
    for _, verdict in readings:
        for part in _undisputed(verdict, disputes.get(verdict, [])):
            merged[part.target] = part.over(merged.get(part.target, part))
    agreed = LabelSet(list(merged.values()), among.kinds)
    agreements = [
        _agreement(first, second, labels_given[first, second])
        for first, second in combinations(sorted(tables), 2)
        if (first, second) in labels_given
    ]
    in_order = sorted(conflicts, key=lambda target: (target.record, target.bounds_s))
    comparison = Comparison([Conflict(target, conflicts[target]) for target in in_order], agreements)
    return agreed.limited_to(agreed.classes), comparison


def cohens_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """(observed - chance) / (1 - chance), where chance is the agreement of each reader's own label rates.

    >>> cohens_kappa([("AF", "AF"), ("AF", "none"), ("none", "none"), ("none", "none")])
    0.5
    """
    first, second = (Counter(labels) for labels in zip(*pairs, strict=True))
    observed = sum(one == other for one, other in pairs) / len(pairs)
    chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    return (observed - chance) / (1 - chance) if chance < 1 else None


def _agreement(first: str, second: str, pairs: list[tuple[str, str]]) -> Agreement:
    agreed = sum(one == other for one, other in pairs)
    return Agreement(first, second, len(pairs), agreed, cohens_kappa(pairs))


def _category(verdict: Verdict) -> str:
    return " and ".join(verdict.present)


def _comparable_pairs(readings: list[Reading]) -> Iterator[list[Reading]]:
    """Labels of two readers that overlap and speak of one class, in the order of the readers' names."""
    under_way: list[Reading] = []
    for reading in sorted(
        readings, key=lambda item: (item.verdict.target.record, item.verdict.target.bounds_s)
    ):
        under_way = [item for item in under_way if item.verdict.target.overlaps(reading.verdict.target)]
        for earlier in under_way:
            if earlier.reader != reading.reader and _are_comparable(earlier.verdict, reading.verdict):
                yield sorted((earlier, reading), key=lambda item: item.reader)
        under_way.append(reading)


def _are_comparable(one: Verdict, other: Verdict) -> bool:
    """A class given to a whole recording says nothing of any one stretch."""
    for whole, part in ((one, other), (other, one)):
        if whole.target.is_whole and whole.present and not part.target.is_whole:
            return False
    return any(other.speaks_of(name) for name in one.present + one.absent)


def _disputed(one: Verdict, other: Verdict) -> set[str]:
    return set(one.present).intersection(other.absent) | set(one.absent).intersection(other.present)


def _undisputed(verdict: Verdict, disputes: list[tuple[Target, set[str]]]) -> Iterator[Verdict]:
    """A long stretch is cut where its disputes begin and end, and loses its slivers."""
    target = verdict.target
    parts = [target]
    if disputes and not (target.is_whole or target.is_brief):
        edges_s = sorted(
            {*target.bounds_s, *(edge_s for shared, _ in disputes for edge_s in shared.bounds_s)}
        )
        parts = [Target(target.record, *span) for span in pairwise(edges_s) if span[1] - span[0] >= BRIEF_S]
    for part in parts:
        disputed = {name for shared, names in disputes if shared.overlaps(part) for name in names}
        yield verdict._replace(target=part).without(disputed)
