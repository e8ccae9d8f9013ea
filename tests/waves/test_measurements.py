import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.signal import resample_poly

import fewbeat
from fewbeat.core.leads import LIMB_LEADS, STANDARD_LEADS
from fewbeat.core.recording import NOT_IN_MILLIVOLTS, Recording
from fewbeat.datasets.simulator import SHAPES, simulate
from fewbeat.waves import Beats
from fewbeat.waves.measurements import COLUMNS, measure_recording, measure_span
from fewbeat.waves.measurements.rhythm import ACTIVITY_HZ, Rhythm
from fewbeat.waves.networks import WaveNetworks

FS = 500
TIME_S = np.arange(-0.3, 0.5, 1 / FS)


def bell(centre_s, width_s):
    return np.exp(-0.5 * ((TIME_S - centre_s) / width_s) ** 2)


BEAT = 0.15 * bell(-0.16, 0.02) - 0.1 * bell(-0.03, 0.006) + bell(0, 0.01) - 0.3 * bell(0.03, 0.007)
BEAT += 0.3 * bell(0.26, 0.04)


def train(beats_s, beat=BEAT, gains=(1,), leads=("II",)):
    signal = np.zeros(round((beats_s[-1] + 0.6) * FS))
    for time_s in beats_s:
        signal[(start := round((time_s - 0.3) * FS)) : start + len(beat)] += beat
    noise = np.random.default_rng(0).normal(0, 0.005, (len(gains), len(signal)))
    return Recording(np.outer(gains, signal) + noise, FS, leads)


def values(recording):
    return measure_recording(recording).values


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_of_every_shape(shape):
    made = simulate(shape=shape, bpm=70, seed=1)
    found, qrs, t = values(made.recording), made.waves["QRS"][2], made.waves["T"]
    assert found["heart_rate_bpm"] == pytest.approx(60 / np.diff(made.beats_s).mean(), abs=1)
    assert found["qrs_ms"] == pytest.approx(1000 * (qrs[1] - qrs[0]), abs=16)
    assert found["qt_ms"] == pytest.approx(1000 * (t[t[:, 0] > qrs[0]][0, 1] - qrs[0]), abs=25)
    cycle_s = 60 / found["heart_rate_bpm"]
    assert found["qtc_bazett_ms"] == pytest.approx(found["qt_ms"] / cycle_s**0.5)
    assert found["qtc_fridericia_ms"] == pytest.approx(found["qt_ms"] / cycle_s ** (1 / 3))


def test_abnormal_intervals_read_as_abnormal():
    normal = values(simulate(bpm=70).recording)
    assert normal["pr_ms"] < 200 < values(simulate("av-block-1", bpm=70).recording)["pr_ms"]
    assert normal["qrs_ms"] < 120 < values(simulate("sinus", "lbbb", bpm=70).recording)["qrs_ms"]
    long_qt = values(simulate("sinus", "long-qt", bpm=70).recording)
    assert normal["qtc_fridericia_ms"] < 460 < long_qt["qtc_fridericia_ms"]


def long_beat(*t_waves):
    """Two leads at 37 a minute, with T waves of these (centre_s, width_s, height_mv)."""
    time_s = np.arange(30 * 250) / 250 % 1.6 - 0.5
    waves = [(-0.16, 0.02, 0.15), (-0.03, 0.006, -0.1), (0, 0.01, 1), (0.03, 0.007, -0.3), *t_waves]
    lead = sum(height * np.exp(-0.5 * ((time_s - centre) / width) ** 2) for centre, width, height in waves)
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(lead)))
    return Recording(np.outer((1, 0.6), lead) + noise, 250)


@pytest.mark.parametrize("qt_ms", [500, 650, 800, 950])
@pytest.mark.parametrize(("width_s", "height_mv"), [(0.04, 0.15), (0.06, -0.3), (0.085, 0.3)])
def test_a_very_long_qt(qt_ms, width_s, height_mv):
    centre_s = qt_ms / 1000 - 0.045 - 2.3 * width_s  # the complex begins 45 ms before its peak
    assert values(long_beat((centre_s, width_s, height_mv)))["qt_ms"] == pytest.approx(qt_ms, abs=35)


def test_no_qt_where_a_large_wave_follows_the_marked_end():
    """The first release's delineator, which knows no long QT, takes the small early wave for T."""
    recording = long_beat((0.26, 0.04, 0.2), (0.64, 0.05, 0.22))
    released, shipped = WaveNetworks.released(), WaveNetworks.shipped()
    assert measure_recording(recording, released).values["qt_ms"] < 450
    guarded = replace(shipped, delineator=replace(shipped.delineator, onnx=released.delineator.onnx))
    assert math.isnan(measure_recording(recording, guarded).values["qt_ms"])
    assert not values(recording)["qt_ms"] < 750


def test_a_flat_t_wave_has_no_qt():
    found = measure_recording(long_beat())
    assert math.isnan(found.values["qt_ms"]) and math.isnan(found.values["qtc_bazett_ms"])
    assert "no clear end of T" in found.quality and found.values["qrs_ms"] < 110


def test_bigeminy_has_a_qt():
    for seed in range(4):
        assert values(simulate("ventricular-bigeminy", seed=seed).recording)["qt_ms"] > 300


@pytest.mark.parametrize(("fs", "hz"), [(500, 50), (500, 60), (360, 59.9), (128, 60), (100, 60)])
def test_mains_hum_changes_no_interval(fs, hz):
    clean = simulate(fs=fs, seed=1).recording
    hum = 0.1 * np.sin(2 * np.pi * hz * np.arange(clean.n_samples) / fs + 1)
    found, expected = values(Recording(clean.signal + hum, fs, clean.leads)), values(clean)
    for name in ("pr_ms", "qrs_ms", "qt_ms"):
        assert found[name] == pytest.approx(expected[name], abs=4)


def test_hiss_does_not_widen_the_qrs():
    widening_ms = []
    for seed in range(8):
        clean = simulate(leads=["II"], seed=seed).recording
        hiss = np.random.default_rng(seed).normal(0, 0.05, clean.signal.shape)
        widening_ms.append(values(Recording(clean.signal + hiss, FS))["qrs_ms"] - values(clean)["qrs_ms"])
    assert abs(np.nanmean(widening_ms)) < 5


@pytest.mark.parametrize("seconds", [10, 70])
def test_a_low_rate_gives_a_heart_rate_and_no_intervals(seconds):
    signal = simulate(bpm=70, duration_s=seconds).recording.signal
    found = measure_recording(Recording(resample_poly(signal, 50, FS, axis=1), 50, STANDARD_LEADS))
    assert "rate too low for intervals" in found.quality and math.isnan(found.values["r_II_mv"])
    for row in (found.values, *found.hours):
        assert row["heart_rate_bpm"] == pytest.approx(70, abs=3)
        assert math.isnan(row["qrs_ms"]) and math.isnan(row["qt_ms"])


def test_a_standardised_signal_has_intervals_and_no_amplitudes():
    recording = simulate().recording
    recording.notes = (NOT_IN_MILLIVOLTS,)
    for found in (measure_recording(recording), measure_span(recording, 1, 9)):
        row = found.table().iloc[0]
        assert row["qt_ms"] > 300 and row.filter(regex="_mv$|_deg$").isna().all()


@pytest.mark.parametrize("filler", [np.nan, 0.0])
@pytest.mark.parametrize("padding_s", [(0, 5), (0, 30), (10, 0), (13, 20)])
def test_padding_costs_no_intervals(filler, padding_s):
    recording = simulate(leads=["II", "V5"]).recording
    padded = np.pad(recording.signal, ((0, 0), FS * np.array(padding_s)), constant_values=filler)
    found = values(Recording(padded, FS, recording.leads))
    assert found["qt_ms"] == pytest.approx(values(recording)["qt_ms"], abs=10) and found["pauses"] == 0


def test_the_first_releases_networks_measure_as_they_did():
    found = measure_recording(simulate("sinus", "long-qt", seed=1).recording, WaveNetworks.released())
    assert [found.values[name] for name in ("pr_ms", "qrs_ms", "qt_ms")] == pytest.approx(
        [174.77, 85.62, 508.43], abs=0.05
    )


def test_the_interval_is_global():
    """A T wave that ends late in two leads of eight lengthens the QT."""
    beats_s, leads = 0.5 + np.arange(10), ["I", "II", *STANDARD_LEADS[6:]]
    even = train(beats_s, gains=np.ones(8), leads=leads)
    late = train(beats_s, BEAT + 0.3 * (bell(0.31, 0.04) - bell(0.26, 0.04)), np.ones(8), leads)
    mixed = Recording(np.vstack([even.signal[:6], late.signal[6:]]), FS, leads)
    assert values(mixed)["qt_ms"] == pytest.approx(values(late)["qt_ms"], abs=12)
    assert values(mixed)["qt_ms"] > values(even)["qt_ms"] + 35


@pytest.mark.parametrize("axis_deg", [-60, 15, 75, 170])
@pytest.mark.parametrize("seconds", [10, 30])
def test_axes_and_amplitudes(axis_deg, seconds):
    one, two = np.cos(np.radians([axis_deg, axis_deg - 60]))
    gains = [*(a * one + b * two for a, b in LIMB_LEADS.values()), -1, 1, -2, 1, 1.5, 1]
    found = values(train(0.5 + np.arange(seconds), gains=gains, leads=STANDARD_LEADS))
    for wave in ("p", "qrs", "t"):
        assert found[f"{wave}_axis_deg"] == pytest.approx(axis_deg, abs=3)
    heights = [found[f"{wave}_V5_mv"] for wave in ("p", "q", "r", "s", "st", "t")]
    assert heights == pytest.approx([0.225, -0.13, 1.5, -0.43, 0, 0.45], abs=0.04)
    assert found["sokolow_lyon_mv"] == pytest.approx(2.5, abs=0.06)
    assert found["chest_voltage_mv"] == pytest.approx(2.57, abs=0.08)


def test_voltage_criteria_count_a_qs_complex_as_s_but_no_q_wave():
    deep_q = BEAT - 0.4 * bell(-0.03, 0.006) + 0.3 * bell(0.03, 0.007)
    qs = 0.3 * bell(0.26, 0.04) + 0.15 * bell(0.1, 0.05) - 0.8 * bell(0, 0.014)
    beats_s = 0.5 + np.arange(10)
    shapes = {"I": BEAT, "II": BEAT, "V1": qs, "V3": deep_q, "V5": deep_q, "V6": deep_q}
    signal = np.vstack([train(beats_s, beat).signal for beat in shapes.values()])
    found = values(Recording(signal, FS, list(shapes)))
    assert found["q_V5_mv"] < -0.4 and found["s_V5_mv"] == 0
    assert found["sokolow_lyon_right_mv"] == found["r_V1_mv"] < 0.15
    assert found["cornell_mv"] == pytest.approx(found["r_aVL_mv"])
    assert found["sokolow_lyon_mv"] == pytest.approx(1.8, abs=0.05)


def test_a_lead_of_unknown_position_has_no_axis_and_no_standard_name():
    found = values(train(0.5 + np.arange(10), leads=["ECG"]))
    assert found["r_other_mv"] == pytest.approx(1, abs=0.03)
    assert math.isnan(found["r_II_mv"]) and math.isnan(found["qrs_axis_deg"])


@pytest.mark.parametrize("pause_s", [3, 5, 6, 20])
def test_a_pause_slows_the_rate(pause_s):
    beats_s = 0.5 + np.cumsum([0, *[0.8] * 5, pause_s, *[0.8] * 5])
    found = values(train(beats_s))
    assert found["heart_rate_bpm"] == pytest.approx(60 * 11 / (8 + pause_s), abs=0.3)
    assert (found["pauses"], found["longest_pause_s"]) == pytest.approx((1, pause_s), abs=0.02)


@pytest.mark.parametrize(("count", "asystole_s"), [(6, 5), (3, 8), (25, 10), (90, 10)])
@pytest.mark.parametrize("at_end", [True, False])
def test_asystole_at_an_end_of_the_recording_is_a_pause(count, asystole_s, at_end):
    beats = train(0.5 + 0.8 * np.arange(count)).signal
    quiet = np.random.default_rng(1).normal(0, 0.005, (1, asystole_s * FS))
    found = measure_recording(Recording(np.hstack([beats, quiet] if at_end else [quiet, beats]), FS))
    for row in (found.values, *found.hours):
        assert (row["pauses"], row["longest_pause_s"]) == pytest.approx((1, asystole_s + 0.55), abs=0.1)
        assert row["beats"] == count


@pytest.mark.parametrize("ending", ["gap", "padding", "noise", "two minutes"])
def test_other_endings_without_beats_are_no_pause(ending):
    noise = np.random.default_rng(1).normal(size=(1, 120 * FS))
    endings = {
        "gap": np.full((1, 10 * FS), np.nan),
        "padding": np.zeros((1, 10 * FS)),
        "noise": 0.3 * noise[:, : 10 * FS],
        "two minutes": 0.005 * noise,
    }
    found = values(Recording(np.hstack([train(0.5 + 0.8 * np.arange(25)).signal, endings[ending]]), FS))
    assert found["pauses"] == 0


@pytest.mark.parametrize("filler", [np.nan, 0.0])
@pytest.mark.parametrize("count", [12, 40])
def test_a_gap_is_not_a_pause(filler, count):
    recording = train(0.5 + 0.8 * np.arange(count))
    recording.signal[:, round(3.3 * FS) : round(5.7 * FS)] = filler
    found = values(recording)
    assert found["heart_rate_bpm"] == pytest.approx(75, abs=0.3) and found["pauses"] == 0


def test_flutter_is_neither_a_pause_nor_a_slow_rhythm():
    recording = train(0.5 + 0.8 * np.arange(50))
    recording.signal[0, 10 * FS : 30 * FS] = np.sin(2 * np.pi * 4.5 * np.arange(20 * FS) / FS)
    found = values(recording)
    assert found["pauses"] == 0 and found["heart_rate_bpm"] > 70
    alone = values(Recording(recording.samples(round(8.5 * FS), round(18.5 * FS)), FS))
    assert math.isnan(alone["qt_ms"]) and not alone["heart_rate_bpm"] < 70


@pytest.mark.parametrize("fs", [100, 500])
def test_a_paced_complex_is_broad(fs):
    beat = 0.5 * bell(0.26, 0.05) - 1.2 * bell(0.02, 0.033)
    beat[np.searchsorted(TIME_S, [-0.22, -0.06])] = 12
    recording = train(0.5 + np.arange(10), beat, (1, 0.6, 1.2), ("II", "V1", "V3"))
    recording = Recording(resample_poly(recording.signal, fs, FS, axis=1), fs, recording.leads)
    found = values(recording)
    assert found["heart_rate_bpm"] == pytest.approx(60, abs=0.5) and 140 < found["qrs_ms"] < 200


@pytest.mark.parametrize("rhythm", ["atrial-fibrillation", "av-block-3"])
@pytest.mark.parametrize("seconds", [10, 30])
def test_no_pr_without_conducted_p_waves(rhythm, seconds):
    for seed in range(3):
        found = values(simulate(rhythm, duration_s=seconds, fs=200, seed=seed).recording)
        assert math.isnan(found["pr_ms"]) and math.isnan(found["p_axis_deg"]) and found["qt_ms"] > 250


def test_broad_ectopic_beats_do_not_widen_the_qrs():
    found = values(simulate("ventricular-bigeminy", seed=2).recording)
    assert found["qrs_ms"] < 115 and found["v_burden_percent"] == pytest.approx(50, abs=8)


@pytest.mark.parametrize("seed", range(6))
def test_noisy_beats_have_a_rate_and_no_intervals(seed):
    recording = train(0.5 + 0.8 * np.arange(12))
    noise = np.random.default_rng(seed).normal(size=recording.n_samples)
    recording.signal[0] += 0.036 * np.convolve(noise, np.hanning(60), "same")
    found = measure_recording(recording)
    assert found.values["heart_rate_bpm"] == pytest.approx(75, abs=1)
    assert math.isnan(found.values["qt_ms"]) and found.beat is None and "no typical beat" in found.quality


@pytest.mark.parametrize(
    "signal",
    [np.zeros(1000), np.ones(3), np.full(4000, np.nan), np.random.default_rng(0).normal(size=4000)],
)
def test_nothing_has_no_measurements(signal):
    found = measure_recording(Recording(signal, 100))
    assert tuple(found.values) == COLUMNS and found.quality != "ok"
    assert not any(value > 0 for value in found.values.values())


def test_counts_of_ectopy_and_variability_over_normal_beats():
    labels = np.array(list("NNNNVNNVVNNNSSSNNVVVVNNN"))
    cycles_s = np.where(labels == "N", 1 + 0.02 * (np.arange(24) % 2), 0.5)
    beats = Beats(np.cumsum(cycles_s), labels)
    found = Rhythm.of(beats, np.ones(30 * ACTIVITY_HZ), np.ones(24, bool)).describe(20)
    assert [found[f"v_{name}"] for name in ("beats", "couplets", "runs")] == [7, 1, 1]
    assert (found["longest_v_run_beats"], found["s_runs"], found["s_burden_percent"]) == (4, 1, 12.5)
    assert (found["rmssd_ms"], found["sdnn_ms"]) == pytest.approx((20, 10), abs=0.6)
    assert found["lowest_heart_rate_bpm"] < found["heart_rate_bpm"] < found["highest_heart_rate_bpm"]


def test_a_table_by_the_hour(monkeypatch):
    monkeypatch.setattr("fewbeat.waves.measurements.record._HOUR_S", 60)
    found = measure_recording(train(0.5 + np.cumsum([0, *[1.0] * 59, *[0.75] * 60])))
    assert [round(hour["heart_rate_bpm"]) for hour in found.hours] == [60, 80]
    assert sum(hour["beats"] for hour in found.hours) == found.values["beats"] == 120
    assert found.hours[1]["qtc_bazett_ms"] > found.hours[0]["qtc_bazett_ms"] + 30


def test_intervals_of_marked_waves_are_the_measurements():
    recording = simulate(seed=3).recording
    row = fewbeat.measure(recording)
    intervals = astuple(fewbeat.measure_intervals(fewbeat.delineate(recording)))
    assert intervals == pytest.approx(tuple(row.iloc[1:7]), abs=0.05)


@pytest.mark.parametrize("filler", [np.nan, 0.0])
def test_a_page_of_four_columns_reads_like_the_whole(filler):
    whole = simulate(seed=5).recording
    page = np.full_like(whole.signal, filler)
    for column in range(4):
        part = np.s_[3 * column : 3 * column + 3, 1250 * column : 1250 * (column + 1)]
        page[part] = whole.signal[part]
    found, expected = values(Recording(page, FS, whole.leads)), values(whole)
    assert found["qt_ms"] == pytest.approx(expected["qt_ms"], abs=15)
    assert found["r_V5_mv"] == pytest.approx(expected["r_V5_mv"], rel=0.15)


@pytest.mark.parametrize("fs", [100, 250])
def test_an_infants_narrow_complex_is_no_pacing_spike(fs):
    twice_as_fast = resample_poly(simulate(bpm=70, duration_s=20).recording.signal, fs, 2 * FS, axis=1)
    found = values(Recording(twice_as_fast, fs, STANDARD_LEADS))
    assert found["heart_rate_bpm"] == pytest.approx(140, abs=4) and found["qrs_ms"] < 90
