import numpy as np
import pytest

import fewbeat
from fewbeat.signal.gaps import mark_padding
from fewbeat.signal.quality import assess

FS = 250


@pytest.fixture(scope="module")
def sinus():
    return fewbeat.simulate("sinus", fs=FS, leads=["I", "II"]).recording.signal


@pytest.mark.parametrize("step_mv", [0.001, 0.02])
@pytest.mark.parametrize("seconds", [0.3, 3])
def test_a_dropout_of_zeros_is_a_gap(sinus, seconds, step_mv):
    signal = np.round((sinus + 0.2) / step_mv) * step_mv
    lost = slice(1000, 1000 + round(seconds * FS))
    signal[:, lost] = 0
    expected = signal.copy()
    expected[:, lost] = np.nan
    np.testing.assert_array_equal(mark_padding(signal, FS), expected)
    assert assess(signal, FS, ["I", "II"]).flags == ("gaps: I", "gaps: II")


def test_a_pause_is_no_gap_even_where_a_coarse_converter_draws_it_flat():
    time_s = np.arange(10 * FS) / FS
    waves = [(0, 0.012, 1), (0.25, 0.05, 0.3)]
    beats = sum(
        height * np.exp(-0.5 * np.square((time_s - beat_s - delay_s) / width_s))
        for beat_s in (0.3, 0.9, 1.5, 2.1, 2.7, 3.3, 7.5, 8.1, 8.7, 9.3)
        for delay_s, width_s, height in waves
    )
    noisy = beats + np.random.default_rng(0).normal(0, 0.01, len(beats))
    for lead in (noisy, np.round(beats / 0.02) * 0.02):
        assert np.isfinite(mark_padding(lead[None], FS)).all()


def test_a_dropout_does_not_slow_the_heart(sinus):
    signal = sinus.copy()
    signal[:, 900:1700] = 0
    whole, interrupted = (fewbeat.measure(fewbeat.Recording(x, FS, "I,II")) for x in (sinus, signal))
    assert interrupted["heart_rate_bpm"] == pytest.approx(whole["heart_rate_bpm"], abs=3)
    assert interrupted["quality"] == "gaps: I, II"
