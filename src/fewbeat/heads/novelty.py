"""Refusing a record that is unlike every example, whatever else speaks for it."""

from dataclasses import dataclass, replace

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances

_MOST_EXAMPLES = 300
_SPREAD, _SPREAD_WEIGHT = 0.25, 4  # prior for the spread of the log of squared distances, in examples
_SPREADS_AWAY, _BEYOND_USUAL = 2.5, 1.5
_SHARPNESS = 2.5  # log-odds for each spread
_WITHIN = 3.0  # times as sharp within the limit, so that an ordinary record's scores are left alone


@dataclass(frozen=True)
class Novelty:
    examples: Floats
    limit: float  # the log of a squared distance
    spread: float

    def log_odds(self, embeddings: Floats) -> Floats:
        """The most that a record may have for any class, given how far its nearest example is."""
        most = _SHARPNESS * (self.limit - self._distances(embeddings)) / self.spread
        sharpened: Floats = np.maximum(most, _WITHIN * most)
        return sharpened

    def admitting(self, found: Floats) -> "Novelty":
        """Examples can lie close together by chance. What was `found` in the folder is not new either."""
        if not len(found):
            return self
        usual = float(np.quantile(self._distances(found), 0.9))
        return replace(self, limit=max(self.limit, usual + _BEYOND_USUAL * self.spread))

    def _distances(self, embeddings: Floats) -> Floats:
        embeddings = embeddings[:, : self.examples.shape[1]]  # any further columns are a focus
        nearest = by_blocks(lambda block: squared_distances(block, self.examples).min(axis=1), embeddings)
        logs: Floats = np.log(nearest + 1e-12)
        return logs


def fit_novelty(examples: Floats, groups: Ints) -> Novelty:
    """The limit follows from how far each example is from the nearest of another patient."""
    kept = evenly(len(examples), _MOST_EXAMPLES)
    examples, groups = examples[kept], groups[kept]
    distances = squared_distances(examples.astype(np.float64), examples.astype(np.float64))
    apart = np.where(groups[:, None] == groups, np.inf, distances).min(axis=1)
    apart = np.log(apart[np.isfinite(apart) & (apart > 1e-9)])
    if not len(apart):  # one patient shows nothing of how a class varies: allow the distance to the origin
        return Novelty(examples, float(np.log(np.square(examples).sum(axis=1).mean() + 1e-12)), _SPREAD)
    variance = (len(apart) * apart.var() + _SPREAD_WEIGHT * _SPREAD**2) / (len(apart) + _SPREAD_WEIGHT)
    spread = float(np.sqrt(variance))
    return Novelty(examples, float(apart.mean()) + _SPREADS_AWAY * spread, spread)
