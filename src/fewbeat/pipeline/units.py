"""The units into which records are divided, and which a model judges: windows, or beats."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.embed import mean_embedding
from fewbeat.pipeline.targets import Stretch, Target

_ROUNDING_S = 0.01
_NEAR_BEAT_S = 0.15  # by which a stretch may miss the R peak of its beat


class Example(NamedTuple):
    """A unit to learn from or, with no `unit`, an excerpt."""

    stretch: Stretch
    unit: int | None


class Excerpt(NamedTuple):
    """The features of a labelled stretch that holds no whole window."""

    embedding: Floats
    regions: Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Units(ABC):
    """Each record has one unit or more, in order of time."""

    first: Ints  # (records + 1,): where each record's units begin
    spans: Floats  # (units, 2) in seconds
    embeddings: Floats  # (units, width), perhaps in half precision. NaN where there is no usable signal

    @property
    @abstractmethod
    def noun(self) -> str:
        """What to call one of them."""

    @cached_property
    @abstractmethod
    def is_tracked(self) -> Bools:
        """For each record: whether classes are located within it, and not only given to the whole."""

    @abstractmethod
    def under(self, row: int, target: Target) -> Ints:
        """The units that a label on `target` is about."""

    @abstractmethod
    def examples_in(self, row: int, target: Target) -> list[Example]:
        """What a label on `target` gives to learn from."""

    @abstractmethod
    def embedding_of(self, example: Example) -> Floats:
        """(width,)"""

    @abstractmethod
    def usable_seconds(self, durations_s: Floats) -> Floats:
        """For each record, given how long each lasts."""

    def __len__(self) -> int:
        return len(self.spans)

    def of(self, row: int | np.integer) -> slice:
        """The units of one record."""
        return slice(int(self.first[row]), int(self.first[row + 1]))

    def embedded(self, units: Ints | Bools | slice = slice(None)) -> Floats:
        """In single precision, to compute with."""
        return self.embeddings[units].astype(np.float32, copy=False)

    def mean_over(self, values: Floats, row: int, target: Target) -> Floats:
        """Of (units, columns), weighted by each usable unit's time in the target. NaN if none has any."""
        units = self.of(row)
        start_s, end_s = target.bounds_s
        overlap_s = np.minimum(self.spans[units, 1], end_s) - np.maximum(self.spans[units, 0], start_s)
        counted = (overlap_s > 0) & self.usable[units]
        if not counted.any():
            return np.full(values.shape[1], np.nan)
        mean: Floats = np.average(values[units][counted], axis=0, weights=overlap_s[counted])
        return mean

    def stretch(self, unit: int | np.integer) -> Stretch:
        return Stretch(int(self.owner[unit]), self.spans.item(unit, 0), self.spans.item(unit, 1))

    @cached_property
    def owner(self) -> Ints:
        """Each unit's record."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @cached_property
    def usable(self) -> Bools:
        return np.isfinite(self.embeddings[:, 0])

    @cached_property
    def has_signal(self) -> Bools:
        """For each record: whether any of its units is usable."""
        return np.logical_or.reduceat(self.usable, self.first[:-1])

    @cached_property
    def middles_s(self) -> Floats:
        """Of each unit. That of a beat is its R peak."""
        middles_s: Floats = self.spans.mean(axis=1)
        return middles_s

    @cached_property
    def tracked_rows(self) -> Ints:
        return np.flatnonzero(self.is_tracked)


@dataclass(frozen=True)
class Windows(Units):
    """The windows of a long recording. A short record is one unit, the mean of its windows."""

    window_s: float = 10.0
    leads: Bools | None = None  # (units, 12): the usable standard leads. A saved run does not keep them
    # A clip is a short record of several windows. These embed its parts, and name the unit of each part.
    clip_parts: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    clip_of: Ints = field(default_factory=lambda: np.empty(0, int))
    regions: Mapping[str, Floats] = field(default_factory=dict)  # (units, columns) of each region of a focus
    excerpts: Mapping[Stretch, Excerpt] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "window" if len(self.tracked_rows) else "record"

    @cached_property
    def is_tracked(self) -> Bools:
        return np.diff(self.first) > 1

    @cached_property
    def record_embeddings(self) -> Floats:
        if not len(self.tracked_rows):
            return self.embeddings
        means = self.embeddings[self.first[:-1]]
        for row in self.tracked_rows:
            means[row] = mean_embedding(self.embeddings[self.of(row)])
        return means

    def under(self, row: int, target: Target) -> Ints:
        """Those whose middle lies in the target or, if none does, the one that holds it."""
        units = self.of(row)
        if target.is_whole:
            return np.arange(units.start, units.stop)
        first, stop = np.searchsorted(self.middles_s[units], target.bounds_s).tolist()
        if first == stop:
            first = max(0, int(np.searchsorted(self.spans[units, 0], np.mean(target.bounds_s))) - 1)
            stop = first + 1
        return np.arange(units.start + first, units.start + stop)

    def examples_in(self, row: int, target: Target) -> list[Example]:
        if inside := self._inside(row, target):
            return [Example(self.stretch(unit), unit) for unit in inside if self.usable[unit]]
        stretch = self._widened(row, target)
        excerpt = self.excerpts.get(stretch)
        return [Example(stretch, None)] if excerpt and np.isfinite(excerpt.embedding[0]) else []

    def excerpt_for(self, row: int, target: Target) -> Stretch | None:
        """The stretch that must be embedded for a label, if the label holds no whole window."""
        return None if self._inside(row, target) else self._widened(row, target)

    def embedding_of(self, example: Example) -> Floats:
        if example.unit is None:
            return self.excerpts[example.stretch].embedding
        embedding: Floats = self.embeddings[example.unit]
        return embedding

    def usable_seconds(self, durations_s: Floats) -> Floats:
        return np.add.reduceat(np.diff(self.spans)[:, 0] * self.usable, self.first[:-1])

    def regions_of(self, example: Example, regions: Sequence[str]) -> list[float]:
        if example.unit is None:
            measured = self.excerpts[example.stretch].regions
            unmeasured = {region: [np.nan] * values.shape[1] for region, values in self.regions.items()}
            return [value for region in regions for value in measured.get(region, unmeasured[region])]
        return [value for region in regions for value in self.regions[region][example.unit].tolist()]

    def of_records(self, kept: Bools) -> Self:
        """Only the windows of some records. It must have no regions or excerpts yet."""
        units = kept[self.owner]
        parts = units[self.clip_of]
        return replace(
            self,
            first=np.r_[0, np.diff(self.first)[kept].cumsum()],
            spans=self.spans[units],
            embeddings=self.embeddings[units],
            leads=None if self.leads is None else self.leads[units],
            clip_parts=self.clip_parts[parts],
            clip_of=(units.cumsum() - 1)[self.clip_of[parts]],
        )

    def _inside(self, row: int, target: Target) -> range:
        units = self.of(row)
        if target.is_whole:
            return range(units.start, units.stop)
        start_s, end_s = target.bounds_s
        first = np.searchsorted(self.spans[units, 0], start_s - _ROUNDING_S)
        stop = np.searchsorted(self.spans[units, 1], end_s + _ROUNDING_S, side="right")
        return range(units.start + first, units.start + stop)

    def _widened(self, row: int, target: Target) -> Stretch:
        """A few beats are too few to embed, so a short stretch takes in what surrounds it."""
        start_s, end_s = target.bounds_s
        duration_s = self.spans.item(self.of(row).stop - 1, 1)
        length_s = max(end_s - start_s, self.window_s / 2)
        centred_s = (start_s + end_s - length_s) / 2
        first_s = max(0.0, min(centred_s, duration_s - length_s))
        return Stretch(row, first_s, min(first_s + length_s, duration_s))


@dataclass(frozen=True)
class Beats(Units):
    """A beat's embedding is its shape and timing. A record without beats has one unit that is not usable."""

    @property
    def noun(self) -> str:
        return "beat"

    @cached_property
    def is_tracked(self) -> Bools:
        return np.ones(len(self.first) - 1, bool)

    def under(self, row: int, target: Target) -> Ints:
        """Those whose R peak lies in the target or, if none does, the one just beside it."""
        units = self.of(row)
        start_s, end_s = target.bounds_s
        reach_s = (start_s - _NEAR_BEAT_S, end_s + _NEAR_BEAT_S)
        near = units.start + np.arange(*np.searchsorted(self.middles_s[units], reach_s))
        near = near[self.usable[near]]
        peaks_s = self.middles_s[near]
        outside_s = np.maximum(start_s - peaks_s, peaks_s - end_s).clip(0)
        beats: Ints = near[outside_s <= outside_s.min(initial=_NEAR_BEAT_S)]
        return beats

    def examples_in(self, row: int, target: Target) -> list[Example]:
        return [Example(self.stretch(unit), unit) for unit in self.under(row, target).tolist()]

    def embedding_of(self, example: Example) -> Floats:
        embedding: Floats = self.embeddings[example.unit]
        return embedding

    def usable_seconds(self, durations_s: Floats) -> Floats:
        """The time between beats counts too."""
        return durations_s * self.has_signal
