"""Records and their units: what `featurize` gives, and every later step works from."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewbeat.core.arrays import Bools, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.lead_sets import LeadSet
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Skipped
from fewbeat.pipeline.patients import patient_groups
from fewbeat.pipeline.records import Metadata, RecordInfo
from fewbeat.pipeline.targets import Stretch, Target
from fewbeat.pipeline.units import Beats, Units, Windows
from fewbeat.signal.fingerprint import fingerprint

if TYPE_CHECKING:
    from fewbeat.waves.measurements import Measurements
    from fewbeat.waves.networks import WaveNetworks


@dataclass(frozen=True)
class Dataset:
    """It has windows, beats or both, and remembers how they were made."""

    records: list[RecordInfo]
    skipped: list[Skipped]
    options: ReadOptions
    encoder: SavedEncoder
    windows: Windows | None = None
    beats: Beats | None = None
    networks: "WaveNetworks | None" = None  # those behind its beats and regions, if it has any
    lead_sets: tuple[LeadSet, ...] = ()  # to which its records were cut
    measured: Mapping[Stretch, "Measurements"] = field(default_factory=dict)  # of a few, to describe a class
    metadata: Metadata = field(default_factory=dict)
    patient_names: Mapping[str, str] = field(default_factory=dict)  # by record, as the user gave them
    held: object = None  # keeps records in memory readable

    @property
    def units(self) -> Units:
        """The coarsest that it has."""
        units = self.windows or self.beats
        assert units is not None
        return units

    def require_windows(self) -> Windows:
        assert self.windows is not None, "It was not featurized for windows."
        return self.windows

    def require_beats(self) -> Beats:
        assert self.beats is not None, "It was not featurized for beats."
        return self.beats

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {info.record: row for row, info in enumerate(self.records)}

    @cached_property
    def files(self) -> dict[str, Path]:
        """By record id, with those that were skipped."""
        skipped = {item.record: item.path for item in self.skipped}
        return skipped | {info.record: Path(info.path) for info in self.records}

    @cached_property
    def rank(self) -> Ints:
        """Each record's place in an order that follows from the signals, and not from names or listing."""
        first_features = self.units.embeddings[self.units.first[:-1], 0]
        order = np.lexsort((first_features, [info.fingerprint for info in self.records]))
        return np.argsort(order)

    @cached_property
    def patients(self) -> Ints:
        """A number for each record, equal for one patient: the lowest rank among that patient's records."""
        groups = patient_groups(self.records, [self.patient_names.get(info.record) for info in self.records])
        lowest = np.full(len(groups), len(groups))
        np.minimum.at(lowest, groups, self.rank)
        return lowest[groups]

    def in_signal_order(self, units: Units, chosen: Bools) -> Ints:
        """The chosen units, by the rank of their records."""
        found = np.flatnonzero(chosen)
        return found[np.argsort(self.rank[units.owner[found]], kind="stable")]

    def of_patients(self, records: Iterable[str]) -> Bools:
        """For each record, whether its patient is that of one of these."""
        rows = [self.row_of[record] for record in records if record in self.row_of]
        return np.isin(self.patients, self.patients[rows])

    def under(self, units: Units, target: Target) -> Ints:
        """The units that a label on `target` is about. None, if its record was skipped."""
        row = self.row_of.get(target.record)
        return np.empty(0, int) if row is None else units.under(row, target)

    def target(self, units: Units, unit: int) -> Target:
        """All of a short record, or the stretch of one window or beat."""
        row = int(units.owner[unit])
        span = units.spans[unit].round(3).tolist() if units.is_tracked[row] else ()
        return Target(self.records[row].record, *span)

    def read(self, row: int) -> Recording:
        """A record from its file, which must still hold the signal that was featurized."""
        info = self.records[row]
        with suppress(FewbeatError):
            recording = self.options.read(Path(info.path))
            if fingerprint(recording) == info.fingerprint:
                return recording
        raise moved_or_changed(info)


def moved_or_changed(info: RecordInfo) -> FewbeatError:
    return FewbeatError(
        f"{info.path} has moved or changed. Put it back, or teach again with --overwrite: answers are kept."
    )
