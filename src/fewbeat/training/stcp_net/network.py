"""STCP-Net's feature extractor, and the four-block network of its ProtoNet and MatchingNet baselines."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.layers import RhythmLead
from fewbeat.training.stcp_net.wft import WftBlock

_WIDTHS = (24, 48, 96, 72, 48, 32)
_FEATURES = 48


class OneLeadEncoder(nn.Module):
    """An encoder of lead II, or of the best lead present, standardised and not otherwise filtered."""

    width: int
    stride: int  # samples for each step of the feature map
    needs_dynamo = True  # tracing cannot export it

    def __init__(self) -> None:
        super().__init__()
        self.lead = RhythmLead()

    def forward(self, signal: Tensor) -> Tensor:
        """(batch, CHANNELS, samples) to (batch, width)."""
        return self.embed(self.lead(signal)[:, 0])

    def embed(self, lead: Tensor) -> Tensor:
        """(batch, samples) to (batch, width)."""
        return self.steps(_standardise(lead)).mean(dim=1)

    def feature_map(self, signal: Tensor) -> Tensor:
        """(batch, CHANNELS, samples) to (batch, width, samples / stride), for further training."""
        return self.steps(_standardise(self.lead(signal)[:, 0])).mT

    def steps(self, lead: Tensor) -> Tensor:
        """(batch, samples) to (batch, samples / stride, width)."""
        raise NotImplementedError


class ConvolutionBlocks(nn.Module):
    """Conv-BN-ReLU-pool blocks that each halve the length: (batch, samples) to (batch, steps, width)."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        pairs = list(pairwise((1, *widths)))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(a, b, (1, 3), padding=(0, 1), bias=False) for a, b in pairs
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths)
        self.stride = 2 ** len(widths)

    def forward(self, lead: Tensor) -> Tensor:
        # Zeros up to a whole number of steps, so that pooling drops no sample.
        steps = (lead.shape[1] + self.stride - 1) // self.stride
        planes = functional.pad(lead, (0, steps * self.stride - lead.shape[1]))[:, None, None]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            planes = norm(convolution(planes).contiguous(memory_format=torch.channels_last))
            planes = functional.max_pool2d(planes, (1, 2)).relu()  # the same as ReLU first, on half as much
        return planes[:, :, 0].transpose(1, 2)


class SemanticFilter(nn.Module):
    """tSF: each step attends to one learned table, which is both keys and values; then a feed-forward."""

    def __init__(self, width: int, rows: int = 5, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.table = nn.Parameter(torch.randn(rows, width))
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, steps: Tensor) -> Tensor:
        """(batch, steps, width) to the same."""
        table = self.table.unflatten(1, (self.heads, -1)).transpose(0, 1)
        queries = steps.unflatten(2, (self.heads, -1)).transpose(1, 2)
        attention = (queries @ table.mT * table.shape[2] ** -0.5).softmax(dim=3)
        steps = steps + (attention @ table).transpose(1, 2).flatten(2)
        filtered: Tensor = steps + self.feed_forward(steps)
        return filtered


class StcpNet(OneLeadEncoder):
    """ST-CFE: WFTBlock, six convolution blocks, LSTM and tSF, averaged over time.

    With `wft` and `tsf` off it is the paper's CNN-LSTM base.
    """

    def __init__(self, wft: bool = True, lstm: bool = True, tsf: bool = True) -> None:
        super().__init__()
        self.width = _FEATURES if lstm else _WIDTHS[-1]
        self.blocks = ConvolutionBlocks(_WIDTHS)
        self.stride = self.blocks.stride
        self.lstm = nn.LSTM(_WIDTHS[-1], _FEATURES, batch_first=True) if lstm else None
        self.tsf = SemanticFilter(self.width) if tsf else nn.Identity()
        self.wft = WftBlock() if wft else nn.Identity()

    def steps(self, lead: Tensor) -> Tensor:
        steps = self.blocks(self.wft(lead))
        if self.lstm is not None:
            steps = _onnx_lstm(self.lstm, steps) if torch.onnx.is_in_onnx_export() else self.lstm(steps)[0]
        filtered: Tensor = self.tsf(steps)
        return filtered


class FourBlocks(OneLeadEncoder):
    """The usual backbone of ProtoNet and MatchingNet, averaged over time since beats are not aligned."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.width = width
        self.blocks = ConvolutionBlocks([width] * 4)
        self.stride = self.blocks.stride

    def steps(self, lead: Tensor) -> Tensor:
        steps: Tensor = self.blocks(lead)
        return steps


def _standardise(lead: Tensor) -> Tensor:
    centred = lead - lead.mean(dim=1, keepdim=True)
    return centred * (centred.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()


def _onnx_lstm(layer: nn.LSTM, steps: Tensor) -> Tensor:
    """ONNX's own LSTM, since PyTorch's translation fixes the number of steps."""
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
