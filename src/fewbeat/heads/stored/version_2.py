"""The odds of a version 2 model that searched a folder."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.kernel import KernelMap, squared_distances

_SUREST = 40.0
_RENAMED = {
    "scorer.nearness.": "released.",
    "scorer.": "released.",
    "weighing.": "released.",
    "bar": "threshold",
}


@dataclass(frozen=True)
class Curves:
    """A weighted mean of logistic curves in several scores."""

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

    def log_odds(self, embeddings: Floats) -> Floats:
        scores = self._scores(embeddings.astype(np.float64))
        logits = np.einsum("rcs,cks->rck", scores, self.slopes) + self.offsets
        logits /= np.sqrt(1 + (logits / _SUREST) ** 2)
        yes = (self.shares / (1 + np.exp(-logits))).sum(axis=2)
        no = (self.shares / (1 + np.exp(logits))).sum(axis=2)
        log_odds: Floats = np.log(yes / no)
        return log_odds

    def _scores(self, embeddings: Floats) -> Floats:
        """(units, classes, scores)."""
        against = self.against(embeddings)
        among = np.zeros_like(against)
        if self.among:
            among = np.log(among_rivals(self.among(embeddings), self.rivals))
        log_distances = np.log(squared_distances(embeddings, self.means) + 1e-9)
        near = self.scale * (self.centre - log_distances).clip(max=3)
        grown = np.arcsinh(3 * self.grown(embeddings)).reshape(*against.shape, self.slopes.shape[2] - 3)
        return np.dstack([against, among, near, grown])


def among_rivals(logits: Floats, rivals: Bools) -> Floats:
    """The probability of each column of `rivals` among itself and the classes that it marks."""
    odds = np.exp((logits - logits.max(axis=-1, keepdims=True)).clip(min=-50))
    probabilities: Floats = odds[:, : rivals.shape[1]] / (odds @ rivals)
    return probabilities


def as_version_3(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The tensors under the names that version 3 gave them."""

    def renamed(name: str) -> str:
        for old, new in _RENAMED.items():
            if name.startswith(old):
                return new + name.removeprefix(old)
        return name

    return {renamed(name): tensor for name, tensor in tensors.items()}
