import tracemalloc

import numpy as np
import pytest

from fewbeat.bench.waves.scores import match
from fewbeat.core.card import SHIPPED, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import single_threaded
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import RHYTHMS, simulate
from fewbeat.waves import blocks, classes, find_beats
from fewbeat.waves.features import beat_features
from fewbeat.waves.measurements import measure_recording
from fewbeat.waves.networks import FOLDER_NAMES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def errors(true_s, found_s, start_s=0.2, end_s=9.8):
    """Missed and false beats, but for those that the ends may cut."""
    true, ours = match(true_s, found_s, 0.1)
    wrong = np.append(np.delete(true_s, true), np.delete(found_s, ours))
    return int(((wrong > start_s) & (wrong < end_s)).sum())


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_every_rhythm(rhythm):
    made = simulate(rhythm, fs=250, seed=1)
    assert errors(made.beats_s, find_beats(made.recording).time_s) == 0


@pytest.mark.parametrize("bpm", [20, 35, 150, 220, 300])
def test_any_heart_rate(bpm):
    made = simulate("svt" if bpm > 150 else "sinus", bpm=bpm, duration_s=30, leads=["II"])
    assert errors(made.beats_s, find_beats(made.recording).time_s, end_s=29.8) == 0


@pytest.mark.parametrize(("fs", "gain"), [(100, 1), (128, -1), (257.3, 0.1), (360, 10), (2000, -1)])
def test_rate_size_and_polarity_do_not_matter(fs, gain):
    def found(fs, gain):
        lead = simulate(seed=2, fs=fs, leads=["II"]).recording.signal
        return find_beats(Recording(gain * lead + 3, fs))

    np.testing.assert_allclose(found(fs, gain).time_s, found(500, 1).time_s, atol=0.005)
    assert set(found(fs, gain).label) == {"N"}


def test_a_beat_is_placed_on_its_r_peak():
    recording = simulate(seed=5, fs=1000, leads=["II"], noise_mv=0).recording
    for peak in np.rint(find_beats(recording).time_s[1:-1] * 1000).astype(int):
        assert abs(recording.signal[0, peak - 50 : peak + 51].argmax() - 50) <= 4


def test_two_beats_are_enough():
    made = simulate(bpm=60, leads=["II"])
    start = round((made.beats_s[1] - 0.3) * 500)
    beats = find_beats(Recording(made.recording.signal[:, start : start + 850], 500))
    assert beats.label.tolist() == ["N", "N"]


NOTHING = {
    "gap": lambda rng, n: np.full(n, np.nan),
    "flat": lambda rng, n: np.full(n, 4.0),
    "hiss": lambda rng, n: rng.normal(0, 0.3, n),
    "faint": lambda rng, n: rng.normal(0, 0.003, n),
    "drift": lambda rng, n: np.cumsum(rng.normal(0, 0.02, n)),
    "mains": lambda rng, n: np.sin(2 * np.pi * 50 * np.arange(n) / 250),
}


@pytest.mark.parametrize("kind", NOTHING)
def test_no_beats_where_there_is_no_ecg_and_the_rest_is_undisturbed(kind):
    nothing = NOTHING[kind](np.random.default_rng(0), 5000)
    assert len(find_beats(Recording(nothing, 250))) == 0
    made = simulate(duration_s=60, fs=250, leads=["II"])
    made.recording.signal[0, 5000:10_000] = nothing
    beats = find_beats(made.recording)
    assert not ((beats.time_s > 20.1) & (beats.time_s < 39.9)).any()
    assert errors(made.beats_s, beats.time_s, 0.2, 19.8) + errors(made.beats_s, beats.time_s, 40.2, 59.8) == 0
    assert set(beats.label[np.abs(beats.time_s - 30) > 10.3]) == {"N"}


def test_other_leads_stand_in_for_bad_ones():
    made = simulate(duration_s=30, fs=250, seed=3)
    signal, rows = made.recording.signal, [made.recording.leads.index(name) for name in ("II", "V5", "V2")]
    signal[rows, 1500:3500] = np.random.default_rng(0).normal(0, 1, (3, 2000))
    signal[rows[0], 5000:6000] = np.nan
    beats = find_beats(made.recording)
    assert errors(made.beats_s, beats.time_s, end_s=29.8) == 0
    assert np.mean(beats.label == "N") > 0.9


@pytest.mark.parametrize("samples", [1, 40, 60])
def test_a_scrap_is_no_error(samples):
    assert len(find_beats(Recording(np.ones((1, samples)), 100, ["II"]))) == 0


def test_too_slow_a_rate_is_refused():
    with pytest.raises(FewbeatError, match="50 Hz or more"):
        find_beats(Recording(np.zeros(300), 30))


@pytest.mark.parametrize(
    "rhythm", ["ventricular-trigeminy", "atrial-ectopy", "atrial-fibrillation", "sinus-arrhythmia", "paced"]
)
def test_classes(rhythm):
    right = []
    for seed in range(4):
        made = simulate(rhythm, duration_s=60, fs=250, leads=["II"], seed=seed)
        beats = find_beats(made.recording)
        true, ours = match(made.beats_s, beats.time_s, 0.1)
        right += (made.labels[true] == beats.label[ours]).tolist()
    assert np.mean(right) > 0.95


def test_streaming_gives_what_one_piece_gives(monkeypatch):
    recording = simulate("ventricular-ectopy", duration_s=700, fs=200, leads=["II", "V1"], bpm=100).recording
    streamed = find_beats(recording)
    monkeypatch.setattr(blocks, "BLOCK_S", 10_000)
    monkeypatch.setattr(classes, "_BEATS_AT_ONCE", 10_000)
    whole = find_beats(recording)
    np.testing.assert_allclose(streamed.time_s, whole.time_s, atol=1e-3)
    assert streamed.label.tolist() == whole.label.tolist()


def test_memory_does_not_grow_with_length():
    minute = simulate(duration_s=60, fs=250, leads=["II"]).recording.signal

    def peak_bytes(minutes):
        def load(start, stop):
            return minute.take(np.arange(start, stop), axis=1, mode="wrap")

        tracemalloc.start()
        with single_threaded():
            find_beats(Recording.lazy(load, minutes * minute.shape[1], 250, ["II"]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(120) < peak_bytes(30) + 3_000_000  # the samples alone would add 5 MB


def test_beat_models_know_nothing_of_ludb():
    for role in ("detector", "rhythm", "classifier"):
        assert "ludb" not in Card.load(SHIPPED / FOLDER_NAMES[role]).seen


def test_shipped_models_saw_nothing_held_out(real_data):
    from fewbeat.datasets.holdout import check_shippable

    for name in FOLDER_NAMES.values():
        assert Card.load(SHIPPED / name).seen["mitdb"]
        check_shippable(Card.load(SHIPPED / name))


def test_a_real_holter_record(real_data):
    from fewbeat.datasets import mitdb

    record = mitdb.load("100")
    beats = find_beats(record.recording)
    assert errors(record.beats_s, beats.time_s, end_s=1805) <= 2
    true, ours = match(record.beats_s, beats.time_s, 0.1)
    assert (record.labels[true] != beats.label[ours]).sum() <= 10


@pytest.mark.parametrize("bpm", [190, 220])
def test_sinus_rhythm_at_an_infants_rate_is_normal(bpm):
    ecgs = [simulate("sinus-tachycardia", bpm=bpm, seed=seed).recording for seed in range(6)]
    assert np.mean(np.concatenate([find_beats(ecg).label for ecg in ecgs]) == "N") > 0.9


def test_electrode_motion_is_called_artefact_and_not_counted(real_data):
    from fewbeat.datasets import nstdb

    recording = simulate(duration_s=300, fs=250, leads=["II"]).recording
    motion = nstdb.noise(250, "test")[2, : recording.n_samples]
    in_burst = np.arange(recording.n_samples) // (5 * 250) % 4 == 1
    recording.signal[0] += 0.8 * np.ptp(recording.signal) * in_burst * motion / motion.std()
    beats, counts = find_beats(recording), measure_recording(recording).values
    assert beats.artefact.sum() > 4 * (beats.label == "V").sum()
    assert set(beats.label[beats.artefact]) == {"Q"}
    assert counts["artefact_beats"] > 0 and counts["v_runs"] == 0
    assert counts["beats"] <= len(beats) - beats.artefact.sum()
    assert np.isnan(beat_features(recording)[1][:, 0]).tolist() == beats.artefact.tolist()
