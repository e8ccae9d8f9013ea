"""Measuring many files: on every core or a cluster, and none twice."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.parallel import chunked, map_in_threads, single_threaded, thread_count
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions, cache
from fewbeat.io.cache import Entry
from fewbeat.io.containers.memory import is_held
from fewbeat.io.folder import attempt, map_batches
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
_WORTH_PROCESSES = 300  # files; fewer are done before the processes have started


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
    in_processes = (
        cluster is None and len(files) >= _WORTH_PROCESSES and not any(map(is_held, files.values()))
    )
    with _processes(in_processes and thread_count() > 1) as processes:
        work = _Work(_Job(options, spans, networks), processes)
        for record, entry in map_batches(work, files, skipped, "Measuring", _BATCH, cluster):
            yield record, _unpacked(entry)


@contextmanager
def _processes(wanted: bool) -> Iterator[Executor | None]:
    """Measuring is many small steps in Python, which threads would take in turn."""
    if not wanted:
        yield None
        return
    from joblib.externals.loky import ProcessPoolExecutor  # unlike Python's, does not rerun the user's script

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    with ProcessPoolExecutor(thread_count(), env=one_thread) as processes:
        yield processes


@dataclass(frozen=True)
class _Job:
    options: ReadOptions
    spans: Mapping[str, Floats]
    networks: WaveNetworks | None  # None for the shipped ones, which another process has too

    def settings(self, record: str) -> bytes:
        spans = self.spans[record].tobytes() if record in self.spans else b""
        networks = (self.networks or WaveNetworks.shipped()).digest
        return cache.code_digest("waves") + repr(("measure", self.options, networks)).encode() + spans

    def limited_to(self, batch: Batch) -> "_Job":
        return replace(
            self, spans={record: self.spans[record] for record, _ in batch if record in self.spans}
        )

    def measure_alone(self, batch: Batch) -> cache.Outcomes:
        with single_threaded():
            return self.measure(batch)

    def measure(self, batch: Batch) -> cache.Outcomes:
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
            return _packed(list(map_in_threads(lambda span: of_span(*span), self.spans[record])))
        if quality:
            return _packed([of_span(0, recording.duration_s, quality)])
        return _packed([measure_recording(recording, self.networks)])


@dataclass(frozen=True)
class _Work:
    job: _Job
    processes: Executor | None

    def __call__(self, batch: Batch) -> list[tuple[str, Entry] | Skipped]:
        outcomes = cache.recall_or_compute(batch, self.job.settings, self._compute)
        return [
            outcome if isinstance(outcome, Skipped) else (record, outcome)
            for record, outcome in outcomes.items()
        ]

    def _compute(self, batch: Batch, _: cache.Keys) -> cache.Outcomes:
        if self.processes:
            return self.processes.submit(self.job.limited_to(batch).measure_alone, batch).result()
        return self.job.measure(batch)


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
