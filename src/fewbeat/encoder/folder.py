"""A folder of files, read and embedded: what every later step works from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.embed import CHUNK, mean_embedding
from fewbeat.encoder.files import FileEmbedder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder import map_batches
from fewbeat.io.folder.scan import Scan, Skipped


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


def embed_folder(
    found: Scan, encoder: SavedEncoder, options: ReadOptions, cluster: str | None = None
) -> EmbeddedFolder:
    """Read and embed every file that can be read. What an earlier command embedded is not done again."""
    records, skipped, counts = [], list(found.skipped), [0]
    spans, embeddings = bytearray(), bytearray()  # these grow in place, where a list of arrays would double
    for file in map_batches(
        FileEmbedder(encoder, options), found.files, skipped, "Embedding", CHUNK, cluster
    ):
        records.append(RecordInfo(file.record, str(found.files[file.record].absolute()), *file.about))
        counts.append(len(file.spans))
        spans += file.spans.data
        embeddings += file.embeddings.data
    return EmbeddedFolder(
        records,
        sorted(skipped, key=lambda item: item.record),
        np.cumsum(counts),
        np.frombuffer(spans, np.float64).reshape(-1, 2),
        np.frombuffer(embeddings, np.float32).reshape(sum(counts), -1),
    )
