"""SimCLR (Chen et al. 2020) on VCG views, which is 3KG (Gopal et al. 2021)."""

import torch
from torch import Tensor, nn

from fewbeat.core.arrays import Ints
from fewbeat.training.augmentations import PAPER_VIEWS, VcgViews
from fewbeat.training.beat_ssl.contrast import twin_contrast
from fewbeat.training.loop import Batch
from fewbeat.training.loop.distributed import gathered
from fewbeat.training.loop.draws import Draws
from fewbeat.training.objectives.base import Corpus, Head, Objective, collapse_metrics


class SimClr(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus, augment: VcgViews = PAPER_VIEWS) -> None:
        super().__init__(network, corpus)
        self.augment, self.head = augment, Head(2 * self.encoder.width)

    def two_views(self, windows: Ints, draws: Draws) -> tuple[Tensor, list[Ints]]:
        """Two augmented crops of each window, (rows, 2, CHANNELS, samples), and where they start."""
        crops = [self.corpus.crop(windows, draws) for _ in range(2)]
        return torch.stack([self.augment(crop, draws) for crop, _ in crops], dim=1), [at for _, at in crops]

    def batch(self, draws: Draws) -> Batch:
        return {"views": self.two_views(self.corpus.choose(draws), draws)[0]}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        _, pooled = self.encode(batch["views"])
        return {"loss": twin_contrast(gathered(self.head(pooled)))} | collapse_metrics(pooled)
