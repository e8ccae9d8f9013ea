import json

import numpy as np
import pytest

from fewbeat import read

APPLE = {
    "English": ("Device", "Sample Rate,513.625 hertz", "Lead,Lead I", "Unit,µV", "{}", "."),
    "German": ("Gerät", "Messrate,513,625 Hertz", "Ableitung,Ableitung I", "Einheit,µV", "{}", ","),
    "French": ("Appareil", 'Fréquence,"513,625 hertz"', "Dérivation,Dérivation I", "Unité,µV", '"{}"', ","),
    "Japanese": ("デバイス", "サンプルレート,513.625ヘルツ", "誘導,第I誘導", "単位,µV", "{}", "."),
    "from a spreadsheet": ("Device", "Sample Rate,513.625 Hz", "Lead,Lead I", "Unit,µV", "{},", "."),
}


@pytest.mark.parametrize("language", APPLE)
def test_apple_watch(tmp_path, ecg, language):
    device, rate, lead, unit, cell, mark = APPLE[language]
    values = [cell.format(f"{count + 0.125:.3f}".replace(".", mark)) for count in ecg.counts[0]]
    header = [f"Name,{ecg.name}", "Version,1.90", f'{device},"Watch5,1"', rate, "", "", lead, unit, ""]
    (tmp_path / "a.csv").write_text("\n".join(header + values) + "\n", encoding="utf-8")
    recording = read(tmp_path / "a.csv", fs=500)
    assert (recording.format, recording.fs, recording.leads) == ("Apple Watch", 513.625, ["I"])
    np.testing.assert_allclose(recording.signal[0], ecg.mv[0] + 0.000125, atol=1e-6)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,ecg,hr,rr", "{ns},{mv},,"),
        ("time,ecg,hr,rr,marker", "{ns},{uv}"),
        (
            "Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]",
            "2024-01-01T00:00:00.000;{ns};0.0;{uv}",
        ),
    ],
)
def test_polar_gets_the_rate_that_it_really_had(tmp_path, ecg, header, row):
    rows = [
        row.format(ns=17 * 10**17 + round(i * 1e9 / 130.17), uv=count, mv=count / 1000)
        for i, count in enumerate(ecg.counts[1])
    ]
    (tmp_path / "a.txt").write_text("\n".join([header, *rows]))
    recording = read(tmp_path / "a.txt", unit="V")
    assert (recording.format, recording.leads) == ("Polar", ["ECG"])
    assert recording.fs == pytest.approx(130.17, abs=1e-4)
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


def opensignals(path, values, **device):
    device |= {"sampling rate": 1000, "column": ["nSeq", "DI", "CH1", "CH2"], "sensor": ["ECG", "EDA"]}
    rows = [f"{i % 16}\t0\t{value}\t7\t" for i, value in enumerate(values)]
    path.write_text(
        "\n".join(
            ["# OpenSignals Text File Format", f"# {json.dumps({'0': device})}", "# EndOfHeader", *rows]
        )
    )
    return path


@pytest.mark.parametrize(
    ("device", "resolution", "top_mv"),
    [("bitalino_rev", [4, 1, 10, 6], 1.5), ("biosignalsplux", [16, 16], 1.472)],
)
def test_opensignals_counts_become_millivolts(tmp_path, device, resolution, top_mv):
    counts = [0, 2 ** resolution[-2] // 2, 2 ** resolution[-2]]
    recording = read(opensignals(tmp_path / "a.txt", counts, device=device, resolution=resolution))
    assert (recording.fs, recording.leads) == (1000, ["ECG"])
    np.testing.assert_allclose(recording.signal[0], [-top_mv, 0, top_mv], atol=1e-3)


def test_opensignals_of_an_unknown_device_needs_converted_values(tmp_path, ecg, refused):
    refused(
        opensignals(tmp_path / "a.txt", [1, 2, 3], device="other", resolution=[16, 16]), "gain is unknown"
    )
    path = opensignals(tmp_path / "a.txt", ecg.mv[0], device="other", convertedValues=1)
    np.testing.assert_allclose(read(path).signal[0], ecg.mv[0], atol=1e-6)


@pytest.mark.parametrize(("title", "time"), [("sec\t", "{:.3f}\t"), ("", "")])
@pytest.mark.parametrize("has_counts", [True, False])
def test_biopac_names_its_channels_above_a_row_of_counts(tmp_path, ecg, title, time, has_counts):
    head = ["a.acq", "4 msec/sample", "2 channels", "RSP", "Volts", "ECG", "mV", f"{title}CH1\tCH2\t"]
    counts = ["\t" * bool(title) + "1500\t1500\t"] * has_counts
    rows = [f"{time.format(i / 250)}{np.sin(i / 99):.3f}\t{x}\t" for i, x in enumerate(ecg.mv[1])]
    (tmp_path / "a.txt").write_text("\n".join(head + counts + rows) + "\n")
    recording = read(tmp_path / "a.txt")
    assert (recording.format, recording.fs, recording.leads) == ("Biopac", 250, ["ECG"])
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


@pytest.mark.parametrize("time", ["{:.3f}\t", ""])
def test_labchart_gives_titles_and_units_after_keys(tmp_path, ecg, check, time):
    head = ["Interval=\t0.004 s", "TimeFormat=\tStartOfBlock", "ChannelTitle=\tI\tII\tV2\tPulse"]
    head += ["Range=" + "\t10.000 mV" * 4, "UnitName=\tµV\tµV\tµV\tV", "TopValue=\t9\t9\t9\t9"]
    rows = [time.format(i / 250) + "\t".join(map(str, [*x, i % 7])) for i, x in enumerate(ecg.counts.T)]
    rows[700] += "\t#* stood up"
    (tmp_path / "a.txt").write_text("\n".join(head + rows), encoding="cp1252")
    check(tmp_path / "a.txt")
