"""SimCLR (Chen et al. 2020) on VCG views, which is 3KG (Gopal et al. 2021)."""

from torch import Tensor, nn

from fewbeat.core.arrays import Ints
from fewbeat.nn.contrast import twin_contrast
from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.self_supervised import Head, collapse_metrics
from fewbeat.nn.views import DEFAULT_VIEWS, two_views
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus, Objective


class SimClr(Objective):
    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__(network, corpus)
        self.head = Head(2 * self.encoder.width)

    def views_of(self, windows: Ints, draws: Draws) -> Tensor:
        """Beat-SSL's two views of each window: (rows, 2, CHANNELS, samples)."""
        cache, samples = self.corpus.cache, self.corpus.crop_samples
        views, _ = two_views(cache.whole(windows), samples, cache.length[windows], DEFAULT_VIEWS, draws)
        return views

    def batch(self, draws: Draws) -> Batch:
        return {"views": self.views_of(self.corpus.choose(draws), draws)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        _, pooled = self.encode(batch["views"])
        return {"loss": twin_contrast(gathered(self.head(pooled)))} | collapse_metrics(pooled)
