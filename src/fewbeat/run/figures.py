"""The metrics of an evaluation, each with its 95% interval and what guessing would give.

`weights` are those of `core.metrics.patient_weights`, so the intervals resample patients.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import average_precision, bootstrap_interval, weighted_mean
from fewbeat.io.labels import NONE

OVERALL = "all"
_Z = 1.96


class Metric(NamedTuple):
    label: str  # a class, or OVERALL
    metric: str
    value: float
    low: float
    high: float
    baseline: float
    records: int


def overall_figures(truth: Bools, choice: Ints, weights: Floats) -> Iterator[Metric]:
    """Of the column `label`. `truth` is (cases, classes + 1), with none last."""
    right = truth[np.arange(len(truth)), choice]
    everyone = np.ones(len(right), bool)
    yield _proportion(OVERALL, "accuracy", weights, right, everyone, truth.mean(axis=0).max())
    seen = [is_case for is_case in truth.T if is_case.any()]
    if len(seen) < 2:
        return
    replicates = np.mean([_share(weights, right, is_case) for is_case in seen], axis=0)
    balanced = _figure(OVERALL, "balanced_accuracy", replicates, 1 / len(seen), len(right))
    recalls = [_proportion("", "", weights, right, is_case, 0) for is_case in seen]
    doubt = np.sqrt(sum(((recall.high - recall.low) / 2) ** 2 for recall in recalls)) / len(seen)
    yield _no_narrower(balanced, balanced.value - doubt, balanced.value + doubt)


def class_figures(
    classes: Sequence[str], truth: Bools, scores: Floats, present: Bools, weights: Floats, has_negatives: bool
) -> Iterator[Metric]:
    """Of the columns `is_<class>`. Each needs labelled cases, labelled others or both."""
    called = np.column_stack([present, ~present.any(axis=1)])
    for column, name in enumerate([*classes, NONE]):
        is_case, said = truth[:, column], called[:, column]
        has_others = has_negatives and not is_case.all()
        if is_case.any():
            yield _proportion(name, "sensitivity", weights, said, is_case, said.mean())
        if is_case.any() and has_others and said.any():
            yield _proportion(name, "precision", weights, is_case, said, is_case.mean())
        if name != NONE and has_others:
            yield _proportion(name, "specificity", weights, ~said, ~is_case, 1 - said.mean())
        if name != NONE and is_case.any() and has_others:
            replicates = average_precision(scores[:, column], is_case, weights)
            yield _with_wilson(
                _figure(name, "average_precision", replicates, is_case.mean(), int(is_case.sum()))
            )


def number_figures(values: Floats, guesses: Floats, taught_mean: float, weights: Floats) -> Iterator[Metric]:
    """The baseline always says `taught_mean`, and so does a record with no usable signal."""
    errors = np.nan_to_num(guesses, nan=taught_mean) - values
    baseline_errors = taught_mean - values
    mae = weighted_mean(np.abs(errors), weights)
    yield _figure(OVERALL, "mae", mae, np.abs(baseline_errors).mean(), len(values))
    if values.var() > 0:
        centred = values - values.mean()
        variance = weighted_mean(centred**2, weights) - weighted_mean(centred, weights) ** 2
        r2 = 1 - weighted_mean(errors**2, weights) / variance
        yield _figure(OVERALL, "r2", r2, 1 - np.mean(baseline_errors**2) / values.var(), len(values))


def _share(weights: Floats, hits: Bools, among: Bools) -> Floats:
    return np.asarray(weights[:, hits & among].sum(axis=1) / weights[:, among].sum(axis=1))


def _proportion(
    label: str, metric: str, weights: Floats, hits: Bools, among: Bools, baseline: float
) -> Metric:
    return _with_wilson(_figure(label, metric, _share(weights, hits, among), baseline, int(among.sum())))


def _with_wilson(figure: Metric) -> Metric:
    """No narrower than Wilson's score interval, because resampling sees no doubt in ten right out of ten."""
    share, count = figure.value, figure.records
    shrinkage = 1 + _Z**2 / count
    centre = (share + _Z**2 / (2 * count)) / shrinkage
    half = _Z * np.sqrt(abs(share * (1 - share)) / count + _Z**2 / (4 * count**2)) / shrinkage
    return _no_narrower(figure, centre - half, centre + half)


def _no_narrower(figure: Metric, low: float, high: float) -> Metric:
    return figure._replace(
        low=max(0.0, min(figure.low, float(low))), high=min(1.0, max(figure.high, float(high)))
    )


def _figure(label: str, metric: str, replicates: Floats, baseline: float, records: int) -> Metric:
    return Metric(label, metric, *bootstrap_interval(replicates), float(baseline), records)
