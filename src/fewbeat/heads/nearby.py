"""The head without a folder to search: it tells the classes apart, and what is far from all is none."""

from dataclasses import dataclass, replace

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.calibration import log_sum_exp
from fewbeat.heads.closed import ClosedHead, fit_closed_head
from fewbeat.heads.exclusive import ExclusiveClasses
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances
from fewbeat.heads.settings import Settings

_MOST_EXAMPLES = 300


@dataclass(frozen=True, kw_only=True)
class NearbyHead(ExclusiveClasses):
    among: ClosedHead  # if there were examples of none, they are one more class, the last
    classes: int
    examples: Floats
    limit: float  # the log of the squared distance to the nearest example at which none is as likely as not
    steepness: float

    def log_odds(self, features: Features) -> Floats:
        logits = self.among.log_odds(features)
        log_shares = logits - log_sum_exp(logits)[:, None]
        nearest = by_blocks(
            lambda block: squared_distances(block, self.examples).min(axis=1), features.embedding
        )
        of_far = self.steepness * np.log(nearest / np.exp(self.limit) + 1e-3)
        # The odds of being far, plus those of being near but like the examples of none.
        of_none = log_sum_exp(np.c_[of_far, log_shares[:, self.classes :]])
        return log_shares[:, : self.classes] - of_none[:, None]


def fit_nearby_head(labelled: Labelled, settings: Settings) -> NearbyHead:
    has_class = labelled.has_class
    is_none = ~has_class & labelled.known.all(axis=1)
    members = np.c_[labelled.members, is_none] if is_none.any() else labelled.members
    rivals = replace(labelled, members=members).take(has_class | is_none)
    among, _ = fit_closed_head(rivals, labelled.features.take(slice(0)), settings)
    rows = np.flatnonzero(has_class)[evenly(int(has_class.sum()), _MOST_EXAMPLES)]
    examples = labelled.features.embedding[rows]
    mean, sd = _spacing(examples, labelled.groups[rows], settings.reach)
    return NearbyHead(
        among=among,
        classes=labelled.members.shape[1],
        examples=examples,
        limit=mean + settings.reach * sd,
        steepness=settings.reach / sd,
    )


def _spacing(examples: Floats, groups: Ints, reach: float) -> tuple[float, float]:
    """The mean and standard deviation of the log squared distance to the nearest example of another patient.

    One more distance is imagined, of twice the usual, since two examples show no spread.
    """
    distances = squared_distances(examples.astype(np.float64), examples.astype(np.float64))
    nearest = np.where(groups[:, None] == groups, np.inf, distances).min(axis=1)
    logs = np.log(nearest[np.isfinite(nearest) & (nearest > 1e-9)])
    if not len(logs):  # one patient shows nothing of how a class varies: the limit is the distance to 0
        to_origin = np.log(np.square(examples).sum(axis=1).mean() + 1e-12)
        return float(to_origin - reach * np.log(2)), float(np.log(2))
    variance = (len(logs) * logs.var() + np.log(2) ** 2) / (len(logs) + 1)
    return float(logs.mean()), float(np.sqrt(variance))
