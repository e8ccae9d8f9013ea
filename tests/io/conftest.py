import binascii
import re
import struct
from base64 import b64encode
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest

from fewbeat import FewbeatError, read
from fewbeat.datasets.simulator import simulate

LEADS = ["I", "II", "V2"]
FS = 250
PATIENT_ID, NAME = "MRN-48151623", "Roe"


@pytest.fixture(scope="session")
def ecg():
    """Six seconds of three leads in whole microvolts, and a patient whose details must not leak."""
    counts = np.rint(simulate(duration_s=6, fs=FS, leads=LEADS).recording.signal * 1000).astype("<i2")
    return SimpleNamespace(counts=counts, mv=counts / 1000, fs=FS, leads=LEADS, patient=PATIENT_ID, name=NAME)


@pytest.fixture(scope="session")
def check(ecg):
    """Assert that a file reads as `ecg`."""

    def run(path, **options):
        recording = read(path, **options)
        assert (recording.fs, recording.leads) == (ecg.fs, ecg.leads)
        np.testing.assert_allclose(recording.signal, ecg.mv, atol=1e-6)
        return recording

    return run


@pytest.fixture(scope="session")
def refused():
    """Assert that reading a file fails with a message that names the file and the cause."""

    def run(path, cause, **options):
        with pytest.raises(FewbeatError) as error:
            read(path, **options)
        assert re.search(cause, error.value.message), error.value.message
        assert path.name in str(error.value)
        assert NAME not in str(error.value)

    return run


@pytest.fixture(scope="session")
def write():
    """For each format, a function that writes (leads, samples) of microvolts and returns the path."""
    return SimpleNamespace(
        wfdb=_wfdb, edf=_edf, dicom=_dicom, aecg=_aecg, muse=_muse, sierra=_sierra, scp=_scp, ishne=_ishne
    )


def _wfdb(path, counts, leads=LEADS, fs=FS):
    path = path.with_suffix(".hea")
    path.with_suffix(".dat").write_bytes(counts.T.astype("<i2").tobytes())
    lines = [f"{path.stem}.dat 16 1000/mV 16 0 0 0 0 {lead}\n" for lead in leads]
    path.write_text(f"{path.stem} {len(leads)} {fs} {counts.shape[1]}\n" + "".join(lines))
    return path


def _edf(path, counts, leads=LEADS, fs=FS):
    import edfio

    whole = (-32768, 32767)
    signals = [
        edfio.EdfSignal(lead * 1.0, fs, label=f"ECG {name}", physical_dimension="uV", physical_range=whole)
        for name, lead in zip(leads, counts, strict=True)
    ]
    edfio.Edf(signals, patient=edfio.Patient(code=PATIENT_ID, name=NAME), annotations=[]).write(path)
    return path


def _dicom(path, counts, leads=LEADS, fs=FS, edit=lambda dataset: None):
    import pydicom

    def item(**elements):
        dataset = pydicom.Dataset()
        dataset.update(elements)
        return dataset

    def group(label, values):
        channels = [
            item(
                ChannelSourceSequence=[item(CodeValue="0", CodeMeaning=f"Lead {name}")],
                ChannelSensitivity="1",
                ChannelSensitivityUnitsSequence=[item(CodeValue="uV")],
            )
            for name in leads
        ]
        return item(
            MultiplexGroupLabel=label,
            NumberOfWaveformChannels=len(leads),
            NumberOfWaveformSamples=values.shape[1],
            SamplingFrequency=str(fs),
            ChannelDefinitionSequence=channels,
            WaveformBitsAllocated=16,
            WaveformSampleInterpretation="SS",
            WaveformData=values.T.astype("<i2").tobytes(),
        )

    dataset = item(PatientID=PATIENT_ID, PatientName=NAME, SOPInstanceUID="1.2.3")
    dataset.SOPClassUID = pydicom.uid.TwelveLeadECGWaveformStorage
    dataset.WaveformSequence = [group("MEDIAN BEAT", counts[:, :200]), group("RHYTHM", counts)]
    edit(dataset)
    dataset.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)
    return path


def _aecg(path, counts, leads=LEADS, fs=FS, parts=((0, None),)):
    def sequence(code, value):
        return f'<component><sequence><code code="{code}"/><value>{value}</value></sequence></component>'

    def sequence_set(start, stop):
        clock = f'<head value="{start / fs}" unit="s"/><increment value="{1000 / fs}" unit="ms"/>'
        scale = '<origin value="0.1" unit="mV"/><scale value="1" unit="uV"/>'
        of_leads = [
            sequence(f"MDC_ECG_LEAD_{name}", f"{scale}<digits>{' '.join(map(str, lead - 100))}</digits>")
            for name, lead in zip(leads, counts[:, start:stop], strict=True)
        ]
        sequences = sequence("TIME_RELATIVE", clock) + "".join(of_leads)
        return f"<component><sequenceSet>{sequences}</sequenceSet></component>"

    path.write_text(
        '<?xml version="1.0"?><AnnotatedECG xmlns="urn:hl7-org:v3">'
        f'<subject><trialSubject><id extension="{PATIENT_ID}"/><name>{NAME}</name></trialSubject></subject>'
        f'<component><series><code code="RHYTHM"/>{"".join(sequence_set(*part) for part in parts)}'
        f"<derivation><derivedSeries>{sequence_set(0, 200)}</derivedSeries></derivation>"
        "</series></component></AnnotatedECG>"
    )
    return path


def _muse(path, counts, leads=LEADS, fs=FS):
    def waveform(kind, values):
        of_leads = "".join(
            f"<LeadData><LeadID>{name}</LeadID><LeadAmplitudeUnitsPerBit>1</LeadAmplitudeUnitsPerBit>"
            f"<LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits><LeadDataCRC32>{crc32(lead.tobytes())}"
            f"</LeadDataCRC32><WaveFormData>{b64encode(lead.tobytes()).decode()}</WaveFormData></LeadData>"
            for name, lead in zip(leads, values, strict=True)
        )
        return (
            f"<Waveform><WaveformType>{kind}</WaveformType><SampleBase>{fs}</SampleBase>{of_leads}</Waveform>"
        )

    path.write_text(
        '<?xml version="1.0"?><!DOCTYPE RestingECG SYSTEM "restecg.dtd"><RestingECG><PatientDemographics>'
        f"<PatientID>{PATIENT_ID}</PatientID><PatientLastName>{NAME}</PatientLastName></PatientDemographics>"
        f"{waveform('Median', counts[:, :200])}{waveform('Rhythm', counts)}</RestingECG>"
    )
    return path


def _sierra(path, counts, leads=LEADS, fs=FS):
    path.write_text(
        '<?xml version="1.0" encoding="UTF-16"?><restingecgdata xmlns="http://www3.medical.philips.com">'
        "<documentinfo><documenttype>PhilipsECG</documenttype><documentversion>1.04</documentversion>"
        f"</documentinfo><patient><generalpatientdata><patientid>{PATIENT_ID}</patientid>"
        f"<lastname>{NAME}</lastname></generalpatientdata></patient><waveforms>"
        f'<parsedwaveforms dataencoding="Base64" leadlabels="{" ".join(leads)}" samplespersecond="{fs}" '
        f'durationperchannel="{1000 * counts.shape[1] // fs}" resolution="1">'
        f"{b64encode(counts.astype('<i2').tobytes()).decode()}</parsedwaveforms></waveforms></restingecgdata>",
        encoding="utf-16",
    )
    return path


def _scp(path, counts, leads=LEADS, fs=FS):
    def with_crc(data):
        return struct.pack("<H", binascii.crc_hqx(data, 0xFFFF)) + data

    def section(number, body):
        body += bytes(len(body) % 2)
        return with_crc(struct.pack("<HIBB", number, 16 + len(body), 20, 20) + b"SCPECG" + body)

    tags = [(0, NAME.encode() + b"\0"), (2, PATIENT_ID.encode() + b"\0"), (255, b"")]
    length, codes = counts.shape[1], [("I", "II", "V1", "V2").index(name) + 1 for name in leads]
    rhythm = struct.pack(f"<HHBB{len(leads)}H", 1000, round(1e6 / fs), 0, 0, *[2 * length] * len(leads))
    sections = {
        1: section(1, b"".join(struct.pack("<BH", tag, len(value)) + value for tag, value in tags)),
        3: section(3, bytes([len(leads), 4]) + b"".join(struct.pack("<IIB", 1, length, c) for c in codes)),
        6: section(6, rhythm + counts.tobytes()),
    }
    pointers, at = struct.pack("<HII", 0, 56, 7), 7 + 56
    for number, content in sections.items():
        pointers += struct.pack("<HII", number, len(content), at)
        at += len(content)
    path.write_bytes(with_crc(struct.pack("<I", at - 1) + section(0, pointers) + b"".join(sections.values())))
    return path


def _ishne(path, counts, leads=LEADS, fs=FS, promised=None):
    head = bytearray(b"ISHNE1.0".ljust(522, b"\0"))
    struct.pack_into("<3I", head, 14, promised or counts.shape[1], 522, 522)
    struct.pack_into("<40s20s", head, 68, NAME.encode(), PATIENT_ID.encode())
    codes = [{"I": 5, "II": 6, "V2": 12}[name] for name in leads]
    struct.pack_into(f"<{1 + len(leads)}h", head, 156, len(leads), *codes)
    struct.pack_into(f"<{len(leads)}h", head, 206, *[1000] * len(leads))
    struct.pack_into("<h", head, 272, fs)
    path.write_bytes(head + counts.T.astype("<i2").tobytes())
    return path
