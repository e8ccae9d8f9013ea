"""Joining several processes, and sharing their batch statistics so that they compute the loss of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from accelerate import PartialState
from torch import Tensor, nn

from fewbeat.nn.distributed import process_count, summed


def launched() -> PartialState:
    """Join the launcher's other processes, if any. Accelerate joins those on CPUs only when told to."""
    return PartialState(cpu=not torch.accelerator.is_available())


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
