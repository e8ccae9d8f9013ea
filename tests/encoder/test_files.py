from dataclasses import replace

import numpy as np
import pytest

from fewbeat.core.card import Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder import embed as embed_module
from fewbeat.encoder import files as files_module
from fewbeat.encoder.embed import embed_recordings
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import cut_stretches
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan
from fewbeat.pipeline.featurize import Needs, featurize


@pytest.fixture
def embedded_afresh(monkeypatch, tmp_path):
    """Embed tmp_path/ecgs; returns how many recordings were not in the cache, and the result."""
    monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / "cache"))

    def embed(encoder="base", **options):
        fresh = []

        def counting(recordings, encoder):
            fresh.extend(each for each in recordings if each.duration_s == 10)  # not the clips cut from them
            return embed_recordings(recordings, encoder)

        monkeypatch.setattr(files_module, "embed_recordings", counting)
        folder = featurize(
            scan(tmp_path / "ecgs"), Needs(windows=True), SavedEncoder.open(encoder), ReadOptions(**options)
        )
        return len(fresh), folder

    return embed


def test_the_cache_goes_by_content_encoder_and_options(embedded_afresh, write_ecg, tmp_path):
    paths = [write_ecg(tmp_path / "ecgs" / f"{seed}.edf", seed=seed) for seed in range(3)]
    (first, before), (second, after) = embedded_afresh(), embedded_afresh()
    assert (first, second) == (3, 0)
    assert np.array_equal(before.units.embeddings, after.units.embeddings)
    paths[0].rename(paths[0].with_stem("renamed"))
    write_ecg(paths[1], seed=9)
    assert embedded_afresh()[0] == 1
    assert embedded_afresh(use_leads="II")[0] == 3
    SavedEncoder.open("base").save(other := tmp_path / "encoder")
    replace(Card.load(other), window_s=5.0).save(other)
    assert embedded_afresh(other)[0] == 3


def test_a_cache_that_cannot_be_written_only_costs_time(embedded_afresh, write_ecg, tmp_path):
    write_ecg(tmp_path / "ecgs" / "a.edf")
    (tmp_path / "cache").write_text("a file in the way")
    assert embedded_afresh()[0] == embedded_afresh()[0] == 1


@pytest.fixture
def small_parts(monkeypatch):
    """Makes a recording of more than 40 s a long one."""
    for module in (embed_module, files_module):
        monkeypatch.setattr(module, "PART", 4)


def test_a_long_recording_streams_to_the_same_result(request):
    whole, asked = simulate(duration_s=344, fs=128, leads=["II"]).recording, []

    def load(start, stop):
        asked.append(stop - start)
        return whole.samples(start, stop)

    (at_once,) = embed_recordings([whole], SavedEncoder.open("base"))
    request.getfixturevalue("small_parts")
    lazy = Recording.lazy(load, whole.n_samples, whole.fs, whole.leads)
    (streamed,) = embed_recordings([lazy], SavedEncoder.open("base"))
    assert np.allclose(at_once.embeddings, streamed.embeddings, atol=1e-4)
    assert (at_once.spans.tolist(), at_once.quality) == (streamed.spans.tolist(), streamed.quality)
    assert streamed.spans[-1].tolist() == [330, 344]
    assert max(asked) == 40 * 128


def test_an_interrupted_long_recording_resumes(
    embedded_afresh, write_ecg, tmp_path, small_parts, monkeypatch
):
    write_ecg(tmp_path / "ecgs" / "holter.edf", duration_s=120, leads=["II"])
    begun = []

    def cut(recording, window_s, part):
        if interrupted and part.start == 8:
            raise KeyboardInterrupt
        begun.append(part.start)
        return cut_stretches(recording, window_s, part)

    monkeypatch.setattr(embed_module, "cut_stretches", cut)
    interrupted = True
    with pytest.raises(KeyboardInterrupt):
        embedded_afresh()
    interrupted = False
    folder = embedded_afresh()[1]
    assert sorted(begun) == [0, 4, 8]
    assert folder.units.spans[:, 0].tolist() == list(range(0, 120, 10))


@pytest.mark.parametrize("duration_s", [30, 120])
def test_a_read_that_fails_halfway_skips_that_file_only(
    embedded_afresh, write_ecg, tmp_path, small_parts, monkeypatch, duration_s
):
    for number in range(3):
        write_ecg(tmp_path / "ecgs" / f"{number}.edf", duration_s=duration_s, leads=["II"], seed=number)
    read = ReadOptions.read

    def read_badly(options, path):
        whole = read(options, path)

        def load(start, stop):
            if path.stem == "1" and stop > whole.n_samples / 2:
                raise FewbeatError("The disk has gone.")
            return whole.samples(start, stop)

        return Recording.lazy(load, whole.n_samples, whole.fs, whole.leads)

    monkeypatch.setattr(ReadOptions, "read", read_badly)
    monkeypatch.setattr("fewbeat.io.folder.in_batches", lambda files, *_: [files])
    folder = embedded_afresh()[1]
    assert [(item.record, item.reason) for item in folder.skipped] == [("1", "The disk has gone.")]
    assert [info.record for info in folder.records] == ["0", "2"]
    assert np.isfinite(folder.units.embeddings).all()


def test_a_row_is_all_finite_or_all_nan(monkeypatch):
    encoder = SavedEncoder.open("base")
    rows = np.ones((3, encoder.width), np.float32)
    rows[0, 5], rows[1, -1] = np.nan, np.inf
    monkeypatch.setattr(encoder, "read", lambda views: (rows, np.zeros(3, bool)))
    found = embed_recordings([simulate().recording] * 3, encoder)
    assert [np.isnan(each.embeddings).mean() for each in found] == [1, 1, 0]
    assert [each.quality for each in found] == ["no embedding", "no embedding", "ok"]


def test_a_view_that_the_encoder_takes_for_noise_is_left_out(monkeypatch):
    encoder = SavedEncoder.open("base")
    rows = np.arange(4, dtype=np.float32)[:, None].repeat(encoder.width, axis=1)
    monkeypatch.setattr(encoder, "read", lambda views: (rows, np.array([True, False, True, True])))
    two_views = Recording(simulate().recording.signal[:2], 500, ["a", "b"])
    half, whole = embed_recordings([two_views] * 2, encoder)
    assert (half.embeddings == 1).all() and half.quality == "ok"
    assert np.isnan(whole.embeddings).all() and whole.quality == "non-ECG"
