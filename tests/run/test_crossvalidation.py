import numpy as np

from fewbeat.run.crossvalidation import fit_numbers, separate


def test_a_patients_own_records_never_vouch_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.arange(150).repeat(3)
    embeddings, members = rng.normal(size=(150, 64))[groups], np.eye(2, dtype=bool)[groups % 2]
    assert separate(embeddings, members, np.arange(450)).accuracy.low > 0.65
    honest = separate(embeddings, members, groups)
    assert honest.accuracy.low < honest.baseline == 0.5 and honest.patients == 150
    assert fit_numbers(embeddings, rng.normal(size=150)[groups], groups).r2.value < 0.15


def test_an_example_with_two_labels_is_right_with_either():
    embeddings = np.repeat([[0.0, 5], [5, 0], [4, 1]], 3, axis=0) + np.arange(9)[:, None] / 100
    found = separate(
        embeddings, np.repeat([[True, False], [False, True], [True, True]], 3, axis=0), np.arange(9)
    )
    assert found.accuracy.value == 1 and found.accuracy.low < 0.6
