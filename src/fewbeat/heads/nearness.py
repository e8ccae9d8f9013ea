"""How near a record is to the mean of each class. It tells a common class from the rest of a folder."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.closed import ALONE
from fewbeat.heads.kernel import by_blocks, squared_distances


@dataclass(frozen=True)
class Nearness:
    means: Floats  # (classes, features)
    centre: Floats  # of the logs of squared distances
    scale: Floats

    def __call__(self, embeddings: Floats) -> Floats:
        return self.of(by_blocks(lambda block: squared_distances(block, self.means), embeddings))

    def of(self, distances: Floats) -> Floats:
        """Capped, since an example's own distance can be nothing."""
        nearness: Floats = self.scale * (self.centre - np.log(distances + 1e-9)).clip(max=3)
        return nearness


def fit_nearness(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> tuple[Nearness, Floats]:
    """Nearness in standard deviations of the folder, and each example's with its patient left out."""
    means = members.T @ examples / members.sum(axis=0)[:, None]
    logs = np.log(squared_distances(folder, means) + 1e-9)
    nearness = Nearness(means, logs.mean(axis=0), 1 / (logs.std(axis=0) + 0.02))
    distances = squared_distances(examples, means)
    for column, own in enumerate(members.T):
        others = groups[own, None] != groups[own]
        if others.any():
            counts = others.sum(axis=1)
            apart = np.square(examples[own] - others @ examples[own] / counts[:, None]).sum(axis=1)
            # A mean of fewer examples is further from everything.
            distances[own, column] = apart * (1 + 1 / own.sum()) / (1 + 1 / counts)
        else:
            distances[own, column] = ALONE * np.exp(nearness.centre[column])
    return nearness, nearness.of(distances)
