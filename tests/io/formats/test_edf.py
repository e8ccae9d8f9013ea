import edfio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat import read
from fewbeat.io.formats import edf, open_source


def patch(path, offset, text):
    content = path.read_bytes()
    path.write_bytes(content[:offset] + text + content[offset + len(text) :])
    return path


@pytest.mark.parametrize(("file", "signal"), [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)])
def test_a_sleep_study_gives_its_ecg_leads_as_edfio_reads_them(tmp_path, ecg, file, signal):
    study = file(
        [
            signal(ecg.mv[0, ::2] * 50, 125, label="EEG Fpz-Cz", physical_dimension="uV"),
            signal(ecg.mv[1] / 1000, 250, label="ECG II", physical_dimension="V"),
            signal(ecg.mv[0, ::10], 25, label="Resp nasal"),
            signal(ecg.mv[2] * 1000, 250, label="EKG V2", physical_dimension="uV"),
            signal(ecg.mv[2], 250, label="Aux", physical_dimension="uV"),
        ],
        annotations=[edfio.EdfAnnotation(1, None, "lights off")],
    )
    study.write(tmp_path / "study.rec")
    recording = read(tmp_path / "study.rec")
    assert (recording.leads, recording.fs, recording.patient) == (["II", "V2"], 250, None)
    expected = [study.signals[1].data * 1000, study.signals[3].data / 1000]
    np.testing.assert_allclose(recording.signal, expected, atol=1e-6)
    stretch = open_source(tmp_path / "study.rec").load([3], 249, 751)
    np.testing.assert_allclose(stretch[0] / 1000, expected[1][249:751], atol=1e-6)


def test_leads_at_other_rates_are_brought_to_the_commonest(tmp_path):
    def lead(name, fs):
        return edfio.EdfSignal(np.sin(np.arange(4 * fs) / fs * 6), fs, label=name, physical_dimension="mV")

    edfio.Edf([lead("I", 200), lead("II", 200), lead("V1", 100), lead("V2", 600)]).write(tmp_path / "a.edf")
    recording = read(tmp_path / "a.edf")
    assert recording.fs == 200
    np.testing.assert_allclose(recording.signal[2:, 1:-1], recording.signal[:2, 1:-1], atol=2e-3)
    assert read(tmp_path / "a.edf", use_leads="V2").fs == 600


def test_an_interruption_is_a_gap(tmp_path, ecg, write):
    path = write.edf(tmp_path / "a.edf", ecg.counts)
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content.replace(b"+5\x14\x14", b"+8\x14\x14").replace(b"+4\x14\x14", b"+7\x14\x14"))
    expected = np.insert(ecg.mv, [1000] * 750, np.nan, axis=1)
    np.testing.assert_allclose(read(path).signal, expected, atol=1e-6)
    assert np.isnan(open_source(path).load([0], 1100, 1200)).all()


def test_an_unfinished_header_and_a_micro_sign_are_read(tmp_path, ecg, write, check):
    path = patch(write.edf(tmp_path / "a.edf", ecg.counts), 236, b"-1      ")
    path.write_bytes(path.read_bytes().replace(b"uV      ", b"\xb5V      "))
    check(path)


@pytest.mark.parametrize(
    ("offset", "text", "cause"),
    [
        (252, b"9999", "past the limit"),
        (244, b"0.000001", "outside the limits"),
        (244, b"Roe     ", "damaged header"),
    ],
)
def test_bad_headers_are_refused(tmp_path, ecg, write, refused, offset, text, cause):
    refused(patch(write.edf(tmp_path / "a.edf", ecg.counts), offset, text), cause)


@pytest.mark.parametrize(("count", "note"), [(b"3", "longer than its header"), (b"99999999", "cut short")])
def test_the_file_outranks_its_count_of_records(tmp_path, ecg, write, check, count, note):
    with pytest.warns(UserWarning, match=note):
        check(patch(write.edf(tmp_path / "a.edf", ecg.counts), 236, count))


@pytest.mark.parametrize(
    ("offset", "text"),
    [
        (0, b"1"), (168, b"00.00.00"), (184, b"256     "), (236, bytes(8)), (244, b"1,000"),
        (256 + 4 * 96, "µV".encode()), (256 + 4 * 96, b"\x83\xcaV"), (256 + 4 * 96, b"uV."),
        (256 + 4 * 120, b"-32768.0"), (256 + 4 * 216, b"250.0"),
    ],
)  # fmt: skip
def test_what_devices_write_against_the_standard(tmp_path, ecg, write, check, offset, text):
    check(patch(write.edf(tmp_path / "a.edf", ecg.counts), offset, text))


def test_a_padded_header_and_a_time_with_a_duration(tmp_path, ecg, write, check):
    path = patch(write.edf(tmp_path / "a.edf", ecg.counts), 184, b"1536")
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+5\x14\x14\0\0", b"+5\x151\x14\x14")
    path.write_bytes(content[:1280] + bytes(256) + content[1280:])
    check(path)


@pytest.mark.parametrize(("offset", "text"), [(256 + 4 * 104, b"32767   "), (256 + 4 * 96, b"x7")])
def test_a_lead_with_no_scale_is_named_and_a_gain_brings_it_back(tmp_path, ecg, write, check, offset, text):
    path = patch(write.edf(tmp_path / "a.edf", ecg.counts), offset, text)
    with pytest.warns(UserWarning, match="left out for its unit: ECG I"):
        assert read(path).leads == ["II", "V2"]
    check(path, gain=1000)


@given(st.booleans(), st.sampled_from([0.1, 0.5, 1, 3]), st.lists(st.sampled_from([10, 50, 130]), min_size=1,
       max_size=3), st.floats(0.1, 900), st.data())  # fmt: skip
def test_any_stretch_agrees_with_edfio(tmp_path_factory, is_bdf, record_s, rates, top, data):
    file, signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("edf") / "a.edf"
    signals = [signal(rng.uniform(-1, top, 6 * fs), fs, physical_dimension="mV") for fs in rates]
    file(signals, data_record_duration=record_s, annotations=[]).write(path)
    row = data.draw(st.integers(0, len(rates) - 1))
    expected = (edfio.read_bdf if is_bdf else edfio.read_edf)(path).signals[row].data
    start = data.draw(st.integers(0, len(expected) - 1))
    stop = data.draw(st.integers(start + 1, len(expected)))
    with pytest.MonkeyPatch.context() as settings:
        settings.setattr(edf, "_BYTES_AT_ONCE", data.draw(st.sampled_from([700, 2**22])))
        source = open_source(path)
        assert source.channels[row][2:4] == (pytest.approx(rates[row]), len(expected))
        np.testing.assert_allclose(source.load([row], start, stop)[0], expected[start:stop], atol=top * 1e-6)
