"""What single features add to a class's score, once labels show where the score goes wrong."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.ranking import Population

_MOST_FEATURES = 400


@dataclass(frozen=True)
class Details:
    """Columns of a regression's design, from one view."""

    design: Floats  # (labelled, chosen features): centred, so that the level is left to the intercept
    population: Population
    features: Ints
    sds: Floats  # of the prior of each standard feature's weight
    centre: Floats

    @classmethod
    def choose(
        cls, labelled: Floats, is_yes: Bools, population: Population, attends: Bools, sd: float
    ) -> "Details":
        """From the labelled units' centred columns. `sd` is that of the prior, for all features together.

        A feature's share of it follows how far, and how surely, the examples differ from the folder there.
        """
        standard = population.standard_features(labelled)
        examples = standard[is_yes]
        relevance = np.square(examples.mean(axis=0)) / (examples.var(axis=0) + 1) * np.tile(attends, 2)
        features = np.argsort(-relevance, kind="stable")[:_MOST_FEATURES]
        sds = sd * np.sqrt(relevance[features] / (relevance[features].sum() + 1e-12))
        centre = standard[:, features].mean(axis=0)
        return cls((standard[:, features] - centre) * sds, population, features, sds, centre)

    def unscaled(self, coefficients: Floats) -> tuple[Floats, float]:
        """The coefficients of `design` as weights for `Centred.weigh`, and a constant."""
        of_standard = coefficients * self.sds
        weights = np.zeros(len(self.population.mean))
        weights[self.features] = of_standard * self.population.scale[self.features]
        return weights, -float(weights @ self.population.mean + of_standard @ self.centre)
