import numpy as np

from fewbeat.heads.fitting import held_out_log_odds
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.regressor import fit_regressor
from fewbeat.run.crossvalidation import fit_numbers, separate


def cross_validate(embeddings, members, patients):
    labelled = Labelled(Features.plain(embeddings), members, np.ones_like(members), patients)
    held_out = held_out_log_odds(labelled, Features.plain(embeddings[:0]), closed=True)
    return separate(held_out, members, patients)


def test_a_patients_own_records_never_vouch_for_each_other():
    rng = np.random.default_rng(0)
    patients = np.arange(150).repeat(3)
    embeddings, members = rng.normal(size=(150, 64))[patients], np.eye(2, dtype=bool)[patients % 2]
    assert cross_validate(embeddings, members, np.arange(450)).accuracy.low > 0.65
    honest = cross_validate(embeddings, members, patients)
    assert honest.accuracy.low < honest.baseline == 0.5 and honest.patients == 150
    values = rng.normal(size=150)[patients]
    assert fit_numbers(fit_regressor(embeddings, values, patients)[1], values, patients).r2.value < 0.15


def test_an_example_with_two_labels_is_right_with_either():
    held_out = np.repeat([[1.0, 0], [0, 1], [0, 1]], 3, axis=0)
    found = separate(
        held_out, np.repeat([[True, False], [False, True], [True, True]], 3, axis=0), np.arange(9)
    )
    assert found.accuracy.value == 1 and found.accuracy.low < 0.6
