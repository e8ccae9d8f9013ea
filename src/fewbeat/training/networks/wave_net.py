"""A small U-Net that finds the beats and waves of one lead."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = (24, 48, 64, 64)  # at 1/2, 1/4, 1/8 and 1/16 of the input's rate
_OUTPUTS = 5


def conv_block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    """Convolution along the last axis. Channels-last 2-D layers train about twice as fast on a CPU."""
    padding = (dilation * (kernel - 1) + 1 - stride) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, padding), (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Sequential):
    """Its layers, each added to what it was given."""

    def forward(self, input: Tensor) -> Tensor:
        for layer in self:
            input = input + layer(input)
        return input


class WaveNet(nn.Module):
    """(batch, 1, samples) at 100 Hz, a multiple of 16, to logits (batch, 5, samples).

    The first output is the middle of a QRS complex; the others are baseline, P, QRS and T.
    Each sees about three seconds either way, enough to tell a P wave from flutter.
    A delineator's `measuring_rules` go on its card, for waves/measurements/rules.py, and change no layer.
    """

    def __init__(self, measuring_rules: int = 1) -> None:
        super().__init__()
        self.measuring_rules = measuring_rules
        self.stem = conv_block(2, _WIDTHS[0], 10, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(fine, coarse, 4, stride=2), Residual(conv_block(coarse, coarse)))
            for fine, coarse in pairwise(_WIDTHS)
        )
        self.context = Residual(*(conv_block(_WIDTHS[-1], _WIDTHS[-1], dilation=d) for d in (2, 4, 7)))
        self.widen = nn.ModuleList(nn.Conv2d(coarse, 2 * fine, 1) for fine, coarse in pairwise(_WIDTHS))
        self.up = nn.ModuleList(
            conv_block(fine, fine, k) for fine, k in zip(_WIDTHS, (5, 3, 3), strict=False)
        )
        self.head = nn.Conv2d(_WIDTHS[0], 2 * _OUTPUTS, (1, 3), padding=(0, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, signal: Tensor) -> Tensor:
        magnified = functional.softsign(6 * signal)  # P waves are a tenth as tall as the QRS
        levels = [self.stem(torch.stack([2 * signal, magnified], dim=-1).permute(0, 3, 1, 2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.context(levels.pop())
        for level in reversed(range(len(levels))):
            features = self.up[level](_double_rate(self.widen[level](features)) + levels[level])
        return _double_rate(self.head(features))[:, :, 0]


def _double_rate(features: Tensor) -> Tensor:
    """Read each step's channels as two steps of half as many: free in channels-last memory."""
    batch, channels, _, steps = features.shape
    return features.permute(0, 2, 3, 1).reshape(batch, 1, 2 * steps, channels // 2).permute(0, 3, 1, 2)
