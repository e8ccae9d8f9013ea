"""Recordings that DICOM and aECG store in several parts."""

import copy
import re

import numpy as np
import pydicom
import pytest

from fewbeat import read
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.datasets.simulator import simulate


@pytest.fixture(scope="module")
def counts():
    return np.rint(simulate(duration_s=10, fs=250).recording.signal * 1000).astype("<i2")


@pytest.fixture
def dicom(tmp_path, write):
    """Write groups of (leads, microvolts, further attributes) to one file."""

    def run(*groups):
        items = []
        for leads, values, attributes in groups:
            dataset = pydicom.dcmread(write.dicom(tmp_path / "a.dcm", values, leads))
            items.append(copy.deepcopy(dataset.WaveformSequence[1]))
            items[-1].update({"MultiplexGroupLabel": "", "WaveformOriginality": "ORIGINAL", **attributes})
        dataset.WaveformSequence = items
        dataset.save_as(tmp_path / "a.dcm")
        return tmp_path / "a.dcm"

    return run


@pytest.mark.parametrize("has_offsets", [True, False])
@pytest.mark.parametrize("strip_first", [True, False])
def test_a_4_by_3_layout_gives_twelve_leads_with_gaps(dicom, counts, has_offsets, strip_first):
    groups, expected = [], np.full(counts.shape, np.nan)
    for column in range(4):
        rows, samples = slice(3 * column, 3 * column + 3), slice(625 * column, 625 * column + 625)
        offset = {"MultiplexGroupTimeOffset": 2500 * column} if has_offsets else {}
        groups.append((STANDARD_LEADS[rows], counts[rows, samples], offset))
        expected[rows, samples] = counts[rows, samples]
    groups.insert(0 if strip_first else 4, (["II"], counts[1:2], {}))
    expected[1] = counts[1]
    recording = read(dicom(*groups))
    rows = [recording.leads.index(name) for name in STANDARD_LEADS]
    assert len(recording.leads) == 12
    np.testing.assert_allclose(recording.signal[rows], expected / 1000, atol=1e-6)


@pytest.mark.parametrize(
    "marks", [{"WaveformOriginality": "DERIVED"}, {"MultiplexGroupLabel": "Representative"}, {}]
)
def test_a_median_beat_of_more_leads_is_no_part_of_the_rhythm(dicom, counts, marks):
    recording = read(dicom((STANDARD_LEADS, counts[:, 100:400], marks), (["II"], counts[1:2], {})))
    np.testing.assert_allclose(recording.signal, counts[1:2] / 1000, atol=1e-6)


def test_derived_rhythms_add_only_the_leads_that_are_missing(dicom, counts):
    derived = (["II", "III"], counts[[5, 2]], {"WaveformOriginality": "DERIVED"})
    pressure = (["ABP"], counts[:1], {"SamplingFrequency": 25})
    path = dicom(derived, (["I", "II"], counts[:2], {}), pressure)
    dataset = pydicom.dcmread(path)
    dataset.WaveformSequence[2].ChannelDefinitionSequence[0].ChannelSourceSequence[0].CodeMeaning = "ABP"
    dataset.save_as(path)
    np.testing.assert_allclose(read(path).signal, counts[:3] / 1000, atol=1e-6)


def test_groups_at_different_rates_share_one_clock(dicom, counts):
    slow = (["V1"], counts[6:7, 1250::2], {"SamplingFrequency": 125, "MultiplexGroupTimeOffset": 5000})
    recording = read(dicom((["I", "II"], counts[:2], {}), slow))
    assert (recording.fs, recording.n_samples) == (250, 2500)
    assert np.isnan(recording.signal[2, :1249]).all()
    np.testing.assert_allclose(recording.signal[2, 1252::2], counts[6, 1252::2] / 1000, atol=1e-6)


def test_parts_with_no_time_of_their_own_follow_one_another_but_a_copy_counts_once(dicom, counts):
    halves = [(["I", "II"], half, {}) for half in np.split(counts[:2], 2, axis=1)]
    with pytest.warns(UserWarning, match="joined in the file's order"):
        np.testing.assert_allclose(read(dicom(*halves)).signal, counts[:2] / 1000, atol=1e-6)
    assert read(dicom(halves[0], halves[0])).n_samples == 1250


def test_dicom_samples_beyond_the_stated_count_are_kept(dicom, counts):
    with pytest.warns(UserWarning, match="longer than its header says"):
        assert read(dicom((["II"], counts[1:2], {"NumberOfWaveformSamples": 1000}))).n_samples == 2500


def test_a_disconnected_channel_and_a_long_run_of_padding_are_gaps(tmp_path, ecg, write):
    def edit(dataset):
        dataset.WaveformSequence[1].add_new("WaveformPaddingValue", "OW", bytes(2))
        dataset.WaveformSequence[1].ChannelDefinitionSequence[0].ChannelStatus = "DISCONNECTED"

    counts = ecg.counts | 1
    counts[2, :500] = 0
    recording = read(write.dicom(tmp_path / "a.dcm", counts, edit=edit))
    assert np.isnan(recording.signal).sum(axis=1).tolist() == [1500, 0, 500]


@pytest.mark.parametrize(
    "heads",
    [
        ('"20001231235958.000" unit="s"', '"20010101000001.000" unit="s"'),
        ('"20000101120000+0100"', '"20000101110003+0000"'),
        ('"20000101120000500"', '"20000101120003500"'),
        ('"1000" unit="ms"', '"4" unit="s"'),
    ],
)
@pytest.mark.parametrize("in_series", [False, True])
def test_aecg_sets_and_series_follow_their_clock(tmp_path, ecg, write, check, heads, in_series):
    path = write.aecg(tmp_path / "a.xml", ecg.counts, parts=[(0, 750), (750, None)])
    text = path.read_text("utf-8").replace('"0.0" unit="s"', heads[0]).replace('"3.0" unit="s"', heads[1])
    between = "</series></component><component><series>" * in_series
    path.write_text(re.sub("(?=<component><sequenceSet>)(?<=</component>)", between, text))
    check(path)


@pytest.mark.parametrize(
    ("declared", "written"),
    [("GB2312", "gb2312"), ("Shift_JIS", "shift_jis"), ("UTF-16", "utf-16"), ("utf-16", "utf-8"),
     ("UTF-8", "gb2312"), ("UTF-8", "utf-8-sig")],
)  # fmt: skip
def test_aecg_in_any_encoding(tmp_path, ecg, write, check, declared, written):
    path = write.aecg(tmp_path / "a.xml", ecg.counts)
    text = path.read_text("utf-8").replace("?>", f' encoding="{declared}"?>').replace(ecg.name, "山田")
    path.write_text(text, encoding=written)
    check(path)
