"""PTB-XL's five diagnostic superclasses, by one linear layer on a frozen encoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.bench import Request, Result
from fewbeat.bench.probes.features import (
    fold_results,
    minirocket_components,
    outside_features,
    standardised,
)
from fewbeat.bench.probes.logistic import best_thresholds, fit_by_descent, fit_logistic, logits
from fewbeat.bench.probes.pretrained import (
    RUNS,
    Runs,
    choose_methods,
    compare,
    embed_cached,
    pretrain_on_ptbxl,
    ptbxl_cache,
)
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import (
    Interval,
    auroc,
    bootstrap_interval,
    f1,
    patient_weights,
)
from fewbeat.datasets import ptbxl
from fewbeat.nn.layers import Backbone, EightLeads

_DEFAULT_METHODS = ("beat-ssl", "untrained", "minirocket")
_PENALTIES = np.array([3e-4, 3e-3, 3e-2, 0.3])
_LABEL_SHARES = (0.1, 0.01)
_ECTOPIC = ("PVC", "PAC")  # the statements on which a beat term should tell
_FOLDS, _DRAWS = 10, 5
_METRICS = ("auroc", "f1")


@dataclass(frozen=True)
class Task:
    features: Floats
    targets: Bools  # (records, classes)
    fold: Ints  # 1 to 8 train, 9 chooses, 10 tests
    patient: Ints
    fit: Callable[..., Floats] = fit_logistic


def ptbxl_super(request: Request) -> Iterator[Result]:
    """Each run has its own seed for pretraining, for the draws of few labels and for the ten folds.

    An encoder that is pretrained here gets our probe and the paper's, or `as_written` the paper's alone.
    """
    names = choose_methods(request, "beat-ssl", _DEFAULT_METHODS)
    rows = np.flatnonzero(ptbxl.records()["superclasses"].map(bool))
    table = ptbxl.records().iloc[rows]
    targets = _has_codes(table["superclasses"], ptbxl.SUPERCLASSES)
    fold = table["strat_fold"].to_numpy()

    def task(features: Floats) -> Task:
        return Task(standardised(features, fold <= 8), targets, fold, table["patient_id"].to_numpy())

    def score_network(name: str, network: nn.Module, seed: int) -> Iterator[Result]:
        if not request.as_written:
            yield from evaluate(name, task(embed_cached(network, ptbxl_cache(), rows)), [seed])
        last_layer = embed_cached(partial(papers_features, cast(Backbone, network)), ptbxl_cache(), rows)
        as_in_paper = replace(task(last_layer), fit=fit_by_descent)
        for result in evaluate(name, as_in_paper, [seed], label_shares=()):
            yield replace(result, setting=f"paper's probe, {result.setting}")
        ectopy = _test_area(replace(as_in_paper, targets=_has_codes(table["statements"], _ECTOPIC)))
        yield Result(name, "paper's probe, ectopic beats", "auroc", *ectopy)

    def pretrained(name: str) -> Runs:
        return pretrain_on_ptbxl(name, request, partial(score_network, name))

    def others(name: str) -> Iterator[Result]:
        if name == "minirocket":
            features = minirocket_components(_strips(rows), fold <= 8)
        else:
            features = outside_features(name, pd.Series(ptbxl.paths(table), table.index))
        return evaluate(name, task(features), range(request.runs or RUNS))

    return compare(names, pretrained, others)


def papers_features(encoder: Backbone, signal: Tensor) -> Tensor:
    """What the paper's linear layer takes: the last layer, max-pooled by 4 and flattened."""
    return functional.max_pool1d(encoder.feature_map(signal), 4).flatten(1)


def _has_codes(codes: pd.Series, names: Sequence[str]) -> Bools:
    """(records, names), from each record's set of codes."""
    return np.array([[name in of_record for name in names] for of_record in codes])


def _test_area(task: Task) -> Interval:
    """Macro AUROC on fold 10."""
    testing = task.fold == 10
    scores, _ = _fit_and_choose(task, np.flatnonzero(task.fold <= 8))
    areas, _ = _macro(scores[testing], task.targets[testing], patient_weights(task.patient[testing]))
    return bootstrap_interval(areas)


def _strips(rows: Ints) -> Floats:
    cache = ptbxl_cache()
    windows = np.searchsorted(cache.record, rows)
    return np.concatenate([EightLeads()(cache.whole(part)) for part in np.array_split(windows, 100)])


def evaluate(
    name: str, task: Task, seeds: Sequence[int], label_shares: Sequence[float] = _LABEL_SHARES
) -> Iterator[Result]:
    training = np.flatnonzero(task.fold <= 8)
    choosing = task.fold == 9
    testing = task.fold == 10
    truth = task.targets[testing]
    scores, penalty = _fit_and_choose(task, training)
    yield Result(name, "fold 9, 100% of labels", "auroc", _macro(scores[choosing], task.targets[choosing])[0])
    resampled = _macro(scores[testing], truth, patient_weights(task.patient[testing]))
    for metric, replicates in zip(_METRICS, resampled, strict=True):
        yield Result(name, "100% of labels", metric, *bootstrap_interval(replicates))
    for share in label_shares:
        rng = np.random.default_rng(seeds[0])
        size = max(2, round(share * len(training)))
        by_draw = []
        for _ in range(_DRAWS):
            scores, _ = _fit_and_choose(task, rng.choice(training, size, replace=False))
            by_draw.append(_macro(scores[testing], truth))
        for metric, values in zip(_METRICS, np.transpose(by_draw), strict=True):
            yield Result(name, f"{share:.0%} of labels", metric, *t_interval(values))
    by_fold = np.array([_cross_validate(task, penalty, seed) for seed in seeds])
    yield from fold_results(name, _METRICS, by_fold)


def _macro(scores: Floats, truth: Bools, weights: Floats | None = None) -> Floats:
    """Macro AUROC and F1, from scores whose threshold is 0."""
    return np.asarray(np.mean([auroc(scores, truth, weights), f1(scores >= 0, truth, weights)], axis=-1))


def _fit_and_choose(task: Task, training: Ints) -> tuple[Floats, float]:
    """Every record's scores, of which 0 is the threshold, and the penalty. Both are chosen on fold 9."""
    classes, choosing = task.targets.shape[1], task.fold == 9
    targets = np.tile(task.targets, len(_PENALTIES))
    weights = task.fit(task.features[training], targets[training], _PENALTIES.repeat(classes))
    areas = auroc(logits(task.features[choosing], weights), targets[choosing])
    best = int(areas.reshape(-1, classes).mean(axis=1).argmax())
    scores = logits(task.features, weights[:, best * classes : (best + 1) * classes])
    return scores - best_thresholds(scores[choosing], task.targets[choosing]), _PENALTIES[best]


def _cross_validate(task: Task, penalty: float, repeat: int) -> list[Floats]:
    """Macro AUROC and F1 in each of ten folds by patient. Thresholds are chosen on the training folds."""
    patients, owner = np.unique(task.patient, return_inverse=True)
    fold = (np.random.default_rng(repeat).permutation(len(patients)) % _FOLDS)[owner]
    used = (fold[:, None] != np.arange(_FOLDS)).repeat(task.targets.shape[1], axis=1)
    weights = task.fit(task.features, np.tile(task.targets, _FOLDS), np.full(used.shape[1], penalty), used)
    metrics = []
    for number, scores in enumerate(np.split(logits(task.features, weights), _FOLDS, axis=1)):
        held = fold == number
        thresholds = best_thresholds(scores[~held], task.targets[~held])
        metrics.append(_macro(scores[held] - thresholds, task.targets[held]))
    return metrics
