"""A folder of files, read and embedded: what every later step works from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.encoder import cache
from fewbeat.encoder.embed import CHUNK, Embedded, embed_recordings, mean_embedding
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder import attempt, nothing_read
from fewbeat.io.scan import Scan, Skipped
from fewbeat.parallel import chunked, map_in_threads, usable_cores
from fewbeat.progress import progress_bar
from fewbeat.recording import Recording
from fewbeat.signal.fingerprint import fingerprint

LONG_S = 65.0  # a longer recording is judged window by window, a shorter one as a whole


class RecordInfo(NamedTuple):
    record: str
    path: str
    format: str
    fs: float
    leads: str  # joined with commas
    duration_s: float
    quality: str
    fingerprint: str
    patient_hash: str | None  # from the file's header


@dataclass(frozen=True)
class EmbeddedFolder:
    """Each record has one or more pieces, in order: the whole of a short one, the windows of a long one."""

    records: list[RecordInfo]
    skipped: list[Skipped]
    first_piece: Ints  # (records + 1,)
    spans: Floats  # (pieces, 2) in seconds
    embeddings: Floats  # (pieces, features); NaN where no lead was usable

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {info.record: row for row, info in enumerate(self.records)}

    @cached_property
    def owner(self) -> Ints:
        """Each piece's row in `records`."""
        return np.repeat(np.arange(len(self.records)), np.diff(self.first_piece))

    @cached_property
    def usable(self) -> Bools:
        """For each piece."""
        return np.isfinite(self.embeddings[:, 0])

    @cached_property
    def long_rows(self) -> Ints:
        return np.flatnonzero(np.diff(self.first_piece) > 1)

    @cached_property
    def record_embeddings(self) -> Floats:
        if not len(self.long_rows):
            return self.embeddings
        means = self.embeddings[self.first_piece[:-1]]
        means[self.long_rows] = [mean_embedding(self.embeddings[self.pieces(row)]) for row in self.long_rows]
        return means

    def pieces(self, row: int) -> slice:
        return slice(int(self.first_piece[row]), int(self.first_piece[row + 1]))


Outcome = tuple[RecordInfo, Embedded] | Skipped


def embed_folder(found: Scan, encoder: SavedEncoder, options: ReadOptions) -> EmbeddedFolder:
    """Read and embed every file that can be read. What an earlier command embedded is not done again."""
    size = max(1, min(CHUNK, len(found.files) // (4 * usable_cores())))
    work = partial(embed_files, encoder=encoder, options=options)
    return collect(map_in_threads(work, chunked(found.files.items(), size)), found, encoder.width)


def embed_files(files: list[tuple[str, Path]], encoder: SavedEncoder, options: ReadOptions) -> list[Outcome]:
    def read(path: Path) -> tuple[Path, Recording, bytes]:
        recording = options.read(path)
        return path, recording, cache.content_key(recording, encoder)

    attempts = [attempt(read, record, path) for record, path in files]
    opened = [(each[0], *each[1]) for each in attempts if not isinstance(each, Skipped)]
    known = cache.recall([key for *_, key in opened])
    if fresh := {key: recording for *_, recording, key in opened if key not in known}:
        embedded = dict(zip(fresh, embed_recordings(list(fresh.values()), encoder), strict=True))
        cache.remember(embedded)
        known |= embedded
    done = [
        (_describe(record, path, recording, known[key]), known[key])
        for record, path, recording, key in opened
    ]
    return [*done, *(each for each in attempts if isinstance(each, Skipped))]


def collect(chunks: Iterable[list[Outcome]], found: Scan, width: int) -> EmbeddedFolder:
    records, failures, counts = [], [], [0]
    spans, embeddings = bytearray(), bytearray()  # these grow in place, where a list of arrays would double
    for outcome in _with_progress(chunks, len(found.files)):
        if isinstance(outcome, Skipped):
            failures.append(outcome)
            continue
        info, pieces = outcome
        if info.duration_s <= LONG_S and len(pieces.spans) > 1:
            pieces = Embedded(
                np.array([[0.0, info.duration_s]]), mean_embedding(pieces.embeddings), info.quality
            )
        records.append(info)
        counts.append(len(pieces.spans))
        spans += pieces.spans.tobytes()
        embeddings += pieces.embeddings.tobytes()
    if not records:
        raise nothing_read(failures)
    return EmbeddedFolder(
        records,
        sorted([*found.skipped, *failures], key=lambda item: item.record),
        np.cumsum(counts),
        np.frombuffer(spans, np.float64).reshape(-1, 2),
        np.frombuffer(embeddings, np.float32).reshape(-1, width),
    )


def _with_progress(chunks: Iterable[list[Outcome]], total: int) -> Iterator[Outcome]:
    with progress_bar("Embedding", total) as advance:
        for chunk in chunks:
            yield from chunk
            advance(len(chunk))


def _describe(record: str, path: Path, recording: Recording, embedded: Embedded) -> RecordInfo:
    return RecordInfo(
        record,
        str(path.absolute()),
        recording.format,
        recording.fs,
        ",".join(recording.leads),
        recording.duration_s,
        embedded.quality,
        fingerprint(recording),
        recording.patient,
    )
