import numpy as np
import pytest

from fewbeat import read
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.datasets.simulator import RHYTHMS, simulate
from fewbeat.signal.quality import assess, quality_text

FS = 500
TIME = np.arange(10 * FS) / FS
pytestmark = pytest.mark.filterwarnings("error")


def noise(slope=0.0, seed=0, length=10 * FS):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=length))
    values = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (slope / 2))
    return 0.3 * values / values.std()


def with_gap(lead, seconds):
    return np.where(np.arange(len(lead)) < seconds * FS, np.nan, lead)


@pytest.fixture(scope="module")
def clean():
    return simulate(fs=FS).recording.signal


@pytest.mark.parametrize("rhythm", RHYTHMS)
@pytest.mark.parametrize("fs", [100, 513.625])
def test_every_rhythm_keeps_its_leads(rhythm, fs):
    signal = simulate(rhythm, fs=fs).recording.signal
    assert assess(signal, fs, STANDARD_LEADS).usable.all()
    assert assess(signal[1:2], fs, ["II"]).usable.all()


@pytest.mark.parametrize("rhythm", ["svt", "ventricular-tachycardia"])
def test_a_lone_lead_at_220_bpm_is_an_ecg(rhythm):
    leads = [simulate(rhythm, bpm=220, leads=["II"], seed=seed).recording.signal for seed in range(30)]
    assert np.mean([assess(lead, FS, ["II"]).usable for lead in leads]) > 0.9


def test_clean_ecgs_have_no_flags(clean):
    assert assess(clean, FS, STANDARD_LEADS).flags == ()
    spikes = np.round(np.exp(-((((TIME % 0.8) - 0.4) / 0.012) ** 2)), 3)  # its baseline is no rail
    assert assess(spikes[None], FS, ["II"]).flags == ()


NO_ECG = {
    **{f"noise of slope {slope}": noise(slope) for slope in (0, 1, 2, 3)},
    **{f"sine of {hz} Hz": np.sin(2 * np.pi * hz * TIME) for hz in (0.3, 1.2, 3.5, 10, 50, 60)},
    **{f"noisy sine of {hz} Hz": np.sin(2 * np.pi * hz * TIME) + noise() / 6 for hz in (1.2, 3.5, 50)},
    "square wave": np.sign(np.sin(2 * np.pi * TIME + 0.1)),
    "ramp": TIME,
    "flat": np.full(len(TIME), 176.5),
    "last bit": 0.005 * (noise() > 0.8),
    "one step": noise() / 30 + (TIME > 4),
    "missing": np.full(len(TIME), np.nan),
    "overflow": noise() * 1e37,
}


@pytest.mark.parametrize("kind", NO_ECG)
def test_what_is_no_ecg_is_unusable_alone_and_among_good_leads(clean, kind):
    alone = assess(NO_ECG[kind][None], FS, ["II"])
    assert alone.flags
    assert not alone.usable.any()
    assert assess(np.vstack([clean[:2], NO_ECG[kind]]), FS, ["I", "II", "V1"]).usable.tolist() == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("spoil", "problem", "usable"),
    [
        (lambda lead: lead * 0, "flat", False),
        (lambda lead: noise(2), "non-ECG", False),
        (lambda lead: lead + noise() / 2, "noisy", True),
        (lambda lead: lead + 0.4 * np.sin(2 * np.pi * 60 * TIME), "noisy", True),
        (lambda lead: lead + 3 * np.sin(2 * np.pi * 0.3 * TIME), "noisy", True),
        (lambda lead: np.minimum(lead, np.percentile(lead, 98)), "clipped", True),
        (lambda lead: np.clip(lead, *np.percentile(lead, [10, 90])), "clipped", False),
        (lambda lead: with_gap(lead, 1), "gaps", True),
        (lambda lead: with_gap(lead, 7.5), "gaps", True),
        (lambda lead: np.nan_to_num(with_gap(lead, 7.5)), "gaps", True),
        (lambda lead: with_gap(lead, 8.5), "gaps", False),
        (lambda lead: lead * 1000, "implausible amplitude", False),
    ],
)
def test_a_bad_lead_is_flagged_and_the_others_are_used(clean, spoil, problem, usable):
    signal = clean.copy()
    signal[10] = spoil(signal[10])
    quality = assess(signal, FS, STANDARD_LEADS)
    assert quality.flags == (f"{problem}: V5",)
    assert quality.usable.tolist() == [True] * 10 + [usable, True]


@pytest.mark.parametrize(("scale", "usable"), [(1e-3, False), (0.05, True), (1e3, False)])
def test_a_wrong_unit_is_flagged(clean, scale, usable):
    quality = assess(clean[1:2] * scale, FS, ["II"])
    assert (quality.flags, quality.usable[0]) == (("implausible amplitude: II",), usable)


@pytest.mark.parametrize(
    ("seconds", "flag", "usable"), [(0, "too short", False), (2, "too short", False), (3, "short", True)]
)
def test_short_stretches(clean, seconds, flag, usable):
    quality = assess(clean[:, : seconds * FS], FS, STANDARD_LEADS)
    assert (quality.flags, set(quality.usable)) == ((flag,), {usable})


@pytest.mark.parametrize("count", [1, 6, 12])
def test_swapped_arm_electrodes_are_flagged_and_used(clean, count):
    swapped = np.vstack([-clean[0], clean[[2, 1, 4, 3]], clean[5:]])
    quality = assess(swapped[:count], FS, STANDARD_LEADS[:count])
    assert quality.flags == ("probably reversed: I",)
    assert quality.usable.all()


def test_a_stretch_that_is_mostly_missing_is_unusable(clean):
    assert not assess(np.array([with_gap(lead, 6) for lead in clean]), FS, STANDARD_LEADS).usable.any()


def test_a_record_sums_up_its_windows():
    assert quality_text([(), ()]) == "ok"
    assert quality_text([("too short",)]) == "too short"
    windows = [("flat: V1", "flat: V2")] * 198 + [("flat: V1", "gaps: I")] + [("flat: V3",)]
    assert quality_text(windows) == "flat: V1, V2, V3; gaps: I (under 1% of the time)"


def test_real_ecgs_almost_never_lose_a_lead(real_data):
    recordings = map(read, sorted((real_data / "ptbxl" / "records100" / "00000").glob("*.hea"))[:300])
    assert np.mean([assess(ecg.signal, ecg.fs, ecg.leads).usable for ecg in recordings]) > 0.995


def test_fibrillation_under_chest_compressions_is_an_ecg():
    rng = np.random.default_rng(0)
    usable = []
    for _ in range(20):
        pace_hz = 5 + np.interp(TIME, np.arange(0, 10.5, 0.5), rng.normal(0, 0.7, 21))
        lead = 0.3 * np.sin(2 * np.pi * np.cumsum(pace_hz) / FS) + 0.8 * np.sin(2 * np.pi * 1.8 * TIME)
        usable.append(assess(lead[None], FS, ["II"]).usable[0])
    assert np.mean(usable) >= 0.9
