"""From the evidence about a class to the scale of its log-odds, by a small shipped network.

Five examples cannot fix a threshold or a slope. The network supplies what thousands of other
searches showed, from rare classes to classes that are the whole folder.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from safetensors.numpy import load_file

from fewbeat.card import SHIPPED

LAYERS_FILE = "layers.safetensors"


class Weighing(NamedTuple):
    """A class's log-odds are slope × against + rivalry × among + closeness × near + offset."""

    slope: Any
    rivalry: Any
    closeness: Any
    offset: Any
    coverage: Any  # added to the log-odds of any class at all: large when the classes fill the folder

    def log_odds(self, against: Any, among: Any, near: Any) -> Any:
        """Of (..., records, classes) scores."""
        slope, rivalry, closeness, offset = (each[..., None, :] for each in self[:4])
        return slope * against + rivalry * among + closeness * near + offset


@cache
def shipped_layers() -> dict[str, Any]:
    return load_file(SHIPPED / "head" / LAYERS_FILE)


def weigh(figures: Any, layers: Mapping[str, Any]) -> Weighing:
    """(..., classes, figures) as NumPy arrays or, in training, as PyTorch tensors."""
    own = _ramp(figures @ layers["own"] + layers["own_bias"])
    together = own.mean(-2)[..., None, :]
    hidden = _ramp(own @ layers["each"] + together @ layers["together"] + layers["hidden_bias"])
    out = hidden @ layers["out"] + figures @ layers["direct"] + layers["out_bias"]
    slope, closeness, shared = 0.1 + _ramp(out[..., 0]), _ramp(out[..., 4]), _ramp(out.mean(-2))
    return Weighing(
        slope, shared[..., 1:2], closeness, -(slope + closeness) * out[..., 2] - 2, shared[..., 3]
    )


def _ramp(values: Any) -> Any:
    """A smooth max(0, values)."""
    return (values + (values**2 + 1) ** 0.5) / 2
