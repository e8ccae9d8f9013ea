"""NERULA (arXiv 2405.19348): a lead's masked halves must agree, and each must rebuild the whole."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.layers import RhythmLead, compress
from fewbeat.training.augmentations import patch_mask
from fewbeat.training.loop import Batch
from fewbeat.training.loop.distributed import gathered
from fewbeat.training.loop.draws import Draws
from fewbeat.training.networks.decoders import SampleDecoder
from fewbeat.training.objectives.base import Corpus, Head, Objective, collapse_metrics

_RECONSTRUCTION_WEIGHT = 10.0
_REDUNDANCY_WEIGHT = 0.04
_PATCH_S = (0.05, 0.4)
_LATENT_HIDDEN = 0.25


def alignment_and_redundancy(projections: Tensor) -> tuple[Tensor, Tensor]:
    """1 − the cosine between a row's two views, and the squared correlations of a feature with the others.

    `projections` (rows, 2, features) are standardised over the rows first. Alignment alone would
    collapse them; keeping the features uncorrelated prevents that without any negative pair.
    """
    standard = (projections - projections.mean(dim=0)) * (projections.var(dim=0, correction=0) + 1e-6).rsqrt()
    alignment = 1 - functional.cosine_similarity(standard[:, 0], standard[:, 1]).mean()
    views = standard.flatten(0, 1)
    correlations = views.T @ views / len(views)
    return alignment, 2 * correlations.triu(1).square().sum() / len(correlations)


class Nerula(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.head = Head(2 * self.encoder.width)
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
        alignment, redundancy = alignment_and_redundancy(gathered(self.head(pooled)))
        latent = feature_map * batch["latent_kept"][..., : feature_map.shape[3]]
        target = compress(batch["lead"]).repeat_interleave(2, dim=0)
        reconstruction = functional.huber_loss(self.decoder(latent.flatten(0, 1), target.shape[2]), target)
        loss = alignment + _REDUNDANCY_WEIGHT * redundancy + _RECONSTRUCTION_WEIGHT * reconstruction
        terms = {"alignment": alignment, "redundancy": redundancy, "reconstruction": reconstruction}
        return {"loss": loss} | terms | collapse_metrics(pooled)
