"""BYOL (Grill et al. 2020) on VCG views: predict what a slow copy of the network makes of the other view."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.distributed import gathered
from fewbeat.nn.self_supervised import PROJECTION, Head, collapse_metrics, standardise
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus
from fewbeat.training.rivals.simclr import SimClr

_MOMENTUM = 0.98  # lower than the paper's, for runs of thousands of steps


def cross_view_alignment(predictions: Tensor, targets: Tensor) -> Tensor:
    """1 − the cosine of each view's prediction with the other view's target: both (rows, 2, features).

    Both are standardised over the rows first. Otherwise what all rows share satisfies the loss, and
    in runs this short the embedding collapses to a line.
    """
    of_other_view = standardise(targets.detach()).flip(1)
    return 1 - functional.cosine_similarity(standardise(predictions), of_other_view, dim=2).mean()


class Byol(SimClr):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.target = SimClr(copy.deepcopy(network), corpus)
        self.target.head.load_state_dict(self.head.state_dict())
        self.target.requires_grad_(False)
        self.predictor = Head(PROJECTION)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            for name, slow in self.target.named_parameters():
                slow.lerp_(self.get_parameter(name), 1 - _MOMENTUM)
            targets = self.target.head(self.target.encode(batch["views"])[1])
        _, pooled = self.encode(batch["views"])
        loss = cross_view_alignment(gathered(self.predictor(self.head(pooled))), gathered(targets))
        return {"loss": loss} | collapse_metrics(pooled)
