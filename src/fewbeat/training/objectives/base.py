"""What the self-supervised objectives share: their data, their encoder's contract and their heads."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.arrays import Ints
from fewbeat.nn.layers import Backbone, pool_over_time
from fewbeat.training.beat_ssl.annotations import WindowFeatures
from fewbeat.training.cache import WindowCache
from fewbeat.training.loop import Batch
from fewbeat.training.loop.distributed import gathered
from fewbeat.training.loop.draws import Draws

PROJECTION = 128


@dataclass(frozen=True)
class Corpus:
    """The windows of a cache that a run may see. It holds no label, so no objective can use one."""

    cache: WindowCache
    windows: Ints
    crop_samples: int
    annotated: WindowFeatures | None = None

    @property
    def features(self) -> WindowFeatures:
        assert self.annotated is not None, "the method must set needs_beats"
        return self.annotated

    def samples(self, seconds: float) -> int:
        return max(1, round(seconds * self.cache.rate_hz))

    def choose(self, draws: Draws) -> Ints:
        return self.windows[draws.choose(len(self.windows))]

    def crop(self, windows: Ints, draws: Draws) -> tuple[Tensor, Ints]:
        """A crop at a random place in each window, and where it starts."""
        starts = self.cache.starts(windows, self.crop_samples, draws.shares())
        return self.cache.crops(windows, starts, self.crop_samples), starts


class Objective(nn.Module):
    """A method: `batch` makes its views without the network, and `forward` gives `loss` and other metrics."""

    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__()
        self.network, self.corpus = network, corpus

    @property
    def encoder(self) -> Backbone:
        return cast(Backbone, self.network)

    def batch(self, draws: Draws) -> Batch:
        raise NotImplementedError

    def encode(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The feature map and the pooled features of (rows, views, CHANNELS, samples), in one pass."""
        feature_map = self.encoder.feature_map(views.flatten(0, 1))
        return feature_map.unflatten(0, views.shape[:2]), pool_over_time(feature_map).unflatten(
            0, views.shape[:2]
        )


class Head(nn.Module):
    """A projection head for (..., features)."""

    def __init__(self, features: int, hidden: int = 256) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, PROJECTION),
        )

    def forward(self, features: Tensor) -> Tensor:
        projected: Tensor = self.layers(features.flatten(0, -2))
        return projected.view(*features.shape[:-1], PROJECTION)


@torch.no_grad()
def collapse_metrics(pooled: Tensor) -> dict[str, Tensor]:
    """How far one view of each row (rows, views, features) is from collapse.

    `spread` is the RMS distance of the unit vectors from their mean: 0 when all are alike. `rank` is
    the participation ratio of their covariance: 1 when they vary along one line only.
    """
    unit = functional.normalize(gathered(pooled[:, 0]), dim=1)
    centred = unit - unit.mean(dim=0)
    gram = centred @ centred.T
    rank = gram.trace().square() / gram.square().sum().clamp(min=float(np.finfo(np.float32).tiny))
    return {"spread": (gram.trace() / len(unit)).sqrt(), "rank": rank}
