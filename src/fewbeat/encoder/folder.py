"""A folder of files, read and embedded: what every later step works from."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.encoder.embed import CHUNK, mean_embedding
from fewbeat.encoder.files import FileEmbedder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions, cache
from fewbeat.io.folder import map_batches
from fewbeat.io.folder.scan import Scan, Skipped
from fewbeat.signal.copies import find_copies, landmarks

_SPOOL_BYTES = 2**26
_MOST_IN_FULL = 2**28  # bytes of embeddings; a run with more keeps them in half precision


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
    copy_of: str | None = None  # the first record that holds some of the same signal


@dataclass(frozen=True)
class EmbeddedFolder:
    """Each record has one or more pieces, in order: the whole of a short one, the windows of a long one.

    In a folder `of_beats`, the pieces are beats and the embeddings are their features.
    """

    records: list[RecordInfo]
    skipped: list[Skipped]
    first_piece: Ints  # (records + 1,)
    spans: Floats  # (pieces, 2) in seconds
    embeddings: Floats  # (pieces, features); NaN where no lead was usable; may be in half precision
    leads: Bools | None = None  # (pieces, 12): the usable standard leads. A saved run does not keep them
    held: object = None  # keeps records in memory readable
    # A clip of a few windows is one piece, their mean. These embed its parts, and name the piece of each.
    clip_windows: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    clip_of: Ints = field(default_factory=lambda: np.empty(0, int))
    of_beats: bool = False
    focus: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # (pieces, columns) or empty

    def embedded(self, pieces: Ints | Bools | slice = slice(None)) -> Floats:
        """In single precision, to compute with."""
        return self.embeddings[pieces].astype(np.float32, copy=False)

    def features(self, pieces: Ints | slice = slice(None)) -> Floats:
        """What a head sees of those pieces: the embedding as it is kept, then the columns of any focus."""
        return (
            np.c_[self.embeddings[pieces], self.focus[pieces]] if self.focus.size else self.embeddings[pieces]
        )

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
    def middles_s(self) -> Floats:
        """Of each piece: for a beat, its R peak."""
        middles_s: Floats = self.spans.mean(axis=1)
        return middles_s

    @cached_property
    def long_rows(self) -> Ints:
        return np.flatnonzero((np.diff(self.first_piece) > 1) | self.of_beats)

    @cached_property
    def record_embeddings(self) -> Floats:
        if not len(self.long_rows):
            return self.embeddings
        means = self.embeddings[self.first_piece[:-1]]
        means[self.long_rows] = [mean_embedding(self.embeddings[self.pieces(row)]) for row in self.long_rows]
        return means

    def pieces(self, row: int) -> slice:
        return slice(int(self.first_piece[row]), int(self.first_piece[row + 1]))


def embed_folder(
    found: Scan, encoder: SavedEncoder, options: ReadOptions, cluster: str | None = None, copies: bool = False
) -> EmbeddedFolder:
    """Read and embed every file that can be read. What an earlier command embedded is not done again.

    `copies` is for a run: each record's `copy_of` is filled in, and very many embeddings are halved in size.
    """
    records, skipped, counts, mark_counts = [], list(found.skipped), [0], [0]
    spans, leads, marks = bytearray(), bytearray(), bytearray()  # a list of arrays would double in size
    clip_windows, clip_of = bytearray(), []
    files = map_batches(FileEmbedder(encoder, options), found.files, skipped, "Embedding", CHUNK, cluster)
    # Many embeddings wait on disk while the search for copies needs the memory.
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for file in files:
            about: list[Any] = [sys.intern(each) if isinstance(each, str) else each for each in file.about]
            records.append(RecordInfo(file.record, str(found.files[file.record].absolute()), *about))
            counts.append(len(file.spans))
            spans += file.spans.data
            spool.write(file.embeddings.tobytes())
            leads += file.leads.data
            clip_windows += file.clip_windows.tobytes()
            clip_of += [len(records) - 1] * len(file.clip_windows)
            if copies:
                marks += file.landmarks.tobytes()
                mark_counts.append(len(file.landmarks))
        if copies and len(records) > 1:
            records = mark_copies(records, options, _by_row(marks, mark_counts))
        del marks
        embeddings = _read_back(spool, np.float16 if copies and spool.tell() > _MOST_IN_FULL else np.float32)
    return EmbeddedFolder(
        records,
        sorted(skipped, key=lambda item: item.record),
        np.cumsum(counts),
        np.frombuffer(spans, np.float64).reshape(-1, 2),
        embeddings.reshape(sum(counts), -1),
        np.frombuffer(leads, bool).reshape(sum(counts), -1),
        held=found.held,
        clip_windows=np.frombuffer(clip_windows, np.float32).reshape(-1, encoder.width),
        clip_of=np.cumsum(counts)[clip_of],
    )


def _read_back(spool: IO[bytes], dtype: type[np.floating[Any]]) -> Floats:
    values, most = np.empty(spool.tell() // 4, dtype), np.finfo(dtype).max
    spool.seek(0)
    for part in np.array_split(values, 1 + len(values) // 2**20):
        part[:] = np.frombuffer(spool.read(4 * len(part)), np.float32).clip(-most, most)
    return values


def _by_row(marks: bytearray, counts: list[int]) -> dict[int, Ints]:
    every, edges = np.frombuffer(marks, np.int32).reshape(-1, 2), pairwise(accumulate(counts))
    return {row: every[start:stop] for row, (start, stop) in enumerate(edges) if stop > start}


def mark_copies(
    records: list[RecordInfo], options: ReadOptions, known: Mapping[int, Ints] | None = None
) -> list[RecordInfo]:
    """Fill in `copy_of`. `known` holds the landmarks of any rows that need not be read for them."""
    settings = cache.code_digest() + repr(("landmarks", options)).encode()

    def marks_of(row: int) -> Ints:
        path = Path(records[row].path)
        key = cache.content_key(path, settings)
        return cache.recall_or_make(key, lambda: cache.Entry(None, [landmarks(options.read(path))])).arrays[0]

    marks = dict(known or {})
    missing = [row for row in range(len(records)) if row not in marks]
    marks |= zip(missing, map_in_threads(marks_of, missing), strict=True)
    firsts = find_copies([marks[row] for row in sorted(marks)], lambda row: options.read(records[row].path))
    return [
        info if first == row else info._replace(copy_of=records[first].record)
        for row, (info, first) in enumerate(zip(records, firsts, strict=True))
    ]
