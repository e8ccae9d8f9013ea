"""A folder whose pieces are beats, for classes that are too brief for a window."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo, embed_folder, mark_copies
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.cache import Entry, code_digest, content_key, recall_or_make
from fewbeat.io.folder import map_records
from fewbeat.io.folder.scan import Scan
from fewbeat.io.inspection import summarise
from fewbeat.io.privacy import patient_hash
from fewbeat.signal.fingerprint import fingerprint


@dataclass(frozen=True)
class _FileBeats:
    options: ReadOptions

    def __call__(self, _: str, path: Path) -> Entry:
        settings = repr(("beat features", self.options, patient_hash("salt"))).encode()
        key = content_key(path, code_digest("waves", "weights") + settings)
        return recall_or_make(key, lambda: self._describe(path))

    def _describe(self, path: Path) -> Entry:
        """A record without beats gets one piece that is not usable."""
        from fewbeat.waves.features import WIDTH, beat_features

        recording = self.options.read(path)
        spans: Floats = np.empty((0, 2))
        quality = summarise(recording).quality
        with suppress(FewbeatError):  # too slow a rate, which the quality reports
            spans, features = beat_features(recording)
        if not len(spans):
            spans, features = np.array([[0, recording.duration_s]]), np.full((1, WIDTH), np.nan, np.float16)
            quality = "no beats" if quality == "ok" else quality
        about = [recording.format, recording.fs, ",".join(recording.leads), recording.duration_s, quality]
        return Entry([*about, fingerprint(recording), recording.patient], (spans, features))


def beat_folder(
    found: Scan, options: ReadOptions, cluster: str | None = None, copies: bool = False
) -> EmbeddedFolder:
    """As `embed_folder`, with each beat's span and features in place of each window's embedding."""
    records, skipped, counts, spans, features = [], list(found.skipped), [0], bytearray(), bytearray()
    for record, entry in map_records(_FileBeats(options), found.files, skipped, "Finding beats", cluster):
        records.append(RecordInfo(record, str(found.files[record].absolute()), *entry.about))
        counts.append(len(entry.arrays[0]))
        spans += entry.arrays[0].data
        features += entry.arrays[1].data
    return EmbeddedFolder(
        mark_copies(records, options) if copies and len(records) > 1 else records,
        sorted(skipped, key=lambda item: item.record),
        np.cumsum(counts),
        np.frombuffer(spans).reshape(-1, 2),
        np.frombuffer(features, np.float16).reshape(sum(counts), -1),
        held=found.held,
        of_beats=True,
    )


def at_other_resolution(
    folder: EmbeddedFolder, encoder: SavedEncoder, options: ReadOptions, cluster: str | None = None
) -> EmbeddedFolder:
    """The beats of a folder of windows, or the windows of a folder of beats, with the same records."""
    found = Scan({info.record: Path(info.path) for info in folder.records}, [])
    other = (
        embed_folder(found, encoder, options, cluster)
        if folder.of_beats
        else beat_folder(found, options, cluster)
    )
    fingerprints = {info.record: info.fingerprint for info in other.records}
    for info in folder.records:
        if fingerprints.get(info.record) != info.fingerprint:
            raise FewbeatError(f"{info.path} has moved or changed. Put it back, or teach again.")
    return replace(other, records=folder.records, skipped=folder.skipped, held=folder.held)
