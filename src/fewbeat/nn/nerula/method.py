"""NERULA (arXiv 2405.19348): a lead's masked halves must agree, and each must rebuild the whole."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.arrays import Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import checked_rate
from fewbeat.nn.decoders import SampleDecoder
from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import compress
from fewbeat.nn.nerula.network import LocalLead
from fewbeat.nn.self_supervised import (
    Head,
    SelfSupervised,
    Terms,
    Views,
    collapse_metrics,
    encode_views,
    standardise,
)
from fewbeat.nn.views import patch_mask, random_crops


def alignment_and_redundancy(projections: Tensor) -> tuple[Tensor, Tensor]:
    """1 − the cosine between a row's two views, and the squared correlations of a feature with the others.

    `projections` (rows, 2, features) are standardised over the rows first. Alignment alone would
    collapse them; keeping the features uncorrelated prevents that without any negative pair.
    """
    standard = standardise(projections)
    alignment = 1 - functional.cosine_similarity(standard[:, 0], standard[:, 1]).mean()
    views = standard.flatten(0, 1)
    correlations = views.T @ views / len(views)
    redundancy = 2 * correlations.triu(1).square().sum() / len(correlations)
    return alignment, redundancy


class NERULA(SelfSupervised):
    """NERULA on one lead of any position.

    Calling it embeds (batch, 1, samples) in mV as (batch, features). A random mask splits each strip
    into two complementary views. The loss is 1 − the cosine between their projections, plus the
    Huber loss of the strip that is rebuilt from each view, plus the projections' redundancy.

    Args:
        fs: The sampling rate in Hz.
        encoder: A module with `feature_map`, `width` and `stride`. The default is a small LocalLead.
        masked: The share of the time that is hidden from the first view, and shown to the second.
        patch_s: The shortest and longest patch of the mask. Each batch draws one length.
        latent_masked: The share of the feature map's steps that is hidden from the decoder.
        reconstruction_weight: Of the Huber loss.
        redundancy_weight: Of the squared correlations between features. This term is ours.
        crop_s: Both views come from one random crop of this length. None takes the whole strip.

    Example:
        >>> method = NERULA(fs=100)
        >>> x = torch.randn(4, 1, 1000)
        >>> method.loss(x).backward()
        >>> method(x).shape, method.feature_map(x).shape
        (torch.Size([4, 1360]), torch.Size([4, 128, 32]))
    """

    shipped = "nerula"
    leads = ("ECG",)

    def __init__(
        self,
        fs: float = 100.0,
        *,
        encoder: nn.Module | None = None,
        masked: float = 0.5,
        patch_s: tuple[float, float] = (0.05, 0.4),
        latent_masked: float = 0.25,
        reconstruction_weight: float = 10.0,
        redundancy_weight: float = 0.04,
        crop_s: float | None = 5.0,
    ) -> None:
        super().__init__(fs, LocalLead(checked_rate(fs)) if encoder is None else encoder, crop_s)
        self.masked = masked
        self.patch_s = patch_s
        self.latent_masked = latent_masked
        self.reconstruction_weight = reconstruction_weight
        self.redundancy_weight = redundancy_weight
        self.heads["projection"] = Head(2 * self.backbone.width)
        self.heads["decoder"] = SampleDecoder(self.backbone.width, self.backbone.stride, leads=1)

    def loss(self, x: Tensor) -> Tensor:
        """The loss on new random masks of (batch, 1, samples) in mV: a scalar."""
        draws = self._draws_for(x)
        if len(x) < 2:
            raise FewbeatError("NERULA standardises over the batch, so a batch needs two strips or more.")
        return self.terms(self.views(x, np.full(len(x), x.shape[2]), draws))["loss"]

    def views(self, signal: Tensor, lengths: Ints, draws: Draws) -> Views:
        """The first half of `loss`, which needs no network. Rows hold `lengths` samples, and then padding.

        `signal` is (rows, channels, samples): one channel of each row holds the lead, and the rest are 0.
        """
        samples = self.crop_samples(signal)
        crops, _ = random_crops(signal, samples, lengths, draws)
        patch = max(1, round(draws.shared.uniform(*self.patch_s) * self.fs))
        kept = patch_mask(draws, samples, patch, self.masked).to(crops)
        most_steps = math.ceil(samples / self.backbone.stride) + 1
        latent_kept = draws.uniform(0, 1, 2, 1, most_steps) >= self.latent_masked
        return {
            "views": torch.stack([crops * kept, crops * (1 - kept)], dim=1),
            "lead": crops.sum(dim=1, keepdim=True),
            "latent_kept": latent_kept.to(crops),
        }

    def terms(self, views: Views) -> Terms:
        """The second half of `loss`: `loss`, its three terms, and the signs of collapse."""
        feature_map, pooled = encode_views(self.backbone, views["views"])
        alignment, redundancy = alignment_and_redundancy(gathered(self.heads["projection"](pooled)))
        latent = feature_map * views["latent_kept"][..., : feature_map.shape[3]]
        target = compress(views["lead"]).repeat_interleave(2, dim=0)
        rebuilt = self.heads["decoder"](latent.flatten(0, 1), target.shape[2])
        reconstruction = functional.huber_loss(rebuilt, target)
        loss = alignment + self.redundancy_weight * redundancy + self.reconstruction_weight * reconstruction
        terms = {"alignment": alignment, "redundancy": redundancy, "reconstruction": reconstruction}
        return {"loss": loss} | terms | collapse_metrics(pooled)
