"""A small network that tells ventricular tachycardia and fibrillation from other rhythms and from noise."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.training.networks.wave_net import Residual, conv_block


class RhythmNet(nn.Module):
    """(batch, 1, samples) at 100 Hz to logits (batch, 3, samples / 16): other, tachycardia, fibrillation.

    Each output sees about three seconds either way.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_block(2, 24, 12, stride=4),
            conv_block(24, 32, 4, stride=2),
            Residual(conv_block(32, 32)),
            conv_block(32, 48, 4, stride=2),
            Residual(*(conv_block(48, 48, dilation=dilation) for dilation in (1, 2, 4, 8))),
            nn.Conv2d(48, 3, 1),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, signal: Tensor) -> Tensor:
        slope = functional.pad(signal[..., 1:] - signal[..., :-1], (1, 0))
        both = torch.stack([2 * signal, functional.softsign(10 * slope)], dim=-1).permute(0, 3, 1, 2)
        logits: Tensor = self.layers(both)[:, :, 0]
        return logits
