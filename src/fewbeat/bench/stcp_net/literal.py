"""STCP-Net written as its equations read, on the weights of the fast network.

The fast network is tested and timed against this one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fewbeat.nn.stcp_net.extractor import ConvolutionBlocks, FeatureExtractor
from fewbeat.nn.stcp_net.network import SemanticFilter, STCPNet
from fewbeat.nn.stcp_net.wft import FourierBranch, Inception, WaveletBranch, WftBlock


class LiteralSTCPNet(FeatureExtractor):
    """Of one lead. It gives only its last layer."""

    def __init__(self, network: STCPNet) -> None:
        super().__init__()
        self.network = network

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        network = self.network
        lead = standard[:, 0]
        if isinstance(network.wft, WftBlock):
            lead = (
                lead + fourier_branch(network.wft.fourier, lead) + wavelet_branch(network.wft.wavelet, lead)
            )
        steps = convolution_blocks(network.blocks, lead)
        if network.lstm is not None:
            steps = lstm(network.lstm, steps)
        if isinstance(network.tsf, SemanticFilter):
            steps = semantic_filter(network.tsf, steps)
        return [steps.mT]


def inception(layer: Inception, images: Tensor) -> Tensor:
    results = [functional.conv2d(images, kernel, layer.bias, padding="same") for kernel in layer.kernels]
    return torch.stack(results).mean(dim=0)


def image_block(branch: FourierBranch | WaveletBranch, images: Tensor) -> Tensor:
    """(batch, rows, columns) to the same."""
    return inception(branch.narrow, functional.gelu(inception(branch.widen, images[:, None])))[:, 0]


def fourier_branch(branch: FourierBranch, signals: Tensor) -> Tensor:
    samples = signals.shape[1]
    results = []
    for signal in signals:
        amplitudes = torch.fft.rfft(signal, norm="ortho").abs()
        bins = amplitudes[1:].topk(branch.periods).indices + 1
        unfolded = []
        for frequency in bins.tolist():
            period = samples // frequency
            image = functional.pad(signal, (0, -samples % period)).reshape(1, -1, period)
            unfolded.append(image_block(branch, image).flatten()[:samples])
        results.append(amplitudes[bins].softmax(dim=0) @ torch.stack(unfolded))
    return torch.stack(results)


def wavelet_branch(branch: WaveletBranch, signals: Tensor) -> Tensor:
    images = functional.conv1d(signals[:, None], branch.wavelets[:, None], padding="same")
    result: Tensor = branch.across_scales(image_block(branch, images).mT)[..., 0]
    return result


def convolution_blocks(blocks: ConvolutionBlocks, lead: Tensor) -> Tensor:
    planes = functional.pad(lead, (0, -lead.shape[1] % blocks.stride))[:, None, None]
    for convolution, norm in zip(blocks.convolutions, blocks.norms, strict=True):
        planes = functional.max_pool2d(norm(convolution(planes)).relu(), (1, 2))
    return planes[:, :, 0].mT


def lstm(layer: torch.nn.LSTM, steps: Tensor) -> Tensor:
    """Eq. 2-7."""
    from_input, from_hidden, input_bias, hidden_bias = layer.parameters()
    weights = torch.cat([from_hidden, from_input], dim=1)
    bias = input_bias + hidden_bias
    hidden = cell = steps.new_zeros(len(steps), layer.hidden_size)
    outputs = []
    for step in steps.unbind(dim=1):
        admit, forget, candidate, emit = (torch.cat([hidden, step], dim=1) @ weights.T + bias).chunk(4, dim=1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        hidden = emit.sigmoid() * cell.tanh()
        outputs.append(hidden)
    return torch.stack(outputs, dim=1)


def semantic_filter(layer: SemanticFilter, steps: Tensor) -> Tensor:
    heads = zip(steps.chunk(layer.heads, dim=2), layer.table.chunk(layer.heads, dim=1), strict=True)
    context = [(queries @ table.T / table.shape[1] ** 0.5).softmax(dim=2) @ table for queries, table in heads]
    steps = steps + torch.cat(context, dim=2)
    result: Tensor = steps + layer.feed_forward(steps)
    return result
