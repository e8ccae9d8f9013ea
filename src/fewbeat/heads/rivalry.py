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
    """With the log factors of the labelled units, each without its own label. None for a lone class."""
    members = labelled.members
    if members.shape[1] == 1:
        return None, np.zeros(members.shape)
    among, held_out = fit_closed_head(labelled.take(labelled.has_class), unlabelled, settings)
    occur_together = members.T @ members
    rivalry = Rivalry(among, ~occur_together | np.eye(members.shape[1], dtype=bool), settings.overlap)
    logits = among.log_odds(labelled.features)
    logits[labelled.has_class] = held_out
    return rivalry, rivalry.log_factors(logits)


def cross_validate_rivalry(labelled: Labelled, settings: Settings) -> Floats:
    """The log factors by whole refits. Those of `fit_rivalry` flatter, as all examples chose the features."""

    def refit(kept: Labelled, left_out: Features) -> Floats:
        rivalry, _ = fit_rivalry(kept, left_out.take(slice(0)), settings)
        return rivalry(left_out) if rivalry else np.zeros((len(left_out), 1))

    return np.nan_to_num(by_refitting(labelled, refit))
