"""The random numbers of one batch, the same whatever the number of processes."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.nn.distributed import process_count, process_index

_NOISE_BANK = 1 << 21


class Draws:
    """Draws for a whole batch and hands out this process's rows, so that it loads and augments only those.

    `shared` serves for choices that hold for the whole batch.
    """

    def __init__(self, rng: np.random.Generator, batch_size: int) -> None:
        rows = math.ceil(batch_size / process_count())
        self.shared = rng
        self._size = rows * process_count()
        self._rows = slice(rows * process_index(), rows * (process_index() + 1))

    @classmethod
    def from_torch(cls, rows: int) -> "Draws":
        """For this process's `rows`, from PyTorch's generator, so that `torch.manual_seed` repeats them."""
        seed = int(torch.randint(2**62, (), device="cpu"))
        return cls(np.random.default_rng(seed), rows * process_count())

    def choose(self, count: int) -> Ints:
        """Positions below `count`, all different if there are enough."""
        return self.shared.choice(count, self._size, replace=count < self._size)[self._rows]

    def shares(self, *shape: int) -> Floats:
        """(rows, *shape), uniform from 0 to 1."""
        return self.shared.random((self._size, *shape))[self._rows]

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.from_numpy(low + (high - low) * self.shares(*shape)).float()

    def noise(self, channels: int, samples: int) -> Tensor:
        """(rows, channels, samples) of unit white noise, cut from a bank, which is faster than drawing it."""
        stretches = _noise_bank().unfold(0, samples, 1)
        starts = torch.from_numpy((self.shares(channels) * len(stretches)).astype(np.int64))
        return stretches.index_select(0, starts.flatten()).view(*starts.shape, samples)


@cache
def _noise_bank() -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal(_NOISE_BANK, np.float32))
