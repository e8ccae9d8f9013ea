"""A small dilated 1-D ResNet: the encoder of Beat-SSL and its rivals."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.training.networks.layers import EightLeads, compress, pool_over_time

_STEM_HZ = 50


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Over (batch, channels, 1, time), because only 2-D convolutions have fast channels-last kernels."""
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, padding), (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class ResNet(nn.Module):
    """Reads the eight independent leads. Where lead II is absent, the best lead present takes its place.

    The feature map has a step of 80 ms at any rate, and sees 2.6 s.
    """

    def __init__(
        self, rate_hz: float = 100.0, width: int = 128, dilations: Sequence[int] = (1, 4, 10)
    ) -> None:
        super().__init__()
        step = max(1, round(rate_hz / _STEM_HZ))
        self.width, self.stride = width, 4 * step
        self.eight_leads = EightLeads()
        self.stem = nn.Sequential(
            _convolution(len(INDEPENDENT_LEADS), 32, 2 * (3 * step // 2) + 1, step),
            _convolution(32, 48, 5, 2),
            _convolution(48, 64, 3, 2),
        )
        self.blocks = nn.ModuleList(_convolution(64, 64, 3, dilation=dilation) for dilation in dilations)
        self.widen = _convolution(64, width, 1)

    def feature_map(self, signal: Tensor) -> Tensor:
        """(batch, CHANNELS, samples) in mV to (batch, width, samples / stride)."""
        leads = compress(self.eight_leads(signal))
        features = self.stem(leads[:, :, None].contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            features = features + block(features)
        widened: Tensor = self.widen(features)
        return widened.squeeze(2)

    def forward(self, signal: Tensor) -> Tensor:
        return pool_over_time(self.feature_map(signal))
