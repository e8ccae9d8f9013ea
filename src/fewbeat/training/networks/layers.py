"""Layers that several networks share."""

import torch
from torch import Tensor, nn

from fewbeat.encoder.windows import CHANNELS

# Where a rhythm is easiest to read, best first.
_RHYTHM_ORDER = ("II", "unknown", "aVF", "I", "V5", "V1", "III", "V6", "V4", "V2", "V3", "aVL", "aVR")


def present_leads(signal: Tensor) -> Tensor:
    """1 where a channel of (batch, CHANNELS, samples) holds a lead, else 0: (batch, CHANNELS)."""
    return (signal.abs().amax(dim=2) > 0).to(signal.dtype)


class RhythmLead(nn.Module):
    """Pick lead II, or the best lead present: (batch, CHANNELS, samples) to (batch, 1, samples)."""

    priority: Tensor

    def __init__(self) -> None:
        super().__init__()
        priority = [float(len(CHANNELS) - _RHYTHM_ORDER.index(name)) for name in CHANNELS]
        self.register_buffer("priority", torch.tensor(priority), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        rank = present_leads(signal) * self.priority
        chosen = (rank == rank.amax(dim=1, keepdim=True)).to(signal.dtype)
        return chosen[:, None] @ signal
