"""Domain-SSL: SimCLR, with the nearest window by hand-made features as a positive, and their clusters."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.training.beat_ssl.contrast import TEMPERATURE, for_two_views, nt_xent, soft_2_targets
from fewbeat.training.loop import Batch
from fewbeat.training.loop.distributed import gathered
from fewbeat.training.loop.draws import Draws
from fewbeat.training.objectives.base import PROJECTION, Corpus, collapse_metrics
from fewbeat.training.rivals.simclr import SimClr

_CLUSTERS = 128


def prototype_loss(projections: Tensor, prototypes: Tensor, clusters: Tensor) -> Tensor:
    """Cross-entropy of the cosines of (rows, features) with the prototypes, against each row's cluster."""
    cosines = functional.normalize(projections, dim=1) @ functional.normalize(prototypes, dim=1).T
    return functional.cross_entropy(cosines / TEMPERATURE, clusters)


class DomainSsl(SimClr):
    centres: Tensor

    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        from sklearn.cluster import KMeans

        super().__init__(network, corpus)
        sample = corpus.features.of_windows(corpus.features.sample)
        count = min(_CLUSTERS, len(sample.unique(dim=0)))
        centres = KMeans(count, init="random", n_init=1, max_iter=20, random_state=0).fit(sample.numpy())
        self.register_buffer("centres", torch.from_numpy(centres.cluster_centers_))
        self.prototypes = nn.Parameter(torch.randn(count, PROJECTION) * 0.1)

    def batch(self, draws: Draws) -> Batch:
        windows = self.corpus.choose(draws)
        return {
            "views": self.two_views(windows, draws)[0],
            "features": self.corpus.features.of_windows(windows),
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        _, pooled = self.encode(batch["views"])
        projections, features = gathered(self.head(pooled)).flatten(0, 1), gathered(batch["features"])
        contrast = nt_xent(projections, for_two_views(soft_2_targets(features, neighbours=1)))
        clusters = torch.cdist(features, self.centres).argmin(dim=1).repeat_interleave(2)
        prototype = prototype_loss(projections, self.prototypes, clusters)
        terms = {"loss": contrast + prototype, "contrast": contrast, "prototype": prototype}
        return terms | collapse_metrics(pooled)
