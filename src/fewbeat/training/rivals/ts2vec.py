"""TS2Vec (Yue et al. 2022): two overlapping crops agree at each instant, at every time scale."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import pool_over_time
from fewbeat.nn.self_supervised import collapse_metrics
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus, Objective

_WIDTH = 64
_MASKED = 0.5


def hierarchical_contrast(overlap: Tensor) -> Tensor:
    """Equal parts instance and temporal contrast of (rows, 2, time, features), after each max-pool by 2."""
    levels = []
    while overlap.shape[2] > 1:
        levels.append((_contrast(overlap.transpose(0, 2)) + _contrast(overlap)) / 2)
        overlap = overlap[:, :, : overlap.shape[2] // 2 * 2].unflatten(2, (-1, 2)).amax(dim=3)
    levels.append(_contrast(overlap.transpose(0, 2)) / 2)
    return torch.stack(levels).mean()


def _contrast(groups: Tensor) -> Tensor:
    """In each of (groups, 2, items, features), an item must find its other view by dot product."""
    items = groups.flatten(1, 2)
    itself = torch.eye(items.shape[1], device=items.device)
    scores = torch.baddbmm(-1e9 * itself, items, items.transpose(1, 2))
    twins = torch.arange(items.shape[1], device=items.device).roll(groups.shape[2])
    return functional.cross_entropy(scores.flatten(0, 1), twins.repeat(len(items)))


class Ts2Vec(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.output = nn.Linear(self.encoder.width, _WIDTH)

    def batch(self, draws: Draws) -> Batch:
        """The second crop starts `shift` steps of the feature map after the first."""
        cache = self.corpus.cache
        samples = self.corpus.crop_samples
        stride = self.encoder.stride
        steps = samples // stride
        windows = self.corpus.choose(draws)
        shift = int(draws.shared.integers(steps // 4, 3 * steps // 4 + 1)) if steps > 1 else 0
        starts = cache.starts(windows, samples + shift * stride, draws.shares())
        crops = [cache.crops(windows, start, samples) for start in (starts, starts + shift * stride)]
        is_kept = draws.uniform(0, 1, 2, 1, samples) > _MASKED
        return {"views": torch.stack(crops, dim=1).mul_(is_kept), "shift": shift}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        feature_map = self.encoder.feature_map(batch["views"].flatten(0, 1))
        first, second = feature_map.transpose(1, 2).unflatten(0, (-1, 2)).unbind(1)
        shift = batch["shift"]
        overlap = torch.stack([first[:, shift:], second[:, : second.shape[1] - shift]], dim=1)
        loss = hierarchical_contrast(gathered(self.output(overlap)))
        return {"loss": loss} | collapse_metrics(pool_over_time(feature_map.detach()[::2])[:, None])
