import numpy as np
import pytest
import pywt
import torch

from fewbeat.bench.stcp_net import literal
from fewbeat.nn.stcp_net.wft import SCALES, WftBlock, sym4_filters


@pytest.fixture
def block():
    torch.manual_seed(0)
    block = WftBlock().double()
    for parameter in block.parameters():  # biases start at zero, which would hide a slip in the padding
        torch.nn.init.normal_(parameter, std=0.5)
    return block


def waves(samples):
    """Records whose strongest periods run from the whole length down to two samples."""
    cycles = torch.tensor([1, 2, 7, samples // 3, samples // 2])[:, None]
    return (
        torch.cos(2 * torch.pi * cycles * torch.arange(samples) / samples) + 0.3 * torch.randn(5, samples)
    ).double()


@pytest.mark.parametrize("samples", [31, 96])
@pytest.mark.parametrize("name", ["fourier", "wavelet"])
def test_a_branch_and_its_gradients_equal_the_literal_version(block, name, samples):
    branch, signals = getattr(block, name), waves(samples)
    fast, slow = branch(signals), getattr(literal, f"{name}_branch")(branch, signals)
    torch.testing.assert_close(fast, slow)
    gradients = [
        torch.autograd.grad(result.square().sum(), list(branch.parameters())) for result in (fast, slow)
    ]
    torch.testing.assert_close(*gradients)


def test_periods_are_each_records_own_and_ignore_its_mean(block):
    signals = waves(96)
    assert block.fourier.strongest(signals + 50)[0][:, 0].tolist() == [96, 48, 13, 3, 2]
    torch.testing.assert_close(block(signals)[2:3], block(signals[2:3]))


def test_a_silenced_block_changes_nothing_but_can_learn(block):
    block.silence()
    signals = waves(96)
    enriched = block(signals)
    torch.testing.assert_close(enriched, signals)
    enriched.square().sum().backward()
    assert all(branch.narrow.kernels[0].grad.any() for branch in (block.fourier, block.wavelet))


def test_the_filters_compute_the_integral_that_defines_the_cwt():
    _, wavelet, position = pywt.Wavelet("sym4").wavefun(level=10)
    filters = sym4_filters()
    signal = np.random.default_rng(0).normal(size=filters.shape[1])
    for scale, taps in zip(SCALES, filters, strict=True):
        times = len(signal) // 2 + scale * (position - 3.5)
        integral = np.trapezoid(signal[np.rint(times).astype(int)] * wavelet / np.sqrt(scale), times)
        assert taps @ signal == pytest.approx(integral, abs=0.06)
