"""PTB-XL's five diagnostic superclasses, by one linear layer on a frozen encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from torch import nn

from fewbeat.bench import Request, Result
from fewbeat.bench.probes.features import (
    fold_results,
    minirocket_components,
    outside_features,
    standardised,
)
from fewbeat.bench.probes.logistic import best_thresholds, fit_logistic, logits
from fewbeat.bench.probes.pretrained import (
    PRETRAINED_HERE,
    RUNS,
    choose_methods,
    embed_cached,
    pretrain_on_ptbxl,
    ptbxl_cache,
)
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import (
    auroc,
    bootstrap_interval,
    f1,
    patient_weights,
)
from fewbeat.datasets import ptbxl
from fewbeat.nn.layers import EightLeads

_DEFAULT_METHODS = ("beat-ssl", "untrained", "minirocket")
_PENALTIES = np.array([3e-4, 3e-3, 3e-2, 0.3])
_LABEL_SHARES = (0.1, 0.01)
_FOLDS, _DRAWS = 10, 5
_METRICS = ("auroc", "f1")


@dataclass(frozen=True)
class Task:
    features: Floats
    targets: Bools  # (records, classes)
    fold: Ints  # 1 to 8 train, 9 chooses, 10 tests
    patient: Ints


def ptbxl_super(request: Request) -> Iterator[Result]:
    """Each run has its own seed for pretraining, for the draws of few labels and for the ten folds."""
    names, everything = choose_methods(request, "beat-ssl", _DEFAULT_METHODS), ptbxl.records()
    rows = np.flatnonzero(everything["superclasses"].map(bool))
    table = everything.iloc[rows]
    targets = np.array([[name in own for name in ptbxl.SUPERCLASSES] for own in table["superclasses"]])
    fold, patient = table["strat_fold"].to_numpy(), table["patient_id"].to_numpy()

    def score(name: str, features: Floats, seeds: Sequence[int]) -> Iterator[Result]:
        return evaluate(name, Task(standardised(features, fold <= 8), targets, fold, patient), seeds)

    def score_network(name: str, network: nn.Module, seed: int) -> Iterator[Result]:
        return score(name, embed_cached(network, ptbxl_cache(), rows), [seed])

    for name in names:
        if name in PRETRAINED_HERE:
            yield from pretrain_on_ptbxl(name, request, partial(score_network, name))
        elif name == "minirocket":
            yield from score(
                name, minirocket_components(_strips(rows), fold <= 8), range(request.runs or RUNS)
            )
        else:
            features = outside_features(name, pd.Series(ptbxl.paths(table), table.index))
            yield from score(name, features, range(request.runs or RUNS))


def _strips(rows: Ints) -> Floats:
    cache, eight_leads = ptbxl_cache(), EightLeads()
    windows = np.searchsorted(cache.record, rows)
    return np.concatenate([eight_leads(cache.whole(part)) for part in np.array_split(windows, 100)])


def evaluate(name: str, task: Task, seeds: Sequence[int]) -> Iterator[Result]:
    training, choosing, testing = np.flatnonzero(task.fold <= 8), task.fold == 9, task.fold == 10
    scores, penalty = _fit_and_choose(task, training)
    yield Result(name, "fold 9, 100% of labels", "auroc", _macro(scores[choosing], task.targets[choosing])[0])
    truth, weights = task.targets[testing], patient_weights(task.patient[testing])
    for metric, replicates in zip(_METRICS, _macro(scores[testing], truth, weights), strict=True):
        yield Result(name, "100% of labels", metric, *bootstrap_interval(replicates))
    for share in _LABEL_SHARES:
        size, rng = max(2, round(share * len(training))), np.random.default_rng(seeds[0])
        draws = (_fit_and_choose(task, rng.choice(training, size, replace=False))[0] for _ in range(_DRAWS))
        by_draw = np.array([_macro(drawn[testing], truth) for drawn in draws])
        for metric, values in zip(_METRICS, by_draw.T, strict=True):
            yield Result(name, f"{share:.0%} of labels", metric, *t_interval(values))
    yield from fold_results(
        name, _METRICS, np.array([_cross_validate(task, penalty, seed) for seed in seeds])
    )


def _macro(scores: Floats, truth: Bools, weights: Floats | None = None) -> Floats:
    """Macro AUROC and F1, from scores whose threshold is 0."""
    return np.asarray(np.mean([auroc(scores, truth, weights), f1(scores >= 0, truth, weights)], axis=-1))


def _fit_and_choose(task: Task, training: Ints) -> tuple[Floats, float]:
    """Every record's scores, of which 0 is the threshold, and the penalty. Both are chosen on fold 9."""
    classes, choosing = task.targets.shape[1], task.fold == 9
    targets = np.tile(task.targets, len(_PENALTIES))
    weights = fit_logistic(task.features[training], targets[training], _PENALTIES.repeat(classes))
    areas = auroc(logits(task.features[choosing], weights), targets[choosing])
    best = int(areas.reshape(-1, classes).mean(axis=1).argmax())
    scores = logits(task.features, weights[:, best * classes : (best + 1) * classes])
    return scores - best_thresholds(scores[choosing], task.targets[choosing]), _PENALTIES[best]


def _cross_validate(task: Task, penalty: float, repeat: int) -> list[Floats]:
    """Macro AUROC and F1 in each of ten folds by patient. Thresholds are chosen on the training folds."""
    patients, owner = np.unique(task.patient, return_inverse=True)
    fold = (np.random.default_rng(repeat).permutation(len(patients)) % _FOLDS)[owner]
    used = (fold[:, None] != np.arange(_FOLDS)).repeat(task.targets.shape[1], axis=1)
    weights = fit_logistic(
        task.features, np.tile(task.targets, _FOLDS), np.full(used.shape[1], penalty), used
    )
    metrics = []
    for number, scores in enumerate(np.split(logits(task.features, weights), _FOLDS, axis=1)):
        held = fold == number
        metrics.append(
            _macro(scores[held] - best_thresholds(scores[~held], task.targets[~held]), task.targets[held])
        )
    return metrics
