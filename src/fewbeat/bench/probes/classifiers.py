"""NERULA's four probes on frozen features, with fixed settings, and their measures."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from fewbeat.bench import Result
from fewbeat.bench.probes.features import standardised
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import (
    auroc,
    bootstrap_interval,
    f1,
    patient_weights,
    weighted_mean,
)

# The three non-linear probes get this many principal components and training rows, at most.
_COMPONENTS, _ROWS = 96, 8500
_FOREST = {"min_samples_leaf": 2, "max_features": "sqrt", "max_samples": 0.3, "random_state": 0}
_MLP = {"alpha": 0.1, "learning_rate_init": 3e-3, "max_iter": 25, "random_state": 0}

Measures = dict[str, Callable[[Floats], Floats]]  # each takes the test rows' weights


@dataclass(frozen=True)
class Split:
    is_test: Bools
    person: Ints  # an interval resamples these


def probe(name: str, task: str, features: Floats, truth: np.ndarray, split: Split) -> Iterator[Result]:
    """Classify `truth`, or regress it if it holds floats."""
    is_number = truth.dtype.kind == "f"
    training = np.flatnonzero(~split.is_test)
    some = np.random.default_rng(0).permutation(training)[:_ROWS]
    standard = standardised(features, ~split.is_test)
    reduced = _half_whitened(standard, some)
    for kind, model in (_regressors() if is_number else _classifiers()).items():
        values, rows = (standard, training) if kind in ("logistic", "ridge") else (reduced, some)
        score = _regress if is_number else _classify
        # The epochs are a fixed budget.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            measures = score(model, values[rows], truth[rows], values[split.is_test], truth[split.is_test])
        for metric, measure in measures.items():
            estimate = bootstrap_interval(measure(patient_weights(split.person[split.is_test])))
            yield Result(name, f"{task}, {kind}", metric, *estimate)


def _classifiers() -> dict[str, Any]:
    return {
        "logistic": LogisticRegression(C=0.1, max_iter=200),
        "svc": SVC(C=3),
        "forest": RandomForestClassifier(**_FOREST),
        "mlp": MLPClassifier(**_MLP),
    }


def _regressors() -> dict[str, Any]:
    return {
        "ridge": Ridge(alpha=30),
        "svr": SVR(epsilon=0.4),
        "forest": RandomForestRegressor(**_FOREST),
        "mlp": MLPRegressor(**_MLP),
    }


def _half_whitened(features: Floats, training: Ints) -> Floats:
    pca = PCA(min(_COMPONENTS, len(training) - 1, features.shape[1]), random_state=0).fit(features[training])
    components: Floats = pca.transform(features) / (pca.explained_variance_ + 1e-6) ** 0.25
    return components / float(components[training].std())


def _classify(
    model: Any, training: Floats, labels: np.ndarray, testing: Floats, truth: np.ndarray
) -> Measures:
    model.fit(training, labels)
    if isinstance(model, SVC):  # its probabilities would cost five more fits, and rank no better
        scores = model.decision_function(testing)
        scores = scores if scores.ndim == 2 else np.stack([-scores, scores], axis=1)
    else:
        scores = model.predict_proba(testing)
    actual = truth[:, None] == model.classes_
    said = scores.argmax(axis=1)[:, None] == range(scores.shape[1])
    return {
        "accuracy": lambda weights: weighted_mean((said & actual).any(axis=1), weights),
        "macro_f1": lambda weights: f1(said, actual, weights).mean(axis=1),
        "auc": lambda weights: auroc(scores, actual, weights).mean(axis=1),
    }


def _regress(model: Any, training: Floats, values: Floats, testing: Floats, truth: Floats) -> Measures:
    mean, spread = values.mean(), values.std()
    errors = model.fit(training, (values - mean) / spread).predict(testing) * spread + mean - truth
    return {
        "mae": lambda weights: weighted_mean(np.abs(errors), weights),
        "r2": lambda weights: 1 - weights @ errors**2 / (weights @ (truth - truth.mean()) ** 2),
    }
