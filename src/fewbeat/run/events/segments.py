"""From the scores of a long recording's windows or beats to its episodes, runs or single beats."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.calibration import sigmoid
from fewbeat.io.labels import Label
from fewbeat.run.examples import Examples, beats_in
from fewbeat.run.model import Model
from fewbeat.signal.peaks import around, runs

_MOST_EVIDENCE = 4.0  # of one window: neighbours share their errors, and an artefact can score anything
_COST_PER_LOG_WINDOW = 1.0
_MARGIN = 0.5  # midway between the threshold and a typical example
_FULL_MARGIN_FROM = 180  # windows
_LONGEST_CYCLE_S = 3.0  # a run does not go on across a longer one
_RUN_MARGIN_S = 0.4


class Segment(NamedTuple):
    row: int  # of the folder's records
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
    min_beats: int = 0  # 0 for windows, 1 for a kind of beat

    @property
    def burden(self) -> float:
        sizes = np.isfinite(self.probability) * (1 if self.min_beats == 1 else np.diff(self.spans)[:, 0])
        return float(sizes[self.called].sum() / sizes.sum())

    def segments(self, row: int, label: str) -> list[Segment]:
        spans, probability, labelled = (
            each[self.called] for each in (self.spans, self.probability, self.labelled)
        )
        if not len(spans):
            return []
        is_apart = spans[:, 0] - np.append(-np.inf, spans[:-1, 1]) > (
            _LONGEST_CYCLE_S if self.min_beats else 0.01
        )
        skips = np.diff(np.flatnonzero(self.called), prepend=0) > 1
        firsts = np.flatnonzero(is_apart | skips | (self.min_beats == 1))
        counts = np.diff(firsts, append=len(spans))
        total, known, labelled_s = np.add.reduceat(
            [np.nan_to_num(probability), np.isfinite(probability), labelled * np.diff(spans)[:, 0]],
            firsts,
            axis=1,
        )
        columns = (
            spans[firsts, 0],
            spans[firsts + counts - 1, 1],
            total / known.clip(1),
            counts * bool(self.min_beats),
        )
        return [
            Segment(row, label, *cells)
            for cells in zip(*(column.tolist() for column in (*columns, labelled_s)), strict=True)
        ]


def window_track(spans: Floats, log_odds: Floats, yes: Sequence[Label], no: Sequence[Label]) -> Track:
    called = np.zeros(len(spans), bool)
    for start, stop in find_stretches(log_odds):
        called[start:stop] = True
    ends_s = [time_s for label in (*yes, *no) for time_s in (label.start_s or 0, label.end_s or 0)]
    edges_s = np.unique(np.append(spans, np.clip(ends_s, 0, spans[-1, 1])).round(3))
    middles_s = (edges_s[1:] + edges_s[:-1]) / 2
    window = np.searchsorted(spans[1:, 0], middles_s)
    is_yes, is_no = np.zeros((2, len(window)), bool)
    for inside, labels in ((is_yes, yes), (is_no, no)):
        for label in labels:
            inside[slice(*np.searchsorted(middles_s, (label.start_s or 0, label.end_s or math.inf)))] = True
    probability = np.where(is_yes, 1, sigmoid(log_odds)[window])
    return Track(
        np.column_stack([edges_s[:-1], edges_s[1:]]), probability, called[window] & ~is_no | is_yes, is_yes
    )


def beat_track(
    folder: EmbeddedFolder,
    row: int,
    log_odds: Floats,
    min_beats: int,
    yes: Sequence[Label],
    no: Sequence[Label],
) -> tuple[Track, float]:
    """Also the log-odds of the surest beat, or of the surest `min_beats` in a row."""
    own = folder.pieces(row)
    spans, is_yes, is_no = folder.spans[own], *np.zeros((2, len(log_odds)), bool)
    for inside, labels in ((is_yes, yes), (is_no, no)):
        for label in labels:
            inside[beats_in(folder, row, label.start_s, label.end_s) - own.start] = True
    called = (log_odds > 0) & ~is_no | is_yes
    if min_beats > 1:
        for start, stop in zip(*runs(called), strict=True):
            called[start:stop] = (stop - start >= min_beats) | is_yes[start:stop]
        peaks_s = spans.mean(axis=1)
        edges_s = np.r_[0, (peaks_s[1:] + peaks_s[:-1]) / 2, folder.records[row].duration_s]
        spans = np.column_stack([edges_s[:-1], edges_s[1:]])
        spans[called] = spans[called].clip(
            *(peaks_s[called, None] + side * _RUN_MARGIN_S for side in (-1, 1))
        )
    padded = np.append(log_odds, min(log_odds.min(), -_MOST_EVIDENCE))
    surest = around(padded, np.arange(len(log_odds)), 0, min_beats - 1).min(axis=1).max()
    return Track(spans, np.where(is_yes, 1, sigmoid(log_odds)), called, is_yes, min_beats), float(surest)


def episode_cost(windows: int) -> float:
    """The evidence, in log-odds, that an episode must gather: the more windows, the more chances to err."""
    return _COST_PER_LOG_WINDOW * math.log(windows)


def with_episode_margins(model: Model, examples: Examples) -> Model:
    """Neighbours share their errors, so windows that fall far short of the examples must not add up."""
    if not model.classes:
        return model
    evidence = model.evidence(model.scores(examples.embeddings)).clip(0, _MOST_EVIDENCE)
    typical = (np.median(column[own]) for column, own in zip(evidence.T, examples.members.T, strict=True))
    return replace(model, episode_margins=[_MARGIN * float(each) for each in typical])


def episode_margins(model: Model, windows: int) -> Floats:
    """A short recording has few chances to err, and one window of it can be an episode."""
    margins: Floats = np.array(model.episode_margins or 0) * min(1, windows / _FULL_MARGIN_FROM)
    return margins


def find_stretches(log_odds: Floats) -> list[tuple[int, int]]:
    """The stretches of windows (start, stop) whose evidence, less a cost each, is greatest.

    A dip or an unusable window (NaN) splits an episode only if it outweighs the cost of a new one.
    """
    evidence = np.nan_to_num(log_odds, nan=-1.0).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
    cost = episode_cost(len(evidence))
    stretches = []
    start, stop, total, peak = 0, 0, 0.0, 0.0
    for window, value in enumerate([*evidence.tolist(), -math.inf]):
        total += value
        if total > peak:
            stop, peak = window + 1, total
        if total <= max(0.0, peak - cost):
            if peak > cost:
                stretches.append((start, stop))
            start, total, peak = window + 1, 0.0, 0.0
    return stretches


def record_log_odds(log_odds: Floats) -> float:
    """The net evidence of the best stretch: above 0 exactly when there is an episode."""
    evidence = np.nan_to_num(log_odds, nan=-1.0).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
    totals = np.r_[0.0, evidence.cumsum()]
    return float((totals[1:] - np.minimum.accumulate(totals)[:-1]).max()) - episode_cost(len(evidence))
