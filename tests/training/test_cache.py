import numpy as np
import pytest

from fewbeat import FewbeatError, Recording
from fewbeat.core.card import Conditioning
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.windows import CHANNELS, cut_windows
from fewbeat.io import ReadOptions
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.training.cache import cache_windows


def write_wfdb(folder, name, seed):
    lead = simulate(fs=100, seed=seed, leads=["II"]).recording.signal[0]
    (folder / f"{name}.hea").write_text(f"{name} 1 100 {len(lead)}\n{name}.dat 16 1000/mV 16 0 0 0 0 II\n")
    (lead * 1000).astype("<i2").tofile(folder / f"{name}.dat")
    return folder / f"{name}.hea"


def test_holds_the_windows_that_an_encoder_gets_in_use(tmp_path):
    long, short = (simulate(duration_s=seconds, fs=250, seed=1).recording for seconds in (26, 4))
    cache = cache_windows([long, short], root=tmp_path)
    assert cache.record.tolist() == [0, 0, 0, 1]
    assert cache.length.tolist() == [1000, 1000, 600, 400]
    assert cache.start_s.tolist() == [0, 10, 20, 0]
    assert cache.fingerprints == {0: fingerprint(long), 1: fingerprint(short)}
    for stored, length, window in zip(
        cache.signals, cache.length, cut_windows(long, Conditioning(), 10), strict=False
    ):
        np.testing.assert_allclose(stored[:, :length], window.views[0], atol=2e-3)


def test_crops_stay_inside_a_window_and_a_short_one_is_repeated(tmp_path):
    cache = cache_windows([simulate(duration_s=4, fs=100).recording], root=tmp_path)
    assert cache.starts(np.array([0, 0]), 300, np.array([0, 0.9999])).tolist() == [0, 100]
    whole = cache.whole(np.array([0]))[0]
    assert (whole[:, 400:800] == whole[:, :400]).all()


def test_unreadable_and_flat_sources_are_skipped_with_the_reason(tmp_path):
    (tmp_path / "broken.hea").write_text("not a header")
    sources = [tmp_path / "broken.hea", Recording(np.zeros(1000), 100, ["II"]), write_wfdb(tmp_path, "a", 0)]
    cache = cache_windows(sources, root=tmp_path / "cache")
    assert cache.record.tolist() == [2]
    assert "broken" in cache.skipped[0]
    assert "flat" in cache.skipped[1]
    with pytest.raises(FewbeatError, match="None of the 2 recordings"):
        cache_windows(sources[:2], root=tmp_path / "cache")


def test_is_reused_until_a_signal_file_changes(tmp_path, monkeypatch):
    header = write_wfdb(tmp_path, "a", 0)
    first = cache_windows([header], root=tmp_path / "cache")
    with monkeypatch.context() as patch:
        patch.setattr(ReadOptions, "read", lambda *_: pytest.fail("read again"))
        assert cache_windows([header], root=tmp_path / "cache").folder == first.folder
    (-np.fromfile(tmp_path / "a.dat", "<i2")).tofile(tmp_path / "a.dat")
    np.testing.assert_allclose(
        cache_windows([header], root=tmp_path / "cache").signals, -first.signals, atol=1e-3
    )


def test_goes_on_after_a_deadline_and_a_half_written_window(unlabelled, unlabelled_cache, tmp_path):
    partial = cache_windows(unlabelled, root=tmp_path, deadline=0)
    assert len(partial) == 2
    with (partial.folder / "signals.float16").open("ab") as file:
        file.write(b"cut off by a kill")
    assert np.array_equal(cache_windows(unlabelled, root=tmp_path).signals, unlabelled_cache.signals)


def test_each_source_may_have_its_own_options(unlabelled, tmp_path):
    cache = cache_windows(
        unlabelled[:2], options=[ReadOptions(use_leads=(name,)) for name in ("II", "V1")], root=tmp_path
    )
    assert [CHANNELS[row] for row in cache.signals.any(axis=2).nonzero()[1]] == ["II", "V1"]


@pytest.mark.parametrize("seconds", [20, 23, 47])
def test_a_long_recording_is_broken_off_and_taken_up_between_windows(seconds, tmp_path):
    sources = [simulate(duration_s=seconds, fs=128, leads=["II"]).recording]
    partial = cache_windows(sources, root=tmp_path / "twice", deadline=0)
    assert (len(partial), partial.is_complete, list(partial.fingerprints)) == (2, False, [0])
    twice, once = (cache_windows(sources, root=tmp_path / name) for name in ("twice", "once"))
    assert twice.is_complete
    assert np.array_equal(twice.signals, once.signals)
    assert np.array_equal(twice.start_s, once.start_s)
