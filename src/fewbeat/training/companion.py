"""Further training for an encoder whose PyTorch code we do not have: a small network learns beside it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

import onnx
import onnx.compose
import onnx.version_converter
import torch
from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.nn.export import export_onnx
from fewbeat.nn.layers import Backbone, RhythmLead
from fewbeat.nn.whitening import Whitening

_FEATURES = 32
_WEIGHT = 0.45  # their spread, as a share of that of the given features


class Companion(nn.Module):
    """`network` on the leads that the `given` encoder reads. Its features will follow the given ones."""

    reads: Tensor

    def __init__(self, network: nn.Module, given: SavedEncoder) -> None:
        super().__init__()
        self.network = network
        self.given = given
        self.width = cast(Backbone, network).width
        self.stride = cast(Backbone, network).stride
        self.rhythm_lead = RhythmLead()
        self.register_buffer("reads", torch.tensor([[float(n in given.card.own_leads) for n in CHANNELS]]))
        self.whitening = Whitening(self.width, _WEIGHT, _FEATURES)

    def feature_map(self, signal: Tensor) -> Tensor:
        reads = self.rhythm_lead.choose(signal) if UNKNOWN in self.given.card.own_leads else self.reads
        return cast(Backbone, self.network).feature_map(signal * reads[..., None])

    def forward(self, signal: Tensor) -> Tensor:
        return cast(Tensor, self.whitening(self.feature_map(signal).mean(dim=2)))

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Put the new features on the scale of the given ones, for these windows."""
        self.eval()
        pieces = [batch[..., : self.given.card.input_samples] for batch in batches]
        self.whitening.fit(torch.cat([self.feature_map(batch).mean(dim=2) for batch in pieces]))
        given = torch.cat([torch.from_numpy(self.given.embed(batch.numpy())) for batch in pieces])
        self.whitening.weight = _WEIGHT * float(given.var(dim=0).sum().sqrt())

    def save(self, card: Card, folder: Path) -> None:
        """Write both networks as one encoder."""
        example = torch.randn(2, len(CHANNELS), card.input_samples)
        export_onnx(self, {"signal": example}, ["embedding"], folder, trace=True)
        both = _side_by_side(onnx.load_from_string(self.given.network), onnx.load(folder / NETWORK_FILE))
        onnx.save(both, folder / NETWORK_FILE)
        added = sum(parameter.numel() for parameter in self.parameters())
        replace(card, parameters=card.parameters + added).save(folder)


def _side_by_side(first: onnx.ModelProto, second: onnx.ModelProto) -> onnx.ModelProto:
    """`first`, changed so that the embedding of `second`, of the same signal, follows its own."""
    graph = first.graph
    prefix = f"added{len(graph.node)}/"  # differs from that of any earlier companion
    version = next(opset.version for opset in first.opset_import if not opset.domain)
    added = onnx.compose.add_prefix(onnx.version_converter.convert_version(second, version), prefix).graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{prefix}given" if name == "embedding" else name for name in names]
    graph.node.append(onnx.helper.make_node("Identity", ["signal"], [f"{prefix}signal"]))
    graph.node.extend(added.node)
    graph.initializer.extend(added.initializer)
    parts = [f"{prefix}given", f"{prefix}embedding"]
    graph.node.append(onnx.helper.make_node("Concat", parts, ["embedding"], axis=1))
    graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, None))
    return first
