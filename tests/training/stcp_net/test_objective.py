import math

import pytest
import torch

from fewbeat.nn.stcp_net.extractor import FourBlocks
from fewbeat.nn.stcp_net.loss import bdcross_logits, matching_logits, prototype_logits
from fewbeat.training.stcp_net.objective import EpisodicLoss


def prototype_weights(support, query, shift):
    return [math.exp(-(torch.dist(query + shift, of_class.mean(dim=0)) ** 2)) for of_class in support]


LITERAL_WEIGHTS = {
    bdcross_logits: prototype_weights,
    prototype_logits: lambda support, query, shift: prototype_weights(support, query, 0),
    matching_logits: lambda support, query, shift: [
        sum(math.exp(10 * torch.cosine_similarity(query, example, dim=0)) for example in of_class)
        for of_class in support
    ],
}


@pytest.mark.parametrize("rule", LITERAL_WEIGHTS)
@torch.no_grad()
def test_the_loss_is_the_literal_cross_entropy(rule):
    torch.manual_seed(0)
    encoder = FourBlocks(8).double()
    batch = {"support": torch.randn(3, 4, 32).double(), "queries": torch.randn(3, 2, 32).double()}
    embeddings = encoder(torch.cat([part.flatten(0, 1) for part in batch.values()])[:, None])
    support, queries = embeddings[:12].view(3, 4, 8), embeddings[12:]
    shift = support.mean(dim=(0, 1)) - queries.mean(dim=0)
    weights = [LITERAL_WEIGHTS[rule](support, query, shift) for query in queries]
    expected = -sum(math.log(of_query[i // 2] / sum(of_query)) for i, of_query in enumerate(weights)) / 6
    assert float(EpisodicLoss(encoder, rule)(batch)["loss"]) == pytest.approx(expected)
