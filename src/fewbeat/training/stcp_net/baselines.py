"""InceptionTime and xresnet1d101, which the STCP-Net paper sets its feature extractor against."""

import torch
from torch import Tensor, nn

from fewbeat.nn.stcp_net.extractor import FeatureExtractor


def _convolve(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


def _normed(inputs: int, outputs: int, kernel: int, stride: int = 1, gain: float = 1.0) -> nn.Sequential:
    norm = nn.BatchNorm1d(outputs)
    nn.init.constant_(norm.weight, gain)
    return nn.Sequential(_convolve(inputs, outputs, kernel, stride), norm)


class _Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.shortcut = shortcut

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu(self.body(values) + self.shortcut(values))


class _InceptionModule(nn.Module):
    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.bottleneck = _convolve(inputs, filters, 1) if inputs > 1 else nn.Identity()
        self.branches = nn.ModuleList(
            _convolve(min(inputs, filters), filters, kernel) for kernel in (39, 19, 9)
        )
        self.pooled = nn.Sequential(nn.MaxPool1d(3, 1, padding=1), _convolve(inputs, filters, 1))
        self.norm = nn.BatchNorm1d(4 * filters)

    def forward(self, values: Tensor) -> Tensor:
        narrow = self.bottleneck(values)
        joined = torch.cat([*(branch(narrow) for branch in self.branches), self.pooled(values)], dim=1)
        return torch.relu(self.norm(joined))


class _Stack(FeatureExtractor):
    layers: nn.Sequential

    def every_layer(self, standard: Tensor) -> list[Tensor]:
        return [self.layers(standard)]


class InceptionTime(_Stack):
    """One network of the ensemble of Ismail Fawaz et al. 2020: six modules, a shortcut over every three."""

    def __init__(self, filters: int = 32) -> None:
        super().__init__()
        self.width = 4 * filters
        self.stride = 1
        self.layers = nn.Sequential()
        for inputs in (1, self.width):
            modules = [_InceptionModule(width, filters) for width in (inputs, self.width, self.width)]
            self.layers.append(_Residual(nn.Sequential(*modules), _normed(inputs, self.width, 1)))


class XResNet1d101(_Stack):
    """The xresnet of Strodthoff et al. 2021: a three-layer stem and 33 bottleneck blocks of one width."""

    def __init__(self, inner: int = 64, kernel: int = 5) -> None:
        super().__init__()
        self.width = 4 * inner
        self.stride = 32
        self.layers = nn.Sequential()
        for inputs, outputs, stride in ((1, 32, 2), (32, 32, 1), (32, inner, 1)):
            self.layers.extend([_normed(inputs, outputs, kernel, stride), nn.ReLU()])
        self.layers.append(nn.MaxPool1d(3, 2, padding=1))
        self.layers.append(_Residual(self._body(inner, inner, kernel, 1), _normed(inner, self.width, 1)))
        for block in range(1, 33):
            halves = block in (3, 7, 30)  # stages of 3, 4, 23 and 3 blocks
            shortcut = nn.AvgPool1d(2, ceil_mode=True) if halves else nn.Identity()
            self.layers.append(_Residual(self._body(self.width, inner, kernel, 2 if halves else 1), shortcut))

    def _body(self, inputs: int, inner: int, kernel: int, stride: int) -> nn.Sequential:
        """It starts as nothing, so that the deep network starts as a shallow one."""
        return nn.Sequential(
            _normed(inputs, inner, 1),
            nn.ReLU(),
            _normed(inner, inner, kernel, stride),
            nn.ReLU(),
            _normed(inner, self.width, 1, gain=0.0),
        )
