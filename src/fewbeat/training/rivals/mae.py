"""A masked autoencoder (He et al. 2022), with hidden patches set to zero as a convolutional encoder needs."""

import torch
from torch import Tensor, nn

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.nn.decoders import SampleDecoder
from fewbeat.nn.distributed import summed
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import EightLeads, compress, present_leads
from fewbeat.nn.self_supervised import collapse_metrics
from fewbeat.nn.views import patch_mask
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus, Objective

_PATCH_S = 0.1
_HIDDEN = 0.5


def masked_squared_error(rebuilt: Tensor, target: Tensor, kept: Tensor) -> Tensor:
    """The mean over the hidden samples of the leads that are present. `kept` is (rows, 1, samples)."""
    counts = (1 - kept) * present_leads(target)[..., None]
    error, total = summed(torch.stack([((rebuilt - target).square() * counts).sum(), counts.sum()]))
    return error / total.clamp(min=1)  # type: ignore[no-any-return]


class MaskedAutoencoder(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.eight_leads = EightLeads()
        self.decoder = SampleDecoder(self.encoder.width, self.encoder.stride, len(INDEPENDENT_LEADS))

    def batch(self, draws: Draws) -> Batch:
        """Two crops of each window, so that a step costs what it does for the contrastive methods."""
        windows = self.corpus.choose(draws)
        patch = self.corpus.samples(_PATCH_S)
        signal = torch.stack([self.corpus.crop(windows, draws) for _ in range(2)], dim=1)
        kept = torch.stack([patch_mask(draws, signal.shape[3], patch, _HIDDEN) for _ in range(2)], dim=1)
        return {"signal": signal, "kept": kept}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        feature_map, pooled = self.encode(batch["signal"] * batch["kept"])
        target = compress(self.eight_leads(batch["signal"].flatten(0, 1)))
        rebuilt = self.decoder(feature_map.flatten(0, 1), target.shape[2])
        loss = masked_squared_error(rebuilt, target, batch["kept"].flatten(0, 1))
        return {"loss": loss} | collapse_metrics(pooled)
