import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fewbeat.bench.probes.logistic import best_thresholds, fit_by_descent, fit_logistic, logits
from fewbeat.core.metrics import (
    f1,
)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)) + 1).astype(np.float32)
    return features, features[:, :2] + 2 * rng.normal(size=(300, 2)) > 2


def test_each_column_is_scikit_learns_fit_on_its_own_rows(data):
    features, targets = data
    used, penalties = np.arange(300)[:, None] % 3 != [0, 1], np.array([0.001, 0.1])
    scores = logits(features, fit_logistic(features, targets, penalties, used))
    for of_class, truth, rows, penalty in zip(scores.T, targets.T, used.T, penalties, strict=True):
        reference = LogisticRegression(C=1 / (penalty * rows.sum()), tol=1e-8).fit(
            features[rows], truth[rows]
        )
        np.testing.assert_allclose(of_class, reference.decision_function(features), atol=0.02)


def test_no_threshold_beats_the_best(data):
    scores, truth = data[0][:, :2], data[1]
    every = np.max([f1(scores >= row, truth) for row in scores], axis=0)
    np.testing.assert_allclose(f1(scores >= best_thresholds(scores, truth), truth), every)


def test_descent_ranks_like_the_exact_fit_and_ignores_unused_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 200)).astype(np.float32)
    targets = features[:, :2] + features[:, 2:3] + rng.normal(size=(6000, 2)) > 1
    used, penalties = np.arange(6000)[:, None] % 3 != [0, 1], np.array([0.03, 0.3])
    exact = logits(features, fit_logistic(features, targets, penalties, used))
    found = logits(features, fit_by_descent(features, targets, penalties, used))
    assert min(np.corrcoef(pair)[0, 1] for pair in zip(found.T, exact.T, strict=True)) > 0.95
    unused_flipped = fit_by_descent(features, targets ^ ~used, penalties, used)
    assert np.array_equal(logits(features, unused_flipped), found)
