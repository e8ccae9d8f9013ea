import itertools

import pytest
import torch

from fewbeat.bench.stcp_net.literal import LiteralStcpNet
from fewbeat.bench.stcp_net.studies import count_operations
from fewbeat.encoder.windows import CHANNELS
from fewbeat.training.stcp_net.baselines import InceptionTime, XResNet1d101
from fewbeat.training.stcp_net.network import FourBlocks, StcpNet


@pytest.mark.parametrize("parts", list(itertools.product([True, False], repeat=3)))
def test_every_choice_of_parts_equals_the_literal_equations_and_trains_all_it_has(parts):
    torch.manual_seed(0)
    network, leads = StcpNet(*parts).double(), torch.randn(2, 150).double()
    embeddings = network.embed(leads)
    torch.testing.assert_close(embeddings, LiteralStcpNet(network).embed(leads))
    embeddings.square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


def test_sizes_are_near_the_papers():
    for network, published in ((StcpNet(), [83e3, 193e6]), (FourBlocks(), [38e3, 57e6])):
        assert [row.value for row in count_operations("", network)] == pytest.approx(published, rel=0.08)


@pytest.mark.parametrize("kind", [StcpNet, FourBlocks, InceptionTime, XResNet1d101])
def test_an_encoder_reads_lead_two_at_any_gain_whatever_else_is_in_the_batch(kind):
    torch.manual_seed(0)
    network, signal = kind().eval(), torch.randn(2, len(CHANNELS), 203)
    with torch.no_grad():
        alone = network.embed(5 * signal[:1, CHANNELS.index("II")] + 1)
        torch.testing.assert_close(network(signal)[:1], alone, atol=1e-4, rtol=1e-4)
        assert network.feature_map(signal).shape == (2, network.width, -(-203 // network.stride))
