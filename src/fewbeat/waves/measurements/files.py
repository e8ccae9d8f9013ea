"""Measuring many files: on every core or a cluster, and none twice."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.parallel import chunked, map_in_threads, single_threaded, thread_count
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.cache import Entry, code_digest, content_key, recall, remember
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
from fewbeat.waves.networks import FOLDER_NAMES

_WEIGHTS = [f"weights/{name}" for name in FOLDER_NAMES.values()]
_BATCH, _READ_AT_ONCE = 32, 8
_WORTH_PROCESSES = 300  # files; fewer are done before the processes have started

Outcome = tuple[str, Entry] | Skipped


def measure_folder(
    files: Mapping[str, Path], options: ReadOptions, skipped: list[Skipped], cluster: str | None = None
) -> Iterator[tuple[str, Measurements]]:
    """Yield each record's measurements in order, and add the files that fail to `skipped`."""
    for record, [whole] in measure_pieces(files, {}, options, skipped, cluster):
        yield record, whole


def measure_pieces(
    files: Mapping[str, Path],
    spans: Mapping[str, Floats],
    options: ReadOptions,
    skipped: list[Skipped],
    cluster: str | None = None,
) -> Iterator[tuple[str, list[Measurements]]]:
    """The same for each of a record's (pieces, 2) `spans` in seconds, or for the whole if it has none."""
    in_processes = (
        cluster is None and len(files) >= _WORTH_PROCESSES and not any(map(is_held, files.values()))
    )
    with _processes(in_processes and thread_count() > 1) as processes:
        work = _Work(options, spans, processes)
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
class _Work:
    options: ReadOptions
    spans: Mapping[str, Floats]
    processes: Executor | None

    def __call__(self, batch: Batch) -> list[Outcome]:
        settings = code_digest("waves", *_WEIGHTS) + repr(("measure", self.options)).encode()
        spans = {record: self.spans[record] for record, _ in batch if record in self.spans}
        keys = {
            record: content_key(path, settings + (spans[record].tobytes() if record in spans else b""))
            for record, path in batch
        }
        known = recall(keys.values())
        outcomes: dict[str, Outcome] = {
            record: (record, known[key]) for record, key in keys.items() if key in known
        }
        if new := [(record, path) for record, path in batch if record not in outcomes]:
            task = (new, spans, self.options)
            made = (
                self.processes.submit(_measure_alone, *task).result() if self.processes else _measure(*task)
            )
            remember({keys[each[0]]: each[1] for each in made if not isinstance(each, Skipped)})
            outcomes.update(zip(dict(new), made, strict=True))
        return [outcomes[record] for record in keys]


def _measure_alone(batch: Batch, spans: Mapping[str, Floats], options: ReadOptions) -> list[Outcome]:
    with single_threaded():
        return _measure(batch, spans, options)


def _measure(batch: Batch, spans: Mapping[str, Floats], options: ReadOptions) -> list[Outcome]:
    def measure(own: Floats | None, recording: Recording, quality: Quality | None, _: Path) -> Entry:
        if own is not None:
            return _packed(list(map_in_threads(lambda span: measure_span(recording, *span), own)))
        if quality:
            return _packed([measure_span(recording, 0, recording.duration_s, quality)])
        return _packed([measure_recording(recording)])

    outcomes: dict[str, Outcome] = {}
    for some in chunked(batch, _READ_AT_ONCE):
        read = [attempt(options.read, *each) for each in some]
        recordings = dict(each for each in read if not isinstance(each, Skipped))
        outcomes |= {each.record: each for each in read if isinstance(each, Skipped)}
        for (record, ecg), quality in zip(
            recordings.items(), judge_strips([*recordings.values()]), strict=True
        ):
            work = partial(measure, spans.get(record), ecg, quality)
            outcomes[record] = attempt(work, record, dict(some)[record])
    return [outcomes[record] for record, _ in batch]


def _packed(pieces: Sequence[Measurements]) -> Entry:
    about = [(each.quality, each.beat.leads if each.beat else (), each.hours) for each in pieces]
    signals = [np.empty((0, len(TIME_S))), *(each.beat.signal for each in pieces if each.beat)]
    values = np.array([list(each.values.values()) for each in pieces])
    return Entry(about, [values, np.concatenate(signals, dtype=np.float16)])


def _unpacked(entry: Entry) -> list[Measurements]:
    (values, signals), pieces = entry.arrays, []
    for (quality, leads, hours), row in zip(entry.about, values.tolist(), strict=True):
        beat = MedianBeat(signals[: len(leads)].astype(np.float32), tuple(leads)) if leads else None
        pieces.append(Measurements(dict(zip(COLUMNS, row, strict=True)), quality, beat, hours))
        signals = signals[len(leads) :]
    return pieces
