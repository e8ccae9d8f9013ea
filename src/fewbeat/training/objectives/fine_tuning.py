"""Fine-tuning an encoder on a user's labels."""

from collections.abc import Mapping
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.layers import Backbone


class FineTuning(nn.Module):
    """A yes/no output for each class, or one standardised number, from the mean of the feature map."""

    def __init__(self, network: nn.Module, outputs: int, is_number: bool) -> None:
        super().__init__()
        self.network = network
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(cast(Backbone, network).width, outputs))
        self.loss = functional.smooth_l1_loss if is_number else functional.binary_cross_entropy_with_logits

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        features = cast(Backbone, self.network).feature_map(batch["signal"]).mean(2)
        return {"loss": self.loss(self.head(features), batch["targets"])}
