"""Learning beats' classes, from labels that may leave several classes open."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from fewbeat.training.networks.beat_classifier import BeatClassifier

_FIRST_PASS_WEIGHT = 0.4
_LEAST_PROBABILITY = 1e-3  # caps what a wrong label can cost


class BeatClasses(nn.Module):
    """The negative log probability of each beat's `allowed` classes, over groups of unlike length."""

    def __init__(self, network: BeatClassifier) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
        losses = []
        for group in batch.values():
            inputs = (group[name] for name in ("shapes", "cycles", "leads", "cues"))
            passes = torch.stack(self.network.both_passes(*inputs))
            probabilities = (passes.softmax(dim=3) * group["allowed"]).sum(dim=3)
            losses.append(-(probabilities + _LEAST_PROBABILITY).log().flatten(1))
        first, second = torch.cat(losses, dim=1).mean(dim=1)
        return {"loss": second + _FIRST_PASS_WEIGHT * first, "second_pass": second}
