import numpy as np
import pytest

from fewbeat.bench.waves.scores import match
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import SHAPES, simulate
from fewbeat.waves import blocks, delineate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def share_found(made, waves, wave, side, tolerance_s):
    true = made.waves[wave][1:-1, side]
    return len(match(true, waves.spans(wave)[:, side], tolerance_s)[0]) / len(true)


@pytest.mark.parametrize("shape", SHAPES)
def test_boundaries_of_every_shape(shape):
    made = simulate(shape=shape, fs=250, seed=1)
    waves = delineate(made.recording)
    for wave, side, tolerance_s in [("P", 0, 0.03), ("QRS", 0, 0.03), ("QRS", 1, 0.03), ("T", 1, 0.04)]:
        assert share_found(made, waves, wave, side, tolerance_s) >= 0.9
    assert (waves.onset_s < waves.peak_s).all() and (waves.peak_s < waves.offset_s).all()
    assert (waves.offset_s[:-1] <= waves.onset_s[1:] + 1e-6).all()


@pytest.mark.parametrize(
    "rhythm", ["atrial-fibrillation", "atrial-flutter", "svt", "ventricular-tachycardia"]
)
def test_no_p_where_there_is_none_to_see(rhythm):
    records = [simulate(rhythm, fs=250, seed=seed) for seed in range(6)]
    found = [delineate(made.recording, "II") for made in records]
    assert sum(len(waves.spans("P")) for waves in found) <= 0.06 * sum(len(made.beats_s) for made in records)
    assert np.mean([share_found(*pair, "T", 1, 0.1) for pair in zip(records, found, strict=True)]) > 0.8


def test_ventricular_beats_have_no_p_and_blocked_p_waves_are_marked():
    bigeminy = simulate("ventricular-bigeminy", seed=2)
    waves = delineate(bigeminy.recording)
    before = bigeminy.waves["QRS"][bigeminy.labels == "V", :1] - waves.spans("P")[:, 0]
    assert not ((before > 0) & (before < 0.25)).any()
    block = simulate("av-block-2-mobitz", seed=2)
    assert share_found(block, delineate(block.recording), "P", 0, 0.04) >= 0.9


def test_an_inverted_lead_has_the_same_waves():
    lead = simulate(seed=4, leads=["II"]).recording.signal
    upright, inverted = delineate(Recording(lead, 500)), delineate(Recording(-lead, 500))
    for wave in ("P", "QRS", "T"):
        inner = [w.peak_s[(w.wave == wave) & (np.abs(w.peak_s - 5) < 4.4)] for w in (upright, inverted)]
        np.testing.assert_allclose(*inner, atol=0.015)


def test_no_wave_touches_a_gap():
    recording = simulate(duration_s=20, leads=["I", "II"]).recording
    whole = delineate(recording)
    recording.signal[:, 4000:6000] = np.nan
    waves = delineate(recording)
    assert not ((waves.offset_s > 8) & (waves.onset_s < 12)).any()
    np.testing.assert_allclose(waves.gaps_s, [(8, 12)], atol=0.011)
    np.testing.assert_allclose(waves.onset_s[waves.onset_s < 7], whole.onset_s[whole.onset_s < 7], atol=0.015)


@pytest.mark.parametrize("signal", [np.zeros(1000), np.ones(3), np.random.default_rng(0).normal(size=1000)])
def test_nothing_has_no_waves(signal):
    assert len(delineate(Recording(signal, 100))) == 0


def test_streaming_gives_what_one_piece_gives(monkeypatch):
    recording = simulate("atrial-ectopy", duration_s=500, fs=200, leads=["II"]).recording
    streamed = delineate(recording)
    monkeypatch.setattr(blocks, "BLOCK_S", 10_000)
    whole = delineate(recording)
    assert streamed.wave.tolist() == whole.wave.tolist()
    np.testing.assert_allclose(streamed.offset_s, whole.offset_s, atol=1e-3)


def test_a_lead_that_is_not_there_is_named():
    with pytest.raises(FewbeatError, match="V3"):
        delineate(simulate(leads=["II"]).recording, "V3")
