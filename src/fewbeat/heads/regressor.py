"""The head for a numeric label, such as an age or an interval."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import Basis, KernelMap, fit_kernel

COVERAGE = 0.9
_IMPORTANCES = (0.3, 1.5, 8.0, 40.0)  # a grid, from which the held-out errors choose


@dataclass(frozen=True)
class Regressor:
    values: KernelMap
    margin: float  # COVERAGE of held-out errors lie within it


def fit_regressor(examples: Floats, values: Floats, groups: Ints) -> tuple[Regressor, Floats]:
    """The regressor whose errors on left-out patients are least, and its value for each left-out example."""
    basis = Basis.around(examples, examples)
    fits = [
        fit_kernel(basis, examples, values[:, None], np.full(len(values), importance))
        for importance in _IMPORTANCES
    ]
    held_out = np.array([fit.held_out(groups)[:, 0] for fit in fits])
    best = int(np.square(held_out - values).mean(axis=1).argmin())
    # A conformal margin: the quantile is raised a little, since few errors understate the next.
    share = min(1.0, COVERAGE * (1 + 1 / len(values)))
    margin = np.quantile(np.abs(held_out[best] - values), share, method="higher")
    return Regressor(fits[best].map, float(margin)), held_out[best]
