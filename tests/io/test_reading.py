import json
import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat import FewbeatError, Recording, read
from fewbeat.core.leads import canonical_lead
from fewbeat.io import ReadOptions

SPELLINGS = ("{}", "Lead {}", "ECG {}", "lead_{}")


def test_options_are_hashable_and_survive_json():
    options = ReadOptions(fs=500, unit="uV", leads="I, II", use_leads=["II"])
    assert {options} == {ReadOptions(**json.loads(json.dumps(asdict(options))))}
    assert options.leads == ("I", "II")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"fs": 0}, "outside the limits"),
        ({"unit": "mmHg"}, "unit="),
        ({"gain": 0}, "counts in one mV"),
        ({"gain": 200, "unit": "uV"}, "not per uV"),
    ],
)
def test_bad_options_are_refused_before_any_file_is_read(option, cause):
    with pytest.raises(FewbeatError, match=cause):
        ReadOptions(**option)


def test_use_leads_takes_any_spelling_and_derives_limb_leads(tmp_path, ecg, write, refused):
    path = write.wfdb(tmp_path / "a", ecg.counts, ["I", "MLII", "MCL1"])
    recording = read(path, use_leads="mcl1,MLII,AVF")
    assert recording.leads == ["MCL1", "II", "aVF"]
    np.testing.assert_allclose(recording.signal, [ecg.mv[2], ecg.mv[1], ecg.mv[1] - ecg.mv[0] / 2], atol=1e-6)
    refused(path, "has no lead V1. Choose --use-leads from: I, II, MCL1, III", use_leads="V1")


def test_a_recording_passes_through(ecg):
    recording = Recording(ecg.mv, ecg.fs, ecg.leads)
    assert read(recording) is recording
    np.testing.assert_array_equal(read(recording, use_leads="V2").signal, recording.signal[2:])


def test_an_implausible_amplitude_in_a_stated_unit_is_not_rescaled(tmp_path, ecg, write):
    path = write.wfdb(tmp_path / "a", ecg.counts)
    path.write_text(path.read_text("utf-8").replace("1000/mV", "1/mV"))
    np.testing.assert_array_equal(read(path, unit="uV").signal, ecg.counts)
    np.testing.assert_allclose(read(path, force_unit="uV").signal, ecg.mv, atol=1e-6)
    np.testing.assert_allclose(read(path, force_unit="mV", gain=1000).signal, ecg.mv, atol=1e-6)


@pytest.mark.parametrize("gain", [200, 10])
def test_counts_need_a_gain_which_leaves_calibrated_files_alone(
    tmp_path, ecg, write, check, refused, cli, gain
):
    counts = np.rint(ecg.mv * gain) + 1024
    np.savetxt(tmp_path / "a.csv", counts.T, "%d", ",", header="I,II,V2")
    refused(tmp_path / "a.csv", "counts in one mV, such as .*gain.200\\.$", fs=250)
    np.testing.assert_allclose(read(tmp_path / "a.csv", fs=250, gain=gain).signal, counts / gain, rtol=1e-6)
    check(write.edf(tmp_path / "b.edf", ecg.counts), gain=gain)
    assert "2 read" in cli("inspect", tmp_path, "--fs", "250", "--gain", str(gain))[1]


def test_a_channel_of_any_name_is_read_when_it_is_asked_for(tmp_path, ecg, write, refused):
    path = write.wfdb(tmp_path / "a", ecg.counts, ["EEG C3", "EMG 2", "X1"])
    refused(path, "no ECG lead among its channels .EEG C3, EMG 2, X1.*use.leads")
    np.testing.assert_allclose(read(path, use_leads="emg 2").signal, ecg.mv[1:2], atol=1e-6)


@given(
    order=st.permutations(range(3)),
    units=st.lists(st.sampled_from([("V", 1e-3), ("mV", 1), ("µV", 1e3)]), min_size=3, max_size=3),
    spelling=st.sampled_from(SPELLINGS),
    fs=st.sampled_from([100, 130.17, 360, 513.625, 1000]),
)
def test_a_table_gives_one_signal_in_any_unit_lead_order_and_rate(
    tmp_path_factory, ecg, order, units, spelling, fs
):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    titles = [f"{spelling.format(ecg.leads[row].lower())} ({units[row][0]})" for row in order]
    columns = [np.arange(1500) / fs, *(ecg.mv[row] * units[row][1] for row in order)]
    np.savetxt(path, np.transpose(columns), "%.9f", ",", header=",".join(["time", *titles]), encoding="utf-8")
    recording = read(path, use_leads=ecg.leads)
    assert recording.fs == pytest.approx(fs)
    np.testing.assert_allclose(recording.signal, ecg.mv, atol=1e-6)


@given(
    seed=st.integers(0, 99),
    seconds=st.integers(1, 3),
    format=st.sampled_from(["wfdb", "edf", "ishne", "dicom"]),
)
def test_any_samples_survive_a_round_trip(tmp_path_factory, write, seed, seconds, format):
    counts = np.random.default_rng(seed).integers(-32767, 32768, (3, 250 * seconds), np.int16)
    path = getattr(write, format)(tmp_path_factory.mktemp("trip") / "a", counts)
    np.testing.assert_array_equal(np.rint(read(path).signal * 1000), counts)


@pytest.mark.parametrize("format", ["wfdb", "edf", "ishne", "npy"])
def test_two_weeks_stay_on_disk(tmp_path, ecg, write, format):
    length = 14 * 86_400 * ecg.fs
    path = data = tmp_path / f"a.{format}"
    size = 6 * length + 1000
    if format == "npy":
        np.lib.format.open_memmap(path, "w+", "<i2", (length, 3))[:1500] = ecg.counts.T
    else:
        path = getattr(write, format)(path, ecg.counts)
        if format == "wfdb":
            data = path.with_suffix(".dat")
            path.write_text(path.read_text("utf-8").replace(" 1500\n", f" {length}\n"))
        edf_size = 1280 + (path.stat().st_size - 1280) // 6 * 1_209_600
        with data.open("r+b") as file:  # a sparse file, which takes no room
            if format != "wfdb":
                file.seek({"edf": 236, "ishne": 14}[format])
                file.write(b"1209600 " if format == "edf" else length.to_bytes(4, "little"))
            file.truncate({"ishne": 522 + 6 * length, "edf": edf_size}.get(format, size))
    tracemalloc.start()
    recording = read(path, fs=250, unit="uV")
    first, last = recording.samples(0, 1500), recording.samples(length - 10, length + 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (recording.n_samples, last.shape) == (length, (3, 10))
    assert peak < 20e6
    np.testing.assert_allclose(first, ecg.mv, atol=1e-6)


def test_paths_that_are_no_recording(tmp_path, refused):
    (tmp_path / "empty.edf").touch()
    (tmp_path / "letter.pdf").write_bytes(b"%PDF-1.7")
    (tmp_path / "binary.csv").write_bytes(bytes(range(256)))
    with (tmp_path / "huge.xml").open("wb") as file:
        file.truncate(10**9)
    refused(tmp_path / "gone.edf", "does not exist")
    refused(tmp_path, "is a folder")
    refused(tmp_path / "empty.edf", "is empty")
    refused(tmp_path / "letter.pdf", "not in a format")
    refused(tmp_path / "binary.csv", "not in a format")
    refused(tmp_path / "huge.xml", "past the limit of 100 MB")


def test_real_files_of_every_format(real_data):
    for name, expected in json.loads((real_data / "formats" / "expected.json").read_bytes()).items():
        recording = read(real_data / "formats" / name)
        lead = recording.signal[recording.leads.index(canonical_lead(expected["lead"]))]
        without_pulse = expected.get("first_10s_min_max_mv")
        assert recording.leads == list(map(canonical_lead, expected["ecg_leads"])), name
        assert recording.fs == pytest.approx(expected["sampling_rate_hz"], abs=1e-4), name
        assert len(lead) == (5000 if without_pulse else expected["samples_per_lead"]), name
        assert np.isnan(lead).sum() == expected["nan_count"], name
        wanted = [*(without_pulse or (expected["min_mv"], expected["max_mv"])), *expected["first5_mv"]]
        np.testing.assert_allclose(
            [np.nanmin(lead), np.nanmax(lead), *lead[:5]], wanted, atol=2e-5, err_msg=name
        )


def test_one_real_recording_in_three_formats_gives_one_signal(real_data):
    names = ("aecg/hl7_example.xml", "scp/hl7_example.scp", "dicom/hl7_example.dcm")
    first, *others = (read(real_data / "formats" / name) for name in names)
    for other in others:
        np.testing.assert_array_equal(read(other, use_leads=first.leads).signal, first.signal)


def test_leads_gives_a_position_to_a_channel_that_is_only_called_ecg(tmp_path, ecg, write, refused):
    path = write.wfdb(tmp_path / "a", ecg.counts[:2], ["RESP", "ECG"])
    for source in (path, Recording(ecg.mv[1], ecg.fs)):
        np.testing.assert_allclose(read(source, leads="I", use_leads="I").signal, ecg.mv[1:2], atol=1e-6)
    assert read(path, leads="I,II").leads == ["ECG"]
    refused(path, "has no lead I.* say which leads those are with --leads", use_leads="I")
    assert read(write.wfdb(tmp_path / "b", ecg.counts[:1], ["MCL1"]), leads="I").leads == ["MCL1"]
