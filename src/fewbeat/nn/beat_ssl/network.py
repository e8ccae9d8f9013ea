"""A small dilated 1-D ResNet: the encoder of Beat-SSL and its rivals."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.nn.layers import EightLeads, LayeredEncoder, compress

_STEM_HZ = 50


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Over (batch, channels, 1, time), because only 2-D convolutions have fast channels-last kernels."""
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, padding), (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class ResNet(LayeredEncoder):
    """Of the twelve leads, it reads the eight independent ones. An absent lead is all zeros.

    Where lead II is absent, the best lead present takes its place.
    The feature map has a step of 80 ms at any rate, and sees 2.6 s.
    """

    def __init__(
        self, rate_hz: float = 100.0, width: int = 128, dilations: Sequence[int] = (1, 4, 10)
    ) -> None:
        super().__init__()
        step = max(1, round(rate_hz / _STEM_HZ))
        self.options = {"rate_hz": rate_hz, "width": width, "dilations": list(dilations)}
        self.width = width
        self.stride = 4 * step
        self.eight_leads = EightLeads()
        self.stem = nn.Sequential(
            _convolution(len(INDEPENDENT_LEADS), 32, 2 * (3 * step // 2) + 1, step),
            _convolution(32, 48, 5, 2),
            _convolution(48, 64, 3, 2),
        )
        self.blocks = nn.ModuleList(_convolution(64, 64, 3, dilation=dilation) for dilation in dilations)
        self.widen = _convolution(64, width, 1)

    def every_layer(self, signal: Tensor) -> list[Tensor]:
        features = compress(self.eight_leads(signal))[:, :, None]
        features = features.contiguous(memory_format=torch.channels_last)
        maps = []
        for layer in self.stem:
            features = layer(features)
            maps.append(features)
        for block in self.blocks:
            residual = block(features)
            maps.append(residual)
            features = features + residual
        maps.append(self.widen(features))
        return [layer.squeeze(2) for layer in maps]
