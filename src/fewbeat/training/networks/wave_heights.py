"""Reading each wave's height in each of the 12 leads off an averaged beat, given its landmarks."""

import numpy as np
import torch
from torch import Tensor, nn

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.encoder.windows import lay_out
from fewbeat.training.networks.beat_series import BEAT_LENGTH, BEFORE_QRS

# Each landmark's usual place and spread in samples: the network reads them out in these units.
LANDMARKS = {
    "p_peak": (BEFORE_QRS - 16, 4.0),
    "qrs_onset": (BEFORE_QRS - 4, 1.5),
    "qrs_offset": (BEFORE_QRS + 5, 1.5),
    "t_peak": (BEFORE_QRS + 26, 4.0),
}
# Samples from a landmark. The first instant is the baseline.
_INSTANTS = (
    *(("qrs_onset", after) for after in (-0.5, 1.5, 3.0, 4.5)),
    *(("qrs_offset", after) for after in (-2.0, 1.0, 6.0)),
    *(("t_peak", after) for after in (0.0, 4.0)),
    ("p_peak", 0.0),
)
# These are timed from the onset too, so that an odd end of the QRS complex shows wherever its offset is put.
_MORE_INSTANTS = (
    *(("p_peak", after) for after in (-6.0, -2.5, 2.5)),
    *(("qrs_onset", after) for after in (6.0, 8.0, 10.5, 14.0)),
    *(("t_peak", after) for after in (-5.0, 13.0)),
)
_EDGES = (("qrs_offset", 0.0), ("qrs_offset", 4.0), ("t_peak", 8.0))  # the QRS ends; ST-T begins and ends
MAIN_HEIGHTS = len(_INSTANTS) + 2  # for each lead
HEIGHTS = MAIN_HEIGHTS + len(_MORE_INSTANTS) + 5
# Every standard lead as a combination of the independent ones.
TWELVE_FROM_EIGHT = lay_out(np.eye(len(INDEPENDENT_LEADS), dtype=np.float32), INDEPENDENT_LEADS)[0, :-1]


class WaveHeights(nn.Module):
    """Heights are compressed, so that the sign and small values count."""

    twelve: Tensor
    to_instants: Tensor
    usual_instants: Tensor

    def __init__(self) -> None:
        super().__init__()
        instants = (*_INSTANTS, *_MORE_INSTANTS, *_EDGES)
        to_instants = [
            [spread if timed_from == landmark else 0.0 for timed_from, _ in instants]
            for landmark, (_, spread) in LANDMARKS.items()
        ]
        usual = [LANDMARKS[landmark][0] + after for landmark, after in instants]
        self.register_buffer("twelve", torch.tensor(TWELVE_FROM_EIGHT), persistent=False)
        self.register_buffer("to_instants", torch.tensor(to_instants), persistent=False)
        self.register_buffer("usual_instants", torch.tensor(usual), persistent=False)

    def forward(self, beat: Tensor, landmarks: Tensor) -> Tensor:
        """(batch, 8 independent leads, BEAT_LENGTH) and (batch, LANDMARKS) to (batch, 12, HEIGHTS)."""
        instants = (landmarks @ self.to_instants + self.usual_instants).clamp(0, BEAT_LENGTH - 1)
        # (batch, BEAT_LENGTH, instants): how long after each instant each sample lies.
        after = torch.arange(BEAT_LENGTH, device=beat.device)[:, None] - instants[:, None]
        interpolation = (1 - after[..., : -len(_EDGES)].abs()).relu()
        leads = self.twelve @ beat
        at_instants = leads @ interpolation
        baseline = at_instants[..., :1]
        heights = _compressed(at_instants[..., 1:] - baseline)
        levelled = leads - baseline
        qrs, qrs_balance = _extent(levelled, after[..., 0], after[..., -3])
        st_t, st_t_balance = _extent(levelled, after[..., -2], after[..., -1])
        parts = [
            heights[..., : len(_INSTANTS) - 1],
            torch.log(qrs[..., :2] + 0.1),
            qrs[..., 2:],
            heights[..., len(_INSTANTS) - 1 :],
            _compressed(st_t),
            qrs_balance,
            st_t_balance,
        ]
        return torch.cat(parts, dim=2)


def _extent(leads: Tensor, since_start: Tensor, since_end: Tensor) -> tuple[Tensor, Tensor]:
    """A wave's height, depth and span, and the share of its area by which it points up."""
    wave = leads * (since_start.clamp(0, 1) * (1 - since_end).clamp(0, 1))[:, None]
    high, low = wave.amax(2), -wave.amin(2)
    balance = wave.sum(2, keepdim=True) / (wave.abs().sum(2, keepdim=True) + 0.1)
    return torch.stack([high, low, high + low], dim=2), balance


def _compressed(millivolts: Tensor) -> Tensor:
    """The inverse hyperbolic sine, which tracing cannot export."""
    units = millivolts / 0.05
    return units.sign() * torch.log(units.abs() + (units.square() + 1).sqrt())
