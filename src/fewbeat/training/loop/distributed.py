"""What makes several processes compute the loss of one: shared negatives and batch statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch import distributed as dist


def launched() -> PartialState:
    """Join the launcher's other processes, if any. Accelerate joins those on CPUs only when told to."""
    return PartialState(cpu=not torch.accelerator.is_available())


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
    own = process_index()
    return summed(torch.cat([rows if i == own else torch.zeros_like(rows) for i in range(process_count())]))


@contextmanager
def shared_batch_statistics(model: nn.Module) -> Iterator[None]:
    """Make batch normalisation span all processes. PyTorch's SyncBatchNorm does so only on GPUs."""
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
    if process_count() == 1:
        norms = []
    for norm in norms:
        vars(norm)["forward"] = partial(_normalise_across_processes, norm)
    try:
        yield
    finally:
        for norm in norms:
            del vars(norm)["forward"]


def _normalise_across_processes(norm: nn.BatchNorm1d | nn.BatchNorm2d, values: Tensor) -> Tensor:
    if not norm.training:
        return type(norm).forward(norm, values)
    axes = [0, *range(2, values.ndim)]
    mean = summed(values.mean(axes, keepdim=True)) / process_count()
    variance = summed((values - mean).square().mean(axes, keepdim=True)) / process_count()
    if norm.running_mean is not None and norm.running_var is not None and norm.momentum:
        count = process_count() * values.numel() / norm.num_features
        norm.running_mean.lerp_(mean.detach().flatten(), norm.momentum)
        norm.running_var.lerp_(variance.detach().flatten() * count / (count - 1), norm.momentum)
    standard = (values - mean) * (variance + norm.eps).rsqrt()
    return standard * norm.weight.view_as(mean) + norm.bias.view_as(mean) if norm.affine else standard
