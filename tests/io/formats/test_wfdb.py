import subprocess
import sys

import numpy as np
import pytest
import wfdb
from hypothesis import given
from hypothesis import strategies as st

from fewbeat import read
from fewbeat.io.formats import open_source


def library(path):
    return np.array(wfdb.read_record(path, layout="expanded").signals.values)


def header(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("format", ["16", "212", "516", "80", "24", "32", "508", "524"])
@pytest.mark.parametrize("encoding", ["classic", "json"])
def test_each_format_agrees_with_the_library_gaps_included(tmp_path, ecg, format, encoding):
    values = ecg.mv.T[:1001].copy()
    values[100:110, 1] = np.nan
    wfdb.write_signals(
        tmp_path / "a", values, fs=ecg.fs, kind="physical", formats=[format] * 3,
        channel_names=ecg.leads, units=["mV"] * 3, header_encoding=encoding,
    )  # fmt: skip
    recording, expected = read(tmp_path / "a.hea"), library(tmp_path / "a")
    np.testing.assert_allclose(recording.signal, expected, atol=1e-6)
    assert np.isnan(recording.signal).sum() == 10
    np.testing.assert_allclose(
        open_source(tmp_path / "a.hea").load([2, 1], 33, 758), expected[[2, 1], 33:758]
    )


@pytest.mark.parametrize("format", ["8", "61", "160", "310", "311"])
def test_formats_that_the_library_only_reads(tmp_path, format):
    size = {"8": 1200, "61": 2400, "160": 2400}.get(format, 1600)
    (tmp_path / "a.dat").write_bytes(np.random.default_rng(0).integers(0, 4, size, np.uint8).tobytes())
    path = header(
        tmp_path / "a.hea", "a 2 250 600", *[f"a.dat {format} 200 10 0 0 0 0 {n}" for n in ("I", "II")]
    )
    np.testing.assert_allclose(read(path).signal, library(path), rtol=1e-6)
    np.testing.assert_allclose(open_source(path).load([1], 301, 500), library(path)[1:, 301:500])


@given(st.binary(min_size=30, max_size=200), st.integers(1, 3), st.data())
def test_any_stretch_of_format_212_agrees_with_the_library(tmp_path_factory, packed, width, data):
    folder = tmp_path_factory.mktemp("packed")
    (folder / "a.dat").write_bytes(packed)
    length = len(packed) * 2 // 3 // width
    path = header(folder / "a.hea", f"a {width} 250 {length}", *["a.dat 212 200(7)"] * width)
    start = data.draw(st.integers(0, length - 1))
    stop = data.draw(st.integers(start + 1, length))
    stretch = open_source(path).load(list(range(width)), start, stop)
    np.testing.assert_allclose(stretch, library(path)[:, start:stop])


def test_an_ordinary_record_needs_no_heavy_import(tmp_path, ecg, write):
    code = (
        f"import sys, fewbeat; fewbeat.read({str(write.wfdb(tmp_path / 'a', ecg.counts))!r});"
        "assert not {'wfdb', 'pandas', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_record_is_named_by_its_header_its_stem_or_its_signal_file(tmp_path, ecg, write, check):
    write.wfdb(tmp_path / "a", ecg.counts)
    for name in ("a.hea", "a", "a.dat"):
        assert check(tmp_path / name).format == "WFDB"


def test_a_cinc_2020_header(tmp_path, ecg, check):
    (tmp_path / "a.mat").write_bytes(bytes(24) + ecg.counts.T.tobytes())
    lines = [f"a.mat 16+24 1000/mv 16 0 0 0 0 {lead}" for lead in ecg.leads]
    check(header(tmp_path / "a.hea", "a.mat 3 250 1500 05-May-2020 09:49:17", *lines, "#Dx: 1"))


def test_units_and_files_differ_between_channels_and_the_length_may_be_missing(tmp_path, ecg, check):
    (tmp_path / "a.dat").write_bytes(ecg.counts[:2].T.tobytes())
    (tmp_path / "b.dat").write_bytes((ecg.counts[2] + 50).tobytes())
    lines = ["a.dat 16 1e6/V 16 0 0 0 0 Lead I", "a.dat 16 1/uV 16 0 0 0 0 MLII", "b.dat 16 1000 16 50 v2"]
    check(header(tmp_path / "a.hea", "# note", "a 3 250", *lines))


def test_an_ecg_beside_slower_channels_keeps_its_rate(tmp_path, ecg):
    frames = np.column_stack([ecg.counts[1].reshape(-1, 4), np.arange(375), np.arange(375)]).astype("<i2")
    (tmp_path / "a.dat").write_bytes(frames.tobytes())
    lines = ["a.dat 16x4 1000 16 0 0 0 0 MCL1", "a.dat 16 1/mmHg 16 0 0 0 0 P1", "a.dat 16 1 16 0 0 0 0 RESP"]
    recording = read(header(tmp_path / "a.hea", "a 3 62.5 375", *lines))
    assert (recording.fs, recording.leads) == (250, ["MCL1"])
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


def test_skew_is_undone_and_leaves_a_gap(tmp_path, ecg, write):
    path = write.wfdb(tmp_path / "a", ecg.counts)
    path.write_text(path.read_text("utf-8").replace(" 16 1000", " 16:3 1000", 1))
    np.testing.assert_allclose(read(path).signal[0], [*ecg.mv[0, 3:], *[np.nan] * 3], atol=1e-6)


def test_segments_with_their_own_leads_and_units_are_joined_with_gaps(tmp_path, ecg, write):
    write.wfdb(tmp_path / "s1", ecg.counts[:2, :500], ["I", "II"])
    second = write.wfdb(tmp_path / "s2", ecg.counts[1:2, 600:], ["II"])
    second.write_text(second.read_text("utf-8").replace("1000/mV", "1/uV"))
    header(tmp_path / "layout.hea", "layout 2 250 0", *[f"~ 0 1/mV 16 0 0 0 0 {n}" for n in ("II", "I")])
    path = header(tmp_path / "a.hea", "a/4 2 250 1500", "layout 0", "s1 500", "~ 100", "s2 900")
    expected = ecg.mv[[1, 0]]
    expected[0, 500:600] = expected[1, 500:] = np.nan
    np.testing.assert_allclose(read(path).signal, expected, atol=1e-6)
    np.testing.assert_allclose(open_source(path).load([0], 499, 601), expected[:1, 499:601])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a 1 250 999999999999", "a.dat 16"], "promises 999,999,999,999 samples and holds 500"),
        (["a 100000 250 5", "a.dat 16"], "past the limit of 512"),
        (["a 1 1e9 500", "a.dat 16"], "outside the limits"),
        (["a 1", "a.dat 16"], "--fs"),
        (["a 2 250 500", "a.dat 16"], "damaged WFDB header"),
        (["a 1 250 500", "a.dat 17"], "sample format"),
        (["a 1 250 500", "gone.dat 16"], "gone.dat, which is missing"),
        (["a 1 250 500", "../a.dat 16"], "outside its own folder"),
        (["a 1 250 500", "file:///a.dat 16"], "outside its own folder"),
        (["a/1 1 250 500", "../b 500"], "outside its own folder"),
        (["a/1 1 250 500", "a 500"], "segment"),
        (["a 1 250 500", "a.dat 16 1/mmHg 16 0 0 0 0 ABP"], "no ECG lead"),
        (["a 1 250 500", "a.dat 16 1/NU 16 0 0 0 0 II"], "not a voltage"),
    ],
)
def test_bad_headers_are_refused(tmp_path, refused, lines, cause):
    (tmp_path / "a.dat").write_bytes(bytes(1000))
    refused(header(tmp_path / "a.hea", *lines), cause)


def optional(*texts):
    return st.sampled_from(["", *texts])


@given(
    record=st.tuples(
        st.sampled_from(["250", "250.0", "2.5e2", "250/1000", "250/10(5)"]),
        st.sampled_from(["", " 300", " 300 1:2:3", " 300 10:00:00.5 01/02/2003"]),
    ),
    signal=st.tuples(
        st.sampled_from(["16", "16x1", "16+0", "16:0", "212", "80"]),
        st.sampled_from([" 200", " 0", " -1e3", " 12.5", " .5"]), optional("(7)", "(-1024)"),
        optional("/mV", "/uV", "/µV"), optional(" 12", " 12 1024", " 12 -5 0 0 0", " 12 0 0 0 0 MLII"),
    ),
    space=st.sampled_from([" ", "  ", "\t"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n", "\n  # a note\n"]),
    encoding=st.sampled_from(["utf-8", "latin-1"]),
)  # fmt: skip
def test_generated_headers_agree_with_the_library(tmp_path_factory, record, signal, space, newline, encoding):
    folder = tmp_path_factory.mktemp("header")
    (folder / "a.dat").write_bytes(
        np.random.default_rng(0).bytes({"212": 900, "80": 600}.get(signal[0], 1200))
    )
    lines = [f"a 2 {''.join(record)}", *[f"a.dat {''.join(signal)}"] * 2, ""]
    (folder / "a.hea").write_bytes(newline.join(lines).replace(" ", space).encode(encoding))
    recording = read(folder / "a.hea")
    assert recording.fs == 250
    size = 1 if signal[3] in ("", "/mV") else 1e-3
    np.testing.assert_allclose(recording.signal, library(folder / "a") * size, rtol=1e-5)


@pytest.mark.parametrize(
    "lines",
    [
        ["a 1 250 1500", "a.dat 16 1000 16 0 0 0 0 record a, signal 0"],
        ["a 1 250 1500", "a.dat 16 1000", "a.dat 16 1000 16 0 0 0 0 V1", "a note with no mark"],
        ["sub/01/a 1 250 1500", "sub/01/a.dat 16 1000"],
        ["sub/7 1 250 1500", "sub/a.dat 16 1000"],
    ],
)
def test_default_names_further_lines_and_the_records_own_folder(tmp_path, ecg, lines):
    (tmp_path / "a.dat").write_bytes(ecg.counts[1].tobytes())
    recording = read(header(tmp_path / "a.hea", *lines), leads="II")
    assert recording.leads == ["II"]
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


def test_samples_past_the_headers_length_are_reported(tmp_path, ecg, write):
    path = write.wfdb(tmp_path / "a", ecg.counts)
    path.write_text(path.read_text("utf-8").replace(" 1500", " 500"))
    with pytest.warns(UserWarning, match="end of signal file"):
        assert read(path).n_samples == 500


def test_an_annotation_file_is_told_from_a_recording(tmp_path, refused):
    (tmp_path / "a.ecg").write_bytes(b"\x64\x04" * 20 + bytes(2))
    refused(tmp_path / "a.ecg", "WFDB annotation file")


def test_a_signal_file_alone_asks_for_its_header(tmp_path, refused):
    (tmp_path / "a.dat").write_bytes(bytes(1000))
    refused(tmp_path / "a.dat", "a.hea")


def test_real_sets_agree_with_the_library(real_data):
    for name in ("ludb", "cinc2017", "chapman", "chapman-partial", "nstdb", "mitdb", "ptbxl"):
        path = min((real_data / name).rglob("*.hea"))
        np.testing.assert_allclose(read(path).signal, library(path), atol=1e-6)


@pytest.mark.parametrize("format", [16, 32])
@pytest.mark.parametrize("signal_file", ["r.dat", "r.DAT"])
def test_names_in_capitals(tmp_path, ecg, check, format, signal_file):
    lines = [f"r.dat {format} 1000/mV 16 0 0 0 0 {lead}\n" for lead in ecg.leads]
    (tmp_path / "r.HEA").write_text("r 3 250 1500\n" + "".join(lines))
    (tmp_path / signal_file).write_bytes(ecg.counts.T.astype(f"<i{format // 8}").tobytes())
    check(tmp_path / "r.HEA")
