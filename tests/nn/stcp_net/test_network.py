import itertools

import pytest
import torch

from fewbeat import nn
from fewbeat.bench.stcp_net.literal import LiteralSTCPNet
from fewbeat.bench.stcp_net.studies import count_operations
from fewbeat.core.errors import FewbeatError
from fewbeat.nn.stcp_net.extractor import FourBlocks
from fewbeat.training.stcp_net.baselines import InceptionTime, XResNet1d101


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("wft", "lstm", "tsf"), list(itertools.product([True, False], repeat=3)))
def test_every_choice_of_parts_equals_the_literal_equations_and_trains_all_it_has(wft, lstm, tsf):
    network = nn.STCPNet(wft=wft, lstm=lstm, tsf=tsf).double()
    signal = torch.randn(2, 1, 150).double()
    embeddings = network(signal)
    torch.testing.assert_close(embeddings, LiteralSTCPNet(network)(signal))
    embeddings.square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


def test_sizes_are_near_the_papers():
    for network, published in ((nn.STCPNet(), [83e3, 193e6]), (FourBlocks(), [38e3, 57e6])):
        assert [row.value for row in count_operations("", network)] == pytest.approx(published, rel=0.08)


@pytest.mark.parametrize("kind", [nn.STCPNet, FourBlocks, InceptionTime, XResNet1d101])
@torch.no_grad()
def test_an_embedding_depends_on_neither_gain_nor_batch(kind):
    network = kind().eval()
    signal = torch.randn(2, 1, 203)
    torch.testing.assert_close(network(signal)[:1], network(5 * signal[:1] + 1), atol=1e-4, rtol=1e-4)
    assert network.feature_map(signal).shape == (2, network.width, -(-203 // network.stride))


def test_every_lead_counts_and_a_flat_one_leaves_the_gradients_finite():
    signal = torch.randn(2, 3, 200)
    signal[0, 1] = 0
    embeddings = nn.STCPNet(leads=3, widths=(8, 8), features=16)(signal.requires_grad_())
    embeddings.square().sum().backward()
    assert embeddings.shape == (2, 16)
    assert signal.grad.isfinite().all()
    assert signal.grad[1].any(dim=1).all()


@pytest.mark.parametrize("shape", [(2, 1000), (2, 12, 1000), (2, 1000, 1)])
def test_a_wrong_shape_is_refused_with_the_right_one(shape):
    with pytest.raises(FewbeatError, match=r"takes \(batch, 1, samples\)"):
        nn.STCPNet()(torch.randn(shape))


@pytest.mark.parametrize("kind", [nn.STCPNet, FourBlocks])
def test_a_whitened_network_is_built_again_from_its_options(kind):
    network = kind()
    signal = torch.randn(30, 1, 100)
    network.whiten(signal.split(10), components=8)
    again = kind(**network.options).eval()
    again.load_state_dict(network.state_dict())
    torch.testing.assert_close(again(signal), network(signal))
    assert torch.linalg.matrix_rank(network(signal)) == 8


def test_whitening_centres_the_training_signals_at_a_mean_squared_length_of_one():
    network = FourBlocks(8)
    signal = torch.randn(60, 1, 100)
    network.whiten([signal], components=8)
    embeddings = network(signal).detach()
    assert embeddings.mean(dim=0).abs().max() < 0.01
    assert float(embeddings.square().sum(dim=1).mean()) == pytest.approx(1, abs=0.05)
