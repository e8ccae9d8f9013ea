"""What could make a run look better than it is: shortcuts, duplicates, and records the encoder has seen."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.io.labels import Label
from fewbeat.report.inventory import TRAITS
from fewbeat.run.run import Run

_NEARLY_ALL, _FEW = 0.9, 0.25
_BY_CHANCE = 0.05


class Shortcut(NamedTuple):
    """A trait of the files that a model could learn in place of the class."""

    label: str
    trait: str
    value: str
    own: float  # the share of the class's examples that have it
    others: float | None  # of the other examples, if there are any
    folder: float


class Duplicates(NamedTuple):
    records: list[str]
    labels: list[str]  # of those that are examples
    disagree: bool


@dataclass(frozen=True)
class Checks:
    shortcuts: list[Shortcut]
    duplicates: list[Duplicates]  # those that touch the examples first
    seen: list[str]  # records that the encoder was trained on
    seen_examples: int
    unused: list[tuple[Label, str]]  # labels, with the reason


def check_run(run: Run) -> Checks:
    records, trained_on = run.folder.records, set(run.model.encoder.card.fingerprints)
    seen = [info.record for info in records if info.fingerprint in trained_on]
    seen_examples = len(run.findings.taught.keys() & seen)
    shortcuts = [shortcut for part in run.parts for shortcut in _shortcuts(part)]
    unused = list(dict.fromkeys(each for part in run.parts for each in part.examples.unused))
    return Checks(shortcuts, _duplicates(run), seen, seen_examples, unused)


def _shortcuts(run: Run) -> Iterator[Shortcut]:
    rows_of = defaultdict(set)
    for item in run.examples.items:
        for label in item.labels:
            rows_of[label].add(item.row)
    every_example = set().union(*rows_of.values())
    for trait, describe in TRAITS.items():
        values = [describe(info) for info in run.folder.records]
        in_folder = Counter(values)
        for label in run.model.classes:
            own, others = rows_of[label], every_example - rows_of[label]
            value, count = Counter(values[row] for row in sorted(own)).most_common(1)[0]
            among_others = sum(values[row] == value for row in others) / len(others) if others else None
            share = in_folder[value] / len(values)
            unlike_others = among_others is not None and among_others <= _FEW
            unlike_folder = share <= 0.5 and share**count < _BY_CHANCE
            if count >= _NEARLY_ALL * len(own) and (unlike_others or unlike_folder):
                yield Shortcut(label, trait, value, count / len(own), among_others, share)


def _duplicates(run: Run) -> list[Duplicates]:
    """Flat lines are all alike, so records with no usable signal are passed over."""
    alike, taught, found = defaultdict(list), run.findings.taught, []
    first_with: dict[str, str] = {}
    for info, usable in zip(run.folder.records, np.isfinite(run.predictions.scores[:, 0]), strict=True):
        if usable:
            alike[first_with.setdefault(info.fingerprint, info.copy_of or info.record)].append(info.record)
    for records in alike.values():
        if len(records) > 1:
            labels = sorted({taught[record] for record in records if record in taught})
            found.append(Duplicates(records, labels, len(labels) > 1))
    return sorted(found, key=lambda group: -len(group.labels))
