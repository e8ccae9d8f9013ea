import math

import pytest
import torch

from fewbeat import nn
from fewbeat.core.errors import FewbeatError

SUPPORT, QUERIES = torch.randn(9, 4, generator=torch.Generator().manual_seed(0)).double().split([6, 3])
SUPPORT_LABELS = torch.tensor([7, 2, 7, 40, 7, 2])
QUERY_LABELS = torch.tensor([40, 7, 7])


def test_the_loss_is_the_literal_one_for_any_labels_in_any_order():
    prototypes = {label: SUPPORT[label == SUPPORT_LABELS].mean(dim=0) for label in (2, 7, 40)}
    losses = []
    for query, truth in zip(QUERIES, QUERY_LABELS.tolist(), strict=True):
        weights = {label: math.exp(-(torch.dist(query, mean) ** 2)) for label, mean in prototypes.items()}
        losses.append(-math.log(weights[truth] / sum(weights.values())))
    loss = nn.prototypical_loss(SUPPORT, SUPPORT_LABELS, QUERIES, QUERY_LABELS)
    assert float(loss) == pytest.approx(sum(losses) / 3)


def test_bdcross_undoes_a_shift_of_all_queries():
    torch.testing.assert_close(nn.bdcross(SUPPORT, SUPPORT + 3), SUPPORT)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SUPPORT, SUPPORT_LABELS, QUERIES, torch.tensor([7, 5, 2])), "class 5"),
        ((SUPPORT, QUERY_LABELS, QUERIES, QUERY_LABELS), "one label for each"),
        ((SUPPORT[:, None], SUPPORT_LABELS, QUERIES[:, None], QUERY_LABELS), "must be embeddings"),
    ],
)
def test_a_slip_is_named(arguments, message):
    with pytest.raises(FewbeatError, match=message):
        nn.prototypical_loss(*arguments)
