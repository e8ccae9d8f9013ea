"""NERULA's single-lead encoder: separable convolutions, then local attention on ever fewer tokens."""

import torch
from torch import Tensor, nn

from fewbeat.nn.layers import LayeredEncoder, compress

_STEM_HZ = 50
_KERNEL = 9
_HEADS = 4
_REACH = 9  # tokens to either side: a window of 19
_OUT_OF_REACH = -1e4


def _halving(inputs: int, outputs: int) -> nn.Sequential:
    """A separable convolution over (batch, channels, 1, time) that halves the length."""
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, (1, _KERNEL), (1, 2), (0, _KERNEL // 2), groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class LocalAttention(nn.Module):
    """A transformer block on (batch, tokens, width), with a learned bias for each distance in its window."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.bias = nn.Parameter(torch.zeros(_HEADS, 2 * _REACH + 1))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        # Each is (batch, heads, tokens, width / heads).
        queries, keys, values = self.project(tokens).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        position = torch.arange(tokens.shape[1], device=tokens.device)
        distance = position - position[:, None]
        bias = self.bias[:, distance.clamp(-_REACH, _REACH) + _REACH]
        bias = bias.masked_fill(distance.abs() > _REACH, _OUT_OF_REACH)
        scores = queries @ keys.transpose(2, 3) * queries.shape[3] ** -0.5 + bias
        attended = (scores.softmax(dim=3) @ values).transpose(1, 2).flatten(2)
        tokens = tokens + self.merge(attended)
        return tokens + self.feed_forward(tokens)  # type: ignore[no-any-return]


class LocalLead(LayeredEncoder):
    """Reads one lead, (batch, 1, samples) in mV. It keeps the lead's offset and scale."""

    def __init__(self, rate_hz: float = 100.0, width: int = 128, blocks: int = 2) -> None:
        super().__init__()
        step = max(1, round(rate_hz / _STEM_HZ))
        self.options = {"rate_hz": rate_hz, "width": width, "blocks": blocks}
        self.width = width
        self.stride = step * 4 * 2**blocks
        self.stem = nn.Sequential(
            nn.Conv2d(1, 24, (1, 4 * step + 1), (1, step), (0, 2 * step), bias=False),
            nn.BatchNorm2d(24),
            nn.ReLU(inplace=True),
            _halving(24, 48),
            _halving(48, 96),
        )
        self.halvings = nn.ModuleList(_halving(width if block else 96, width) for block in range(blocks))
        self.blocks = nn.ModuleList(LocalAttention(width) for _ in range(blocks))
        self.stem.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def every_layer(self, signal: Tensor) -> list[Tensor]:
        features = compress(signal)[:, :, None]
        maps = []
        for layer in (self.stem[:3], self.stem[3], self.stem[4]):
            features = layer(features)
            maps.append(features)
        for halving, block in zip(self.halvings, self.blocks, strict=True):
            halved = halving(features)
            tokens = block(halved.squeeze(2).transpose(1, 2))
            features = tokens.transpose(1, 2)[:, :, None]
            maps += [halved, features]
        return [layer.squeeze(2) for layer in maps]
