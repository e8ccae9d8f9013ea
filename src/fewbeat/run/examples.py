"""From labels to the embeddings that a head learns from."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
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

_MOST_PIECES = 12  # taken from one labelled stretch
_NEAR_BEAT_S = 0.15  # by which a stretch may miss the R peak of its beat
_ROUNDING_S = 1.0  # by which a stretch may run past the end of its recording


class Example(NamedTuple):
    row: int  # of the folder's records
    start_s: float
    end_s: float
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Examples:
    """A labelled record or short stretch is one example. A long one gives several windows or beats."""

    items: list[Example]
    embeddings: Floats
    groups: Ints  # equal for one patient
    unused: list[tuple[Label, str]]  # with the reason
    asked: Bools | None = None  # as of their labels; only a fit needs it
    rejected: Sequence[Example] = ()  # the last of `items` again, each with the classes that it does not have

    @property
    def classes(self) -> list[str]:
        return sorted({label for item in self.items for label in item.labels} - {NONE})

    @property
    def members(self) -> Bools:
        """(examples, classes). An example of `none` belongs to no class."""
        classes = self.classes
        return np.array([[name in item.labels for name in classes] for item in self.items], bool)

    @property
    def known(self) -> Bools:
        """(examples, classes): False where an example says nothing of a class."""
        classes = self.classes
        known = np.ones((len(self.items), len(classes)), bool)
        for place, item in enumerate(self.rejected, len(self.items) - len(self.rejected)):
            known[place] = [name in item.labels for name in classes]
        return known

    def against(self, rejected: "Examples") -> "Examples":
        """With more examples, which are only known not to have the classes that they name."""
        if not rejected.items:
            return self
        return replace(
            self,
            items=self.items + [item._replace(labels=()) for item in rejected.items],
            embeddings=np.r_[self.embeddings, rejected.embeddings],
            groups=np.r_[self.groups, rejected.groups],
            asked=None if self.asked is None else np.r_[self.asked, np.ones(len(rejected.items), bool)],
            rejected=rejected.items,
        )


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
    items, embeddings, unused, asked = [], [], [], []
    for (record, start_s, end_s), own in by_stretch.items():
        names = tuple(sorted({label.label for label in own}))
        if NONE in names and len(names) > 1:
            raise FewbeatError(
                f"{record} is labelled both none and {min(set(names) - {NONE})}. Remove one of its rows."
            )
        if (row := folder.row_of.get(record)) is None:
            unused += [(label, reasons[record]) for label in own]
            continue
        info = folder.records[row]
        if (start_s or 0) >= info.duration_s or (end_s or 0) > info.duration_s + _ROUNDING_S:
            raise FewbeatError(
                f"{record} lasts {info.duration_s:g} s, but is labelled from {start_s:g} to {end_s:g} s. "
                "Give start_s and end_s in seconds from its start."
            )
        pieces = beats_in(folder, row, start_s, end_s) if folder.of_beats else folder.pieces(row)
        spans, vectors = folder.spans[pieces], folder.embedded(pieces)
        if start_s is not None and end_s is not None and not folder.of_beats:
            spans, vectors = _stretch(info, spans, vectors, start_s, end_s, encoder, options)
        usable = [piece for piece, first in enumerate(vectors[:, 0].tolist()) if math.isfinite(first)]
        if not usable:
            lack = "beat" if folder.of_beats else f"usable signal ({info.quality})"
            unused += [(label, f"It holds no {lack}.") for label in own]
        for piece in np.take(usable, evenly(len(usable), _MOST_PIECES)) if len(usable) > 1 else usable:
            items.append(Example(row, spans.item(piece, 0), spans.item(piece, 1), names))
            embeddings.append(vectors[piece])
            asked.append(all(label.asked for label in own))
    groups = patients[[item.row for item in items]]
    return Examples(items, np.array(embeddings, np.float32), groups, unused, np.array(asked, bool))


def beats_in(folder: EmbeddedFolder, row: int, start_s: float | None, end_s: float | None) -> Ints:
    """The pieces of a folder of beats whose R peak lies in a stretch or, if none does, just beside it."""
    own, start_s, end_s = folder.pieces(row), start_s or 0, end_s or folder.records[row].duration_s
    reach_s = (start_s - _NEAR_BEAT_S, end_s + _NEAR_BEAT_S)
    near = own.start + np.arange(*np.searchsorted(folder.middles_s[own], reach_s))
    near = near[folder.usable[near]]
    peaks_s = folder.middles_s[near]
    outside_s = np.maximum(start_s - peaks_s, peaks_s - end_s).clip(0)
    beats: Ints = near[outside_s <= outside_s.min(initial=_NEAR_BEAT_S)]
    return beats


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
