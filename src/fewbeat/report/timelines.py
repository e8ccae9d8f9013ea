"""Long recordings: their episodes in time, and the burden of each class."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.encoder.folder import RecordInfo
from fewbeat.run.review.targets import called_pieces
from fewbeat.run.run import Run
from fewbeat.signal.peaks import runs

_MOST_DRAWN = 40
_MOST_BARS = 400  # of one lane, so that a fortnight is no larger on the page than a day
_TICK_STEPS_MIN = (0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080)

Bars = list[tuple[float, float]]  # start and width, in percent of the recording


class Burden(NamedTuple):
    label: str
    share: float  # of the time with a usable signal
    episodes: int
    longest_s: float


class Timeline(NamedTuple):
    info: RecordInfo
    lanes: list[tuple[Burden, Bars]]
    unusable: Bars
    unusable_share: float
    labelled: dict[str, Bars]
    ticks_s: list[float]


@dataclass(frozen=True)
class LongRecordings:
    count: int
    usable_s: float
    burdens: list[tuple[Burden, int]]  # over all of them, with the number of records that have an episode
    timelines: list[Timeline]  # greatest burden first


def long_recordings(run: Run) -> LongRecordings | None:
    folder, classes = run.folder, run.model.classes
    if not classes or not len(folder.long_rows):
        return None
    seconds = np.diff(folder.spans)[:, 0] * folder.usable * np.isin(folder.owner, folder.long_rows)
    called = {label: called_pieces(run, label) for label in classes}
    lengths: dict[str, dict[int, list[float]]] = {label: defaultdict(list) for label in classes}
    for episode in run.predictions.episodes:
        lengths[episode.label][episode.row].append(episode.end_s - episode.start_s)
    burdens = [
        (_burden(label, called[label], seconds, list(chain(*by_row.values()))), len(by_row))
        for label, by_row in lengths.items()
    ]

    def timeline(row: int) -> Timeline:
        own, info = folder.pieces(row), folder.records[row]
        spans, usable = folder.spans[own] / info.duration_s, folder.usable[own]
        lanes = [
            (_burden(label, has[own], seconds[own], lengths[label].get(row, [])), _bars(spans[has[own]]))
            for label, has in called.items()
        ]
        steps_s = (60 * step for step in _TICK_STEPS_MIN if 8 * 60 * step >= info.duration_s)
        ticks_s = np.arange(0, 0.96 * info.duration_s, next(steps_s, info.duration_s)).tolist()
        return Timeline(
            info, lanes, _bars(spans[~usable]), 1 - float(usable.mean()), _labelled(run, info), ticks_s
        )

    found_s = np.bincount(folder.owner, seconds * np.any(list(called.values()), axis=0))
    shares = (found_s / np.maximum(np.bincount(folder.owner, seconds), 1))[folder.long_rows]
    drawn = folder.long_rows[np.argsort(-shares, kind="stable")[:_MOST_DRAWN]].tolist()
    return LongRecordings(len(folder.long_rows), float(seconds.sum()), burdens, list(map(timeline, drawn)))


def _burden(label: str, called: Bools, seconds: Floats, lengths_s: list[float]) -> Burden:
    share = float(seconds[called].sum() / (seconds.sum() or 1))
    return Burden(label, share, len(lengths_s), max(lengths_s, default=0))


def _labelled(run: Run, info: RecordInfo) -> dict[str, Bars]:
    spans = defaultdict(list)
    for label in run.labels:
        if label.record == info.record:
            spans[label.label].append((label.start_s or 0, label.end_s or info.duration_s))
    return {label: _bars(np.array(own) / info.duration_s) for label, own in spans.items()}


def _bars(spans: Floats) -> Bars:
    """Spans in shares of the recording. Those that would touch on the page are joined."""
    steps = 2 * _MOST_BARS
    first = np.minimum(np.rint(spans[:, 0] * steps).astype(int), steps - 1)
    stop = np.clip(np.rint(spans[:, 1] * steps).astype(int), first + 1, steps)
    covered = (np.bincount(first, minlength=steps + 1) - np.bincount(stop, minlength=steps + 1)).cumsum() > 0
    starts, ends = runs(covered)
    return [(start, width) for start, width in (100 * np.c_[starts, ends - starts] / steps).tolist()]
