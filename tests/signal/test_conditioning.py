import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import bridge_gaps, condition


def tone(hz, fs, seconds=10):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * fs)) / fs)[None].astype(np.float32)


@given(st.sampled_from([62.5, 100, 128, 130.17, 360, 513.625, 2000]), st.floats(3, 12), st.floats(6, 14))
def test_the_pass_band_keeps_its_size_and_timing_from_any_rate(fs, hz, seconds):
    result = condition(tone(hz, fs, seconds), fs, Conditioning())
    assert abs(result.shape[1] - 100 * seconds) <= 1.5
    assert np.abs(result - tone(hz, 100, 15)[:, : result.shape[1]])[
        :, 150:-150
    ].max() < 0.02 + np.pi * hz / fs * (fs % 1 > 0)


@pytest.mark.parametrize("hz", [0.1, 60, 90])
def test_wander_and_hum_go_without_aliasing(hz):
    assert np.abs(condition(5 + tone(hz, 500), 500, Conditioning()))[:, 150:-150].max() < 0.02


def test_gaps_become_straight_lines():
    assert bridge_gaps(np.array([[0, np.nan, np.nan, 3], [np.nan] * 4])).tolist() == [[0, 1, 2, 3], [0] * 4]
