import numpy as np
import pytest

from fewbeat.datasets.simulator import simulate
from fewbeat.encoder import folder as folder_module
from fewbeat.encoder.embed import embed_recordings
from fewbeat.encoder.folder import embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.scan import scan
from fewbeat.recording import Recording


@pytest.fixture
def embedded_afresh(monkeypatch, tmp_path):
    """Embed tmp_path/ecgs; returns how many recordings were not in the cache, and the result."""
    monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / "cache"))

    def embed(encoder="base", **options):
        fresh = []

        def counting(recordings, encoder):
            fresh.extend(recordings)
            return embed_recordings(recordings, encoder)

        monkeypatch.setattr(folder_module, "embed_recordings", counting)
        folder = embed_folder(scan(tmp_path / "ecgs"), SavedEncoder.open(encoder), ReadOptions(**options))
        return len(fresh), folder

    return embed


def test_the_cache_goes_by_content_encoder_and_options(embedded_afresh, write_ecg, tmp_path):
    paths = [write_ecg(tmp_path / "ecgs" / f"{seed}.edf", seed=seed) for seed in range(3)]
    (first, before), (second, after) = embedded_afresh(), embedded_afresh()
    assert (first, second) == (3, 0)
    assert np.array_equal(before.embeddings, after.embeddings)
    paths[0].rename(paths[0].with_stem("renamed"))
    write_ecg(paths[1], seed=9)
    assert embedded_afresh()[0] == 1
    assert embedded_afresh(use_leads="II")[0] == embedded_afresh("ssl")[0] == 3


def test_a_cache_that_cannot_be_written_only_costs_time(embedded_afresh, write_ecg, tmp_path):
    write_ecg(tmp_path / "ecgs" / "a.edf")
    (tmp_path / "cache").write_text("a file in the way")
    assert embedded_afresh()[0] == embedded_afresh()[0] == 1


def test_a_long_recording_streams_to_the_same_result():
    whole, asked = simulate(duration_s=704, fs=128, leads=["II"]).recording, []

    def load(start, stop):
        asked.append(stop - start)
        return whole.samples(start, stop)

    lazy = Recording.lazy(load, whole.n_samples, whole.fs, whole.leads)
    at_once, streamed = embed_recordings([whole, lazy], SavedEncoder.open("base"))
    assert np.allclose(at_once.embeddings, streamed.embeddings, atol=1e-4)
    assert streamed.spans[-1].tolist() == [690, 704]
    assert max(asked) < whole.n_samples / 2
