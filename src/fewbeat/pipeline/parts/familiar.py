"""What a folder of a few long recordings has shown a head, and which records lie beyond it.

Such a head knows how those hearts vary, but not how hearts differ. Its scores of an unlike one are arbitrary.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.fitting import FEWEST_IN_FOLDER
from fewbeat.heads.kernel import by_blocks
from fewbeat.pipeline.dataset import Dataset


@dataclass(frozen=True)
class Familiar:
    centre: Floats  # (features,)
    precision: Floats  # (features,): 1 over the variance in the folder
    reach: float  # the distance of the folder's farthest window

    @classmethod
    def of(cls, dataset: Dataset, sample: Floats) -> Self | None:
        """From a sample of the windows' embeddings. None for many patients, or for no long recording."""
        windows = dataset.require_windows()
        if not windows.is_tracked.any() or len(np.unique(dataset.patients)) >= FEWEST_IN_FOLDER:
            return None
        variances = sample.var(axis=0)
        unbounded = cls(sample.mean(axis=0), 1 / (variances + 0.01 * variances.mean() + 1e-12), np.inf)
        reach = unbounded.distances(windows.embedded(np.flatnonzero(windows.usable))).max()
        return cls(unbounded.centre, unbounded.precision, float(reach))

    def distances(self, embeddings: Floats) -> Floats:
        """The mean square of each embedding's z-scores."""
        weights = self.precision / len(self.precision)
        return by_blocks(lambda block: np.square(block - self.centre) @ weights, embeddings)

    def strangers(self, dataset: Dataset) -> Ints:
        """The rows of the records whose typical window is farther off than any in the folder was."""
        windows = dataset.require_windows()
        usable = np.flatnonzero(windows.usable)
        if not len(usable):
            return usable
        # The margin is for rounding, so that the farthest window is not beyond itself.
        is_beyond = self.distances(windows.embedded(usable)) > 1.001 * self.reach
        owners = windows.owner[usable]
        return np.flatnonzero(np.bincount(owners, is_beyond) > np.bincount(owners) / 2)
