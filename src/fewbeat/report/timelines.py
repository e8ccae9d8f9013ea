"""Long recordings: their episodes in time, and the burden of each class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.io.labels import NONE
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import Kind, LabelSet
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.segments import Segment
from fewbeat.pipeline.units import Units
from fewbeat.signal.peaks import runs

_MOST_DRAWN, _MOST_LANES, _MOST_TICKS = 40, 6, 8
_STEPS = 800  # across a lane, so that a fortnight is no larger on the page than a day
_TICK_STEPS_MIN = (0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080)
_LAST_TICK = 0.96  # of the lane, which leaves room for its time

Bars = list[tuple[int, int]]  # start and width, in steps


class Burden(NamedTuple):
    label: str
    share: float  # of the time with a usable signal or, for a kind of beat, of the beats; NaN if not judged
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
    dataset: Dataset,
    units: Units,
    kinds: Mapping[str, Kind],
    segments: Sequence[Segment],
    shares: Floats,
    labels: LabelSet = LabelSet(),
) -> LongRecordings | None:
    """`shares` is (records, classes): the burden of each class of `kinds`."""
    rows = units.tracked_rows
    if not kinds or not len(rows):
        return None
    usable_s = _usable_seconds(dataset, units)
    by_row, by_label = defaultdict(list), defaultdict(list)
    for segment in segments:
        by_row[segment.row].append(segment)
        by_label[segment.label].append(segment)

    burdens = []
    for (name, kind), of_class in zip(kinds.items(), shares.T, strict=True):
        burdens.append(_burden(name, kind, by_label[name], overall_burden(dataset, units, kind, of_class)))
    drawn = rows[np.argsort(-np.nansum(shares[rows], axis=1), kind="stable")[:_MOST_DRAWN]].tolist()
    timelines = [_timeline(dataset, units, row, kinds, by_row[row], shares[row], labels) for row in drawn]
    return LongRecordings(len(rows), float(usable_s[rows].sum()), burdens, timelines)


def overall_burden(dataset: Dataset, units: Units, kind: Kind, shares: Floats) -> float:
    """Of the long recordings that could be judged, from the burden of each record."""
    sizes = np.bincount(units.owner, units.usable) if kind == "beat" else _usable_seconds(dataset, units)
    rows = np.flatnonzero(units.is_tracked & np.isfinite(shares))
    return float(shares[rows] @ sizes[rows] / (sizes[rows].sum() or 1))


def _usable_seconds(dataset: Dataset, units: Units) -> Floats:
    return units.usable_seconds(np.array([info.duration_s for info in dataset.records]))


def _timeline(
    dataset: Dataset,
    units: Units,
    row: int,
    kinds: Mapping[str, Kind],
    segments: list[Segment],
    shares: Floats,
    labels: LabelSet,
) -> Timeline:
    info, usable = dataset.records[row], units.usable[units.of(row)]
    found, labelled = defaultdict(list), defaultdict(list)
    for segment in segments:
        found[segment.label].append(segment)
    for verdict in labels.by_record.get(info.record, ()):
        for name in verdict.present or [NONE] * labels.is_none(verdict):
            labelled[name].append(np.clip(verdict.target.bounds_s, 0, info.duration_s))
    burdens = [
        _burden(name, kind, found[name], share)
        for (name, kind), share in zip(kinds.items(), shares, strict=True)
    ]
    if len(burdens) > _MOST_LANES:
        burdens = sorted((burden for burden in burdens if burden.episodes), key=lambda burden: -burden.share)
    lanes = []
    for burden in burdens[:_MOST_LANES]:
        episodes_s = [(segment.start_s, segment.end_s) for segment in found[burden.label]]
        lanes.append(Lane(burden, _bars(episodes_s, info), _bars(labelled[burden.label], info)))
    steps_s = (60 * step for step in _TICK_STEPS_MIN if _MOST_TICKS * 60 * step >= info.duration_s)
    ticks_s = np.arange(0, _LAST_TICK * info.duration_s, next(steps_s, info.duration_s)).tolist()
    unusable = _bars(units.spans[units.of(row)][~usable], info)
    return Timeline(info, lanes, unusable, 1 - float(usable.mean()), _bars(labelled[NONE], info), ticks_s)


def _burden(label: str, kind: Kind, segments: list[Segment], share: float) -> Burden:
    longest_s = max((segment.end_s - segment.start_s for segment in segments), default=0)
    records = len({segment.row for segment in segments})
    return Burden(
        label, float(share), "episode" if kind == "window" else kind, len(segments), longest_s, records
    )


def _bars(spans_s: Floats | Sequence[Sequence[float] | Floats], info: RecordInfo) -> Bars:
    """Spans that would touch on the page are joined."""
    first, stop = np.rint(np.array(spans_s).reshape(-1, 2) / info.duration_s * _STEPS).astype(int).T
    first = np.minimum(first, _STEPS - 1)
    opened = np.bincount(first, minlength=_STEPS + 1)
    closed = np.bincount(stop.clip(first + 1, _STEPS), minlength=_STEPS + 1)
    starts, ends = runs((opened - closed).cumsum() > 0)
    return list(zip(starts.tolist(), (ends - starts).tolist(), strict=True))
