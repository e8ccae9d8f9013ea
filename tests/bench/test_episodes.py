import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from fewbeat.bench.episodes import NO_CLASS, Setting, classify, draw_episodes, episode_metrics
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.prototypes import nearest_mean_scores, shift_queries

LABELS = np.repeat(["a", "b", "c"], 20)


def clusters(seed=0, gap=1.5):
    return gap * np.repeat(np.eye(3), 20, axis=0) + np.random.default_rng(seed).normal(size=(60, 3))


def bdcross_scores(support, labels, queries):
    return nearest_mean_scores(support, labels, shift_queries(support, queries))


def test_no_patient_is_twice_in_an_episode_and_each_place_holds_one_class():
    patients = np.arange(60) % 17
    episodes = draw_episodes(LABELS, patients, Setting(2, 3), count=200)
    assert episodes.queries.shape == (200, 2, 2)
    for rows in np.concatenate([episodes.support, episodes.queries], axis=2):
        assert len(set(patients[rows].ravel())) == 10
        assert [len(set(LABELS[row])) for row in rows] == [1, 1]
        assert len(set(LABELS[rows[:, 0]])) == 2


def test_a_class_too_small_is_named():
    with pytest.raises(FewbeatError, match="7 patients of each class, but rare has 3"):
        draw_episodes(["common"] * 9 + ["rare"] * 3, None, Setting(2, 5))
    with pytest.raises(FewbeatError, match="need 4 classes"):
        draw_episodes(LABELS, None, Setting(4, 1))


def test_a_scorer_sees_other_queries_only_if_marked_transductive():
    episodes = draw_episodes(LABELS, None, Setting(3, 5), count=50)
    task = clusters(gap=9), episodes, bdcross_scores
    assert episodes.correct(classify(*task, transductive=True)).mean() == 1
    assert episodes.correct(classify(*task)).mean() == pytest.approx(1 / 3, abs=0.02)


def test_an_unreadable_query_is_wrong_and_an_unreadable_example_is_left_out():
    features = clusters(gap=20)
    features[::10] = np.nan
    episodes = draw_episodes(LABELS, None, Setting(3, 3), count=100)
    predicted = classify(features, episodes, nearest_mean_scores)
    expected = np.where(episodes.queries % 10 == 0, NO_CLASS, np.arange(3)[:, None])
    np.testing.assert_array_equal(predicted, expected)


def test_metrics_agree_with_scikit_learn():
    predicted = np.random.default_rng(0).integers(-1, 3, size=(5, 3, 2))
    metrics = episode_metrics(predicted)
    for i, answers in enumerate(predicted):
        expected = precision_recall_fscore_support(
            [0, 0, 1, 1, 2, 2], answers.ravel(), labels=[0, 1, 2], average="macro", zero_division=0
        )
        assert [metrics[name][i] for name in ("precision", "recall", "f1")] == pytest.approx(expected[:3])


@pytest.mark.parametrize("setting", [Setting(2, 1), Setting(3, 5)])
def test_the_interval_is_as_wide_as_the_spread_over_fresh_records(setting):
    episodes = draw_episodes(LABELS, None, setting)
    estimates = []
    for seed in range(100):
        features = clusters(seed)
        gaps = features[episodes.queries][:, :, :, None] - features[episodes.support].mean(2)[:, None, None]
        estimates.append(episodes.estimate(episodes.correct((gaps**2).sum(-1).argmin(-1))))
    values, lows, highs = np.array(estimates).T
    assert (highs - lows).mean() == pytest.approx(2 * 1.96 * values.std(), rel=0.25)
    assert ((lows < values.mean()) & (values.mean() < highs)).mean() >= 0.88
