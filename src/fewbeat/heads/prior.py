"""The first guess of where a class ends, from how its score is spread over the folder."""

from dataclasses import dataclass
from math import e, hypot, log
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
    gap: float  # from the rest's mean to that example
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
        share = (counts[~is_rest].sum() + 1) / (counts.sum() + 1)
        return cls(Rest.of(scores[is_rest], counts[is_rest]), gap, share)

    @property
    def clarity(self) -> float:
        """How far the examples stand out, in the rest's standard deviations."""
        return self.gap / self.rest.sd


class Prior(NamedTuple):
    """Log-odds of `intercept + slope * rest.distance(score)`."""

    rest: Rest
    intercept: float
    slope: float

    @classmethod
    def of(cls, split: Split, settings: Settings) -> "Prior":
        """Clear examples put the cut higher than random ones do, which lowers the intercept. But they also
        have more clarity, which raises the slope, and the two effects largely cancel.

        A rest that is very narrow beside the gap is widened, or its own tail would be taken for the class.
        """
        rest = Rest(split.rest.mean, hypot(split.rest.sd, split.gap / settings.most_clarity))
        intercept = settings.intercept + settings.per_share * log(split.share)
        return cls(rest, intercept, settings.slope * log(max(split.gap / rest.sd, e)))
