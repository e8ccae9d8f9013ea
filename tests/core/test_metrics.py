import numpy as np
import pytest
from sklearn import metrics as reference

from fewbeat.core import metrics


@pytest.mark.parametrize(
    ("ours", "theirs", "prepare"),
    [
        (metrics.auroc, reference.roc_auc_score, lambda scores: scores.round(1)),
        (metrics.average_precision, reference.average_precision_score, lambda scores: scores),
        (metrics.f1, reference.f1_score, lambda scores: scores > 0.5),
    ],
)
def test_a_metric_and_its_replicates_agree_with_scikit_learn(ours, theirs, prepare):
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.2
    scores, weights = prepare(rng.normal(size=200) + truth), metrics.patient_weights(200, resamples=5)
    expected = [theirs(truth, scores, sample_weight=row) for row in weights]
    assert ours(scores, truth, weights) == pytest.approx(expected, abs=1e-5)
    assert ours(scores, truth) == pytest.approx(expected[0])


def test_copies_of_a_patient_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=50)
    once, copied = (
        metrics.bootstrap_interval(metrics.weighted_mean(values[rows], metrics.patient_weights(rows)))
        for rows in (np.arange(50), np.arange(50).repeat(10))
    )
    assert copied == pytest.approx(once, abs=1e-5)
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 50**0.5, rel=0.15)
