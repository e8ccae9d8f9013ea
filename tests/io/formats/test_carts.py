"""The formats of ECG carts and Holters: DICOM, aECG, MUSE, Sierra, SCP and ISHNE."""

import numpy as np
import pytest

from fewbeat import read
from fewbeat.core import errors
from fewbeat.io.folder.scan import scan

FILES = {"dicom": "a.dcm", "aecg": "a.xml", "muse": "a.xml", "sierra": "a.xml", "scp": "a.scp"}
FILES |= {"ishne": "a.ecg", "edf": "a.edf"}


@pytest.mark.parametrize("format", FILES)
def test_a_format_is_known_by_its_content_and_gives_the_rhythm(tmp_path, ecg, write, check, format):
    path = getattr(write, format)(tmp_path / FILES[format], ecg.counts)
    recording = check(path, fs=1000, unit="V", leads="V4,V5,V6")
    assert check(path.rename(tmp_path / "1.2.840.7")).format == recording.format
    assert list(scan(tmp_path).files) == ["1.2.840.7"]


def test_one_patient_has_one_hash_in_every_format_and_nothing_else_is_kept(tmp_path, ecg, write, cli):
    paths = [
        getattr(write, format)(tmp_path / f"{format}{name}", ecg.counts) for format, name in FILES.items()
    ]
    (patient,) = {read(path).patient for path in paths}
    assert len(patient) == 16
    status, printed = cli("inspect", tmp_path)
    assert status == 0
    assert not any(secret in printed for secret in (ecg.patient, ecg.name, patient))


@pytest.mark.parametrize(("format", "kept"), [("edf", 1000), ("ishne", 1166)])
def test_a_holter_that_stopped_early_gives_what_it_holds(tmp_path, ecg, write, cli, format, kept):
    path = getattr(write, format)(tmp_path / FILES[format], ecg.counts)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.warns(UserWarning, match="cut short"):
        np.testing.assert_allclose(read(path).signal, ecg.mv[:, :kept], atol=1e-6)
    assert "file cut short" in cli("inspect", path)[1]


@pytest.mark.parametrize("format", ["dicom", "aecg", "muse", "sierra", "scp"])
def test_a_file_cut_short_is_refused(tmp_path, ecg, write, refused, format):
    path = getattr(write, format)(tmp_path / FILES[format], ecg.counts)
    path.write_bytes(path.read_bytes()[:-2000])
    refused(path, "export it again")


def test_dicom_adds_the_baseline_after_scaling(tmp_path, ecg, write, check):
    def edit(dataset):
        for channel in dataset.WaveformSequence[1].ChannelDefinitionSequence:
            channel.ChannelSensitivity, channel.ChannelSensitivityCorrectionFactor = "0.002", "0.25"
            channel.ChannelBaseline, channel.ChannelSensitivityUnitsSequence[0].CodeValue = "-0.1", "mV"

    check(write.dicom(tmp_path / "a.dcm", 2 * ecg.counts + 200, edit=edit))


@pytest.mark.parametrize(("padding", "gaps"), [(0, 0), (-32768, 30)])
def test_dicom_padding_is_a_gap_unless_it_is_zero(tmp_path, ecg, write, padding, gaps):
    def edit(dataset):
        dataset.WaveformSequence[1].add_new("WaveformPaddingValue", "OW", np.int16(padding).tobytes())

    counts = ecg.counts.copy()
    counts[:, -10:] = padding
    assert np.isnan(read(write.dicom(tmp_path / "a.dcm", counts, edit=edit)).signal).sum() == gaps


def test_dicom_leads_are_known_by_their_codes(tmp_path, ecg, write, check):
    def edit(dataset):
        channels = dataset.WaveformSequence[1].ChannelDefinitionSequence
        for channel, code in zip(channels, ("2:1", "5.6.3-9-2", "2:4"), strict=True):
            channel.ChannelSourceSequence[0].update({"CodeValue": code, "CodeMeaning": "Kanal"})

    check(write.dicom(tmp_path / "a.dcm", ecg.counts, edit=edit))


def test_dicom_without_a_waveform_is_refused(tmp_path, ecg, write, refused):
    path = write.dicom(tmp_path / "a.dcm", ecg.counts, edit=lambda dataset: dataset.pop("WaveformSequence"))
    refused(path, "no DICOM waveform")


def test_aecg_parts_are_laid_on_one_clock_at_a_fractional_rate(tmp_path, ecg, write):
    recording = read(write.aecg(tmp_path / "a.xml", ecg.counts, fs=513.625, parts=[(0, 500), (700, None)]))
    expected = ecg.mv.copy()
    expected[:, 500:700] = np.nan
    assert recording.fs == 513.625
    np.testing.assert_allclose(recording.signal, expected, atol=1e-6)


def test_scp_stores_its_interval_in_whole_microseconds(tmp_path, ecg, write):
    assert read(write.scp(tmp_path / "a.scp", ecg.counts, fs=300)).fs == 300


def test_samples_that_fail_their_checksum_are_refused(tmp_path, ecg, write, refused):
    path = write.scp(tmp_path / "a.scp", ecg.counts)
    path.write_bytes(path.read_bytes()[:-2] + b"\x11\x11")
    refused(path, "checksum")
    path = write.muse(tmp_path / "a.xml", ecg.counts)
    path.write_text(path.read_text("utf-8").replace("<LeadDataCRC32>", "<LeadDataCRC32>1"))
    refused(path, "checksum")


def test_a_second_muse_rhythm_is_reported(tmp_path, ecg, write):
    path = write.muse(tmp_path / "a.xml", ecg.counts)
    path.write_text(path.read_text("utf-8").replace("Median", "Rhythm"))
    with pytest.warns(UserWarning, match="further waveforms not read"):
        read(path)


def test_a_philips_calibration_pulse_is_cut_off(tmp_path, ecg, write, check):
    pulse = np.tile(np.repeat([0, 1000, 0], [100, 50, 100]), (3, 1))
    check(write.sierra(tmp_path / "a.xml", np.hstack([ecg.counts, pulse])))


def test_a_philips_file_that_claims_countless_leads_is_refused(tmp_path, refused):
    claim = "<numberchannelsallocated>2000000000</numberchannelsallocated>"
    (tmp_path / "a.xml").write_text(f"<restingecgdata>{claim}</restingecgdata>")
    refused(tmp_path / "a.xml", "past the limit of 512")


def test_ishne_lead_faults_are_gaps_and_samples_may_be_counted_over_all_leads(tmp_path, ecg, write):
    counts = ecg.counts.copy()
    counts[1, :25] = -32768
    recording = read(write.ishne(tmp_path / "a.ecg", counts, promised=counts.size))
    assert (recording.n_samples, np.isnan(recording.signal).sum(axis=1).tolist()) == (1500, [0, 25, 0])


@pytest.mark.parametrize("root", ["AnnotatedECG", "RestingECG", "restingecgdata"])
@pytest.mark.parametrize("entity", ['"aaaaaaaaaa"', 'SYSTEM "notes.txt"'])
def test_xml_entities_are_refused(tmp_path, refused, root, entity):
    (tmp_path / "a.xml").write_text(f"<!DOCTYPE {root} [<!ENTITY a {entity}>]><{root}>&a;</{root}>")
    refused(tmp_path / "a.xml", "entities")


def test_a_missing_extra_gives_its_install_command(tmp_path, ecg, write, refused, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda package: None)
    refused(write.muse(tmp_path / "a.xml", ecg.counts), r"pip install .*\[vendor\]")


TRAILERS = {
    "text": b"beat list and report text. " * 400,
    "zeros": bytes(9000),
    "random": np.random.default_rng(0).bytes(9000),
}


@pytest.mark.parametrize("trailer", TRAILERS)
@pytest.mark.parametrize("counts_all_leads", [False, True])
@pytest.mark.parametrize("format", ["ishne", "edf"])
def test_what_follows_the_samples_is_no_signal(
    tmp_path, ecg, write, check, format, counts_all_leads, trailer
):
    stated = {"promised": ecg.counts.size} if counts_all_leads and format == "ishne" else {}
    path = getattr(write, format)(tmp_path / FILES[format], ecg.counts, **stated)
    path.write_bytes(path.read_bytes() + TRAILERS[trailer][:5000])
    with pytest.warns(UserWarning, match="end of file not read"):
        check(path)


def test_ishne_samples_past_a_stale_header_are_kept(tmp_path, ecg, write, check):
    with pytest.warns(UserWarning, match="longer than its header says"):
        check(write.ishne(tmp_path / "a.ecg", ecg.counts, promised=700))
