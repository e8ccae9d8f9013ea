"""Long recordings: their episodes in time, and the burden of each class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo
from fewbeat.io.labels import NONE, Label
from fewbeat.run.events.segments import Segment
from fewbeat.signal.peaks import runs

_MOST_DRAWN, _MOST_LANES = 40, 6
_STEPS = 800  # across a lane, so that a fortnight is no larger on the page than a day
_TICK_STEPS_MIN = (0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080)

Bars = list[tuple[int, int]]  # start and width, in steps


class Burden(NamedTuple):
    label: str
    share: float  # of the time with a usable signal or, for a kind of beat, of the beats
    unit: str  # what its episodes are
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
    folder: EmbeddedFolder,
    min_beats: Mapping[str, int],
    segments: Sequence[Segment],
    shares: Floats,
    labels: Sequence[Label] = (),
) -> LongRecordings | None:
    """`min_beats` names the classes, with 0 for windows. `shares` is (records, classes): their burdens."""
    if not min_beats or not len(folder.long_rows):
        return None
    usable_s = np.bincount(folder.owner, np.diff(folder.spans)[:, 0] * folder.usable)
    if folder.of_beats:  # these leave the time between them
        usable_s = np.array([info.duration_s for info in folder.records]) * (usable_s > 0)
    rows, shares, by_row, by_label = (
        folder.long_rows,
        np.nan_to_num(shares),
        defaultdict(list),
        defaultdict(list),
    )
    for segment in segments:
        by_row[segment.row].append(segment)
        by_label[segment.label].append(segment)

    def timeline(row: int) -> Timeline:
        info, usable = folder.records[row], folder.usable[folder.pieces(row)]
        own, labelled = defaultdict(list), defaultdict(list)
        for segment in by_row[row]:
            own[segment.label].append(segment)
        for label in labels:
            if label.record == info.record:
                labelled[label.label].append((label.start_s or 0, label.end_s or info.duration_s))
        burdens = [
            _burden(*each, own[each[0]], share)
            for each, share in zip(min_beats.items(), shares[row], strict=True)
        ]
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

    burdens = []
    for column, (name, beats) in enumerate(min_beats.items()):
        weights = (np.bincount(folder.owner, folder.usable) if beats == 1 else usable_s)[rows]
        burdens.append(
            _burden(name, beats, by_label[name], shares[rows, column] @ weights / (weights.sum() or 1))
        )
    drawn = rows[np.argsort(-shares[rows].sum(axis=1), kind="stable")[:_MOST_DRAWN]].tolist()
    return LongRecordings(len(rows), float(usable_s[rows].sum()), burdens, list(map(timeline, drawn)))


def _burden(label: str, min_beats: int, segments: list[Segment], share: float) -> Burden:
    longest_s = max((segment.end_s - segment.start_s for segment in segments), default=0)
    unit, records = ("episode", "beat", "run")[min(min_beats, 2)], len({segment.row for segment in segments})
    return Burden(label, float(share), unit, len(segments), longest_s, records)


def _bars(spans_s: Floats | list[tuple[float, float]], info: RecordInfo) -> Bars:
    """Spans that would touch on the page are joined."""
    first, stop = np.rint(np.reshape(spans_s, (-1, 2)) / info.duration_s * _STEPS).astype(int).T
    first = np.minimum(first, _STEPS - 1)
    opened, closed = (
        np.bincount(each, minlength=_STEPS + 1) for each in (first, stop.clip(first + 1, _STEPS))
    )
    starts, ends = runs((opened - closed).cumsum() > 0)
    return list(zip(starts.tolist(), (ends - starts).tolist(), strict=True))
