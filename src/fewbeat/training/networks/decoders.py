"""From a feature map back to samples."""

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
