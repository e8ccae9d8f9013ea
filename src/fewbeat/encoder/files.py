"""Embedding a batch of files, here or in another process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import (
    PART,
    Embedded,
    embed_in_parts,
    embed_part,
    embed_recordings,
    in_groups,
    mean_embedding,
)
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions, cache
from fewbeat.io.cache import Entry, Key
from fewbeat.io.folder import attempt
from fewbeat.io.folder.cached import Keys, Outcomes
from fewbeat.io.folder.scan import Batch, Skipped
from fewbeat.io.privacy import patient_hash
from fewbeat.signal.copies import landmarks
from fewbeat.signal.fingerprint import fingerprint

LONG_S = 65.0  # a longer recording is judged window by window, a shorter one is one unit
_PART_LENGTH, _PART_HOP = 0.6, 0.4  # as shares of a window


class EmbeddedFile(NamedTuple):
    spans: Floats  # (units, 2)
    embeddings: Floats  # (units, features)
    leads: Bools  # (units, 12)
    clip_parts: Floats  # the embeddings of a clip's parts
    landmarks: Ints  # none of a long recording, where they would take a second reading


class _Opened(NamedTuple):
    record: str
    path: Path
    key: Key | None
    recording: Recording


@dataclass(frozen=True)
class FileEmbedder:
    encoder: SavedEncoder
    options: ReadOptions

    def settings(self, record: str) -> bytes:
        return self._settings

    def __reduce__(self) -> tuple[Any, ...]:
        """The encoder's files travel along, since a worker may not have them."""
        with TemporaryDirectory() as scratch:
            self.encoder.save(folder := Path(scratch) / "encoder")
            return _rebuilt, ({file.name: file.read_bytes() for file in folder.iterdir()}, self.options)

    @cached_property
    def _settings(self) -> bytes:
        """Patients' hashes are among the results, so one of them stands for their salt."""
        options = repr((self.options, patient_hash("salt"))).encode()
        return self.encoder.digest + cache.code_digest("encoder") + options

    def compute(self, batch: Batch, keys: Keys) -> Outcomes:
        """Each entry's arrays are an EmbeddedFile."""
        outcomes: dict[str, Entry | Skipped] = {}

        def opened() -> Iterator[_Opened]:
            for record, path in batch:
                read = attempt(self.options.read, record, path)
                if isinstance(read, Skipped):
                    outcomes[record] = read
                else:
                    yield _Opened(record, path, keys[record], read[1])

        for group in in_groups(opened(), lambda file: file.recording.duration_s, self.encoder):
            outcomes.update(self._embed_group(group))
        return outcomes

    def _embed_group(self, files: list[_Opened]) -> Outcomes:
        """Short files together if that succeeds. Any other goes alone, so that it fails alone."""
        short = [file for file in files if not self._is_long(file)]
        done: dict[str, Entry | Skipped] = {}
        if len(short) > 1:
            with suppress(Exception):
                done |= zip((file.record for file in short), self._embed_short(short), strict=True)
        for file in files:
            if file.record not in done:
                outcome = attempt(partial(self._embed_alone, file), file.record, file.path)
                done[file.record] = outcome if isinstance(outcome, Skipped) else outcome[1]
        return done

    def _embed_short(self, files: list[_Opened]) -> list[Entry]:
        recordings = [file.recording for file in files]
        parts = [_clip_parts(recording, self.encoder.card.window_s) for recording in recordings]
        of_parts = (embedded.embeddings for embedded in embed_recordings(list(chain(*parts)), self.encoder))
        of_wholes = embed_recordings(recordings, self.encoder)
        return [
            _entry(recording, embedded, *islice(of_parts, len(its_parts)))
            for recording, embedded, its_parts in zip(recordings, of_wholes, parts, strict=True)
        ]

    def _embed_alone(self, file: _Opened, _: Path) -> Entry:
        if not self._is_long(file):
            return self._embed_short([file])[0]
        return _entry(file.recording, embed_in_parts(file.recording, self.encoder, partial(_part, file.key)))

    def _is_long(self, file: _Opened) -> bool:
        return file.recording.count_stretches(self.encoder.card.window_s) > PART


def _part(key: Key | None, recording: Recording, encoder: SavedEncoder, part: slice) -> Embedded:
    """A long recording is kept part by part, so that an interrupted command resumes inside it."""

    def compute() -> Entry:
        embedded = embed_part(recording, encoder, part)
        return Entry(embedded.flags, (embedded.spans, embedded.embeddings, embedded.leads))

    flags, (spans, embeddings, leads), _ = cache.recall_or_make(key and key.part(part.start), compute)
    return Embedded(spans, embeddings, flags, leads)


def _clip_parts(recording: Recording, window_s: float) -> list[Recording]:
    """They overlap, so that an event nearly as long as a window fills one wherever it lies."""
    if recording.duration_s > LONG_S or recording.count_stretches(window_s) < 2:
        return []
    length, hop = (round(share * window_s * recording.fs) for share in (_PART_LENGTH, _PART_HOP))
    last = recording.n_samples - length
    starts = np.linspace(0, last, 1 + math.ceil(last / hop)).astype(int)
    return [Recording(recording.signal[:, at : at + length], recording.fs, recording.leads) for at in starts]


def _entry(recording: Recording, embedded: Embedded, *of_clip_parts: Floats) -> Entry:
    spans, embeddings, leads = embedded.spans, embedded.embeddings, embedded.leads
    clip_parts = np.vstack([embeddings[:0], *of_clip_parts])
    if recording.duration_s <= LONG_S and len(spans) > 1:  # a clip is one unit
        spans = np.array([[0.0, recording.duration_s]])
        embeddings = mean_embedding(embeddings)[None]
        leads = np.asarray(leads.any(axis=0, keepdims=True))
    for_copies = landmarks(recording) if len(embedded.spans) <= PART else np.empty((0, 2), np.int32)
    arrays = (spans, embeddings, leads, clip_parts, for_copies)
    return Entry(describe(recording, embedded.quality), arrays, recording.left_out)


def describe(recording: Recording, quality: str) -> list[Any]:
    """The fields of a RecordInfo after its path."""
    shape = [recording.format, recording.fs, ",".join(recording.leads), recording.duration_s]
    return [*shape, quality, fingerprint(recording), recording.patient]


def _rebuilt(files: dict[str, bytes], options: ReadOptions) -> FileEmbedder:
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return FileEmbedder(SavedEncoder(Path(folder)), options)
