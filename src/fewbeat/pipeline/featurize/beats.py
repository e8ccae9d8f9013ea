"""Finding and describing the beats of many files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.files import describe
from fewbeat.io import ReadOptions, cache
from fewbeat.io.folder import attempt
from fewbeat.io.folder.cached import Keys, Outcomes, map_cached
from fewbeat.io.folder.scan import Batch, Scan, Skipped
from fewbeat.io.inspection import summarise
from fewbeat.io.privacy import patient_hash
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize.copies import mark_copies
from fewbeat.pipeline.featurize.windows import describe_record
from fewbeat.pipeline.units import Beats
from fewbeat.waves.features import WIDTH, beat_features
from fewbeat.waves.networks import WaveNetworks

_BATCH = 8


def read_beats(found: Scan, like: Dataset, cluster: str | None = None, copies: bool = False) -> Dataset:
    """With the options and any networks of `like`. With `copies`, each record's `copy_of` is filled in."""
    networks = like.networks or WaveNetworks.shipped()
    finder = _BeatFinder(like.options, networks)
    records, skipped, counts = [], list(found.skipped), [0]
    spans, features = bytearray(), bytearray()
    for record, entry in map_cached(finder, found.files, skipped, "Finding beats", _BATCH, cluster):
        record_spans, record_features = entry.arrays
        records.append(describe_record(found, record, entry))
        counts.append(len(record_spans))
        spans += record_spans.data
        features += record_features.data
    if copies:
        records = mark_copies(records, like.options, {})
    beats = Beats(
        first=np.cumsum(counts),
        spans=np.frombuffer(spans).reshape(-1, 2),
        embeddings=np.frombuffer(features, np.float16).reshape(sum(counts), -1),
    )
    skipped.sort(key=lambda item: item.record)
    return replace(like, records=records, skipped=skipped, windows=None, beats=beats, networks=networks)


@dataclass(frozen=True)
class _BeatFinder:
    options: ReadOptions
    networks: WaveNetworks

    def settings(self, record: str) -> bytes:
        settings = repr(("beats", self.options, self.networks.digest, patient_hash("salt"))).encode()
        return cache.code_digest("waves", "encoder", "pipeline/featurize") + settings

    def compute(self, batch: Batch, keys: Keys) -> Outcomes:
        outcomes = {record: attempt(self._describe, record, path) for record, path in batch}
        return {
            record: outcome if isinstance(outcome, Skipped) else outcome[1]
            for record, outcome in outcomes.items()
        }

    def _describe(self, path: Path) -> cache.Entry:
        recording = self.options.read(path)
        quality = summarise(recording).quality
        spans: Floats = np.empty((0, 2))
        with suppress(FewbeatError):  # too slow a rate, which the quality reports
            spans, features = beat_features(recording, self.networks)
        if not len(spans):
            spans = np.array([[0, recording.duration_s]])
            features = np.full((1, WIDTH), np.nan, np.float16)
            quality = "no beats" if quality == "ok" else quality
        return cache.Entry(describe(recording, quality), (spans, features), recording.left_out)
