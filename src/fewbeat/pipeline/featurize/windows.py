"""Reading and embedding the windows of many files."""

import sys
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.encoder.embed import CHUNK
from fewbeat.encoder.files import EmbeddedFile, FileEmbedder
from fewbeat.io.cache import Entry
from fewbeat.io.folder.cached import map_cached
from fewbeat.io.folder.scan import Scan
from fewbeat.io.text import listed
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize.copies import Landmarks, mark_copies
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.units import Windows

_SPOOL_BYTES = 2**26
_MOST_IN_FULL = 2**28  # bytes of embeddings; a run with more keeps them in half precision
_VALUES_AT_ONCE = 2**20


def read_windows(found: Scan, like: Dataset, cluster: str | None = None, copies: bool = False) -> Dataset:
    """With the encoder and options of `like`.

    `copies` is for a run: each record's `copy_of` is filled in, and very many embeddings are halved in size.
    """
    embedder = FileEmbedder(like.encoder, like.options)
    records: list[RecordInfo] = []
    skipped, counts = list(found.skipped), [0]
    spans, leads, clip_parts = bytearray(), bytearray(), bytearray()  # a list of arrays would double in size
    clip_rows = []
    landmarks = Landmarks()
    # Many embeddings wait on disk while the search for copies needs the memory.
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for record, entry in map_cached(embedder, found.files, skipped, "Embedding", CHUNK, cluster):
            file = EmbeddedFile(*entry.arrays)
            clip_rows += [len(records)] * len(file.clip_parts)
            records.append(describe_record(found, record, entry))
            counts.append(len(file.spans))
            spans += file.spans.data
            leads += file.leads.data
            clip_parts += file.clip_parts.tobytes()
            spool.write(file.embeddings.tobytes())
            if copies:
                landmarks.append(file.landmarks)
        if copies:
            records = mark_copies(records, like.options, landmarks.by_row())
        del landmarks
        is_too_large = copies and spool.tell() > _MOST_IN_FULL
        embeddings = _read_back(spool, np.float16 if is_too_large else np.float32)
    first = np.cumsum(counts)
    embeddings = embeddings.reshape(first[-1], -1)
    windows = Windows(
        first=first,
        spans=np.frombuffer(spans, np.float64).reshape(-1, 2),
        embeddings=embeddings,
        window_s=like.encoder.card.window_s,
        leads=np.frombuffer(leads, bool).reshape(first[-1], -1),
        clip_parts=np.frombuffer(clip_parts, np.float32).reshape(-1, embeddings.shape[1]),
        clip_of=first[clip_rows],
    )
    skipped.sort(key=lambda item: item.record)
    return replace(like, records=records, skipped=skipped, windows=windows, beats=None)


def describe_record(found: Scan, record: str, entry: Entry) -> RecordInfo:
    """Its `about` holds the fields after the path. Equal texts share their memory."""
    shared: list[Any] = [sys.intern(value) if isinstance(value, str) else value for value in entry.about]
    left_out = sys.intern(listed(entry.left_out, most=20))
    return RecordInfo(record, str(found.files[record].absolute()), *shared)._replace(left_out=left_out)


def _read_back(spool: IO[bytes], dtype: type[np.floating[Any]]) -> Floats:
    values = np.empty(spool.tell() // 4, dtype)
    largest = np.finfo(dtype).max
    spool.seek(0)
    for part in np.array_split(values, 1 + len(values) // _VALUES_AT_ONCE):
        part[:] = np.frombuffer(spool.read(4 * len(part)), np.float32).clip(-largest, largest)
    return values
