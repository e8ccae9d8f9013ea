import edfio
import numpy as np
import pytest

from fewbeat import read
from fewbeat.io.formats import open_source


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
    np.testing.assert_allclose(stretch[0], study.signals[3].data[249:751], atol=1e-6)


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
        (236, b"99999999", "promises 99,999,999 data records"),
        (252, b"9999", "past the limit"),
        (244, b"0.000001", "outside the limits"),
        (244, b"Roe     ", "damaged header"),
        (256 + 4 * 104, b"32767   ", "empty range"),
    ],
)
def test_bad_headers_are_refused(tmp_path, ecg, write, refused, offset, text, cause):
    refused(patch(write.edf(tmp_path / "a.edf", ecg.counts), offset, text), cause)
