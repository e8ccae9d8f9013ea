"""The odds of a model with format version 2. Nothing fits them any more, but such models still predict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import among_rivals
from fewbeat.heads.kernel import KernelMap, squared_distances

_SUREST = 40.0
_RENAMED = {
    "scorer.nearness.": "released.",
    "scorer.": "released.",
    "weighing.": "released.",
    "bar": "threshold",
}


@dataclass(frozen=True)
class ReleasedOdds:
    against: KernelMap
    grown: KernelMap
    rivals: Bools
    means: Floats
    centre: Floats
    scale: Floats
    slopes: Floats  # (classes, curves, scores)
    offsets: Floats
    shares: Floats
    among: KernelMap | None = None

    def __call__(self, embeddings: Floats) -> Floats:
        """Log-odds, by a weighted mean of logistic curves in several scores."""
        embeddings = embeddings.astype(np.float64)
        against = self.against(embeddings)
        among = (
            np.log(among_rivals(self.among(embeddings), self.rivals))
            if self.among
            else np.zeros_like(against)
        )
        near = self.scale * (self.centre - np.log(squared_distances(embeddings, self.means) + 1e-9)).clip(
            max=3
        )
        grown = np.arcsinh(3 * self.grown(embeddings)).reshape(*against.shape, self.slopes.shape[2] - 3)
        logits = (
            np.einsum("rcs,cks->rck", np.dstack([against, among, near, grown]), self.slopes) + self.offsets
        )
        logits /= np.sqrt(1 + (logits / _SUREST) ** 2)
        yes, no = ((self.shares / (1 + np.exp(side))).sum(axis=2) for side in (-logits, logits))
        log_odds: Floats = np.log(yes / no)
        return log_odds


def from_version_2(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A classifier's tensors under today's names."""

    def renamed(name: str) -> str:
        return next((new + name[len(old) :] for old, new in _RENAMED.items() if name.startswith(old)), name)

    return {renamed(name): tensor for name, tensor in tensors.items()}
