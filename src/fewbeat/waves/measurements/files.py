"""Measuring many files: on every core or a cluster, and none twice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.parallel import chunked, map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions, cache
from fewbeat.io.cache import Entry
from fewbeat.io.folder import attempt
from fewbeat.io.folder.cached import Keys, Outcomes, map_cached
from fewbeat.io.folder.scan import Batch, Skipped
from fewbeat.signal.quality import Quality
from fewbeat.waves.measurements import (
    COLUMNS,
    TIME_S,
    Measurements,
    MedianBeat,
    judge_strips,
    measure_recording,
    measure_span,
)
from fewbeat.waves.networks import WaveNetworks

_BATCH, _READ_AT_ONCE = 32, 8


def measure_folder(
    files: Mapping[str, Path], options: ReadOptions, skipped: list[Skipped], cluster: str | None = None
) -> Iterator[tuple[str, Measurements]]:
    """Yield each record's measurements in order, and add the files that fail to `skipped`."""
    for record, [whole] in measure_stretches(files, {}, options, skipped, cluster):
        yield record, whole


def measure_stretches(
    files: Mapping[str, Path],
    spans: Mapping[str, Floats],
    options: ReadOptions,
    skipped: list[Skipped],
    cluster: str | None = None,
    networks: WaveNetworks | None = None,
) -> Iterator[tuple[str, list[Measurements]]]:
    """The same for each of a record's (stretches, 2) `spans` in seconds, or for the whole if it has none."""
    job = _Job(options, spans, networks)
    for record, entry in map_cached(job, files, skipped, "Measuring", _BATCH, cluster):
        yield record, _unpacked(entry)


@dataclass(frozen=True)
class _Job:
    options: ReadOptions
    spans: Mapping[str, Floats]
    networks: WaveNetworks | None  # None for the shipped ones, which another process has too

    def settings(self, record: str) -> bytes:
        spans = self.spans[record].tobytes() if record in self.spans else b""
        networks = (self.networks or WaveNetworks.shipped()).digest
        return cache.code_digest("waves") + repr(("measure", self.options, networks)).encode() + spans

    def compute(self, batch: Batch, keys: Keys) -> Outcomes:
        paths = dict(batch)
        outcomes: dict[str, Entry | Skipped] = {}
        for files in chunked(batch, _READ_AT_ONCE):
            recordings = {}
            for record, path in files:
                read = attempt(self.options.read, record, path)
                if isinstance(read, Skipped):
                    outcomes[record] = read
                else:
                    recordings[record] = read[1]
            qualities = judge_strips(list(recordings.values()))
            for (record, recording), quality in zip(recordings.items(), qualities, strict=True):
                measured = attempt(
                    partial(self._measure_one, record, recording, quality), record, paths[record]
                )
                outcomes[record] = measured if isinstance(measured, Skipped) else measured[1]
        return outcomes

    def _measure_one(self, record: str, recording: Recording, quality: Quality | None, _: Path) -> Entry:
        of_span = partial(measure_span, recording, networks=self.networks)
        if record in self.spans:
            stretches = list(map_in_threads(lambda span: of_span(*span), self.spans[record]))
        elif quality:
            stretches = [of_span(0, recording.duration_s, quality)]
        else:
            stretches = [measure_recording(recording, self.networks)]
        return _packed(stretches)._replace(left_out=recording.left_out)


def _packed(stretches: Sequence[Measurements]) -> Entry:
    about = [(found.quality, found.beat.leads if found.beat else (), found.hours) for found in stretches]
    signals = [np.empty((0, len(TIME_S))), *(found.beat.signal for found in stretches if found.beat)]
    values = np.array([list(found.values.values()) for found in stretches])
    return Entry(about, [values, np.concatenate(signals, dtype=np.float16)])


def _unpacked(entry: Entry) -> list[Measurements]:
    values, signals = entry.arrays
    stretches = []
    for (quality, leads, hours), row in zip(entry.about, values.tolist(), strict=True):
        beat = MedianBeat(signals[: len(leads)].astype(np.float32), tuple(leads)) if leads else None
        stretches.append(Measurements(dict(zip(COLUMNS, row, strict=True)), quality, beat, hours))
        signals = signals[len(leads) :]
    return stretches
