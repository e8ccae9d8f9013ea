"""Learning where the beats and the waves are."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

_BEAT_WEIGHT = 4.0  # beats fill a tenth of the time, waves a half


class WaveMarks(nn.Module):
    """Cross-entropy of each sample's beat bell and wave, where `weights` says that they are known."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        logits, targets, weights = (
            self.network(batch["signal"]).contiguous(),
            batch["targets"],
            batch["weights"],
        )
        beats = functional.binary_cross_entropy_with_logits(logits[:, 0], targets[:, 0], weights[:, 0])
        waves = -((logits[:, 1:].log_softmax(dim=1) * targets[:, 1:]).sum(dim=1) * weights[:, 1]).mean()
        return {"loss": _BEAT_WEIGHT * beats + waves, "beats": beats, "waves": waves}
