import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat.signal.peaks import between_samples, local_maxima, moving_sum, runs


@given(st.lists(st.booleans(), min_size=1))
def test_runs_rebuild_their_mask(values):
    rebuilt = np.zeros(len(values), bool)
    for start, stop in zip(*runs(np.array(values)), strict=True):
        rebuilt[start:stop] = True
    assert rebuilt.tolist() == values


@given(st.lists(st.integers(-9, 9), min_size=1), st.integers(0, 6))
def test_moving_sum_is_the_literal_sum(values, reach):
    literal = [sum(values[max(i - reach, 0) : i + reach + 1]) for i in range(len(values))]
    assert moving_sum(np.array(values, float), reach).tolist() == literal


def test_maxima_keep_their_distance_and_count_a_plateau_once():
    values = np.array([3, 0, 0, 0, 2, 2, 0, 0, 0, 4, 0, 5, 0, 0, 0, 0.5, 0])
    assert local_maxima(values, 1, 3).tolist() == [0, 4, 11]


def test_a_parabola_is_found_between_samples():
    assert between_samples((np.arange(9.0) - 4.3) ** 2, np.array([4])) == pytest.approx(4.3)
