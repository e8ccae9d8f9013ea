import numpy as np
import pytest

from fewbeat.datasets.simulator import simulate
from fewbeat.nn.beat_ssl.features import handmade_features
from fewbeat.training.annotations import AnnotatedWindows, annotate
from fewbeat.training.cache import cache_windows


def test_peaks_lie_on_the_simulated_beats(tmp_path):
    ecg = simulate(fs=500, bpm=70, seed=3)
    row = annotate(cache_windows([ecg.recording], root=tmp_path), np.array([0]))[0]
    assert abs(row["beats"] - len(ecg.beats_s)) <= 1
    assert np.abs(row["peaks"][: row["beats"], None] / 100 - ecg.beats_s).min(axis=0).max() < 0.06
    assert np.exp(row["rhythm"][0]) == pytest.approx(60 / 70, rel=0.1)


def test_work_stops_at_the_deadline_and_goes_on_later(unlabelled, tmp_path):
    cache, windows = cache_windows(unlabelled[:5], root=tmp_path), np.array([4, 3, 2, 1])
    assert annotate(cache, windows, deadline=0)["done"].tolist() == [False, False, False, True, True]
    assert annotate(cache, windows)["done"].tolist() == [False, True, True, True, True]


def test_windows_of_one_rhythm_have_more_alike_features(unlabelled_cache):
    windows = np.arange(12)
    features = AnnotatedWindows(annotate(unlabelled_cache, windows), windows)[windows].features.numpy()
    cosines, same = features @ features.T, windows % 4 == windows[:, None] % 4
    np.testing.assert_allclose(cosines.diagonal(), 1, atol=1e-5)
    assert cosines[same & (windows != windows[:, None])].mean() > cosines[~same].mean() + 0.1


def test_features_hardly_depend_on_the_rate():
    ecg = simulate(fs=500, bpm=60, noise_mv=0, seed=1)
    leads, peaks = ecg.recording.signal[:8], np.rint(ecg.beats_s * 100).astype(int)
    slow, fast = handmade_features(leads[:, ::5], peaks, 100), handmade_features(leads, peaks * 5, 500)
    np.testing.assert_allclose(slow[0][:9], fast[0][:9], atol=1e-6)
    np.testing.assert_allclose(slow[1], fast[1], atol=0.2)
