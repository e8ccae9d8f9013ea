"""From the scores of a long recording's windows to episodes."""

import math
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats

_MOST_EVIDENCE = 4.0  # of one window: neighbours share their errors, and an artefact can score anything
_COST_PER_LOG_WINDOW = 1.0


class Segment(NamedTuple):
    row: int  # of the folder's records
    label: str
    start_s: float
    end_s: float
    confidence: float


def episode_cost(windows: int) -> float:
    """The evidence, in log-odds, that an episode must gather: the more windows, the more chances to err."""
    return _COST_PER_LOG_WINDOW * math.log(windows)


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
