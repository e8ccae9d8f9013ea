"""Saving a network as ONNX with its card, and loading it again for more training."""

import io
import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.encoder.saved import OUTPUTS
from fewbeat.training.networks.two_tower import TwoTower

WEIGHTS_FILE = "weights.safetensors"
_NETWORKS = "fewbeat.training.networks."
_PAPERS = {  # the papers' networks, by the names that cards store
    "stcp": "fewbeat.training.stcp_net.network",
    "resnet": "fewbeat.training.beat_ssl.network",
    "local_lead": "fewbeat.training.nerula.network",
}
_HALVE_FROM = 256  # smaller tensors (biases, norms, constants) keep full precision

_Axes = dict[str, list[int]]  # each input's axes of any size


def save_encoder(
    network: nn.Module,
    card: Card,
    folder: Path,
    outputs: Sequence[str] = ("embedding",),
    any_length: bool = True,
) -> None:
    """Write a folder that every command takes as an encoder.

    `network` maps (batch, CHANNELS, samples) to (batch, features). One that is not `any_length` is
    given windows repeated or cut to the card's length.
    """
    folder.mkdir(parents=True, exist_ok=True)
    example = torch.randn(2, len(card.leads), round(card.window_s * card.conditioning.rate_hz))
    exported, outputs = (
        (_WithNoise(network), OUTPUTS) if isinstance(network, TwoTower) else (network, outputs)
    )
    export_onnx(
        exported, {"signal": example}, outputs, folder, (0, 2) if any_length else (0,), is_traceable(network)
    )
    state = {
        name: (value.half() if _worth_halving(value.numpy()) else value).contiguous()
        for name, value in network.state_dict().items()
    }
    safetensors.torch.save_file(state, folder / WEIGHTS_FILE)
    module = type(network).__module__
    module = {home: stored for stored, home in _PAPERS.items()}.get(module, module.removeprefix(_NETWORKS))
    name = f"{module}.{type(network).__name__}"
    replace(card, network=name, parameters=sum(p.numel() for p in network.parameters())).save(folder)


class _WithNoise(nn.Module):
    def __init__(self, network: TwoTower) -> None:
        super().__init__()
        self.network = network

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(signal)
        return self.network.join(features), self.network.read_noise(features["strip"])[:, 0]


def is_traceable(network: nn.Module) -> bool:
    """An encoder that is not says so with `needs_dynamo = True`."""
    return not getattr(network, "needs_dynamo", False)


def load_network(folder: Path) -> nn.Module:
    """The PyTorch network of a saved encoder. Only fewbeat's own networks are built."""
    card = Card.load(folder)
    module, _, name = card.network.rpartition(".")
    module = _PAPERS.get(module, _NETWORKS + module)
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError):
        kind = None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and kind.__module__ == module):
        raise FewbeatError(f"{folder} names the network {card.network!r}, which this fewbeat does not have.")
    network: nn.Module = kind(**card.network_options)
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    return network.eval()


def export_onnx(
    network: nn.Module,
    example: dict[str, Tensor],
    outputs: Sequence[str],
    folder: Path,
    free_axes: Sequence[int] = (0,),
    trace: bool = False,
) -> None:
    """Write the folder's ONNX file. Weights are stored as float16 and computed with as float32.

    Tracing takes a second, where torch.export takes up to half a minute, but it knows fewer operators
    and no shape that depends on the data.
    """
    axes = {name: [axis for axis in free_axes if axis < x.ndim] for name, x in example.items()}
    export = _traced if trace else _captured
    with warnings.catch_warnings(action="ignore"):  # the exporter's notes on its own internals
        model = export(network.eval(), example, list(outputs), axes)
    _halve_weights(model.graph)
    _drop_debug_notes(model.graph)
    onnx.save(model, folder / NETWORK_FILE)


def _traced(
    network: nn.Module, example: dict[str, Tensor], outputs: list[str], axes: _Axes
) -> onnx.ModelProto:
    file = io.BytesIO()
    torch.onnx.export(
        network,
        tuple(example.values()),
        file,  # type: ignore[arg-type]
        input_names=list(example),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def _captured(
    network: nn.Module, example: dict[str, Tensor], outputs: list[str], axes: _Axes
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        network,
        tuple(example.values()),
        input_names=list(example),
        output_names=outputs,
        dynamic_shapes=[dict.fromkeys(free, torch.export.Dim.DYNAMIC) for free in axes.values()],
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    return program.model_proto


def _worth_halving(values: np.ndarray) -> bool:
    return values.dtype == np.float32 and values.ndim > 1 and values.size >= _HALVE_FROM


def _halve_weights(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if _worth_halving(values) and np.abs(values).max() < np.finfo(np.float16).max:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )


def _drop_debug_notes(graph: onnx.GraphProto) -> None:
    """The exporter records stack traces, which hold paths of the machine that trained."""
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
