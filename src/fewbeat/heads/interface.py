"""What a head is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints

NO_CLASS = -1


@dataclass(frozen=True)
class Features:
    """All that a head sees of some units, which are windows or beats."""

    embedding: Floats  # (units, width)
    focus: Floats  # (units, columns): normal scores, NaN where unmeasured. No columns without a focus

    @classmethod
    def plain(cls, embedding: Floats) -> Self:
        """Without a focus."""
        return cls(embedding, np.empty((len(embedding), 0), np.float32))

    @classmethod
    def concatenate(cls, parts: Sequence["Features"]) -> Self:
        embedding = np.concatenate([part.embedding for part in parts])
        focus = np.concatenate([part.focus for part in parts])
        return cls(embedding, focus)

    def __len__(self) -> int:
        return len(self.embedding)

    def take(self, rows: Ints | Bools | slice) -> "Features":
        return Features(self.embedding[rows], self.focus[rows])


@dataclass(frozen=True)
class Labelled:
    """The units that have a label. How they were picked is not known: the same labels give the same head."""

    features: Features
    members: Bools  # (units, classes)
    known: Bools  # (units, classes): False where a label says nothing of that class
    groups: Ints  # (units,): their patients

    @classmethod
    def plain(cls, embedding: Floats, members: Bools) -> Self:
        """Without a focus. Each unit is a patient, and its label speaks of every class."""
        return cls(Features.plain(embedding), members, np.ones_like(members), np.arange(len(members)))

    def __len__(self) -> int:
        return len(self.members)

    @property
    def has_class(self) -> Bools:
        return np.asarray(self.members.any(axis=1))

    def take(self, rows: Ints | Bools) -> "Labelled":
        return Labelled(self.features.take(rows), self.members[rows], self.known[rows], self.groups[rows])


class Head(Protocol):
    """Turns features into classes. Each unit is judged by itself."""

    @property
    def closed(self) -> bool:
        """Whether every unit has one of the classes."""

    @property
    def prevalence(self) -> Floats | None:
        """(classes, 3): the low end of a 90% range, the estimate and the high end.

        They are shares of all units that it was taught on, labelled or not. None if it searched no folder.
        """

    def log_odds(self, features: Features) -> Floats:
        """(units, classes): higher is likelier."""

    def probabilities(self, log_odds: Floats) -> Floats:
        """(units, classes + 1), adding up to 1: the last column is for none of the classes."""

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        """Each unit's class, or NO_CLASS, and the probability that this is right."""

    def present(self, log_odds: Floats) -> Bools:
        """(units, classes): the independent yes or no, which includes the class of `decide`."""

    def evidence(self, log_odds: Floats) -> Floats:
        """(units, classes): log-odds that are above 0 exactly where a unit has the class."""

    def priority(self, features: Features) -> Floats:
        """(units, classes): higher where an answer on the unit would help more."""
