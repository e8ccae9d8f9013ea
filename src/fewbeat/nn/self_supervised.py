"""What the self-supervised methods share: an encoder, projection heads, and the signs of collapse."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.card import Band, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import checked_rate
from fewbeat.encoder.saved import encoder_folder
from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import Backbone, pool_over_time
from fewbeat.nn.weights import load_module, load_weights

PROJECTION = 128
HEADS_FILE = "heads.safetensors"  # of a shipped encoder: what its loss needs besides the encoder

Views = Mapping[str, Any]  # a batch, made ready for the network
Terms = dict[str, Tensor]  # `loss`, its terms and other figures


class SelfSupervised(nn.Module):
    """An encoder with the `heads` that train it. Calling it embeds; `loss` trains."""

    shipped: ClassVar[str]  # the name of its shipped encoder
    leads: ClassVar[tuple[str, ...]]

    def __init__(self, fs: float, encoder: nn.Module, crop_s: float | None) -> None:
        super().__init__()
        self.fs = checked_rate(fs)
        self.band: Band | None = None  # of the signals that `pretrained` weights were trained on
        self.encoder = encoder
        self.crop_s = crop_s
        self.heads = nn.ModuleDict()

    @classmethod
    def pretrained(cls, **settings: Any) -> Self:
        """The shipped encoder with its heads, in evaluation mode. `settings` are those of the loss.

        It takes signals at the rate `.fs`, and was trained on signals filtered to `.band`, 0.5–40 Hz.
        """
        folder = encoder_folder(cls.shipped)
        conditioning = Card.load(folder).conditioning
        method = cls(conditioning.rate_hz, encoder=load_module(folder), **settings)
        method.band = conditioning.band
        load_weights(method.heads, folder / HEADS_FILE)
        return method.eval()

    @property
    def backbone(self) -> Backbone:
        return cast(Backbone, self.encoder)

    def forward(self, x: Tensor) -> Tensor:
        """Embed (batch, leads, samples) in mV, of any length: (batch, features)."""
        self._check(x)
        return cast(Tensor, self.encoder(x))

    def feature_map(self, x: Tensor) -> Tensor:
        """The last layer, on which the paper's probes are fitted: (batch, width, samples / stride)."""
        self._check(x)
        return self.backbone.feature_map(x)

    def crop_samples(self, x: Tensor) -> int:
        """The length of a view of `x`."""
        return x.shape[2] if self.crop_s is None else min(x.shape[2], round(self.crop_s * self.fs))

    def _check(self, x: Tensor) -> None:
        if not isinstance(x, Tensor) or x.ndim != 3 or x.shape[1] != len(self.leads):
            found = f"the shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
            raise FewbeatError(
                f"{type(self).__name__} takes a tensor of (batch, {len(self.leads)}, samples) in mV, "
                f"with the leads {', '.join(self.leads)}. It was given {found}."
            )

    def _draws_for(self, x: Tensor) -> Draws:
        """Check a training batch, and give its random numbers."""
        self._check(x)
        if not x.isfinite().all():
            raise FewbeatError("The batch holds NaN or infinity. Fill its gaps, as x.nan_to_num() does.")
        return Draws.from_torch(len(x))


def encode_views(encoder: Backbone, views: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, views, leads, samples) in one pass.

    Returns the feature map, (rows, views, width, steps), and its pooling, (rows, views, 2 × width).
    """
    feature_map = encoder.feature_map(views.flatten(0, 1))
    pooled = pool_over_time(feature_map)
    return feature_map.unflatten(0, views.shape[:2]), pooled.unflatten(0, views.shape[:2])


def standardise(projections: Tensor) -> Tensor:
    """Give each feature a mean of 0 and a variance of 1 over the rows, which are the first axis."""
    centred = projections - projections.mean(dim=0)
    return centred * (projections.var(dim=0, correction=0) + 1e-6).rsqrt()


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
    unit = functional.normalize(gathered(pooled[:, 0].float()), dim=1)
    centred = unit - unit.mean(dim=0)
    gram = centred @ centred.T
    rank = gram.trace().square() / gram.square().sum().clamp(min=float(np.finfo(np.float32).tiny))
    return {"spread": (gram.trace() / len(unit)).sqrt(), "rank": rank}
