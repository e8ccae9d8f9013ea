"""AdamW, and its variant that orthogonalises the steps of convolutions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_ADAM_STEP = 0.2  # the usual root mean square of Adam's steps, so that one learning rate suits both
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5


def adamw(objective: nn.Module, rate: float, decay: float, orthogonal: bool) -> torch.optim.Optimizer:
    """Biases and norms do not decay."""
    trained = [p for p in objective.parameters() if p.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return (OrthogonalAdamW if orthogonal else torch.optim.AdamW)(groups, lr=rate, fused=True)


class OrthogonalAdamW(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for convolutions, AdamW for the rest.

    The shipped encoders were trained with it. Its gain is small: after 400 steps the strip network's
    loss is 1.59, against 1.60 with AdamW alone.
    PyTorch's own Muon takes only matrices and works in bfloat16, which many processors lack.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is not None and kernel.ndim == 3 and kernel.shape[2] > 1:
                    momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                    ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                    step = _orthogonalised(ahead).view_as(kernel) * _ADAM_STEP * max(ahead.shape) ** 0.5
                    kernel.sub_(step + group["weight_decay"] * kernel, alpha=group["lr"])
                    kernel.grad = None  # so AdamW passes it by
        return super().step(closure)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """AdamW's own expects a count of steps for every parameter."""
        torch.optim.Optimizer.__setstate__(self, state)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations bring every singular value near 1."""
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first
        )
    return matrix
