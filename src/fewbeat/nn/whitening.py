"""Putting a group of features on a common scale."""

import torch
from torch import Tensor, nn


class Whitening(nn.Module):
    """Standardise a group of features, and scale it to a mean length of `weight`.

    With `components`, its leading principal components are kept, each divided by its variance to
    `power`. With `tails`, how far each feature lies beyond its normal range counts as well, since
    that is what most findings are.
    """

    mean: Tensor
    scale: Tensor
    projection: Tensor
    shift: Tensor

    def __init__(
        self,
        width: int,
        weight: float,
        components: int | None = None,
        power: float = 0.25,
        tails: bool = False,
    ) -> None:
        super().__init__()
        self.weight, self.components, self.power, self.tails = weight, components, power, tails
        expanded, self.is_fitted = width * (3 if tails else 1), False
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("projection", torch.zeros(expanded, components or expanded))
        self.register_buffer("shift", torch.zeros(components or expanded))
        self.register_load_state_dict_post_hook(_note_if_fitted)  # type: ignore[no-untyped-call]

    def fit(self, features: Tensor) -> None:
        spread = features.std(0, correction=0)
        self.mean.copy_(features.mean(0))
        self.scale.copy_(spread + 0.02 * spread.median() + 1e-6)  # a nearly dead feature stays small
        expanded = self._expanded(features).double()
        centred = expanded - expanded.mean(0)
        spread = centred.square().mean(0).sqrt().clamp(min=0.2)
        projection = torch.diag(1 / spread)
        if self.components:
            projection = projection @ _principal_axes(centred / spread, self.components, self.power)
        projection /= (centred @ projection).square().sum(1).mean().sqrt() + 1e-6
        self.projection.copy_(projection)
        self.shift.copy_(expanded.mean(0) @ projection)
        self.is_fitted = True

    def forward(self, features: Tensor) -> Tensor:
        whitened = self._expanded(features) @ self.projection - self.shift
        # Direction counts for more than length, or a few extreme records would top every ranking.
        length = whitened.square().sum(1, keepdim=True) + 0.1
        evened: Tensor = self.weight * whitened / length ** (0.5 if self.components else 0.25)
        return evened

    def _expanded(self, features: Tensor) -> Tensor:
        standard = (features - self.mean) / self.scale
        return (
            torch.cat([standard, (standard - 1).relu(), (-standard - 1).relu()], 1)
            if self.tails
            else standard
        )


def _principal_axes(centred: Tensor, count: int, power: float) -> Tensor:
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    # Mixing the components keeps all distances, and leaves a later scaler nothing to inflate.
    mixing = torch.linalg.qr(torch.randn(count, count, generator=torch.Generator().manual_seed(0))).Q
    scaled: Tensor = axes[:, -count:] / (variances[-count:].clamp(min=0) + 1e-3) ** power @ mixing.to(axes)
    return scaled


def _note_if_fitted(module: Whitening, _: object) -> None:
    module.is_fitted = bool(module.projection.any())
