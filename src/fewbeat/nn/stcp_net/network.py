"""STCP-Net's feature extractor, ST-CFE."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewbeat.core.card import Band, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.saved import encoder_folder
from fewbeat.nn.stcp_net.extractor import ConvolutionBlocks, FeatureExtractor
from fewbeat.nn.stcp_net.wft import WftBlock
from fewbeat.nn.weights import load_module


class STCPNet(FeatureExtractor):
    """STCP-Net's feature extractor: (batch, leads, samples) to (batch, features), at any length.

    Each lead is standardised and passes the WFTBlock (Fig. 2, eq. 1). Convolution blocks, an LSTM
    (eq. 2-7) and tSF (Fig. 4) follow, and the embedding is their mean over time. Train it with
    :func:`prototypical_loss`. With `wft` and `tsf` off, it is the paper's CNN-LSTM base.

    Args:
        leads: The paper has one. Several share one WFTBlock.
        widths: The channels of the convolution blocks. Each block halves the length.
        features: The width of the LSTM, and so of the embedding.
        periods: By how many of its strongest periods the WFTBlock folds a signal (the paper's k).
        table_rows: The rows of tSF's learned keys and values.
        heads: tSF's attention heads.
        wft: Whether there is a WFTBlock.
        lstm: Whether there is an LSTM. Without, the embedding is as wide as the last block.
        tsf: Whether there is a tSF.
        readout: Embed by a linear map, of this width, of every layer's mean and maximum. The paper has none.

    Attributes:
        fs: The sampling rate in Hz of :meth:`pretrained` weights. A new network takes any, and has None.

    Example:
        >>> STCPNet(leads=1)(torch.randn(2, 1, 1000)).shape
        torch.Size([2, 48])
    """

    needs_dynamo = True  # tracing cannot export it

    def __init__(
        self,
        leads: int = 1,
        *,
        widths: Sequence[int] = (24, 48, 96, 72, 48, 32),
        features: int = 48,
        periods: int = 5,
        table_rows: int = 5,
        heads: int = 4,
        wft: bool = True,
        lstm: bool = True,
        tsf: bool = True,
        readout: int | None = None,
    ) -> None:
        super().__init__(leads)
        self.options = {
            "leads": leads,
            "widths": list(widths),
            "features": features,
            "periods": periods,
            "table_rows": table_rows,
            "heads": heads,
            "wft": wft,
            "lstm": lstm,
            "tsf": tsf,
            "readout": readout,
        }
        self.fs: float | None = None
        self.band: Band | None = None  # of the signals that `pretrained` weights were trained on
        self.width = features if lstm else widths[-1]
        self.blocks = ConvolutionBlocks(leads, widths)
        self.stride = self.blocks.stride
        self.lstm = nn.LSTM(widths[-1], features, batch_first=True) if lstm else None
        self.tsf = SemanticFilter(self.width, table_rows, heads) if tsf else nn.Identity()
        self.wft = WftBlock(periods) if wft else nn.Identity()
        self._add_readout([*widths, self.width], readout)

    @classmethod
    def pretrained(cls) -> "STCPNet":
        """The shipped ``stcp-net`` in evaluation mode: (batch, 1, samples) at ``.fs`` to (batch, 256).

        It was trained mostly on lead II, filtered to 0.5–40 Hz.
        """
        network = load_module("stcp-net")
        assert isinstance(network, STCPNet)
        conditioning = Card.load(encoder_folder("stcp-net")).conditioning
        network.fs = conditioning.rate_hz
        network.band = conditioning.band
        return network

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        enriched = self.wft(standard.flatten(0, 1)).reshape_as(standard)
        blocks = self.blocks(enriched)
        steps = blocks[-1].mT  # (batch, steps, channels)
        if self.lstm is not None:
            steps = _run_lstm(self.lstm, steps)
        return [*blocks, self.tsf(steps).mT]


class SemanticFilter(nn.Module):
    """tSF: each step attends to one learned table, which is both keys and values; then a feed-forward."""

    def __init__(self, width: int, rows: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise FewbeatError(f"tSF's {heads} heads must divide its {width} features. Change either.")
        self.heads = heads
        self.table = nn.Parameter(torch.randn(rows, width))
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, steps: Tensor) -> Tensor:
        """(batch, steps, width) to the same."""
        table = self.table.unflatten(1, (self.heads, -1)).transpose(0, 1)  # (heads, rows, head width)
        queries = steps.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, steps, head width)
        attention = (queries @ table.mT * table.shape[2] ** -0.5).softmax(dim=3)
        context = (attention @ table).transpose(1, 2).flatten(2)
        steps = steps + context
        filtered: Tensor = steps + self.feed_forward(steps)
        return filtered


def _run_lstm(layer: nn.LSTM, steps: Tensor) -> Tensor:
    """(batch, steps, channels) to (batch, steps, hidden).

    An export gets ONNX's own LSTM, since PyTorch's translation fixes the number of steps.
    """
    if not torch.onnx.is_in_onnx_export():
        outputs: Tensor = layer(steps)[0]
        return outputs
    onnx_gate_order = torch.arange(4 * layer.hidden_size).view(4, -1)[[0, 3, 1, 2]].flatten()
    weights, recurrent, *biases = (parameter[onnx_gate_order][None] for parameter in layer.parameters())
    hidden = torch.onnx.ops.symbolic(
        "LSTM",
        (steps.transpose(0, 1), weights, recurrent, torch.cat(biases, dim=1)),
        {"hidden_size": layer.hidden_size},
        dtype=steps.dtype,
        shape=(steps.shape[1], 1, steps.shape[0], layer.hidden_size),
    )
    return hidden[:, 0].transpose(0, 1)
