import numpy as np
import pandas as pd
import pytest

from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import simulate
from fewbeat.jobs.demo import write_edf
from fewbeat.waves import blocks, find_beats

FS = 200


def with_fibrillation(start_s, end_s, rows=slice(None)):
    """A minute of sinus rhythm in two leads, interrupted by waves that drift about 5.5 Hz."""
    recording, rng = simulate(duration_s=60, fs=FS, leads=["II", "V1"]).recording, np.random.default_rng(0)
    time_s = np.arange((end_s - start_s) * FS) / FS
    pace, height = (np.interp(time_s, np.arange(0, 60, 0.5), rng.normal(size=120)) for _ in range(2))
    phase = 2 * np.pi * np.cumsum(5.5 + 0.7 * pace) / FS
    recording.signal[rows, start_s * FS : end_s * FS] = 0.3 * np.exp(0.3 * height) * np.sin(phase)
    return recording


def test_fibrillation_is_one_row_with_no_beats_in_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_S", 28)
    write_edf(with_fibrillation(20, 40), tmp_path / "a.edf")
    status, said = cli("beats", tmp_path / "a.edf", "-o", tmp_path / "beats.csv")
    table = pd.read_csv(tmp_path / "beats.csv")
    assert status == 0 and "flutter or fibrillation" in said and table["time_s"].is_monotonic_increasing
    (stretch,) = table[table["end_s"].notna()].itertuples()
    assert stretch.label == "VF" and (stretch.time_s, stretch.end_s) == pytest.approx((20, 40), abs=1)
    assert not table["time_s"].between(21, 39).any()
    assert table["confidence"].dropna().between(0.2, 1).all() and table["confidence"].median() > 0.9


def test_a_lead_with_clear_beats_overrules_one_that_oscillates():
    beats = find_beats(with_fibrillation(20, 40, rows=0))
    assert not len(beats.fibrillation_s) and np.diff(beats.time_s).max() < 1.2


def test_each_cycle_of_a_smooth_tachycardia_is_a_ventricular_beat():
    phase = 2 * np.pi * 170 / 60 * np.arange(20 * FS) / FS
    beats = find_beats(Recording(np.sin(phase) + 0.15 * np.sin(2 * phase), FS))
    assert len(beats) == pytest.approx(170 / 3, abs=2) and set(beats.label) == {"V"}


def test_sustained_ventricular_tachycardia_is_v_without_a_usual_beat():
    labels = [
        find_beats(simulate("ventricular-tachycardia", fs=FS, seed=seed).recording).label for seed in range(5)
    ]
    assert np.mean(np.concatenate(labels) == "V") > 0.95


def test_a_real_tachycardia_like_a_sine_wave(real_data):
    from fewbeat.datasets import vfdb

    beats = find_beats(vfdb.load("420").recording.cut(1580, 1590))
    assert len(beats) == pytest.approx(28, abs=2) and set(beats.label) == {"V"}


def test_r_peaks_alone_are_the_same_beats_in_a_long_recording():
    """With ectopy, a gap, fibrillation and a change of gain, at a rate that is not whole."""
    made = simulate("ventricular-ectopy", duration_s=300, fs=FS, leads=["II", "V1"], seed=3).recording
    made.signal[:, 100 * FS : 160 * FS] = with_fibrillation(20, 40).signal
    made.signal[:, 200 * FS : 204 * FS] = np.nan
    made.signal[:, 250 * FS :] *= 0.4
    recording = Recording(made.signal, FS + 0.3, made.leads)
    whole, alone = find_beats(recording), find_beats(recording, classify=False)
    np.testing.assert_array_equal(alone.time_s, whole.time_s)
    np.testing.assert_array_equal(alone.fibrillation_s, whole.fibrillation_s)


@pytest.mark.parametrize("level", [0, np.nan])
def test_a_long_recording_with_no_signal_has_no_r_peaks(level):
    assert not len(find_beats(Recording(np.full(300 * FS, level), FS), classify=False))
