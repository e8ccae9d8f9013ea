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

    After :meth:`whiten`, the embedding is made from all its layers instead.
    """

    width: int  # of the last layer
    stride: int  # samples for each step of the last layer

    def __init__(self, leads: int = 1) -> None:
        super().__init__()
        self.leads = leads
        self.options: dict[str, Any] = {}  # the arguments that build this network again
        self.whitening: Whitening | None = None

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        """Each layer's (batch, channels, steps), from standardised (batch, leads, samples)."""
        raise NotImplementedError

    def forward(self, signal: Tensor) -> Tensor:
        """(batch, leads, samples) to (batch, features)."""
        if self.whitening is None:
            return self.feature_map(signal).mean(dim=2)
        embedding: Tensor = self.whitening(self._pool_every_layer(signal))
        return embedding

    def feature_map(self, signal: Tensor) -> Tensor:
        """The last layer: (batch, leads, samples) to (batch, width, samples / stride)."""
        return self.every_layer(self._standardise(signal))[-1]

    @torch.no_grad()
    def whiten(self, batches: Iterable[Tensor], components: int = COMPONENTS) -> None:
        """From now on, embed by half-whitened principal components of every layer's mean and maximum.

        The last layer keeps little but what told the training classes apart. New classes need the rest.
        This is not in the paper. It leaves the network in evaluation mode.

        Args:
            batches: Training signals, each (batch, leads, samples). Give some hundreds in all.
            components: The most features that the embedding has.
        """
        self.eval()
        pooled = torch.cat([self._pool_every_layer(batch) for batch in batches])
        records, features = pooled.shape
        if records < 2:
            raise FewbeatError(f"Whitening needs several signals, and there is {records}.")
        components = min(components, features, records - 1)
        whitening = Whitening(features, weight=1.0, components=components)
        whitening.fit(pooled.cpu())
        self.whitening = whitening.to(pooled.device)
        self.options["components"] = components

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """After further training, fit the whitening again, if the signals are enough to keep its width."""
        if self.whitening is None:
            return
        signals = list(batches)
        if sum(map(len, signals)) > self.options["components"]:
            self.whiten(signals, self.options["components"])

    def _expect_whitening(self, layer_widths: Sequence[int], components: int | None) -> None:
        """Make room for a whitening that is about to be loaded."""
        if components:
            self.whitening = Whitening(2 * sum(layer_widths), weight=1.0, components=components)

    def _pool_every_layer(self, signal: Tensor) -> Tensor:
        layers = self.every_layer(self._standardise(signal))
        means = [layer.mean(dim=2) for layer in layers]
        maxima = [layer.amax(dim=2) for layer in layers]
        return torch.cat(means + maxima, dim=1)

    def _standardise(self, signal: Tensor) -> Tensor:
        if signal.ndim != 3 or signal.shape[1] != self.leads:
            raise FewbeatError(
                f"This network takes (batch, {self.leads}, samples), not {tuple(signal.shape)}. "
                "Pick the leads that it was built for, or build it with other `leads`."
            )
        centred = signal - signal.mean(dim=2, keepdim=True)
        variance = centred.square().mean(dim=2, keepdim=True)
        return centred * (variance + 1e-8).rsqrt()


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

    def __init__(self, width: int = 64, components: int | None = None) -> None:
        super().__init__()
        self.options = {"width": width, "components": components}
        self.blocks = ConvolutionBlocks(self.leads, [width] * 4)
        self.width = width
        self.stride = self.blocks.stride
        self._expect_whitening([width] * 4, components)

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        layers: list[Tensor] = self.blocks(standard)
        return layers
