"""Writing a network as ONNX, and as a folder that every command takes as an encoder."""

import io
import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.weights import WEIGHTS_FILE, is_worth_halving, save_weights, stored_name

_Axes = dict[str, list[int]]  # each input's axes of any size


def write_encoder(
    network: nn.Module,
    card: Card,
    folder: Path,
    outputs: Sequence[str] = ("embedding",),
    any_length: bool = True,
    exported: nn.Module | None = None,
    halve: bool = True,
) -> None:
    """Write the ONNX file, the card and, if fewbeat can build the network again, its weights.

    Args:
        network: Maps (batch, CHANNELS, samples) to (batch, features). Wrap any other in `OnChannels`.
        card: Its network's name, size and own leads are filled in here.
        folder: Where to write.
        outputs: The names of the ONNX graph's outputs.
        any_length: Otherwise the graph takes only the card's `input_samples`.
        exported: What the ONNX file computes, where that is more than `network` does.
        halve: Store weights as float16.
    """
    folder.mkdir(parents=True, exist_ok=True)
    example = torch.randn(2, len(card.leads), card.input_samples)
    free_axes = (0, 2) if any_length else (0,)
    graph = network if exported is None else exported
    export_onnx(graph, {"signal": example}, outputs, folder, free_axes, is_traceable(network), halve)
    module = network
    if isinstance(network, OnChannels):
        module = network.module
        card = replace(card, own_leads=network.leads)
    if name := stored_name(module):
        save_weights(module, folder / WEIGHTS_FILE, halve)
    parameters = sum(parameter.numel() for parameter in module.parameters())
    replace(card, network=name, parameters=parameters).save(folder)


def is_traceable(network: nn.Module) -> bool:
    """fewbeat's own networks are, unless they say `needs_dynamo = True`. Of a user's, we cannot know."""
    module = network.module if isinstance(network, OnChannels) else network
    return bool(stored_name(module)) and not getattr(module, "needs_dynamo", False)


def export_onnx(
    network: nn.Module,
    example: dict[str, Tensor],
    outputs: Sequence[str],
    folder: Path,
    free_axes: Sequence[int] = (0,),
    trace: bool = False,
    halve: bool = True,
) -> None:
    """Write the folder's ONNX file. With `halve`, weights are stored as float16 and computed with as float32.

    Tracing takes a second, where torch.export takes up to half a minute, but it knows fewer operators
    and no shape that depends on the data.
    """
    axes = {name: [axis for axis in free_axes if axis < x.ndim] for name, x in example.items()}
    export = _traced if trace else _captured
    with warnings.catch_warnings(action="ignore"):  # the exporter's notes on its own internals
        model = export(network.eval(), example, list(outputs), axes)
    if halve:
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


def _halve_weights(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        name = tensor.name
        values = onnx.numpy_helper.to_array(tensor)
        if is_worth_halving(values):
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            back_to_float = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, back_to_float)


def _drop_debug_notes(graph: onnx.GraphProto) -> None:
    """The exporter records stack traces, which hold paths of the machine that trained."""
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
