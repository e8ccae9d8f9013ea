"""Saving the networks that fewbeat trains, and loading them again for more training."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.encoder.saved import OUTPUTS
from fewbeat.encoder.windows import UNKNOWN
from fewbeat.nn.export import write_encoder
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.weights import load_module
from fewbeat.training.networks.two_tower import TwoTower

# Before version 3, their cards did not say that they read one lead.
_ONE_LEAD_NETWORKS = ("local_lead.", "stcp.")


def save_encoder(
    network: nn.Module,
    card: Card,
    folder: Path,
    outputs: Sequence[str] = ("embedding",),
    any_length: bool = True,
) -> None:
    """As `write_encoder`. The shipped encoders' network also tells noise from ECGs."""
    if isinstance(network, TwoTower):
        write_encoder(network, card, folder, OUTPUTS, any_length, exported=_WithNoise(network))
    else:
        write_encoder(network, card, folder, outputs, any_length)


class _WithNoise(nn.Module):
    def __init__(self, network: TwoTower) -> None:
        super().__init__()
        self.network = network

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(signal)
        return self.network.join(features), self.network.read_noise(features["strip"])[:, 0]


def load_network(folder: Path) -> nn.Module:
    """The PyTorch network of a saved model, over the channels that its ONNX file takes."""
    card = Card.load(folder)
    module = load_module(folder)
    leads = card.own_leads
    if not leads and card.network.startswith(_ONE_LEAD_NETWORKS):
        leads = [UNKNOWN]
    return OnChannels(module, leads).eval() if leads else module
