"""Domain-SSL: SimCLR, with the nearest window by hand-made features as a positive, and their clusters."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.contrast import TEMPERATURE, for_two_views, nt_xent, soft_2_targets
from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.self_supervised import PROJECTION, collapse_metrics
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus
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
        sample = corpus.annotations[corpus.annotations.sample].features
        count = min(_CLUSTERS, len(sample.unique(dim=0)))
        centres = KMeans(count, init="random", n_init=1, max_iter=20, random_state=0).fit(sample.numpy())
        self.register_buffer("centres", torch.from_numpy(centres.cluster_centers_))
        self.prototypes = nn.Parameter(torch.randn(count, PROJECTION) * 0.1)

    def batch(self, draws: Draws) -> Batch:
        windows = self.corpus.choose(draws)
        return {
            "views": self.views_of(windows, draws),
            "features": self.corpus.annotations[windows].features,
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        _, pooled = self.encode(batch["views"])
        projections = gathered(self.head(pooled)).flatten(0, 1)
        features = gathered(batch["features"])
        contrast = nt_xent(projections, for_two_views(soft_2_targets(features, neighbours=1)))
        clusters = torch.cdist(features, self.centres).argmin(dim=1).repeat_interleave(2)
        prototype = prototype_loss(projections, self.prototypes, clusters)
        terms = {"loss": contrast + prototype, "contrast": contrast, "prototype": prototype}
        return terms | collapse_metrics(pooled)
