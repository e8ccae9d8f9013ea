"""Embedding recordings of any length, window by window."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewbeat.arrays import Floats
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import Window, cut_windows
from fewbeat.io import ReadOptions
from fewbeat.parallel import chunked, map_in_threads
from fewbeat.progress import progress_bar
from fewbeat.recording import Recording
from fewbeat.signal.quality import quality_text

CHUNK = 32  # windows, or files, handled together


@dataclass(frozen=True)
class Embedded:
    """One recording's windows."""

    spans: Floats  # (windows, 2): start and end in seconds
    embeddings: Floats  # (windows, features); NaN where no lead was usable
    quality: str


def mean_embedding(embeddings: Floats) -> Floats:
    """The mean over the usable windows, or NaN if there is none."""
    usable = embeddings[np.isfinite(embeddings[:, 0])]
    return usable.mean(axis=0) if len(usable) else embeddings[0]


def embed_recordings(recordings: Sequence[Recording], encoder: SavedEncoder) -> list[Embedded]:
    """Embed recordings together for speed. No result depends on the others."""
    card = encoder.card
    windows = (
        (owner, window)
        for owner, recording in enumerate(recordings)
        for window in cut_windows(recording, card.conditioning, card.window_s)
    )
    found: list[list[tuple[tuple[float, float], Floats, tuple[str, ...]]]] = [[] for _ in recordings]
    for chunk in chunked(windows, CHUNK):
        embeddings = _embed_windows([window for _, window in chunk], encoder)
        for (owner, window), embedding in zip(chunk, embeddings, strict=True):
            found[owner].append(((window.start_s, window.end_s), embedding, window.flags))
    return [
        Embedded(np.array(spans), np.array(embeddings), quality_text(flags))
        for spans, embeddings, flags in (zip(*rows, strict=True) for rows in found)
    ]


def embed_sources(
    sources: Sequence[Recording | Path | str],
    encoder: str | Path | SavedEncoder,
    options: ReadOptions = ReadOptions(),
) -> Floats:
    """One row for each recording or file, and NaN for one with no usable signal."""
    opened = encoder if isinstance(encoder, SavedEncoder) else SavedEncoder.open(encoder)

    def embed_chunk(chunk: list[Recording | Path | str]) -> list[Floats]:
        embedded = embed_recordings([options.read(source) for source in chunk], opened)
        advance(len(chunk))
        return [mean_embedding(each.embeddings) for each in embedded]

    with progress_bar("Embedding", len(sources)) as advance:
        rows = [row for chunk in map_in_threads(embed_chunk, chunked(sources, CHUNK)) for row in chunk]
    return np.array(rows) if rows else np.empty((0, opened.width), np.float32)


def _embed_windows(windows: Sequence[Window], encoder: SavedEncoder) -> Floats:
    """Windows of one length share a batch. A window's embedding is the mean over its views."""
    by_length = defaultdict(list)
    for row, window in enumerate(windows):
        if len(window.views):
            by_length[window.views.shape[2]].append(row)
    embeddings = np.full((len(windows), encoder.width), np.nan, np.float32)
    for rows in by_length.values():
        counts = np.array([len(windows[row].views) for row in rows])
        views = encoder.embed(np.concatenate([windows[row].views for row in rows]))
        embeddings[rows] = np.add.reduceat(views, counts.cumsum() - counts) / counts[:, None]
    return embeddings
