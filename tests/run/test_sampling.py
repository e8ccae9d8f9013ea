import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat.run.sampling import Stratum, cohort_figures, draw_sample, model_figures, stratify


@given(st.integers(1, 5000), st.floats(0, 1))
def test_strata_divide_the_folder_and_the_first_hundred_reach_them_all(size, share):
    rng = np.random.default_rng(size)
    scores = rng.random(size)
    called = scores < share
    strata = stratify(scores, called)
    assert sorted(np.concatenate(strata)) == list(range(size))
    assert all(len(set(called[stratum])) == 1 for stratum in strata)
    drawn, their_strata = draw_sample(strata, called, 1000, rng).T
    assert len(set(drawn)) == min(size, 1000) and set(their_strata[:100]) == set(range(len(strata)))


def test_answers_are_weighted_by_their_stratum():
    figures = model_figures(
        [Stratum(True, 40, 20, 15), Stratum(False, 100, 20, 2), Stratum(False, 860, 20, 0)]
    )
    assert [figure.value for figure in figures.values()] == pytest.approx([30 / 40, 30 / 40, 40 / 1000])
    assert figures["sensitivity"].low < 0.4  # 20 clean records do not clear 860


def test_what_was_read_joins_the_estimate_of_the_rest():
    strata = [Stratum(True, 40, 20, 15), Stratum(False, 100, 20, 2)]
    figures = cohort_figures(strata, unread=np.array([20, 80]), cases_read=30 + 17, total=200)
    assert [figure.value for figure in figures.values()] == pytest.approx([62 / 67, 62 / 70, 70 / 200])
    assert figures["precision"].low >= 47 / 67


def test_a_stratum_without_an_answer_could_hold_anything():
    figures = model_figures([Stratum(True, 40, 20, 15), Stratum(False, 100, 0, 0)])
    assert figures["prevalence"].high > 0.9
    assert list(model_figures([Stratum(False, 100, 10, 0)])) == ["prevalence"]
