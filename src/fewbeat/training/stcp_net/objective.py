"""The loss of one episode, for the training loop."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.nn.stcp_net.loss import Rule


class EpisodicLoss(nn.Module):
    """The cross-entropy of an episode's queries, as a `rule` classifies them."""

    def __init__(self, encoder: FeatureExtractor, rule: Rule) -> None:
        super().__init__()
        self.encoder = encoder
        self.rule = rule

    def forward(self, episode: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """`support` and `queries` are (ways, records, samples)."""
        ways, shots, _ = episode["support"].shape
        signals = torch.cat([episode["support"].flatten(0, 1), episode["queries"].flatten(0, 1)])
        support, queries = self.encoder(signals[:, None]).tensor_split([ways * shots])

        classes = torch.arange(ways, device=signals.device)
        membership = (classes[:, None] == classes.repeat_interleave(shots)).to(support.dtype)
        truth = classes.repeat_interleave(episode["queries"].shape[1])
        logits = self.rule(support, membership, queries)
        accuracy = (logits.argmax(dim=1) == truth).float().mean()
        return {"loss": functional.cross_entropy(logits, truth), "accuracy": accuracy}
