"""Embedding recordings of any length, window by window."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.card import Card
from fewbeat.core.parallel import chunked, map_in_threads
from fewbeat.core.progress import progress_bar
from fewbeat.core.recording import Recording
from fewbeat.encoder.own_leads import check_leads, leads_read, with_own_leads
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import Stretch, Window, cut_stretches, make_windows
from fewbeat.io import ReadOptions
from fewbeat.signal.heartbeats import BLOCK_S
from fewbeat.signal.quality import quality_text

Item = TypeVar("Item")

CHUNK = 32  # windows, or files, handled together
PART = 4 * CHUNK  # windows of a long recording that one thread takes at a time


@dataclass(frozen=True)
class Embedded:
    """One recording's windows."""

    spans: Floats  # (windows, 2): start and end in seconds
    embeddings: Floats  # (windows, features); a row is all finite, or all NaN where no lead was usable
    flags: Sequence[Sequence[str]]  # of each window
    leads: Bools  # (windows, 12): the standard leads that were usable, and that the encoder reads

    @property
    def quality(self) -> str:
        return quality_text(self.flags)


def mean_embedding(embeddings: Floats) -> Floats:
    """The mean over the usable windows, or NaN if there is none."""
    usable = embeddings[np.isfinite(embeddings[:, 0])]
    mean: Floats = usable.mean(axis=0) if len(usable) else embeddings[0]
    return mean


def embed_recordings(recordings: Sequence[Recording], encoder: SavedEncoder) -> list[Embedded]:
    """Embed short recordings together, and a long one on all cores. No result depends on the others."""

    def is_long(recording: Recording) -> bool:
        return recording.count_stretches(encoder.card.window_s) > PART

    short = iter(_embed_together(list(filterfalse(is_long, recordings)), encoder))
    return [embed_in_parts(ecg, encoder) if is_long(ecg) else next(short) for ecg in recordings]


def in_groups(
    items: Iterable[Item], duration_s: Callable[[Item], float], encoder: SavedEncoder
) -> Iterator[list[Item]]:
    """Just enough recordings to fill a batch, so that few long ones are in memory at once."""
    group, total_s = [], 0.0
    for item in items:
        group.append(item)
        total_s += duration_s(item)
        if total_s >= CHUNK * encoder.card.window_s:
            yield group
            group, total_s = [], 0.0
    if group:
        yield group


def embed_part(recording: Recording, encoder: SavedEncoder, part: slice) -> Embedded:
    return _embed_together([recording], encoder, part)[0]


def embed_in_parts(
    recording: Recording,
    encoder: SavedEncoder,
    embed: Callable[[Recording, SavedEncoder, slice], Embedded] = embed_part,
) -> Embedded:
    starts = range(0, recording.count_stretches(encoder.card.window_s), PART)
    parts = list(map_in_threads(lambda start: embed(recording, encoder, slice(start, start + PART)), starts))
    return Embedded(
        np.concatenate([part.spans for part in parts]),
        np.concatenate([part.embeddings for part in parts]),
        [flags for part in parts for flags in part.flags],
        np.concatenate([part.leads for part in parts]),
    )


def embed_sources(
    sources: Sequence[Recording | Path | str],
    encoder: str | Path | SavedEncoder,
    options: ReadOptions = ReadOptions(),
) -> Floats:
    """One row for each recording or file, and NaN for one with no usable signal."""
    opened = encoder if isinstance(encoder, SavedEncoder) else SavedEncoder.open(encoder)

    def embed_chunk(chunk: list[Recording | Path | str]) -> list[Floats]:
        rows = []
        for group in in_groups(map(options.read, chunk), lambda ecg: ecg.duration_s, opened):
            rows += [mean_embedding(embedded.embeddings) for embedded in embed_recordings(group, opened)]
        advance(len(chunk))
        return rows

    with progress_bar("Embedding", len(sources)) as advance:
        rows = [row for chunk in map_in_threads(embed_chunk, chunked(sources, CHUNK)) for row in chunk]
    return np.array(rows) if rows else np.empty((0, opened.width), np.float32)


def _embed_together(
    recordings: Sequence[Recording], encoder: SavedEncoder, part: slice = slice(None)
) -> list[Embedded]:
    card = encoder.card
    for recording in recordings:
        check_leads(recording.leads, card.own_leads)
    stretches = chain.from_iterable(cut_stretches(ecg, card.window_s, part) for ecg in recordings)
    windows = make_windows((_long_enough(stretch, card) for stretch in stretches), card.conditioning)
    rows = _embed_stream((with_own_leads(window, card.own_leads) for window in windows), encoder)
    embedded = []
    for recording in recordings:
        count = len(range(recording.count_stretches(card.window_s))[part])
        spans, embeddings, flags, leads = zip(*islice(rows, count), strict=True)
        noted = [(*recording.notes, *window_flags) for window_flags in flags]
        within = np.array(spans).clip(max=recording.duration_s)
        embedded.append(Embedded(within, np.array(embeddings), noted, np.array(leads)))
    return embedded


def _long_enough(stretch: Stretch, card: Card) -> Stretch:
    """A record that fills the network's input, but is too short for its quality to be judged, is repeated."""
    samples = stretch.signal.shape[1]
    if card.input_s is None or not round(card.input_s * stretch.fs) <= samples < BLOCK_S * stretch.fs:
        return stretch
    repeats = math.ceil(BLOCK_S * stretch.fs / samples)
    return stretch._replace(signal=np.tile(stretch.signal, repeats))


def _embed_stream(
    windows: Iterable[Window], encoder: SavedEncoder
) -> Iterator[tuple[tuple[float, float], Floats, tuple[str, ...], Bools]]:
    """Each window's span, embedding, flags and leads."""
    for chunk in chunked(windows, CHUNK):
        for window, embedding, is_noise in zip(chunk, *_embed_windows(chunk, encoder), strict=True):
            flags = window.flags
            if len(window.views) and math.isnan(embedding[0]):
                flags += ("non-ECG" if is_noise else "no embedding",)
            leads = leads_read(window, encoder.card.own_leads)
            yield (window.start_s, window.end_s), embedding, flags, leads


def _embed_windows(windows: Sequence[Window], encoder: SavedEncoder) -> tuple[Floats, Bools]:
    """The mean embedding of each window's views that are not noise, and whether all of them are.

    Windows of one length share a batch.
    """
    by_length = defaultdict(list)
    for row, window in enumerate(windows):
        if len(window.views):
            by_length[window.views.shape[2]].append(row)
    embeddings = np.full((len(windows), encoder.width), np.nan, np.float32)
    all_noise = np.zeros(len(windows), bool)
    for rows in by_length.values():
        counts = np.array([len(windows[row].views) for row in rows])
        first_views = counts.cumsum() - counts
        of_views, is_noise = encoder.read(np.concatenate([windows[row].views for row in rows]))
        sums = np.add.reduceat(of_views * ~is_noise[:, None], first_views)
        kept = np.add.reduceat(1 - is_noise, first_views)
        embeddings[rows] = sums / kept.clip(min=1)[:, None]
        all_noise[rows] = kept == 0
    embeddings[all_noise | ~np.isfinite(embeddings).all(axis=1)] = np.nan  # callers look at the first feature
    return embeddings, all_noise


def embed_stretches(
    recording: Recording, spans_s: Sequence[tuple[float, float]], encoder: SavedEncoder
) -> Floats:
    """One row for each stretch, embedded as if it were a recording by itself."""
    cuts = [recording.cut(start_s, end_s) for start_s, end_s in spans_s]
    return np.array([mean_embedding(embedded.embeddings) for embedded in embed_recordings(cuts, encoder)])
