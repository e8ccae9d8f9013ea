"""What the other taught classes say of a class, where a unit may also have none or several."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.closed import ClosedHead, fit_closed_head
from fewbeat.heads.folds import by_refitting
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.settings import Settings


@dataclass(frozen=True)
class Rivalry:
    among: ClosedHead
    rivals: Bools  # (classes, classes): False for two that a label has together
    overlap: float

    def __call__(self, features: Features) -> Floats:
        return self.log_factors(self.among.log_odds(features))

    def cross_validate(self, labelled: Labelled, settings: Settings) -> Floats:
        """By whole refits. The log factors of `fit_rivalry` flatter, as all examples chose the features."""

        def logits(kept: Labelled, left_out: Features) -> Floats:
            among, _ = fit_closed_head(kept.take(kept.members.any(axis=1)), left_out.take(slice(0)), settings)
            return among.log_odds(left_out)

        return self.log_factors(np.nan_to_num(by_refitting(labelled, logits)))

    def log_factors(self, logits: Floats) -> Floats:
        """(units, classes): the log of how much likelier a class is among its rivals than by chance.

        Findings that no label has together may still overlap, so the factor is never below `overlap`.
        """
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(min=-50))
        over_chance = odds * self.rivals.sum(axis=0) / (odds @ self.rivals)
        log_factors: Floats = np.log(self.overlap + (1 - self.overlap) * over_chance)
        return log_factors


def fit_rivalry(
    labelled: Labelled, unlabelled: Features, settings: Settings
) -> tuple[Rivalry | None, Floats]:
    """With the log factors of the labelled units, held out, and then the others. None for a lone class."""
    members = labelled.members
    classes = members.shape[1]
    if classes == 1:
        return None, np.zeros((len(labelled) + len(unlabelled), 1))
    has_class = members.any(axis=1)
    among, held_out = fit_closed_head(labelled.take(has_class), unlabelled, settings)
    occur_together = members.T @ members
    rivalry = Rivalry(among, ~occur_together | np.eye(classes, dtype=bool), settings.overlap)
    of_labelled = among.log_odds(labelled.features)
    of_labelled[has_class] = held_out
    return rivalry, rivalry.log_factors(np.r_[of_labelled, among.log_odds(unlabelled)])
