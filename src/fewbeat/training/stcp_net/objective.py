"""Episodic losses: prototypes with or without BDcross (STCP-Net, ProtoNet), and MatchingNet's attention."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.heads.prototypes import class_means, shift_queries, squared_distances
from fewbeat.training.stcp_net.network import OneLeadEncoder

# (support (records, features), 0/1 membership (classes, records), queries) -> logits (queries, classes)
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]

_COSINE_SCALE = 10.0  # bare cosines span too little for a softmax to ever be sure


def prototype_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """Eq. 8 and 11, with the squared distance of Snell et al. 2017."""
    return -squared_distances(queries, class_means(support, membership))


def bdcross_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """Eq. 8-11."""
    return prototype_logits(support, membership, shift_queries(support, queries))


def matching_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """The log of the cosine attention that falls on each class's examples (Vinyals et al. 2016)."""
    cosines = functional.normalize(queries) @ functional.normalize(support).T
    return ((_COSINE_SCALE * cosines).softmax(dim=1) @ membership.T).log()


class EpisodicLoss(nn.Module):
    """Cross-entropy of one episode's queries. `support` and `queries` are (ways, records, samples)."""

    def __init__(self, encoder: OneLeadEncoder, rule: Rule) -> None:
        super().__init__()
        self.encoder, self.rule = encoder, rule

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ways, shots, _ = batch["support"].shape
        embeddings = self.encoder.embed(
            torch.cat([batch[part].flatten(0, 1) for part in ("support", "queries")])
        )
        classes = torch.arange(ways, device=embeddings.device)
        membership = (classes[:, None] == classes.repeat_interleave(shots)).to(embeddings.dtype)
        logits = self.rule(embeddings[: ways * shots], membership, embeddings[ways * shots :])
        truth = classes.repeat_interleave(batch["queries"].shape[1])
        accuracy = (logits.argmax(dim=1) == truth).float().mean()
        return {"loss": functional.cross_entropy(logits, truth), "accuracy": accuracy}
