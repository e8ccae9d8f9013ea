"""From labels to the examples that a head learns from, in an order that neither names nor listing affect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.kernel import evenly
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet, Verdict
from fewbeat.pipeline.targets import Stretch
from fewbeat.pipeline.units import Example, Units

_MOST_FROM_A_LABEL = 12


@dataclass(frozen=True)
class Examples:
    """A labelled record or short stretch is one example. A long one gives several windows or beats."""

    items: list[Example]
    verdicts: list[Verdict]  # the label of each
    embeddings: Floats  # (examples, width)
    patients: Ints
    unused: list[tuple[Verdict, str]]  # labels that gave no example, with the reason

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def stretches(self) -> list[Stretch]:
        return [item.stretch for item in self.items]

    @cached_property
    def classes(self) -> list[str]:
        """In the order of their examples, so that renaming one changes nothing."""
        places: dict[str, list[int]] = {}
        for place, verdict in enumerate(self.verdicts):
            for name in verdict.present:
                places.setdefault(name, []).append(place)
        return sorted(places, key=places.__getitem__)

    def members(self, classes: Sequence[str]) -> Bools:
        """(examples, classes)"""
        return self._table([verdict.present for verdict in self.verdicts], classes)

    def known(self, classes: Sequence[str]) -> Bools:
        """(examples, classes): False where an example says nothing of a class."""
        return self._table([verdict.present + verdict.absent for verdict in self.verdicts], classes)

    def require(self, classes: Sequence[str]) -> None:
        """Refuse labels that leave one of these classes without an example."""
        for verdict, reason in self.unused:
            for name in verdict.present:
                if name in classes and name not in self.classes:
                    raise FewbeatError(
                        f"No example of {name} can be used. {verdict.target.record}: {reason} "
                        "Label another record."
                    )

    def _table(self, names: Sequence[tuple[str, ...]], classes: Sequence[str]) -> Bools:
        rows = {named: [name in named for name in classes] for named in set(names)}
        return np.array([rows[named] for named in names], bool).reshape(len(names), len(classes))


def gather_examples(labels: LabelSet, dataset: Dataset, units: Units) -> Examples:
    skipped_for = {item.record: item.reason for item in dataset.skipped}
    found, unused = [], []
    for verdict in labels.verdicts:
        row = dataset.row_of.get(verdict.target.record)
        if row is None:
            unused.append((verdict, skipped_for[verdict.target.record]))
        elif examples := units.examples_in(row, verdict.target):
            if len(examples) > _MOST_FROM_A_LABEL:
                examples = [examples[place] for place in evenly(len(examples), _MOST_FROM_A_LABEL)]
            found += [(example, verdict) for example in examples]
        else:
            lack = "beat" if units.has_signal[row] and units.noun == "beat" else "usable signal"
            unused.append((verdict, f"It holds no {lack} ({dataset.records[row].quality})."))

    def place(pair: tuple[Example, Verdict]) -> tuple[object, ...]:
        (row, start_s, end_s), verdict = pair[0].stretch, pair[1]
        return dataset.rank[row], start_s, end_s, verdict.target.bounds_s

    found.sort(key=place)
    items = [example for example, _ in found]
    embeddings = np.array([units.embedding_of(example) for example in items], np.float32)
    return Examples(
        items,
        [verdict for _, verdict in found],
        embeddings.reshape(len(items), units.embeddings.shape[1]),
        dataset.patients[[example.stretch.row for example in items]],
        unused,
    )


def unlabelled_units(examples: Examples, dataset: Dataset, units: Units) -> Ints:
    """The usable units that no example overlaps."""
    is_unlabelled = units.usable.copy()
    for (row, start_s, end_s), unit in examples.items:
        if unit is not None:
            is_unlabelled[unit] = False
        else:
            spans = units.spans[units.of(row)]
            is_unlabelled[units.of(row)] &= (spans[:, 1] <= start_s) | (spans[:, 0] >= end_s)
    return dataset.in_signal_order(units, is_unlabelled)
