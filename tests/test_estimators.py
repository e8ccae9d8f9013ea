import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewbeat import Encoder, FewShotClassifier
from fewbeat.datasets.simulator import simulate


@parametrize_with_checks([FewShotClassifier(), FewShotClassifier(closed=True)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def blobs(counts, seed=0, apart=7.0):
    """Class k is shifted along feature k; the last count is of no class."""
    classes = np.repeat(np.arange(len(counts)), counts)
    centres = apart * np.eye(len(counts), 24) * (np.arange(len(counts)) < len(counts) - 1)[:, None]
    names = np.array([*"abcd"[: len(counts) - 1], "none"])
    return centres[classes] + np.random.default_rng(seed).normal(size=(len(classes), 24)), names[classes]


@pytest.mark.parametrize("counts", [(20, 20, 20, 2000), (700, 300, 60, 0)])
def test_none_suits_the_folder_whether_the_classes_are_rare_or_all_of_it(counts):
    folder, truth = blobs(counts, seed=1)
    said = FewShotClassifier().fit(*blobs((5, 5, 5, 0)), unlabelled=folder).predict(folder)
    assert (said == truth)[truth != "none"].mean() > 0.8
    assert (said[truth == "none"] != "none").sum() <= 0.01 * counts[-1]


def test_a_common_class_among_others_is_ranked_first_and_found():
    folder, truth = blobs((300, 20, 20, 1500), seed=9)
    heads = [FewShotClassifier().fit(*blobs((5, 5, 5, 0), seed), unlabelled=folder) for seed in range(6)]
    said = np.array([head.predict(folder) for head in heads])
    assert min(roc_auc_score(truth == "a", head.decision_function(folder)[:, 0]) for head in heads) > 0.97
    assert (said[:, truth == "a"] == "a").mean() > 0.75
    assert (said[:, truth == "none"] == "none").mean() > 0.99


def test_a_lone_class_that_is_half_the_folder_is_found_whole():
    folder, truth = blobs((500, 500), seed=9)
    heads = [FewShotClassifier().fit(*blobs((5, 0), seed), unlabelled=folder) for seed in range(6)]
    assert np.mean([head.predict(folder) == truth for head in heads]) > 0.95


def test_a_folder_of_one_record_many_times_over_gives_finite_scores():
    examples, labels = blobs((5, 5, 0))
    head = FewShotClassifier().fit(examples, labels, unlabelled=np.ones((100, 24)))
    assert np.isfinite(head.decision_function(examples)).all()


def test_without_a_folder_what_is_far_from_every_example_is_none():
    examples, labels = blobs((5, 5, 0))
    queries = np.array([examples[0] + 0.3, examples[0] * 9, np.full(24, np.nan)])
    assert FewShotClassifier().fit(examples, labels).predict(queries).tolist() == ["a", "none", "none"]
    assert FewShotClassifier().fit(examples, labels == "a").predict(queries).tolist() == [1, -1, -1]
    assert FewShotClassifier(closed=True).fit(examples, labels).predict(queries).tolist() == [
        "a",
        "a",
        "none",
    ]


def test_none_labels_teach_what_to_reject():
    head = FewShotClassifier().fit(*blobs((6, 6, 30)))
    queries, truth = blobs((50, 50, 50), seed=1)
    assert head.score(queries, truth) > 0.9
    assert head.classes_[head.predict_proba(queries).argmax(axis=1)].tolist().count("none") > 40


def test_confidence_is_calibrated_when_classes_overlap():
    queries, truth = blobs((400, 400, 400, 0), seed=99, apart=2.2)
    heads = [
        FewShotClassifier(closed=True).fit(*blobs((10, 10, 10, 0), seed, apart=2.2)) for seed in range(10)
    ]
    claimed = np.mean([head.predict_proba(queries).max(axis=1) for head in heads])
    assert claimed == pytest.approx(np.mean([head.score(queries, truth) for head in heads]), abs=0.06)


def test_more_labels_learn_what_no_prototype_can():
    def checkerboard(count, seed):
        points = np.random.default_rng(seed).normal(size=(count, 4))
        return points, points[:, 0] * points[:, 1] > 0

    few, many = (
        FewShotClassifier(closed=True).fit(*checkerboard(n, 0)).score(*checkerboard(500, 1))
        for n in (10, 1000)
    )
    assert few < many > 0.9


def test_the_encoder_works_in_a_pipeline():
    recordings = [
        simulate(shape=shape, seed=seed).recording for shape in ("normal", "lbbb") for seed in range(6)
    ]
    pipeline = make_pipeline(Encoder(), FewShotClassifier(closed=True))
    assert cross_val_score(pipeline, recordings, [0] * 6 + [1] * 6, cv=2).mean() > 0.9
