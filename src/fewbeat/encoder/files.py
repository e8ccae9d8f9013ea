"""Embedding a batch of files, here or on a cluster's worker, without doing again what the cache holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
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
from fewbeat.io.folder.scan import Batch, Skipped
from fewbeat.io.privacy import patient_hash
from fewbeat.signal.copies import landmarks
from fewbeat.signal.fingerprint import fingerprint

LONG_S = 65.0  # a longer recording is judged window by window, a shorter one is one piece


class EmbeddedFile(NamedTuple):
    record: str
    about: list[Any]  # the fields of RecordInfo after the path
    spans: Floats  # (pieces, 2)
    embeddings: Floats  # (pieces, features)
    leads: Bools  # (pieces, 12)
    clip_windows: Floats  # the embeddings of which a clip's is the mean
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

    def __call__(self, batch: Batch) -> list[EmbeddedFile | Skipped]:
        keys = {record: cache.content_key(path, self._settings) for record, path in batch}
        known = cache.recall(keys.values())
        outcomes: dict[str, Entry | Skipped] = {
            record: known[key] for record, key in keys.items() if key in known
        }

        def open_the_rest() -> Iterator[_Opened]:
            for record, path in batch:
                if record not in outcomes:
                    if isinstance(read := attempt(self.options.read, record, path), Skipped):
                        outcomes[record] = read
                    else:
                        yield _Opened(record, path, keys[record], read[1])

        for group in in_groups(open_the_rest(), lambda file: file.recording.duration_s, self.encoder):
            outcomes |= self._embed_group(group)
        return [
            found
            if isinstance(found := outcomes[record], Skipped)
            else EmbeddedFile(record, found.about, *found.arrays)
            for record in keys
        ]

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

    def _embed_group(self, files: list[_Opened]) -> dict[str, Entry | Skipped]:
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
        entries = list(map(_entry, recordings, embed_recordings(recordings, self.encoder)))
        cache.remember({file.key: entry for file, entry in zip(files, entries, strict=True)})
        return entries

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

    flags, (spans, embeddings, leads) = cache.recall_or_make(key and key.part(part.start), compute)
    return Embedded(spans, embeddings, flags, leads)


def _entry(recording: Recording, embedded: Embedded) -> Entry:
    spans, embeddings, duration_s = embedded.spans, embedded.embeddings, recording.duration_s
    leads, clip_windows = embedded.leads, embeddings[:0]
    if duration_s <= LONG_S and len(spans) > 1:
        leads, clip_windows = leads.any(axis=0, keepdims=True), embeddings
        spans, embeddings = np.array([[0.0, duration_s]]), mean_embedding(embeddings)[None]
    marks = landmarks(recording) if len(embedded.spans) <= PART else np.empty((0, 2), np.int32)
    about = [recording.format, recording.fs, ",".join(recording.leads), duration_s, embedded.quality]
    return Entry(
        [*about, fingerprint(recording), recording.patient], (spans, embeddings, leads, clip_windows, marks)
    )


def _rebuilt(files: dict[str, bytes], options: ReadOptions) -> FileEmbedder:
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return FileEmbedder(SavedEncoder(Path(folder)), options)
