"""Peaks, runs and neighbourhoods in arrays, without importing scipy.signal (which takes a second)."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each run of True starts, and the index after its end."""
    padded = np.zeros(len(mask) + 2, bool)  # several times as fast as np.diff with its own padding
    padded[1:-1] = mask
    [edges] = (padded[1:] != padded[:-1]).nonzero()
    return edges[::2], edges[1::2]


def around(values: Floats, centres: Ints, before: int, after: int) -> Floats:
    """The neighbours of each centre, (centres, before + 1 + after). The ends repeat."""
    return values.take(centres[:, None] + np.arange(-before, after + 1), mode="clip")


def local_maxima(values: Floats, height: float, spacing: int) -> Ints:
    """The samples above `height` that are the first highest within `spacing` samples either way."""
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    tops = np.flatnonzero((values > height) & (values > padded[:-2]) & (values >= padded[2:]))
    highest: Ints = tops[around(padded, tops + 1, spacing, spacing).argmax(axis=1) == spacing]
    return highest


def between_samples(values: Floats, peaks: Ints) -> Floats:
    """The vertex of the parabola through each peak or trough and its two neighbours."""
    left, top, right = around(values, peaks, 1, 1).T
    bend = left - 2 * top + right
    shift: Floats = np.divide(left - right, 2 * bend, out=np.zeros_like(bend), where=bend != 0)
    vertices: Floats = peaks + shift.clip(-0.5, 0.5)
    return vertices


def moving_sum(values: Floats, reach: int) -> Floats:
    """The sum within `reach` samples either way, along the last axis."""
    padded = np.zeros((*values.shape[:-1], values.shape[-1] + 2 * reach + 1))
    padded[..., reach + 1 : padded.shape[-1] - reach] = values
    total = padded.cumsum(axis=-1)
    sums: Floats = (total[..., 2 * reach + 1 :] - total[..., : -2 * reach - 1]).astype(values.dtype)
    return sums


def moving_max(values: Floats, reach: int) -> Floats:
    """The largest value within `reach` samples either way."""
    padded = np.concatenate([np.full(reach, values[0]), values, np.full(reach, values[-1])])
    top: Floats = np.lib.stride_tricks.sliding_window_view(padded, len(values)).max(axis=0)
    return top


def sum_within(positions: Floats | Ints, values: Floats, centres: Floats | Ints, reach: float) -> Floats:
    """The sum of the values whose positions, which are in order, lie within `reach` of each centre."""
    total = np.append(0, np.cumsum(values, dtype=float))
    first, last = np.searchsorted(positions, np.add.outer((-reach, reach), centres))
    sums: Floats = total[last] - total[first]
    return sums
