import numpy as np
import pytest

from fewbeat.core.errors import FewbeatError
from fewbeat.datasets.simulator import RHYTHMS, SHAPES, Atrial, draw_timing, simulate


def at(made, lead, time_s):
    recording = made.recording
    return recording.signal[recording.leads.index(lead), np.rint(time_s * recording.fs).astype(int)]


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_every_rhythm_has_ordered_waves_from_end_to_end(rhythm):
    for seed, shape in enumerate(SHAPES):
        made = simulate(rhythm, shape, fs=100, seed=seed)
        assert made.recording.signal.shape == (12, 1000)
        assert 0.5 < np.abs(made.recording.signal).max() < 10
        assert made.timing.beats_s[0] < 0.5 and made.timing.beats_s[-1] > 9.5
        assert np.diff(made.beats_s).min() > 0.17
        complexes = np.vstack([made.waves["QRS"], made.waves["T"]])
        assert (np.diff(complexes[np.argsort(complexes[:, 0])].ravel()) > 0).all()


def test_a_seed_is_the_same_patient_at_any_rate_and_in_any_leads():
    fine = simulate(seed=3, fs=500, noise_mv=0)
    coarse = simulate(seed=3, fs=250, noise_mv=0, leads=["V2", "II"])
    np.testing.assert_allclose(fine.recording.signal[[7, 1], ::2], coarse.recording.signal, atol=1e-5)
    assert not np.allclose(fine.recording.signal, simulate(seed=4, noise_mv=0).recording.signal)


def test_limb_leads_obey_einthoven_even_with_noise():
    one, two, three = simulate(noise_mv=0.1).recording.signal[:3]
    np.testing.assert_allclose(one + three, two, atol=1e-5)


def test_a_normal_heart_looks_normal():
    for seed in range(5):
        made = simulate(seed=seed, noise_mv=0)
        for wave in ("P", "QRS", "T"):
            middles = made.waves[wave][1:-1].mean(axis=1)
            assert (at(made, "II", middles) > 0).all() and (at(made, "aVR", middles) < 0).all()
        assert (at(made, "V1", made.waves["QRS"][1:-1] @ (0.35, 0.65)) < 0).all()


def test_bundle_branch_block_is_broad_and_right_block_ends_upright_in_v1():
    right, left = simulate(shape="rbbb"), simulate(shape="lbbb")
    assert min(np.diff(made.waves["QRS"]).min() for made in (right, left)) >= 0.12
    assert (at(right, "V1", right.waves["QRS"][1:-1] @ (0.3, 0.7)) > 0.2).all()


@pytest.mark.parametrize(
    ("rhythm", "pattern"),
    [("ventricular-bigeminy", "NV"), ("ventricular-trigeminy", "NNV"), ("atrial-bigeminy", "NS")],
)
def test_patterns(rhythm, pattern):
    for seed in range(10):
        assert "".join(simulate(rhythm, fs=100, seed=seed).labels) in pattern * 20


def test_fibrillation_is_irregular_and_has_no_p_waves():
    made = simulate("atrial-fibrillation", duration_s=60, fs=100, bpm=90)
    cycles = np.diff(made.beats_s)
    assert len(made.waves["P"]) == 0 and cycles.std() > 0.1 * cycles.mean()
    assert 60 / cycles.mean() == pytest.approx(90, rel=0.1)


def test_complete_block_keeps_the_atria_going():
    timing = draw_timing("av-block-3", 60, np.random.default_rng(0), bpm=80)
    assert (timing.atrial_kind == Atrial.SINUS).all()
    assert len(timing.atrial_s) > 1.4 * len(timing.beats_s)


def test_a_long_recording_has_no_seams():
    lead = simulate(duration_s=130, leads=["II"], noise_mv=0).recording.signal[0]
    steps = np.abs(np.diff(lead))
    assert steps.max() < 1.2 * steps[:25_000].max()


def test_an_unknown_name_lists_the_known():
    with pytest.raises(FewbeatError, match="atrial-flutter"):
        simulate("flutter")
    with pytest.raises(FewbeatError, match="lbbb"):
        simulate(shape="wide")
