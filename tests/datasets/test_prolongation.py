import numpy as np
import pytest

from fewbeat.datasets.prolongation import Prolongation
from fewbeat.datasets.simulator import simulate


def test_only_repolarisation_and_rest_change_and_the_signal_follows_its_marks():
    made = simulate(bpm=60, leads=["II"], noise_mv=0)
    warp = Prolongation(added_st_s=0.2, t_factor=1.5, rest_factor=0.5).warp(made.waves, 10)
    for wave, factor in [("P", 1), ("QRS", 1), ("T", 1.5)]:
        spans = made.waves[wave][1:-1]
        assert np.diff(warp.times(spans)) == pytest.approx(factor * np.diff(spans))
    j_s = made.waves["QRS"][2, 1]
    st_s = np.array([j_s, made.waves["T"][made.waves["T"][:, 0] > j_s][0, 0]])
    assert np.diff(warp.times(st_s)) == pytest.approx(np.diff(st_s) + 0.2)
    t_middles_s = made.waves["T"][1:-1].mean(axis=1)
    before = made.recording.signal[0, np.round(500 * t_middles_s).astype(int)]
    after = warp.signal(made.recording.signal, 500)[0, np.round(500 * warp.times(t_middles_s)).astype(int)]
    assert after == pytest.approx(before, abs=0.01)
