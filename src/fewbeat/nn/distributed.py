"""Sums and negatives that span all processes. In a lone process these do nothing."""

from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist


def process_count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def process_index() -> int:
    return dist.get_rank() if process_count() > 1 else 0


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])


def summed(values: Tensor) -> Tensor:
    """The sum over all processes. Gradients flow back to each."""
    return _Sum.apply(values) if process_count() > 1 else values  # type: ignore[no-untyped-call]


def gathered(rows: Tensor) -> Tensor:
    """Every process's rows, in order. Each must bring equally many. Gradients flow back to each."""
    if process_count() == 1:
        return rows
    parts = [torch.zeros_like(rows)] * process_count()
    parts[process_index()] = rows
    return summed(torch.cat(parts))
