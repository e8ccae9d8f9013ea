"""A network's weights in an encoder's folder, and building the network again from them."""

from importlib import import_module
from pathlib import Path

import numpy as np
import safetensors.torch
from torch import nn

from fewbeat.core.card import Card
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.saved import encoder_folder

WEIGHTS_FILE = "weights.safetensors"
# The papers' networks: the name that cards store, and where the class is now. A stored name never changes.
PAPER_NETWORKS = {
    "resnet.ResNet": "fewbeat.nn.beat_ssl.network.ResNet",
    "local_lead.LocalLead": "fewbeat.nn.nerula.network.LocalLead",
    # STCP-Net and its baselines' network
    "stcp.StcpNet": "fewbeat.nn.stcp_net.network.STCPNet",
    "stcp.FourBlocks": "fewbeat.nn.stcp_net.extractor.FourBlocks",
}
_OTHER_NETWORKS = "fewbeat.training.networks."  # cards name these by their path below it
_HALVE_FROM = 256  # smaller tensors (biases, norms, constants) keep full precision


def stored_name(module: nn.Module) -> str:
    """The name by which a card can build this module again. Empty for a module that is not fewbeat's."""
    path = _class_path(type(module))
    for name, home in PAPER_NETWORKS.items():
        if home == path:
            return name
    return path.removeprefix(_OTHER_NETWORKS) if path.startswith(_OTHER_NETWORKS) else ""


def load_module(encoder: str | Path) -> nn.Module:
    """The PyTorch module of a shipped or saved encoder, over its own leads and in evaluation mode.

    Only fewbeat's own classes are built, since a card may come from anyone.
    """
    folder = Path(encoder) if isinstance(encoder, Path) else encoder_folder(encoder)
    card = Card.load(folder)
    path = PAPER_NETWORKS.get(card.network, _OTHER_NETWORKS + card.network)
    home, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(home), name)
    except (ImportError, AttributeError):
        kind = None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and _class_path(kind) == path):
        raise FewbeatError(f"{folder} names the network {card.network!r}, which this fewbeat does not have.")
    module: nn.Module = kind(**card.network_options)
    load_weights(module, folder / WEIGHTS_FILE)
    return module.eval()


def load_weights(module: nn.Module, path: Path) -> None:
    if not path.is_file():
        raise FewbeatError(f"{path} is missing, so this encoder can be used but not trained further.")
    module.load_state_dict(safetensors.torch.load_file(path))


def save_weights(module: nn.Module, path: Path, halve: bool = True) -> None:
    state = {}
    for name, tensor in module.state_dict().items():
        stored = tensor.half() if halve and is_worth_halving(tensor.numpy()) else tensor
        state[name] = stored.contiguous()
    safetensors.torch.save_file(state, path)


def is_worth_halving(values: np.ndarray) -> bool:
    """Whether a tensor is a large one of float32 that fits in float16."""
    is_large = values.dtype == np.float32 and values.ndim > 1 and values.size >= _HALVE_FROM
    return is_large and bool(np.abs(values).max() < np.finfo(np.float16).max)


def _class_path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
