"""Putting a group of features on a common scale."""

import torch
from torch import Tensor, nn


class Whitening(nn.Module):
    """Centre a group and scale it to a mean length of `weight`.

    With `components`, its leading principal components are kept and partly whitened. Without, each
    feature keeps its meaning and is only standardised.
    """

    mean: Tensor
    projection: Tensor

    def __init__(self, width: int, weight: float, components: int | None = None) -> None:
        super().__init__()
        self.weight, self.rotates, self.is_fitted = weight, components is not None, False
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("projection", torch.zeros(width, components or width))
        self.register_load_state_dict_post_hook(_note_if_fitted)

    def fit(self, features: Tensor) -> None:
        self.mean.copy_(features.mean(0))
        centred = (features - self.mean).double()
        if self.rotates:
            variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
            kept = slice(-self.projection.shape[1], None)
            projection = axes[:, kept] / (variances[kept].clamp(min=0) + 1e-6) ** 0.25
        else:
            projection = torch.diag(1 / (centred.square().mean(0).sqrt() + 1e-3))
        self.projection.copy_(projection / ((centred @ projection).square().sum(1).mean().sqrt() + 1e-6))
        self.is_fitted = True

    def forward(self, features: Tensor) -> Tensor:
        return self.weight * (features - self.mean) @ self.projection


def _note_if_fitted(module: Whitening, _: object) -> None:
    module.is_fitted = bool(module.projection.any())
