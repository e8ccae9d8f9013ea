"""Long recordings: their episodes in time, and the burden of each class."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo
from fewbeat.io.labels import NONE, Label
from fewbeat.run.segments import Segment
from fewbeat.signal.peaks import runs

_MOST_DRAWN, _MOST_LANES = 40, 6
_STEPS = 800  # across a lane, so that a fortnight is no larger on the page than a day
_TICK_STEPS_MIN = (0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080)

Bars = list[tuple[int, int]]  # start and width, in steps


class Burden(NamedTuple):
    label: str
    share: float  # of the time with a usable signal
    episodes: int
    longest_s: float
    records: int  # with an episode


class Lane(NamedTuple):
    burden: Burden
    episodes: Bars
    labelled: Bars


class Timeline(NamedTuple):
    info: RecordInfo
    lanes: list[Lane]
    unusable: Bars
    unusable_share: float
    labelled_none: Bars
    ticks_s: list[float]


class LongRecordings(NamedTuple):
    records: int
    usable_s: float
    burdens: list[Burden]  # over all of them
    timelines: list[Timeline]  # greatest burden first
    steps: int = _STEPS


def long_recordings(
    folder: EmbeddedFolder, classes: Sequence[str], segments: Sequence[Segment], labels: Sequence[Label] = ()
) -> LongRecordings | None:
    if not classes or not len(folder.long_rows):
        return None
    usable_s = np.bincount(folder.owner, np.diff(folder.spans)[:, 0] * folder.usable).clip(1e-9)
    by_row, by_label, found_s = defaultdict(list), defaultdict(list), np.zeros(len(usable_s))
    for segment in segments:
        by_row[segment.row].append(segment)
        by_label[segment.label].append(segment)
        found_s[segment.row] += segment.end_s - segment.start_s

    def timeline(row: int) -> Timeline:
        info, usable = folder.records[row], folder.usable[folder.pieces(row)]
        own, labelled = defaultdict(list), defaultdict(list)
        for segment in by_row[row]:
            own[segment.label].append(segment)
        for label in labels:
            if label.record == info.record:
                labelled[label.label].append((label.start_s or 0, label.end_s or info.duration_s))
        burdens = [_burden(name, own[name], usable_s[row]) for name in classes]
        if len(burdens) > _MOST_LANES:
            burdens = sorted((each for each in burdens if each.episodes), key=lambda each: -each.share)
        lanes = [
            Lane(
                burden,
                _bars([(each.start_s, each.end_s) for each in own[burden.label]], info),
                _bars(labelled[burden.label], info),
            )
            for burden in burdens[:_MOST_LANES]
        ]
        steps_s = (60 * step for step in _TICK_STEPS_MIN if 8 * 60 * step >= info.duration_s)
        ticks_s = np.arange(0, 0.96 * info.duration_s, next(steps_s, info.duration_s)).tolist()
        unusable = _bars(folder.spans[folder.pieces(row)][~usable], info)
        return Timeline(info, lanes, unusable, 1 - float(usable.mean()), _bars(labelled[NONE], info), ticks_s)

    rows, total_s = folder.long_rows, float(usable_s[folder.long_rows].sum())
    drawn = rows[np.argsort(-(found_s / usable_s)[rows], kind="stable")[:_MOST_DRAWN]].tolist()
    burdens = [_burden(name, by_label[name], total_s) for name in classes]
    return LongRecordings(len(rows), total_s, burdens, list(map(timeline, drawn)))


def _burden(label: str, segments: list[Segment], usable_s: float) -> Burden:
    lengths_s = [segment.end_s - segment.start_s for segment in segments]
    share, records = min(1.0, sum(lengths_s) / usable_s), len({segment.row for segment in segments})
    return Burden(label, share, len(segments), max(lengths_s, default=0), records)


def _bars(spans_s: Floats | list[tuple[float, float]], info: RecordInfo) -> Bars:
    """Spans that would touch on the page are joined."""
    first, stop = np.rint(np.reshape(spans_s, (-1, 2)) / info.duration_s * _STEPS).astype(int).T
    first = np.minimum(first, _STEPS - 1)
    opened, closed = (
        np.bincount(each, minlength=_STEPS + 1) for each in (first, stop.clip(first + 1, _STEPS))
    )
    starts, ends = runs((opened - closed).cumsum() > 0)
    return list(zip(starts.tolist(), (ends - starts).tolist(), strict=True))
