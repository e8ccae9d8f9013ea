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
HEIGHTS = 12 * (len(_INSTANTS) + 2)
# Every standard lead as a combination of the independent ones.
TWELVE_FROM_EIGHT = lay_out(np.eye(len(INDEPENDENT_LEADS), dtype=np.float32), INDEPENDENT_LEADS)[0, :-1]


class WaveHeights(nn.Module):
    """Heights are compressed, so that the sign and small values count."""

    twelve: Tensor
    to_instants: Tensor
    usual_instants: Tensor

    def __init__(self) -> None:
        super().__init__()
        instants = (*_INSTANTS, ("qrs_offset", 0.0))
        spreads = [[spread * (name == own) for own, _ in instants] for name, (_, spread) in LANDMARKS.items()]
        usual = [LANDMARKS[name][0] + after for name, after in instants]
        for name, values in {
            "twelve": TWELVE_FROM_EIGHT,
            "to_instants": spreads,
            "usual_instants": usual,
        }.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, beat: Tensor, landmarks: Tensor) -> Tensor:
        """(batch, 8 independent leads, BEAT_LENGTH) and (batch, LANDMARKS) to (batch, HEIGHTS)."""
        instants = (landmarks @ self.to_instants + self.usual_instants).clamp(0, BEAT_LENGTH - 1)
        after = torch.arange(BEAT_LENGTH, device=beat.device)[:, None] - instants[:, None]
        leads = self.twelve @ beat
        at = leads @ (1 - after[..., :-1].abs()).relu()
        baseline = at[..., :1]
        within_qrs = after[..., 0].clamp(0, 1) * (1 - after[..., -1]).clamp(0, 1)
        qrs = (leads - baseline) * within_qrs[:, None]
        high, low = qrs.amax(2, keepdim=True), -qrs.amin(2, keepdim=True)
        heights = (at[..., 1:] - baseline) / 0.05
        compressed = heights.sign() * torch.log(heights.abs() + (heights.square() + 1).sqrt())
        return torch.cat(
            [compressed, torch.log(high + 0.1), torch.log(low + 0.1), high + low], dim=2
        ).flatten(1)
