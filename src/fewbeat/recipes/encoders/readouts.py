"""The shipped encoders' objectives: each tower reads out measures of the signal, and labels if given."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.nn.layers import present_leads, recorded
from fewbeat.training.networks.towers import INDEPENDENT_ROWS, BeatTower
from fewbeat.training.networks.two_tower import TwoTower
from fewbeat.training.networks.wave_heights import HEIGHTS


class LabelReadout(nn.Module):
    """Weighted yes/no losses over the labels that are known."""

    weights: Tensor

    def __init__(self, width: int, weights: Sequence[float], prevalence: Tensor) -> None:
        super().__init__()
        self.linear = nn.Linear(width, len(weights))
        self.linear.bias.data = prevalence.clamp(1e-3, 1 - 1e-3).logit()
        self.register_buffer("weights", torch.tensor(weights))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        logits = self.linear(functional.dropout(features, 0.1, self.training))
        losses = functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
        return ((losses * labels.isfinite()).sum(0) / labels.isfinite().sum(0).clamp(min=1)) @ self.weights


class FindingsReadout(LabelReadout):
    """The same by itself, on features that are given."""

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:  # type: ignore[override]
        return {"loss": super().forward(batch["features"], batch["labels"])}


class StripReadouts(nn.Module):
    """Where the beats are, which differ in shape, what the atria do, and whether there is a heart at all."""

    def __init__(self, network: TwoTower) -> None:
        super().__init__()
        self.fill, self.tower = network.strip_leads, network.strip
        self.read, self.read_noise = network.read_rhythm, network.read_noise

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        signal, present = batch["signal"], present_leads(batch["signal"])
        filled = self.fill(signal, present)
        maps = self.tower.maps(filled.detach(), present)
        pooled = self.tower.pooled(maps[-1], recorded(signal))
        qrs, atrial, other_shape = self.tower.tracks(maps, signal.shape[2]).unbind(1)
        terms = {
            "qrs": 8 * _known_mean(functional.binary_cross_entropy_with_logits, qrs, batch["qrs"]),
            "other_shape": 8
            * _known_mean(functional.binary_cross_entropy_with_logits, other_shape, batch["other_shape"]),
            "atrial": 2 * _known_mean(_huber, atrial, batch["atrial"]),
            "measures": 2 * _known_mean(_huber, self.read(pooled), batch["measures"]),
            "noise": functional.binary_cross_entropy_with_logits(
                self.read_noise(pooled)[:, 0], batch["is_noise"]
            ),
            "leads": _known_mean(
                _huber, filled[:, : len(INDEPENDENT_ROWS), ::4] * 5, batch["leads"][..., ::4] * 5
            ),
        }
        return terms | {"loss": torch.stack(list(terms.values())).sum()}


class BeatReadouts(nn.Module):
    """The dominant beat's intervals and axes, and the height of each wave in every lead, shown or not."""

    def __init__(self, network: TwoTower, labels: LabelReadout | None) -> None:
        super().__init__()
        self.fill, self.tower, self.read, self.labels = (
            network.beat_leads,
            network.beat,
            network.read_beat,
            labels,
        )
        self.read_heights, self.read_landmarks = (
            nn.Linear(BeatTower.width, 12 * HEIGHTS),
            network.read_landmarks,
        )

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        present = present_leads(batch["signal"])
        filled = self.fill(batch["signal"], present)
        features = self.tower(filled.detach(), present, batch["log_rr"])
        terms = {
            "measures": 3 * _known_mean(_huber, self.read(features), batch["measures"]),
            "landmarks": _known_mean(_huber, self.read_landmarks(features), batch["landmarks"]),
            "heights": 1.5 * _known_mean(_huber, self.read_heights(features), batch["heights"]),
            "leads": _known_mean(_huber, filled[:, : len(INDEPENDENT_ROWS)] * 5, batch["leads"] * 5),
        }
        if self.labels:
            terms["labels"] = 1.8 * self.labels(features, batch["labels"])
        return terms | {"loss": torch.stack(list(terms.values())).sum()}


def _huber(guess: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.smooth_l1_loss(guess, target, reduction=reduction, beta=0.5)


def _known_mean(loss: Callable[..., Tensor], guess: Tensor, target: Tensor) -> Tensor:
    """The mean loss over the targets that are not NaN."""
    known = target.isfinite()
    return (loss(guess, target.nan_to_num(), reduction="none") * known).sum() / known.sum().clamp(min=1)
