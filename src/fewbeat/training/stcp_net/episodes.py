"""Drawing training episodes from labelled single leads."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.nn.layers import RhythmLead
from fewbeat.training.cache import WindowCache
from fewbeat.training.stcp_net.variation import Variation

FEWEST_PATIENTS = 2  # one for the support and another for the queries


@dataclass(frozen=True)
class LabelledLeads:
    """Labelled single leads. `read(rows)` gives (rows, samples), each true up to its entry in `lengths`."""

    read: Callable[[Ints], Floats]
    lengths: Ints
    labels: NDArray[Any]
    patients: NDArray[Any]

    @classmethod
    def in_memory(cls, signals: Floats, labels: ArrayLike, patients: ArrayLike | None = None) -> Self:
        owners = np.arange(len(signals)) if patients is None else np.asarray(patients)
        lengths = np.full(len(signals), signals.shape[1])
        return cls(lambda rows: signals[rows], lengths, np.asarray(labels), owners)

    @classmethod
    def from_cache(cls, cache: WindowCache, labels: ArrayLike, patients: ArrayLike) -> Self:
        """The rhythm lead of every window, left on disk. There is a label and a patient for each source."""
        pick = RhythmLead()

        def read(rows: Ints) -> Floats:
            lead: Floats = pick(cache.whole(rows))[:, 0].numpy()
            return lead

        return cls(read, cache.length, np.asarray(labels)[cache.record], np.asarray(patients)[cache.record])

    @property
    def typical_length(self) -> int:
        return int(np.median(self.lengths))

    def subset(self, chosen: NDArray[Any]) -> "LabelledLeads":
        """Some of the examples, by a mask or by row numbers."""
        kept = np.arange(len(self.labels))[chosen]
        return LabelledLeads(
            lambda rows: self.read(kept[rows]), self.lengths[kept], self.labels[kept], self.patients[kept]
        )

    def small_classes(self) -> list[str]:
        """The classes that cannot fill an episode."""
        names = np.unique(self.labels).tolist()
        return [name for name in names if len(self._patients_of(name)) < FEWEST_PATIENTS]

    def split(self, share: float, seed: int, fewest: int = 1) -> tuple["LabelledLeads", "LabelledLeads"]:
        """The rest, and `share` of each class's patients, but at least `fewest` of them.

        A class keeps all its patients where it could not spare that many and still fill an episode.
        """
        rng = np.random.default_rng(seed)
        held = np.zeros(len(self.labels), bool)
        for name in np.unique(self.labels):
            patients = self._patients_of(name)
            wanted = max(round(share * len(patients)), fewest)
            with_these = held | np.isin(self.patients, rng.permutation(patients)[:wanted])
            if self._can_spare(with_these):
                held = with_these
        return self.subset(~held), self.subset(held)

    def _patients_of(self, name: object) -> NDArray[Any]:
        return np.unique(self.patients[self.labels == name])

    def _can_spare(self, held: Bools) -> bool:
        """Whether every class that loses the `held` examples can still fill an episode."""
        rest = self.subset(~held)
        return all(len(rest._patients_of(name)) >= FEWEST_PATIENTS for name in set(self.labels[held]))


@dataclass(frozen=True)
class EpisodeShape:
    ways: int = 4  # or all classes, where there are fewer
    shots: int = 5
    queries: int = 2


class EpisodeSampler:
    """Episodes in which no class has a patient in both support and queries. A small class repeats records."""

    def __init__(self, examples: LabelledLeads, shape: EpisodeShape, variation: Variation) -> None:
        if small := examples.small_classes():
            raise FewbeatError(
                f"An episode needs {FEWEST_PATIENTS} patients of a class, but these have one: "
                f"{', '.join(map(str, small))}. Add records of them, or leave them out."
            )
        rows: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, (label, patient) in enumerate(zip(examples.labels, examples.patients, strict=True)):
            rows[label][patient].append(row)
        if len(rows) < 2:
            raise FewbeatError(f"Episodes need two classes, but there are {len(rows)}. Label another.")
        self._classes = [list(by_patient.values()) for by_patient in rows.values()]
        self._typical = examples.typical_length
        self.examples = examples
        self.shape = shape
        self.variation = variation

    def __call__(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """`support` and `queries`, each (ways, records, samples)."""
        rows = self.draw_rows(rng)
        signals = self.examples.read(rows.ravel())
        varied = self.variation.apply(signals, self.examples.lengths[rows.ravel()], self._typical, rng)
        episode = torch.from_numpy(varied).unflatten(0, rows.shape)
        return {"support": episode[:, : self.shape.shots], "queries": episode[:, self.shape.shots :]}

    def draw_rows(self, rng: np.random.Generator) -> Ints:
        """The examples of an episode: (ways, shots + queries)."""
        classes = rng.permutation(len(self._classes))[: self.shape.ways]
        return np.array([self._draw_of_class(self._classes[place], rng) for place in classes])

    def _draw_of_class(self, patients: list[list[int]], rng: np.random.Generator) -> list[int]:
        """The support's rows and then the queries', from the rows of each patient of one class."""
        shots, queries = self.shape.shots, self.shape.queries
        drawn = rng.choice(len(patients), min(len(patients), shots + queries), replace=False)
        fair_share = round(len(drawn) * shots / (shots + queries))
        in_support = int(np.clip(fair_share, 1, len(drawn) - 1))
        chosen = [*np.resize(drawn[:in_support], shots), *np.resize(drawn[in_support:], queries)]
        return [patients[place][rng.integers(len(patients[place]))] for place in chosen]
