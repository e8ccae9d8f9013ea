"""Random views of a batch (rows, leads, samples). An absent lead stays zero in all of them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.leads import INDEPENDENT_LEADS, LIMB_LEADS
from fewbeat.encoder.windows import CHANNELS
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import present_leads
from fewbeat.signal.vcg import FROM_VCG, TO_VCG

_INDEPENDENT = [CHANNELS.index(name) for name in INDEPENDENT_LEADS]
_SELECT = torch.eye(len(CHANNELS))[_INDEPENDENT]
# III, aVR, aVL and aVF follow from I and II.
_DERIVE = _SELECT.T.clone()
_DERIVE[[CHANNELS.index(name) for name in LIMB_LEADS], :2] = torch.tensor([*LIMB_LEADS.values()])
_TO_VCG = torch.from_numpy(TO_VCG).float() @ _SELECT
_FROM_VCG = _DERIVE @ torch.from_numpy(FROM_VCG).float()
_PSEUDO_INVERSE = _DERIVE @ torch.from_numpy(np.linalg.pinv(TO_VCG)).float()


@dataclass(frozen=True)
class VcgViews:
    """Turn and enlarge the heart's vector, then add noise (3KG, as Beat-SSL uses it).

    With K the Kors matrix, D the leads' vectors and A the change, a view is x + D(A − I)Kx. The paper's
    `literal` K⁺AKx also drops all that three dimensions cannot hold. A row without all eight
    independent leads has no VCG: each of its leads gets a gain of its own instead.

    Attributes:
        max_degrees: The largest turn about each axis.
        max_scale: The largest enlargement.
        noise_mv: The standard deviation of the white noise.
        literal: Go back to the leads by the pseudo-inverse, as the paper does.
    """

    max_degrees: float = 15.0
    max_scale: float = 1.2
    noise_mv: float = 0.05
    literal: bool = False

    def __call__(self, signal: Tensor, draws: Draws) -> Tensor:
        """(rows, 12 leads or CHANNELS, samples) to the same."""
        _, leads, samples = signal.shape
        present = present_leads(signal)[..., None]
        has_vcg = present[:, _INDEPENDENT].all(dim=1, keepdim=True)
        turned = self._turning(draws)[:, :leads, :leads]
        gains = torch.eye(leads) * draws.uniform(1 / self.max_scale, self.max_scale, leads, 1)
        mix = torch.where(has_vcg, turned.to(signal), gains.to(signal))
        noise = draws.noise(leads, samples).to(signal).mul_(self.noise_mv * present)
        return noise.baddbmm_(mix * present, signal)

    def _turning(self, draws: Draws) -> Tensor:
        """(rows, CHANNELS, CHANNELS): the mix of the leads that turns and enlarges each row's VCG."""
        angles = draws.uniform(-1, 1, 3) * math.radians(self.max_degrees)
        change = rotations(angles) * draws.uniform(1, self.max_scale, 1, 1)
        if self.literal:
            return _PSEUDO_INVERSE @ change @ _TO_VCG
        return torch.eye(len(CHANNELS)) + _FROM_VCG @ (change - torch.eye(3)) @ _TO_VCG


DEFAULT_VIEWS = VcgViews()


def crop_starts(lengths: Ints, samples: int, shares: Floats) -> Ints:
    """Where crops of `samples` start that lie `shares` (0 to 1) of the way through rows of these lengths."""
    places = np.maximum(lengths - samples, 0) + 1
    return np.asarray(places * shares, np.int64)


def random_crops(signal: Tensor, samples: int, lengths: Ints, draws: Draws) -> tuple[Tensor, Ints]:
    """A crop from within the first `lengths` samples of each row, and where it starts."""
    starts = crop_starts(lengths, samples, draws.shares())
    crops = [row[:, start : start + samples] for row, start in zip(signal, starts.tolist(), strict=True)]
    return torch.stack(crops), starts


def two_views(
    signal: Tensor, samples: int, lengths: Ints, augment: VcgViews, draws: Draws
) -> tuple[Tensor, Ints]:
    """Two augmented crops of each row, (rows, 2, leads, samples), and where they start, (rows, 2)."""
    crops, starts = zip(*(random_crops(signal, samples, lengths, draws) for _ in range(2)), strict=True)
    views = [augment(crop, draws) for crop in crops]
    return torch.stack(views, dim=1), np.stack(starts, axis=1)


def rotations(angles: Tensor) -> Tensor:
    """(rows, 3) in radians about X, Y and Z, in that order, to (rows, 3, 3)."""
    total = torch.eye(3).expand(len(angles), 3, 3)
    for axis, (first, second) in enumerate([(1, 2), (2, 0), (0, 1)]):
        turn = torch.eye(3).repeat(len(angles), 1, 1)
        turn[:, first, first] = turn[:, second, second] = angles[:, axis].cos()
        turn[:, second, first] = angles[:, axis].sin()
        turn[:, first, second] = -angles[:, axis].sin()
        total = turn @ total
    return total


def patch_mask(draws: Draws, samples: int, patch: int, hidden: float) -> Tensor:
    """(rows, 1, samples): 0 in a share `hidden` of each row's patches of `patch` samples, 1 elsewhere."""
    count = math.ceil(samples / patch)
    rank = draws.shares(count).argsort(axis=1)
    kept = torch.from_numpy(rank >= round(hidden * count)).float()
    return kept.repeat_interleave(patch, dim=1)[:, None, :samples]
