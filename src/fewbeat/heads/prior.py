"""The first guess of where a class ends, from how its score is spread over the folder."""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.settings import Settings

_ROUNDS = 5


@dataclass(frozen=True)
class Rest:
    """Where the scores of the units without the class lie."""

    mean: float
    sd: float

    @classmethod
    def of(cls, scores: Floats, counts: Floats) -> "Rest":
        mean = np.average(scores, weights=counts)
        variance = np.average(np.square(scores - mean), weights=counts)
        return cls(float(mean), float(np.sqrt(variance)) + 1e-3)

    def distance(self, scores: Floats) -> Floats:
        """In pairs of standard deviations at first, and then as their logarithm, since tails are long."""
        return np.arcsinh((scores - self.mean) / (2 * self.sd))


class Split(NamedTuple):
    """A folder's scores, cut halfway between the rest and a typical example."""

    rest: Rest
    clarity: float  # how far that example lies from the rest, in the rest's standard deviations
    share: float  # of the folder, beyond the cut

    @classmethod
    def of(cls, scores: Floats, counts: Floats, typical: float) -> "Split":
        """The rest and the cut define each other, so they are found by turns."""
        least_gap = Rest.of(scores, counts).sd
        is_rest = scores <= np.median(scores)
        for _ in range(_ROUNDS):
            mean = Rest.of(scores[is_rest], counts[is_rest]).mean
            gap = max(typical - mean, least_gap)
            is_rest = scores <= mean + gap / 2
        rest = Rest.of(scores[is_rest], counts[is_rest])
        return cls(rest, float(gap / rest.sd), (counts[~is_rest].sum() + 1) / (counts.sum() + 1))

    def prior_intercept(self, settings: Settings) -> float:
        """The log-odds of a unit at the rest's mean.

        Clear examples put the cut higher than random ones do, which lowers the share beyond it. But they
        also have more clarity, and the two effects largely cancel.
        """
        return (
            settings.intercept
            + settings.per_clarity * log(self.clarity)
            + settings.per_share * log(self.share)
        )
