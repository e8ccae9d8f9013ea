"""NERULA (arXiv 2405.19348): a lead's masked halves must agree, and each must rebuild the whole."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.training.augmentations import patch_mask
from fewbeat.training.draws import Draws
from fewbeat.training.loop import Batch
from fewbeat.training.networks.decoders import SampleDecoder
from fewbeat.training.networks.layers import RhythmLead, compress
from fewbeat.training.objectives.base import PROJECTION, Corpus, Head, Objective, collapse_figures
from fewbeat.training.objectives.byol import cross_view_alignment

_RECONSTRUCTION_WEIGHT = 10.0
_PATCH_S = (0.1, 0.5)
_LATENT_HIDDEN = 0.25


class Nerula(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.head, self.predictor = Head(2 * self.encoder.width), Head(PROJECTION, hidden=64)
        self.decoder = SampleDecoder(self.encoder.width, self.encoder.stride, leads=1)
        self._steps = -(-corpus.crop_samples // self.encoder.stride) + 1

    def batch(self, draws: Draws) -> Batch:
        signal, _ = self.corpus.crop(self.corpus.choose(draws), draws)
        chosen = RhythmLead().choose(signal)[..., None]
        lead = chosen.transpose(1, 2) @ signal
        kept = patch_mask(draws, signal.shape[2], self.corpus.samples(draws.shared.uniform(*_PATCH_S)), 0.5)
        halves = torch.stack([lead * kept, lead * (1 - kept)], dim=1)
        latent_kept = (draws.uniform(0, 1, 2, 1, self._steps) >= _LATENT_HIDDEN).float()
        return {"views": halves * chosen[:, None], "lead": lead, "latent_kept": latent_kept}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        feature_map, pooled = self.encode(batch["views"])
        projections = self.head(pooled)
        alignment = cross_view_alignment(self.predictor(projections), projections)
        latent = feature_map * batch["latent_kept"][..., : feature_map.shape[3]]
        target = compress(batch["lead"]).repeat_interleave(2, dim=0)
        reconstruction = functional.huber_loss(self.decoder(latent.flatten(0, 1), target.shape[2]), target)
        loss = alignment + _RECONSTRUCTION_WEIGHT * reconstruction
        return {"loss": loss, "alignment": alignment, "reconstruction": reconstruction} | collapse_figures(
            pooled
        )
