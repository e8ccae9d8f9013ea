"""What STCP-Net shares with its baselines: standardised input, convolution blocks, and pooling over time."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.errors import FewbeatError
from fewbeat.nn.whitening import Whitening

COMPONENTS = 128


class FeatureExtractor(nn.Module):
    """A network that embeds standardised leads as the mean of its last layer over time.

    One that has a readout embeds them by a linear map of all its layers instead. The last layer keeps
    little but what told the training classes apart, and new classes need the rest.
    """

    width: int  # of the last layer
    stride: int  # samples for each step of the last layer

    def __init__(self, leads: int = 1) -> None:
        super().__init__()
        self.leads = leads
        self.options: dict[str, Any] = {}  # the arguments that build this network again
        self.readout: Readout | None = None

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        """Each layer's (batch, channels, steps), from standardised (batch, leads, samples)."""
        raise NotImplementedError

    def forward(self, signal: Tensor) -> Tensor:
        """(batch, leads, samples) to (batch, features)."""
        if self.readout is None:
            return self.feature_map(signal).mean(dim=2)
        embedding: Tensor = self.readout(self.pool_layers(signal))
        return embedding

    def feature_map(self, signal: Tensor) -> Tensor:
        """The last layer: (batch, leads, samples) to (batch, width, samples / stride)."""
        return self.every_layer(self._standardise(signal))[-1]

    def pool_layers(self, signal: Tensor) -> Tensor:
        """Every layer's maximum over time, and then every layer's mean: (batch, 2 × all channels)."""
        layers = self.every_layer(self._standardise(signal))
        maxima = [layer.amax(dim=2) for layer in layers]
        means = [layer.mean(dim=2) for layer in layers]
        return torch.cat(maxima + means, dim=1)

    @torch.no_grad()
    def whiten(self, batches: Iterable[Tensor], components: int = COMPONENTS) -> None:
        """Give the network a readout: the half-whitened principal components of all its layers.

        This is not in the paper. Do it after training. It leaves the network in evaluation mode.

        Args:
            batches: Training signals, each (batch, leads, samples). Give some hundreds in all.
            components: The most features that the embedding has.
        """
        self.eval()
        pooled = torch.cat([self.pool_layers(batch) for batch in batches])
        records, features = pooled.shape
        if records < 2:
            raise FewbeatError(f"Whitening needs several signals, and there is {records}.")
        components = min(components, features, records - 1)
        self.readout = Readout.whitening(pooled.cpu(), components).to(pooled).eval()
        self.options["readout"] = components

    def _add_readout(self, layer_widths: Sequence[int], features: int | None) -> None:
        if features:
            self.readout = Readout(2 * sum(layer_widths), features)

    def _standardise(self, signal: Tensor) -> Tensor:
        if signal.ndim != 3 or signal.shape[1] != self.leads:
            raise FewbeatError(
                f"This network takes (batch, {self.leads}, samples), not {tuple(signal.shape)}. "
                "Pick the leads that it was built for, or build it with other `leads`."
            )
        centred = signal - signal.mean(dim=2, keepdim=True)
        variance = centred.square().mean(dim=2, keepdim=True)
        return centred * (variance + 1e-8).rsqrt()


class Readout(nn.Module):
    """A linear map of standardised features: (batch, inputs) to (batch, outputs)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(inputs, affine=False)
        self.linear = nn.Linear(inputs, outputs)
        # The weights are kept this much larger than they act, so that one learning rate suits them too.
        self.gain = inputs**-0.5

    @classmethod
    def whitening(cls, features: Tensor, components: int) -> "Readout":
        """The readout that half-whitens these (records, inputs)."""
        fitted = Whitening(features.shape[1], weight=1.0, components=components)
        fitted.fit(features)
        readout = cls(features.shape[1], components)
        readout.norm.running_mean = fitted.mean
        readout.norm.running_var = fitted.scale.square()
        undo_epsilon = (fitted.scale.square() + readout.norm.eps).sqrt() / fitted.scale
        readout.linear.weight = nn.Parameter(fitted.projection.T.contiguous() * undo_epsilon / readout.gain)
        readout.linear.bias = nn.Parameter(-fitted.shift / readout.gain)
        return readout

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.gain * self.linear(self.norm(features))
        return outputs


class ConvolutionBlocks(nn.Module):
    """Conv-BN-ReLU-pool blocks of kernel 3, each of which halves the length."""

    def __init__(self, leads: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1), bias=False)
            for inputs, outputs in pairwise((leads, *widths))
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths)
        self.stride = 2 ** len(widths)

    def forward(self, signal: Tensor) -> list[Tensor]:
        """Each block's (batch, width, steps), from (batch, leads, samples)."""
        samples = signal.shape[2]
        steps = (samples + self.stride - 1) // self.stride
        padded = functional.pad(signal, (0, steps * self.stride - samples))  # so that pooling drops no sample
        planes = padded[:, :, None]  # processors convolve images with the channels last the fastest
        outputs = []
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            planes = norm(convolution(planes).contiguous(memory_format=torch.channels_last))
            planes = functional.max_pool2d(planes, (1, 2)).relu()  # the same as ReLU first, on half as much
            outputs.append(planes[:, :, 0])
        return outputs


class FourBlocks(FeatureExtractor):
    """The usual network of ProtoNet and MatchingNet, averaged over time since beats are not aligned."""

    def __init__(self, width: int = 64, readout: int | None = None) -> None:
        super().__init__()
        self.options = {"width": width, "readout": readout}
        self.blocks = ConvolutionBlocks(self.leads, [width] * 4)
        self.width = width
        self.stride = self.blocks.stride
        self._add_readout([width] * 4, readout)

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        layers: list[Tensor] = self.blocks(standard)
        return layers
