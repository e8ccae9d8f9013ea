"""Layers that several networks share."""

from collections.abc import Sequence
from typing import Protocol, cast

import torch
from torch import Tensor, nn

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.encoder.windows import CHANNELS, RHYTHM_ORDER, UNKNOWN

_BESIDE_II = [CHANNELS.index(name) for name in INDEPENDENT_LEADS if name != "II"]


class Backbone(Protocol):
    """What a self-supervised method needs of an encoder, besides its `forward`."""

    @property
    def width(self) -> int: ...

    @property
    def stride(self) -> int: ...

    def feature_map(self, signal: Tensor) -> Tensor:
        """(batch, leads, samples) to (batch, width, samples / stride)."""


def present_leads(signal: Tensor) -> Tensor:
    """1 where a channel of (batch, CHANNELS, samples) holds a lead, else 0: (batch, CHANNELS)."""
    return (signal.abs().amax(dim=2) > 0).to(signal.dtype)


def recorded(signal: Tensor) -> Tensor:
    """1 where any lead of (batch, CHANNELS, samples) has a sample, 0 in gaps: (batch, samples)."""
    return (signal.abs().amax(dim=1) > 0).to(signal.dtype)


class RhythmLead(nn.Module):
    """Lead II, or the best that is mostly there: (batch, CHANNELS, samples) to (batch, 1, samples).

    The last channel, that of a lead of unknown position, may be left off.
    """

    priority: Tensor

    def __init__(self) -> None:
        super().__init__()
        priority = [float(len(CHANNELS) - RHYTHM_ORDER.index(name)) for name in CHANNELS]
        self.register_buffer("priority", torch.tensor(priority), persistent=False)

    def choose(self, signal: Tensor) -> Tensor:
        """1 at the chosen channel: (batch, CHANNELS)."""
        halves_recorded = (2 * (signal != 0).to(signal.dtype).mean(2)).ceil()
        rank = halves_recorded * len(CHANNELS) + self.priority[: signal.shape[1]]
        return (rank == rank.amax(dim=1, keepdim=True)).to(signal.dtype)

    def forward(self, signal: Tensor) -> Tensor:
        return self.choose(signal)[:, None] @ signal


class EightLeads(RhythmLead):
    """The rhythm lead, then I and V1 to V6: all that twelve leads hold, and never nothing."""

    def forward(self, signal: Tensor) -> Tensor:
        return torch.cat([super().forward(signal), signal[:, _BESIDE_II]], dim=1)


class OnChannels(nn.Module):
    """A plain module over its own `leads`, as a network of the CHANNELS that every encoder is given.

    `[UNKNOWN]` stands for one lead of any position: lead II, or else the best that is there.
    """

    def __init__(self, module: nn.Module, leads: Sequence[str]) -> None:
        super().__init__()
        self.module = module
        self.leads = list(leads)
        self.rhythm_lead = RhythmLead()

    def select(self, signal: Tensor) -> Tensor:
        """(batch, CHANNELS, samples) to (batch, leads, samples)."""
        if self.leads == [UNKNOWN]:
            return cast(Tensor, self.rhythm_lead(signal))
        return signal[:, [CHANNELS.index(name) for name in self.leads]]

    def forward(self, signal: Tensor) -> Tensor:
        return cast(Tensor, self.module(self.select(signal)))

    def feature_map(self, signal: Tensor) -> Tensor:
        return cast(Backbone, self.module).feature_map(self.select(signal))

    @property
    def width(self) -> int:
        return cast(Backbone, self.module).width

    @property
    def stride(self) -> int:
        return cast(Backbone, self.module).stride


def compress(signal: Tensor) -> Tensor:
    """Keep small waves in proportion and shrink large ones to their root, so artefacts cannot dominate."""
    return 4 * signal * (1 + 4 * signal.abs()).rsqrt()


def pool_over_time(features: Tensor) -> Tensor:
    """Max-pool (batch, width, time) by 4, and join the mean and the maximum of that: (batch, 2 × width)."""
    peaks = nn.functional.max_pool2d(features[:, :, None], (1, 4), ceil_mode=True).squeeze(2)
    return torch.cat([peaks.mean(dim=2), peaks.amax(dim=2)], dim=1)


class LayeredEncoder(nn.Module):
    """An objective trains the last layer, and the embedding pools them all.

    The last layer keeps only what the objective asks for, and the earlier ones keep the rest.
    """

    def every_layer(self, signal: Tensor) -> list[Tensor]:
        """Each layer's (batch, channels, steps), from (batch, leads, samples) in mV."""
        raise NotImplementedError

    def feature_map(self, signal: Tensor) -> Tensor:
        return self.every_layer(signal)[-1]

    def forward(self, signal: Tensor) -> Tensor:
        return torch.cat([pool_over_time(layer) for layer in self.every_layer(signal)], dim=1)
