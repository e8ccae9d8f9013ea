"""From a feature map back to samples."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SampleDecoder(nn.Module):
    """Each step of the feature map, with its two neighbours, gives `stride` samples of each lead."""

    def __init__(self, width: int, stride: int, leads: int, hidden: int = 64) -> None:
        super().__init__()
        self.leads = leads
        self.layers = nn.Sequential(
            nn.Conv2d(width, hidden, (1, 3), padding=(0, 1)),
            nn.ReLU(inplace=True),
            nn.Conv2d(hidden, leads * stride, 1),
        )

    def forward(self, feature_map: Tensor, samples: int) -> Tensor:
        """(rows, width, steps) to (rows, leads, samples)."""
        patches: Tensor = self.layers(feature_map[:, :, None]).squeeze(2)
        rebuilt = patches.unflatten(1, (self.leads, -1)).transpose(2, 3).flatten(2)
        return functional.pad(rebuilt, (0, samples - rebuilt.shape[2]))


def _stage_factors(stride: int) -> list[int]:
    """Doublings, of which the last takes in the odd factor.

    >>> _stage_factors(8), _stage_factors(40)
    ([2, 2, 2], [2, 2, 10])
    """
    factors = []
    while stride % 4 == 0:
        factors.append(2)
        stride //= 2
    return [*factors, stride]


class MirroredDecoder(nn.Module):
    """The stem in reverse: each stage narrows the features and doubles their length, back to the samples."""

    def __init__(self, width: int, stride: int, classes: int) -> None:
        super().__init__()
        self.factors = factors = _stage_factors(stride)
        widths = [min(48, 8 << stage) for stage in range(len(factors), 0, -1)]
        self.narrow = nn.Sequential(nn.Conv2d(width, widths[0], 1), nn.BatchNorm2d(widths[0]))
        self.stages = nn.ModuleList(
            nn.Conv2d(before, after * factor, (1, 3), padding=(0, 1))
            for before, after, factor in zip(widths, [*widths[1:], classes], factors, strict=True)
        )

    def forward(self, feature_map: Tensor) -> Tensor:
        """(rows, width, steps) to logits (rows, classes, steps × stride)."""
        features: Tensor = self.narrow(feature_map[:, :, None].contiguous(memory_format=torch.channels_last))
        for stage, factor in zip(self.stages, self.factors, strict=True):
            wide = stage(features.relu()).permute(0, 2, 3, 1)
            features = wide.reshape(len(wide), 1, wide.shape[2] * factor, -1).permute(0, 3, 1, 2)
        return features.squeeze(2)
