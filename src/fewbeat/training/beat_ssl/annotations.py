"""Each cached window's R peaks, beat pseudo-labels and hand-made features, kept beside the cache."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import SHIPPED
from fewbeat.core.progress import progress_bar
from fewbeat.core.recording import Recording
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.nn.layers import EightLeads
from fewbeat.training.beat_ssl.features import (
    BEAT_FEATURES,
    RHYTHM_FEATURES,
    SHAPE_FEATURES,
    handmade_features,
)
from fewbeat.training.cache import WindowCache
from fewbeat.waves import find_beats

FORMAT_VERSION = 2
AAMI = "NSVFQ"
_MOST_BEATS = 40  # in one window; later ones are left out
_FEWEST_BEATS = 4
_ROW = np.dtype(
    [
        ("peaks", np.int32, _MOST_BEATS),  # in samples
        ("labels", np.int8, _MOST_BEATS),  # positions in AAMI
        ("rhythm", np.float32, RHYTHM_FEATURES),
        ("shape", np.float16, SHAPE_FEATURES),
        ("each_beat", np.float16, (_MOST_BEATS, BEAT_FEATURES)),
        ("beats", np.int32),  # 0 where there are too few to measure
        ("done", np.bool_),  # last, so that a kill cannot leave half a row marked as done
    ]
)
_ROWS_TO_FIT = 4096


def annotate(cache: WindowCache, windows: Ints, deadline: float = math.inf) -> np.ndarray:
    """A memory-mapped table with a row for each of the cache's windows, `done` for these `windows`.

    Work stops at `deadline` (by `time.monotonic`), and a later call goes on from there.
    """
    path = cache.folder / f"beats-{FORMAT_VERSION}-{_beat_models()}.rows"
    with FileLock(cache.folder / "beats.lock"):
        with path.open("ab") as file:
            file.truncate(len(cache) * _ROW.itemsize)
        table = np.asarray(np.memmap(path, _ROW, "r+"))
        missing, eight_leads = windows[~table["done"][windows]], EightLeads()
        with progress_bar("Finding beats", len(missing)) as advance:
            for window in missing:
                if time.monotonic() >= deadline and table["done"][windows[:2]].all():
                    break
                signal = cache.crops(np.array([window]), np.array([0]), cache.length[window])
                _fill(table[window], eight_leads(signal)[0].numpy(), cache.rate_hz)
                advance(1)
    return table


def _beat_models() -> str:
    """Changes with the shipped models that find and label beats."""
    networks = sorted(SHIPPED.glob(f"beat*/{NETWORK_FILE}"))
    return blake2b(b"".join(path.read_bytes() for path in networks), digest_size=4).hexdigest()


def _fill(row: np.void, eight_leads: Floats, rate_hz: float) -> None:
    """As in the paper, beats are found and labelled in lead II alone, or in the lead that stands for it."""
    count = 0
    if eight_leads[0].any():
        beats = find_beats(Recording(eight_leads[0], rate_hz))
        count = min(len(beats), _MOST_BEATS) if len(beats) >= _FEWEST_BEATS else 0
    if count:
        row["peaks"][:count] = peaks = np.rint(beats.time_s[:count] * rate_hz).astype(np.int32)
        row["labels"][:count] = [AAMI.index(label) for label in beats.label[:count]]
        row["rhythm"], row["shape"], row["each_beat"][:count] = handmade_features(eight_leads, peaks, rate_hz)
    row["beats"], row["done"] = count, True


@dataclass(frozen=True)
class FeatureSpace:
    """Standardises blocks of features and half-whitens each, so that no lead or wave drowns the others."""

    means: Sequence[Floats]
    projections: Sequence[Floats]

    @classmethod
    def fit(cls, *blocks: Floats) -> "FeatureSpace":
        means, projections = [], []
        for block in blocks:
            values = block.astype(np.float64) if len(block) else np.zeros((1, block.shape[1]))
            mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-3
            standard = (values - mean) / spread
            variances, axes = np.linalg.eigh(standard.T @ standard / len(values))
            gains = (variances.clip(0) + 0.1) ** -0.25
            gains /= np.sqrt(variances.clip(0) @ gains**2 + 1e-6)
            means.append(mean.astype(np.float32))
            projections.append(((axes * gains) @ axes.T / spread[:, None]).astype(np.float32))
        return cls(means, projections)

    def __call__(self, *blocks: Floats) -> Tensor:
        """Vectors of unit length, in which each block has an equal say on average."""
        parts = [
            (block - mean) @ projection
            for block, mean, projection in zip(blocks, self.means, self.projections, strict=True)
        ]
        return torch.nn.functional.normalize(torch.from_numpy(np.concatenate(parts, axis=-1)), dim=-1)


class WindowFeatures:
    """The hand-made features of annotated windows, as unit vectors."""

    def __init__(self, table: np.ndarray, windows: Ints) -> None:
        self.table = table
        self.sample = windows[:: -(-len(windows) // _ROWS_TO_FIT)]
        rows = table[self.sample]
        rows = rows[rows["beats"] > 0]
        self._windows = FeatureSpace.fit(rows["rhythm"], rows["shape"])
        beats = rows["each_beat"][:, 1]
        self._beats = FeatureSpace.fit(beats[:, :3], beats[:, 3:])

    def of_windows(self, windows: Ints) -> Tensor:
        """Zero for a window with too few beats, which is then like no other."""
        rows = self.table[windows]
        return self._windows(rows["rhythm"], rows["shape"]) * torch.from_numpy(rows["beats"] > 0)[:, None]

    def of_beats(self, windows: Ints, beats: Ints) -> Tensor:
        """(windows, beats, features), for `beats` (windows, beats) counted within each window."""
        features = self.table["each_beat"][windows[:, None], beats]
        return self._beats(features[..., :3], features[..., 3:])
