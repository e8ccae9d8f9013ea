"""The search protocol: from a few examples of one class, rank its other records among thousands."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.bench.episodes import Scorer, take_new_patients
from fewbeat.bench.statistics import Estimate, normal_interval
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import (
    average_precision,
    patient_weights,
)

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
    rng, weights = np.random.default_rng(seed), patient_weights(len(everything), resamples, seed + 1)
    by_class = []
    for label, name in enumerate(names):
        members, precisions = np.flatnonzero(classes == label), []
        for _ in range(draws):
            rows = np.array(
                take_new_patients(rng.permutation(members), owners, set(), EXAMPLES + MOST_TARGETS)
            )
            if len(rows) <= EXAMPLES:
                raise FewbeatError(f"A search needs {EXAMPLES + 1} patients, but {name} has {len(rows)}.")
            examples = rows[:EXAMPLES][readable[rows[:EXAMPLES]]]
            folder = np.r_[len(features) : len(everything), rows[EXAMPLES:]]
            scores = np.full(len(folder), -np.inf)
            if len(examples):
                queries = everything[folder[readable[folder]]]
                scores[readable[folder]] = scorer(features[examples], np.zeros_like(examples), queries)[:, 0]
            precisions.append(average_precision(scores, folder < len(features), weights[:, folder]))
        draw_weights = patient_weights(draws, resamples, seed + 2 + label)
        by_class.append(np.average(precisions, axis=0, weights=draw_weights.T))
    return _estimate(*np.mean(by_class, axis=0)), {
        str(name): _estimate(*own) for name, own in zip(names, by_class, strict=True)
    }


def _estimate(value: float, *replicates: float) -> Estimate:
    return normal_interval(value, float(np.var(replicates))) if replicates else Estimate(float(value))
