"""From the scores of a long recording's windows or beats to its episodes, runs or single beats."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import sigmoid
from fewbeat.pipeline.targets import Target
from fewbeat.signal.peaks import around, runs

MOST_EVIDENCE = 4.0  # of one window: neighbours share their errors, and an artefact can score anything
_UNUSABLE_EVIDENCE = -1.0
_LONGEST_CYCLE_S = 3.0  # a run does not go on across a longer one
_ROUNDING_S = 0.01
_RUN_MARGIN_S = 0.4


class Segment(NamedTuple):
    row: int  # of the data set's records
    label: str
    start_s: float
    end_s: float
    confidence: float
    beats: int = 0  # counted only for classes of beats
    labelled_s: float = 0.0  # how much of it the user labelled


class Track(NamedTuple):
    """One class along one recording, in cells: its beats, or its windows as cut by the labels."""

    spans: Floats
    probability: Floats  # NaN where there is no usable signal
    called: Bools
    labelled: Bools
    strongest: float  # the log-odds that the class is anywhere in the recording, by the model alone
    min_beats: int = 0  # 0 for windows, 1 for a kind of beat

    @property
    def burden(self) -> float:
        """The called share of the usable time or, for a kind of beat, of the beats."""
        sizes = np.ones(len(self.spans)) if self.min_beats == 1 else np.diff(self.spans)[:, 0]
        sizes = sizes * np.isfinite(self.probability)
        return float(sizes[self.called].sum() / sizes.sum())

    def at(self, times_s: Floats) -> Bools:
        """Whether it is called at each of these times."""
        cells = np.searchsorted(self.spans[:, 0], times_s, side="right") - 1
        called: Bools = self.called[cells.clip(0)]
        return called

    def segments(self, row: int, label: str) -> list[Segment]:
        cells = np.flatnonzero(self.called)
        if not len(cells):
            return []
        spans, probability = self.spans[cells], self.probability[cells]
        gaps_s = spans[:, 0] - np.append(-np.inf, spans[:-1, 1])
        is_apart = gaps_s > (_LONGEST_CYCLE_S if self.min_beats else _ROUNDING_S)
        follows_uncalled = np.diff(cells, prepend=0) > 1
        firsts = np.flatnonzero(is_apart | follows_uncalled | (self.min_beats == 1))
        counts = np.diff(firsts, append=len(cells))

        usable = np.add.reduceat(np.isfinite(probability).astype(int), firsts)
        confidence = np.add.reduceat(np.nan_to_num(probability), firsts) / usable.clip(1)
        labelled_s = np.add.reduceat(self.labelled[cells] * np.diff(spans)[:, 0], firsts)
        beats = counts * bool(self.min_beats)
        columns = (spans[firsts, 0], spans[firsts + counts - 1, 1], confidence, beats, labelled_s)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Segment(row, label, *values) for values in rows]


def window_track(
    spans: Floats, evidence: Floats, yes: Sequence[Target] = (), no: Sequence[Target] = (), caution: float = 1
) -> Track:
    """`yes` and `no` are the stretches that were labelled with the class, and without it."""
    in_episode = np.zeros(len(spans), bool)
    for start, stop in find_stretches(evidence, caution):
        in_episode[start:stop] = True
    label_edges_s = np.clip([target.bounds_s for target in (*yes, *no)], 0, spans[-1, 1])
    edges_s = np.unique(np.append(spans, label_edges_s).round(3))
    middles_s = (edges_s[1:] + edges_s[:-1]) / 2
    window = np.searchsorted(spans[1:, 0], middles_s)
    is_yes, is_no = inside(middles_s, yes), inside(middles_s, no)
    return Track(
        spans=np.column_stack([edges_s[:-1], edges_s[1:]]),
        probability=np.where(is_yes, 1, sigmoid(evidence)[window]),
        called=(in_episode[window] & ~is_no) | is_yes,
        labelled=is_yes,
        strongest=record_log_odds(evidence, caution),
    )


def beat_track(
    spans: Floats, duration_s: float, evidence: Floats, min_beats: int, is_yes: Bools, is_no: Bools
) -> Track:
    """`is_yes` and `is_no` mark the beats that were labelled with the class, and without it."""
    called = ((evidence > 0) & ~is_no) | is_yes
    if min_beats > 1:
        for start, stop in zip(*runs(called), strict=True):
            called[start:stop] = (stop - start >= min_beats) | is_yes[start:stop]
        spans = _spans_of_runs(spans.mean(axis=1), duration_s, called)
    floor = np.nanmin(evidence, initial=-MOST_EVIDENCE)
    padded = np.append(np.where(np.isnan(evidence), floor, evidence), floor)  # artefact has no score
    weakest_in_a_row = around(padded, np.arange(len(evidence)), 0, min_beats - 1).min(axis=1)
    probability = np.where(is_yes, 1, sigmoid(evidence))
    return Track(spans, probability, called, is_yes, float(weakest_in_a_row.max()), min_beats)


def episode_cost(windows: int) -> float:
    """The evidence, in log-odds, that an episode must gather: the more windows, the more chances to err."""
    return math.log(windows)


def find_stretches(log_odds: Floats, caution: float = 1) -> list[tuple[int, int]]:
    """The stretches of windows (start, stop) whose evidence, less a cost each, is greatest.

    A dip or an unusable window (NaN) splits an episode only if it outweighs the cost of a new one.
    `caution` is the share of the usual cost that is charged.
    """
    cost = caution * episode_cost(len(log_odds))
    stretches = []
    start, stop, total, peak = 0, 0, 0.0, 0.0
    for window, value in enumerate([*_bounded(log_odds).tolist(), -math.inf]):
        total += value
        if total > peak:
            stop, peak = window + 1, total
        if total <= max(0.0, peak - cost):
            if peak > cost:
                stretches.append((start, stop))
            start, total, peak = window + 1, 0.0, 0.0
    return stretches


def record_log_odds(log_odds: Floats, caution: float = 1) -> float:
    """The net evidence of the best stretch: above 0 exactly when there is an episode."""
    totals = np.r_[0.0, _bounded(log_odds).cumsum()]
    best_ending_here = totals[1:] - np.minimum.accumulate(totals)[:-1]
    return float(best_ending_here.max()) - caution * episode_cost(len(log_odds))


def _bounded(log_odds: Floats) -> Floats:
    return np.nan_to_num(log_odds, nan=_UNUSABLE_EVIDENCE).clip(-MOST_EVIDENCE, MOST_EVIDENCE)


def inside(times_s: Floats, targets: Sequence[Target]) -> Bools:
    inside = np.zeros(len(times_s), bool)
    for target in targets:
        first, stop = np.searchsorted(times_s, target.bounds_s)
        inside[first:stop] = True
    return inside


def _spans_of_runs(peaks_s: Floats, duration_s: float, called: Bools) -> Floats:
    """The beats share out all the time, and a run reaches only a little beyond its peaks."""
    edges_s = np.r_[0, (peaks_s[1:] + peaks_s[:-1]) / 2, duration_s]
    spans = np.column_stack([edges_s[:-1], edges_s[1:]])
    called_s = peaks_s[called, None]
    spans[called] = spans[called].clip(called_s - _RUN_MARGIN_S, called_s + _RUN_MARGIN_S)
    return spans
