"""Describing a run of RR intervals by a few numbers."""

import numpy as np

from fewbeat.core.arrays import Floats

RR_FEATURES = 9


def rr_features(rr_s: Floats) -> Floats:
    """Their lengths, their spread and how they change from one to the next. Zeros for fewer than three."""
    if len(rr_s) < 3:
        return np.zeros(RR_FEATURES)
    middle = np.median(rr_s)
    step = np.abs(np.diff(rr_s)) / middle
    skip = np.abs(rr_s[2:] - rr_s[:-2]) / middle  # small in bigeminy, large in fibrillation
    spread = np.array([rr_s.std() / middle, np.median(step), step.max(), np.median(skip)])
    lengths = np.log([middle, rr_s.mean(), rr_s.min(), rr_s.max()])
    return np.concatenate([lengths, np.log(spread + 0.01), [(step > 0.1).mean()]])
