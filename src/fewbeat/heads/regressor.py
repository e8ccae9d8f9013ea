"""The head for a numeric label, such as an age or an interval."""

from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Floats, Ints
from fewbeat.heads.closed import MOST_LANDMARKS
from fewbeat.heads.kernel import KernelMap, evenly, fit_kernel, typical_squared_distance

COVERAGE = 0.9
_IMPORTANCES = (1.0, 5.0, 25.0, 125.0)
_REACH = 4.0  # a number tends to vary smoothly, so the kernel is wide


@dataclass(frozen=True)
class Regressor:
    values: KernelMap
    margin: float  # COVERAGE of held-out errors lie within it


def fit_regressor(examples: Floats, values: Floats, groups: Ints) -> tuple[Regressor, Floats]:
    """The regressor whose errors on left-out patients are least, and its value for each left-out example."""
    landmarks, reach = (
        examples[evenly(len(examples), MOST_LANDMARKS)],
        _REACH * typical_squared_distance(examples),
    )
    fits = (
        fit_kernel(examples, values[:, None], np.full(len(values), importance), landmarks, reach)
        for importance in _IMPORTANCES
    )
    tried = ((fit.map, fit.held_out(groups)[:, 0]) for fit in fits)
    best, held_out = min(tried, key=lambda pair: float(np.square(pair[1] - values).mean()))
    share = min(1.0, COVERAGE * (1 + 1 / len(values)))
    return Regressor(best, float(np.quantile(np.abs(held_out - values), share, method="higher"))), held_out
