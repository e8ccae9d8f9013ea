"""The generalised NT-Xent loss and its targets (Beat-SSL, arXiv 2601.16147)."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Targets: TypeAlias = Literal["hard", "soft_1", "soft_2", "hard_soft"]

TEMPERATURE = 0.1
NEIGHBOURS = 3
# The paper's cosines stay near 1, as those of uncentred features do. This constant feature has that effect.
OFFSET = 3.4
_EXCLUDED = -1e9


def nt_xent(
    projections: Tensor, weights: Tensor, valid: Tensor | None = None, temperature: float = TEMPERATURE
) -> Tensor:
    """The generalised NT-Xent loss: the mean over i of −Σₖ wᵢₖ log softmaxₖ(cos(zᵢ, zₖ) / τ), for k ≠ i.

    Args:
        projections: z, (n, features).
        weights: w, (n, n). Each row is scaled to sum to 1, so that the loss does not grow with the
            batch. Rows without any weight serve only as negatives.
        valid: (n,). Rows that are not valid take no part.
        temperature: τ.
    """
    others = ~torch.eye(len(projections), dtype=torch.bool, device=projections.device)
    if valid is not None:
        others = others & valid & valid[:, None]
    unit = functional.normalize(projections.float(), dim=1)
    logits = (unit @ unit.T).float() / temperature  # also under autocast, whose range is too small
    log_shares = logits.masked_fill(~others, _EXCLUDED).log_softmax(dim=1)
    weights = weights * others
    totals = weights.sum(dim=1, keepdim=True)
    targets = weights / totals.clamp(min=1e-30)
    anchors = (totals > 0).sum().clamp(min=1)
    return -(targets * log_shares).sum() / anchors


def hard_targets(labels: Tensor) -> Tensor:
    """1 for rows with the same label."""
    return (labels == labels[:, None]).float()


def soft_1_targets(features: Tensor, exponent: float) -> Tensor:
    """The cosine of unit feature vectors, each with a constant feature added, to a power."""
    cosines = (features @ features.T + OFFSET**2) / (1 + OFFSET**2)
    return cosines**exponent


def soft_2_targets(features: Tensor, neighbours: int = NEIGHBOURS) -> Tensor:
    """1, 2/3 and 1/3 for each row's three nearest other rows by Euclidean distance."""
    distances = torch.cdist(features, features).fill_diagonal_(torch.inf)
    nearest = distances.argsort(dim=1, stable=True)[:, : min(neighbours, len(features) - 1)]
    weights = 1 - torch.arange(nearest.shape[1], device=features.device) / neighbours
    return torch.zeros_like(distances).scatter(1, nearest, weights.expand_as(nearest))


def for_two_views(weights: Tensor) -> Tensor:
    """Targets (n, n) between windows as (2n, 2n) between their views, where a view's twin has weight 1."""
    return weights.clone().fill_diagonal_(1).repeat_interleave(2, dim=0).repeat_interleave(2, dim=1)


def twin_contrast(projections: Tensor) -> Tensor:
    """The plain NT-Xent of (rows, 2, features): a view's one positive is its twin."""
    twins = for_two_views(projections.new_zeros(len(projections), len(projections)))
    return nt_xent(projections.flatten(0, 1), twins)
