"""Drawing training episodes from labelled single leads."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.nn.layers import RhythmLead
from fewbeat.training.cache import WindowCache

FEWEST_PATIENTS = 2  # one for the support and another for the queries
_KNOTS = 5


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
        return cls(
            lambda rows: signals[rows], np.full(len(signals), signals.shape[1]), np.asarray(labels), owners
        )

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
        counts = {
            name: len(set(self.patients[self.labels == name])) for name in np.unique(self.labels).tolist()
        }
        return [name for name, count in counts.items() if count < FEWEST_PATIENTS]

    def split(self, share: float, seed: int, fewest: int = 1) -> tuple["LabelledLeads", "LabelledLeads"]:
        """The rest, and `share` of each class's patients, but at least `fewest` of them.

        A class keeps all its patients where it could not spare that many and still fill an episode.
        """
        rng, held = np.random.default_rng(seed), np.zeros(len(self.labels), bool)
        for name in np.unique(self.labels):
            patients = np.unique(self.patients[self.labels == name])
            wanted = max(round(share * len(patients)), fewest)
            with_these = held | np.isin(self.patients, rng.permutation(patients)[:wanted])
            left = [
                self.patients[~with_these & (self.labels == other)] for other in set(self.labels[with_these])
            ]
            if all(len(set(owners)) >= FEWEST_PATIENTS for owners in left):
                held = with_these
        return self.subset(~held), self.subset(held)


@dataclass(frozen=True)
class Variation:
    """How training examples are altered. The defaults alter nothing, as in the paper."""

    crop: float = 1.0  # the share of a typical example's length that is used, from a random start
    speed: float = 0.0  # the most that an episode is played slower or faster, in log units
    warp: float = 0.0  # SD of a smooth shift in time, as a share of the length
    gain: float = 0.0  # SD of a smooth change of gain
    noise: float = 0.0  # SD of white noise, as a share of the example's SD

    def apply(self, signals: Floats, lengths: Ints, typical: int, rng: np.random.Generator) -> Floats:
        """(rows, samples) to (rows, crop × typical). An example that is too short is repeated.

        All share one speed, which keeps classes that differ in rate apart.
        """
        count, samples = len(signals), round(self.crop * typical)
        times = np.tile(np.exp(self.speed * rng.uniform(-1, 1)) * np.arange(samples), (count, 1))
        times += np.floor(rng.random(count) * np.maximum(lengths - times[:, -1], 0))[:, None]
        times = np.mod(times, lengths[:, None]) + self.warp * samples * _smooth_noise(count, samples, rng)
        times = times.clip(0, lengths[:, None] - 1) + signals.shape[1] * np.arange(count)[:, None]
        varied = ndimage.map_coordinates(signals.ravel(), times[None], mode="nearest")
        varied *= 1 + self.gain * _smooth_noise(count, samples, rng)
        varied += self.noise * varied.std(axis=1, keepdims=True) * rng.normal(size=varied.shape)
        return np.asarray(varied, np.float32)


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
        self._classes = [list(own.values()) for own in rows.values()]
        self._typical = examples.typical_length
        self.examples, self.shape, self.variation = examples, shape, variation

    def __call__(self, rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = [self._classes[i] for i in rng.permutation(len(self._classes))[: self.shape.ways]]
        rows = np.array([self._draw_rows(patients, rng) for patients in drawn])
        signals, lengths = self.examples.read(rows.ravel()), self.examples.lengths[rows.ravel()]
        varied = self.variation.apply(signals, lengths, self._typical, rng)
        episode = torch.from_numpy(varied).view(*rows.shape, -1)
        return {"support": episode[:, : self.shape.shots], "queries": episode[:, self.shape.shots :]}

    def _draw_rows(self, patients: list[list[int]], rng: np.random.Generator) -> list[int]:
        shots, queries = self.shape.shots, self.shape.queries
        order = rng.choice(len(patients), min(len(patients), shots + queries), replace=False)
        in_support = int(np.clip(round(len(order) * shots / (shots + queries)), 1, len(order) - 1))
        chosen = [*np.resize(order[:in_support], shots), *np.resize(order[in_support:], queries)]
        return [patients[i][rng.integers(len(patients[i]))] for i in chosen]


def _smooth_noise(count: int, samples: int, rng: np.random.Generator) -> Floats:
    """Straight lines between a few standard normal knots: (count, samples)."""
    tents = np.maximum(1 - np.abs(np.linspace(0, _KNOTS - 1, samples) - np.arange(_KNOTS)[:, None]), 0)
    curves: Floats = rng.normal(size=(count, _KNOTS)) @ tents
    return curves
