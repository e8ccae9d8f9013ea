"""Views of a batch (rows, CHANNELS, samples). An absent lead stays zero in all of them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewbeat.core.leads import INDEPENDENT_LEADS, LIMB_LEADS
from fewbeat.encoder.windows import CHANNELS
from fewbeat.nn.layers import present_leads
from fewbeat.signal.vcg import FROM_VCG, TO_VCG
from fewbeat.training.loop.draws import Draws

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
    """

    max_degrees: float = 15.0
    max_scale: float = 1.2
    noise_mv: float = 0.05
    literal: bool = False

    def __call__(self, signal: Tensor, draws: Draws) -> Tensor:
        present, identity = present_leads(signal), torch.eye(len(CHANNELS))
        angles = draws.uniform(-1, 1, 3) * math.radians(self.max_degrees)
        change = rotations(angles) * draws.uniform(1, self.max_scale, 1, 1)
        if self.literal:
            mix = _PSEUDO_INVERSE @ change @ _TO_VCG
        else:
            mix = identity + _FROM_VCG @ (change - torch.eye(3)) @ _TO_VCG
        gains = identity * draws.uniform(1 / self.max_scale, self.max_scale, len(CHANNELS), 1)
        mix = torch.where(present[:, _INDEPENDENT].all(dim=1)[:, None, None], mix, gains)
        noise = draws.noise(*signal.shape[1:]).mul_(self.noise_mv * present[..., None])
        return noise.baddbmm_(mix * present[..., None], signal)


PAPER_VIEWS = VcgViews()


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
    count = -(-samples // patch)
    rank = draws.shares(count).argsort(axis=1)
    kept = torch.from_numpy(rank >= round(hidden * count)).float()
    return kept.repeat_interleave(patch, dim=1)[:, None, :samples]
