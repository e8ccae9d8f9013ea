"""Strips with their beats and rhythm, and the dominant beats with their measures: the training examples."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from fewbeat.core.arrays import Floats
from fewbeat.recipes.encoders.data.beat_measures import Landmarks, find_landmarks, refine
from fewbeat.training.networks.beat_series import MAX_BEATS, Beats, summarise_beats

STRIP_S = 10.0
_BATCH = 32


@dataclass(frozen=True)
class Strips:
    """NaN marks a target that is not known."""

    signal: Floats  # (strips, 8 independent leads, samples), float16 mV
    beats: Floats  # (strips, MAX_BEATS): positions in samples, padded with NaN
    other_shape: Floats  # (strips, MAX_BEATS): 1 for a beat unlike the dominant one
    measures: Floats  # (strips, RHYTHM_MEASURES)
    atrial: Floats | None = None  # the atria's part of the signal


@dataclass(frozen=True)
class Dominant:
    """Each strip's averaged beat."""

    fine: Floats  # (strips, leads, samples of the finer grid)
    rr_s: Floats
    marks: Landmarks
    unlikeness: Floats  # (strips, MAX_BEATS): how far each beat is from it


def dominant_beats(signal: Floats, positions: Floats) -> Dominant:
    """Average the beats at known positions, as the encoder does with those that it finds."""
    parts = []
    for start in range(0, len(signal), _BATCH):
        peaks = torch.from_numpy(positions[start : start + _BATCH])
        beats = Beats(peaks.nan_to_num(), peaks.isfinite().float())
        parts.append(summarise_beats(torch.from_numpy(signal[start : start + _BATCH]).float(), beats))
    beat, figures, unlikeness = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
    fine, rr_s = refine(beat), np.exp(figures[:, 0])
    return Dominant(fine, rr_s, find_landmarks(fine, rr_s), unlikeness)


def padded(values: Floats) -> Floats:
    """One value for each beat, as a row of MAX_BEATS."""
    row = np.full(MAX_BEATS, np.nan, np.float32)
    row[: len(values)] = values[:MAX_BEATS]
    return row


def centre_on_energy(signal: Floats, positions: Floats) -> Floats:
    """Move each beat to the centroid of its slope's energy, which no polarity can shift."""
    energy = ndimage.gaussian_filter1d(np.square(np.gradient(signal, axis=1)).sum(axis=0), 1.0)
    offsets = np.arange(-12, 13)
    for _ in range(3):
        around = np.rint(positions)[:, None].astype(int) + offsets
        weight = energy.take(around, mode="clip") * np.exp(-0.5 * ((around - positions[:, None]) / 6) ** 2)
        positions = (weight * around).sum(axis=1) / (weight.sum(axis=1) + 1e-12)
    return positions.clip(0, signal.shape[1] - 1)
