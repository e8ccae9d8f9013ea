"""From the evidence about a class to its odds, by a small shipped network.

Five examples cannot fix a threshold or a slope. The network supplies what thousands of other
searches showed, from rare classes to classes that are the whole folder. The arithmetic takes NumPy
arrays or, in training, PyTorch tensors.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from safetensors.numpy import load_file

from fewbeat.core.card import SHIPPED

LAYERS_FILE = "layers.safetensors"
READINGS = 3
_SUREST = 40.0  # log-odds; beyond, float32 would overflow


@dataclass(frozen=True)
class OddsCurves:
    """A class's chance is the mean over a few readings of the evidence, each a logistic curve in its scores.

    Where the readings differ, as on whether the class is a small cluster or a large one, it stays unsure.
    """

    slopes: Any  # (..., classes, READINGS, scores), all positive
    offsets: Any  # (..., classes, READINGS)
    shares: Any  # (..., classes, READINGS): how far each is believed

    def odds(self, scores: Any) -> Any:
        """(..., records, classes, scores) to (..., records, classes)."""
        log_odds = scores.swapaxes(-2, -3) @ self.slopes.swapaxes(-1, -2) + self.offsets[..., None, :]
        odds = math.e ** (log_odds / (1 + (log_odds / _SUREST) ** 2) ** 0.5)
        against = self.shares[..., None, :] / (1 + odds)
        return ((against * odds).sum(-1) / against.sum(-1)).swapaxes(-1, -2)


@cache
def shipped_layers() -> dict[str, Any]:
    return load_file(SHIPPED / "head" / LAYERS_FILE)


def weigh(figures: Any, layers: Mapping[str, Any]) -> tuple[OddsCurves, Any]:
    """From (..., classes, figures). With it the coverage, which is large if the classes fill the folder."""
    own = _ramp(figures @ layers["own"] + layers["own_bias"])
    together = own.mean(-2)[..., None, :]
    hidden = _ramp(own @ layers["each"] + together @ layers["together"] + layers["hidden_bias"])
    out = hidden @ layers["out"] + figures @ layers["direct"] + layers["out_bias"]
    readings = out[..., 1:].reshape(*out.shape[:-1], READINGS, -1)
    slopes = 0.5 * _ramp(readings[..., 2:])
    offsets = -(0.5 + slopes[..., 0]) * readings[..., 0] - 2
    return OddsCurves(slopes, offsets, _ramp(readings[..., 1]) ** 2), _ramp(out[..., 0].mean(-1))


def _ramp(values: Any) -> Any:
    """A smooth max(0, values)."""
    return (values + (values**2 + 1) ** 0.5) / 2
