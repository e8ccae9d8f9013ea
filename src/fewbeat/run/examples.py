"""From labels to the embeddings that a head learns from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import embed_recordings, mean_embedding
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.kernel import evenly
from fewbeat.io import ReadOptions
from fewbeat.io.labels import NONE, Label

_MOST_WINDOWS = 12  # taken from one labelled stretch
_ROUNDING_S = 1.0  # by which a stretch may run past the end of its recording


class Example(NamedTuple):
    row: int  # of the folder's records
    start_s: float
    end_s: float
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Examples:
    """A labelled record or short stretch is one example. A long one gives several windows."""

    items: list[Example]
    embeddings: Floats
    groups: Ints  # equal for one patient
    unused: list[tuple[Label, str]]  # with the reason

    @property
    def classes(self) -> list[str]:
        return sorted({label for item in self.items for label in item.labels} - {NONE})

    @property
    def members(self) -> Bools:
        """(examples, classes). An example of `none` belongs to no class."""
        classes = self.classes
        return np.array([[name in item.labels for name in classes] for item in self.items], bool)


def gather_examples(
    labels: Sequence[Label],
    folder: EmbeddedFolder,
    patients: Ints,
    encoder: SavedEncoder,
    options: ReadOptions,
) -> Examples:
    by_stretch: dict[tuple[str, float | None, float | None], list[Label]] = defaultdict(list)
    for label in labels:
        by_stretch[label.record, label.start_s, label.end_s].append(label)
    reasons = {item.record: item.reason for item in folder.skipped}
    items, embeddings, unused = [], [], []
    for (record, start_s, end_s), own in by_stretch.items():
        names = tuple(sorted({label.label for label in own}))
        if NONE in names and len(names) > 1:
            raise FewbeatError(
                f"{record} is labelled both none and {min(set(names) - {NONE})}. Remove one of its rows."
            )
        if (row := folder.row_of.get(record)) is None:
            unused += [(label, reasons[record]) for label in own]
            continue
        spans, vectors = folder.spans[folder.pieces(row)], folder.embeddings[folder.pieces(row)]
        if start_s is not None and end_s is not None:
            spans, vectors = _stretch(folder.records[row], spans, vectors, start_s, end_s, encoder, options)
        usable = np.flatnonzero(np.isfinite(vectors[:, 0]))
        if not len(usable):
            unused += [
                (label, f"It holds no usable signal ({folder.records[row].quality}).") for label in own
            ]
        for piece in usable[evenly(len(usable), _MOST_WINDOWS)]:
            items.append(Example(row, float(spans[piece, 0]), float(spans[piece, 1]), names))
            embeddings.append(vectors[piece])
    return Examples(items, np.array(embeddings), patients[[item.row for item in items]], unused)


def _stretch(
    info: RecordInfo,
    spans: Floats,
    vectors: Floats,
    start_s: float,
    end_s: float,
    encoder: SavedEncoder,
    options: ReadOptions,
) -> tuple[Floats, Floats]:
    """The pieces that lie inside a stretch or, for a short one, its own embedding."""
    if start_s >= info.duration_s or end_s > info.duration_s + _ROUNDING_S:
        raise FewbeatError(
            f"{info.record} lasts {info.duration_s:g} s, but is labelled from {start_s:g} to {end_s:g} s. "
            "Give start_s and end_s in seconds from its start."
        )
    inside = (spans[:, 0] >= start_s - 0.01) & (spans[:, 1] <= end_s + 0.01)
    if inside.any():
        return spans[inside], vectors[inside]
    # A few beats are too few to embed, so a short stretch takes in what surrounds it.
    length_s = max(end_s - start_s, encoder.card.window_s / 2)
    start_s = max(0.0, min((start_s + end_s - length_s) / 2, info.duration_s - length_s))
    span = (start_s, min(start_s + length_s, info.duration_s))
    return np.array([span]), _embed_stretch(info, span, encoder, options)[None]


@lru_cache(maxsize=4096)  # labelling in a loop asks for the same stretches again and again
def _embed_stretch(
    info: RecordInfo, span: tuple[float, float], encoder: SavedEncoder, options: ReadOptions
) -> Floats:
    embedding: Floats = embed_stretches(options.read(info.path), [span], encoder)[0]
    return embedding


def embed_stretches(
    recording: Recording, spans: Sequence[tuple[float, float]], encoder: SavedEncoder
) -> Floats:
    cuts = [cut_stretch(recording, start_s, end_s) for start_s, end_s in spans]
    return np.array([mean_embedding(each.embeddings) for each in embed_recordings(cuts, encoder)])


def cut_stretch(recording: Recording, start_s: float, end_s: float) -> Recording:
    fs = recording.fs
    return Recording(recording.samples(round(start_s * fs), round(end_s * fs)), fs, recording.leads)
