"""What could make a run look better than it is: shortcuts, duplicates, and records the encoder has seen."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fewbeat.pipeline.examples import Examples
from fewbeat.report.inventory import TRAITS
from fewbeat.run.run import Run

_NEARLY_ALL, _FEW = 0.9, 0.25
_BY_CHANCE = 0.05


class Shortcut(NamedTuple):
    """A trait of the files that a model could learn in place of the class."""

    label: str
    trait: str
    value: str
    share: float  # the share of the class's examples that have it
    others: float | None  # of the other examples, if there are any
    folder: float


class Duplicates(NamedTuple):
    records: list[str]
    labels: list[str]  # of those that are examples
    disagree: bool


class Unused(NamedTuple):
    """A label that gave no example."""

    record: str
    label: str
    reason: str


@dataclass(frozen=True)
class Checks:
    shortcuts: list[Shortcut]
    duplicates: list[Duplicates]  # those that touch the examples first
    seen: list[str]  # records that the encoder was trained on
    seen_examples: int
    unused: list[Unused]


def check_run(run: Run) -> Checks:
    trained_on = set(run.model.encoder.card.fingerprints)
    seen = [info.record for info in run.dataset.records if info.fingerprint in trained_on]
    seen_examples = len(run.learned.by_record.keys() & seen)
    shortcuts = [shortcut for part in run.judged for shortcut in _shortcuts(run, part.examples, part.classes)]
    return Checks(shortcuts, _duplicates(run), seen, seen_examples, unused_labels(run))


def unused_labels(run: Run) -> list[Unused]:
    unused = (
        Unused(verdict.target.record, run.learned.in_words(verdict), reason)
        for part in run.judged
        for verdict, reason in part.examples.unused
    )
    return list(dict.fromkeys(unused))


def _shortcuts(run: Run, examples: Examples, classes: list[str]) -> Iterator[Shortcut]:
    rows_of = defaultdict(set)
    for stretch, verdict in zip(examples.stretches, examples.verdicts, strict=True):
        for label in verdict.present:
            rows_of[label].add(stretch.row)
    every_example = {stretch.row for stretch in examples.stretches}
    for trait, describe in TRAITS.items():
        values = [describe(info) for info in run.dataset.records]
        in_folder = Counter(values)
        for label in classes:
            rows, others = rows_of[label], every_example - rows_of[label]
            value, count = Counter(values[row] for row in sorted(rows)).most_common(1)[0]
            among_others = sum(values[row] == value for row in others) / len(others) if others else None
            in_all = in_folder[value] / len(values)
            unlike_others = among_others is not None and among_others <= _FEW
            unlike_folder = in_all <= 0.5 and in_all**count < _BY_CHANCE
            if count >= _NEARLY_ALL * len(rows) and (unlike_others or unlike_folder):
                yield Shortcut(label, trait, value, count / len(rows), among_others, in_all)


def _duplicates(run: Run) -> list[Duplicates]:
    """Flat lines are all alike, so records with no usable signal are passed over."""
    alike = defaultdict(list)
    first_with: dict[str, str] = {}
    for info, has_signal in zip(run.dataset.records, run.dataset.units.has_signal, strict=True):
        if has_signal:
            alike[first_with.setdefault(info.fingerprint, info.copy_of or info.record)].append(info.record)
    groups = []
    for records in alike.values():
        if len(records) > 1:
            labels = sorted({run.said_of(record) for record in records} - {""})
            groups.append(Duplicates(records, labels, len(labels) > 1))
    return sorted(groups, key=lambda group: -len(group.labels))
