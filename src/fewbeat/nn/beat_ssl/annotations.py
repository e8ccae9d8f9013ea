"""What Beat-SSL knows of a strip without a label: R peaks, beat pseudo-labels and hand-made features."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.recording import Recording
from fewbeat.nn.beat_ssl.features import (
    BEAT_FEATURES,
    RHYTHM_FEATURES,
    SHAPE_FEATURES,
    TIMING_FEATURES,
    handmade_features,
)
from fewbeat.waves import Beats, find_beats
from fewbeat.waves.networks import WaveNetworks

AAMI = "NSVFQ"
_FEWEST_BEATS = 4  # from which features can be measured
_LEAST_SPREAD, _LEAST_VARIANCE = 1e-3, 0.1  # so that what hardly varies is not blown up


def row_type(most_beats: int) -> np.dtype:
    """One strip's row in a table of annotations. Beats after `most_beats` are left out."""
    return np.dtype(
        [
            ("peaks", np.int32, (most_beats,)),  # in samples
            ("labels", np.int8, (most_beats,)),  # positions in AAMI
            ("rhythm", np.float32, RHYTHM_FEATURES),
            ("shape", np.float16, SHAPE_FEATURES),
            ("each_beat", np.float16, (most_beats, BEAT_FEATURES)),
            ("beats", np.int32),  # 0 where there are too few to measure
            ("done", np.bool_),  # last, so that a kill cannot leave half a row of a file marked as done
        ]
    )


def beat_networks() -> WaveNetworks:
    """These learned from no record's label, so neither does an encoder that learns from their beats."""
    return WaveNetworks.released()


def beats_of(eight_leads: Floats, fs: float) -> Beats:
    """As in the paper, beats are found and labelled in lead II alone, or in the lead that stands for it."""
    if not eight_leads[0].any():
        return Beats(np.empty(0), np.empty(0, np.str_))
    return find_beats(Recording(eight_leads[0], fs), networks=beat_networks())


def fill_row(row: np.void, eight_leads: Floats, beats: Beats, fs: float) -> None:
    """Write a strip's beats and features into its row. A beat of no AAMI class counts as N."""
    count = min(len(beats), len(row["peaks"])) if len(beats) >= _FEWEST_BEATS else 0
    if count:
        peaks = np.rint(np.asarray(beats.time_s[:count]) * fs).astype(np.int32)
        row["peaks"][:count] = peaks
        row["labels"][:count] = [max(AAMI.find(label), 0) for label in beats.label[:count]]
        row["rhythm"], row["shape"], row["each_beat"][:count] = handmade_features(eight_leads, peaks, fs)
    row["beats"] = count
    row["done"] = True


@dataclass(frozen=True)
class Annotations:
    """Of a batch of strips. Features are unit vectors, or zero for a strip with too few beats."""

    peaks: Ints  # (strips, most beats), in samples
    labels: Ints  # (strips, most beats)
    counts: Ints  # (strips,): how many of those beats exist
    features: Tensor  # (strips, features)
    beat_features: Tensor  # (strips, most beats, features)


class FeatureSpace:
    """Standardises blocks of features and half-whitens each, so that no lead or wave drowns the others."""

    def __init__(self, *blocks: Floats) -> None:
        """Fit it to blocks of (rows, features)."""
        self._fitted = [_half_whitening(block) for block in blocks]

    def __call__(self, *blocks: Floats) -> Tensor:
        """Vectors of unit length, in which each block has an equal say on average."""
        parts = [
            (block - mean) @ projection
            for block, (mean, projection) in zip(blocks, self._fitted, strict=True)
        ]
        return functional.normalize(torch.from_numpy(np.concatenate(parts, axis=-1)), dim=-1)


def _half_whitening(block: Floats) -> tuple[Floats, Floats]:
    """The mean, and a projection that divides each principal axis by the fourth root of its variance."""
    values = block.astype(np.float64) if len(block) else np.zeros((1, block.shape[1]))
    mean = values.mean(axis=0)
    spread = values.std(axis=0) + _LEAST_SPREAD
    standard = (values - mean) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(values))
    variances = variances.clip(0)
    gains = (variances + _LEAST_VARIANCE) ** -0.25
    gains /= np.sqrt(variances @ gains**2 + 1e-6)  # to a mean squared length of 1
    projection = (axes * gains) @ axes.T / spread[:, None]
    return mean.astype(np.float32), projection.astype(np.float32)


class Annotator:
    """Turns rows of a table into `Annotations`, with features on the scale of the rows given here."""

    def __init__(self, rows: np.ndarray) -> None:
        measured = rows[rows["beats"] > 0]
        self._strips = FeatureSpace(measured["rhythm"], measured["shape"])
        second_beats = measured["each_beat"][:, 1]  # the first has no interval before it
        self._beats = FeatureSpace(*_timing_and_shape(second_beats))

    def __call__(self, rows: np.ndarray) -> Annotations:
        is_measured = torch.from_numpy(rows["beats"] > 0)
        features = self._strips(rows["rhythm"], rows["shape"]) * is_measured[:, None]
        beat_features = self._beats(*_timing_and_shape(rows["each_beat"]))
        return Annotations(rows["peaks"], rows["labels"], rows["beats"], features, beat_features)


def _timing_and_shape(beat_features: Floats) -> list[Floats]:
    return np.split(beat_features, [TIMING_FEATURES], axis=-1)


def annotate_batch(eight_leads: Floats, beats: list[Beats], fs: float) -> Annotations:
    """Of (strips, 8, samples), with the features scaled within this batch."""
    rows = np.zeros(len(eight_leads), row_type(max(_FEWEST_BEATS, *map(len, beats))))
    for row, strip, found in zip(rows, eight_leads, beats, strict=True):
        fill_row(row, strip, found, fs)
    return Annotator(rows)(rows)
