"""The search protocol: from a few examples of one class, rank its other records among thousands."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.bench.episodes import Scorer, take_new_patients
from fewbeat.bench.statistics import Estimate, normal_interval
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import average_precision, patient_weights

EXAMPLES = 5
MOST_TARGETS = 40
DRAWS = 20
_RESAMPLES = 100


def search_precision(*arguments: Any, **options: Any) -> Estimate:
    """The mean over the classes of `search_classes`."""
    return search_classes(*arguments, **options)[0]


def search_classes(
    features: Floats,
    labels: ArrayLike,
    patients: ArrayLike | None,
    background: Floats,
    scorer: Scorer,
    draws: int = DRAWS,
    resamples: int = _RESAMPLES,
    seed: int = 0,
) -> tuple[Estimate, dict[str, Estimate]]:
    """Average precision over `draws` of the examples: the mean of the classes, and each class.

    The scorer is given one class, and the targets mixed into the `background` as its queries.
    Unreadable records (NaN features) rank last. The interval resamples targets, background and draws.
    """
    names, classes = np.unique(labels, return_inverse=True)
    owners = np.arange(len(classes)) if patients is None else np.unique(patients, return_inverse=True)[1]
    everything = np.concatenate([features, background])
    readable = np.isfinite(everything).all(axis=1)
    rng = np.random.default_rng(seed)
    weights = patient_weights(len(everything), resamples, seed + 1)

    def search_once(name: str, members: Ints) -> Floats:
        """The average precision, and then that of each resample."""
        rows = np.array(take_new_patients(rng.permutation(members), owners, set(), EXAMPLES + MOST_TARGETS))
        if len(rows) <= EXAMPLES:
            raise FewbeatError(f"A search needs {EXAMPLES + 1} patients, but {name} has {len(rows)}.")
        examples, targets = np.split(rows, [EXAMPLES])
        examples = examples[readable[examples]]
        searched = np.r_[len(features) : len(everything), targets]
        scores = np.full(len(searched), -np.inf)
        if len(examples):
            queries = everything[searched[readable[searched]]]
            scores[readable[searched]] = scorer(features[examples], np.zeros_like(examples), queries)[:, 0]
        return average_precision(scores, searched < len(features), weights[:, searched])

    by_class = {}
    for label, name in enumerate(map(str, names)):
        precisions = [search_once(name, np.flatnonzero(classes == label)) for _ in range(draws)]
        draw_weights = patient_weights(draws, resamples, seed + 2 + label)
        by_class[name] = np.average(precisions, axis=0, weights=draw_weights.T)
    mean = _estimate(*np.mean(list(by_class.values()), axis=0))
    return mean, {name: _estimate(*values) for name, values in by_class.items()}


def _estimate(value: float, *replicates: float) -> Estimate:
    return normal_interval(value, float(np.var(replicates))) if replicates else Estimate(float(value))
