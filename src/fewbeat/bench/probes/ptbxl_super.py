"""PTB-XL's five diagnostic superclasses, by one linear layer on a frozen encoder."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
    choose_methods,
    embed_cached,
    pretrained_on_ptbxl,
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
from fewbeat.training.networks.layers import EightLeads

_DEFAULT_METHODS = ("beat-ssl", "untrained", "minirocket")
_PENALTIES = np.array([3e-4, 3e-3, 3e-2, 0.3])
_LABEL_SHARES = (0.1, 0.01)
_FOLDS, _REPEATS = 10, 5


@dataclass(frozen=True)
class Task:
    features: Floats
    targets: Bools  # (records, classes)
    fold: Ints  # 1 to 8 train, 9 chooses, 10 tests
    patient: Ints


def ptbxl_super(request: Request) -> Iterator[Result]:
    """`runs` is the number of draws of 1% and 10% of the labels, and of repeats of the ten folds."""
    names = choose_methods(request, _DEFAULT_METHODS)
    everything = ptbxl.records()
    rows = np.flatnonzero(everything["superclasses"].map(bool))
    table = everything.iloc[rows]
    targets = np.array([[name in own for name in ptbxl.SUPERCLASSES] for own in table["superclasses"]])
    fold = table["strat_fold"].to_numpy()
    for name in names:
        if name in PRETRAINED_HERE:
            cache = ptbxl_cache()
            trained = pretrained_on_ptbxl(name, cache, request.steps)
            yield from trained.results(name)
            features = embed_cached(trained.network, cache, rows)
        elif name == "minirocket":
            features = minirocket_components(_strips(rows), fold <= 8)
        else:
            features = outside_features(name, pd.Series(ptbxl.paths(table), table.index))
        task = Task(standardised(features, fold <= 8), targets, fold, table["patient_id"].to_numpy())
        yield from evaluate(name, task, request.runs or _REPEATS)


def _strips(rows: Ints) -> Floats:
    cache, eight_leads = ptbxl_cache(), EightLeads()
    windows = np.searchsorted(cache.record, rows)
    return np.concatenate([eight_leads(cache.whole(part)) for part in np.array_split(windows, 100)])


def evaluate(name: str, task: Task, repeats: int) -> Iterator[Result]:
    training, testing = np.flatnonzero(task.fold <= 8), task.fold == 10
    truth = task.targets[testing]
    scores, penalty = _fit_and_choose(task, training)
    yield Result(
        name,
        "fold 9, 100% of labels",
        "auroc",
        auroc(scores[task.fold == 9], task.targets[task.fold == 9]).mean(),
    )
    for metric, measure, values in (("auroc", auroc, scores[testing]), ("f1", f1, scores[testing] >= 0)):
        estimate = bootstrap_interval(
            measure(values, truth, patient_weights(task.patient[testing])).mean(axis=1)
        )
        yield Result(name, "100% of labels", metric, *estimate)
    for share in _LABEL_SHARES:
        size = max(2, round(share * len(training)))
        subsets = [
            np.random.default_rng(draw).choice(training, size, replace=False) for draw in range(repeats)
        ]
        draws = [_fit_and_choose(task, subset)[0][testing] for subset in subsets]
        yield Result(
            name, f"{share:.0%} of labels", "auroc", *t_interval([auroc(s, truth).mean() for s in draws])
        )
        yield Result(
            name, f"{share:.0%} of labels", "f1", *t_interval([f1(s >= 0, truth).mean() for s in draws])
        )
    each_repeat = np.array([_cross_validate(task, penalty, repeat) for repeat in range(repeats)])
    yield from fold_results(name, ("auroc", "f1"), each_repeat)


def _fit_and_choose(task: Task, training: Ints) -> tuple[Floats, float]:
    """Every record's scores, of which 0 is the threshold, and the penalty. Both are chosen on fold 9."""
    classes, choosing = task.targets.shape[1], task.fold == 9
    targets = np.tile(task.targets, len(_PENALTIES))
    weights = fit_logistic(task.features[training], targets[training], _PENALTIES.repeat(classes))
    areas = auroc(logits(task.features[choosing], weights), targets[choosing])
    best = int(areas.reshape(-1, classes).mean(axis=1).argmax())
    scores = logits(task.features, weights[:, best * classes : (best + 1) * classes])
    return scores - best_thresholds(scores[choosing], task.targets[choosing]), _PENALTIES[best]


def _cross_validate(task: Task, penalty: float, repeat: int) -> list[tuple[float, float]]:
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
        said = scores[held] >= best_thresholds(scores[~held], task.targets[~held])
        metrics.append((auroc(scores[held], task.targets[held]).mean(), f1(said, task.targets[held]).mean()))
    return metrics
