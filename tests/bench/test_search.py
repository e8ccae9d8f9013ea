import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from fewbeat.bench.search import search_classes, search_precision
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.prototypes import nearest_mean_scores

RNG = np.random.default_rng(0)
BACKGROUND = RNG.normal(size=(300, 2))
FEATURES = RNG.normal(2, size=(60, 2))
LABELS = ["a"] * 60


def test_the_figure_is_scikit_learns_average_precision_of_forty_targets():
    expected = []

    def scorer(support, labels, queries):
        scores = nearest_mean_scores(support, labels, queries)
        assert (len(support), len(queries)) == (5, 340)
        expected.append(average_precision_score(np.arange(340) >= 300, scores[:, 0]))
        return scores

    value, low, high = search_precision(FEATURES, LABELS, None, BACKGROUND, scorer, draws=4)
    assert value == pytest.approx(np.mean(expected), abs=1e-5)
    assert low < value < high


def test_neither_ties_nor_unreadable_targets_earn_anything():
    tied = search_precision(FEATURES, LABELS, None, BACKGROUND, lambda s, y, q: np.zeros((len(q), 1)))
    assert tied.value < 40 / 340
    half_lost = np.where(np.arange(60)[:, None] % 2, np.nan, FEATURES + 20)
    assert 0.45 < search_precision(half_lost, LABELS, None, BACKGROUND, nearest_mean_scores).value < 0.65


def test_a_class_with_no_target_left_is_named():
    with pytest.raises(FewbeatError, match="a has 5"):
        search_precision(FEATURES, LABELS, np.arange(60) % 5, BACKGROUND, nearest_mean_scores)


def test_each_class_has_its_own_figure_and_the_mean_is_theirs():
    features, labels = np.r_[FEATURES + 9, FEATURES - 2], LABELS + ["b"] * 60
    mean, each = search_classes(features, labels, None, BACKGROUND, nearest_mean_scores, draws=2)
    assert each["a"].value == pytest.approx(1) and each["b"].value < 0.3
    assert mean.value == pytest.approx((each["a"].value + each["b"].value) / 2)
