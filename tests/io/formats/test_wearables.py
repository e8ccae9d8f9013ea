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
