import numpy as np
import pandas as pd
import pytest

from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.datasets import chapman

MICROVOLTS = np.random.default_rng(0).integers(-900, 900, size=(5000, 12))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWBEAT_DATA", str(tmp_path))
    (folder := tmp_path / "chapman").mkdir()
    table = pd.DataFrame({"FileName": ["MUSE_a", "MUSE_b", "MUSE_c"], "Rhythm": ["SB", "SA", "SAAWR"]})
    table.to_excel(folder / "Diagnostics.xlsx", index=False)
    return folder


@pytest.mark.parametrize(("name", "header"), [("ECGData", True), ("ECGDataDenoised", False)])
def test_figshares_form(folder, name, header):
    (folder / name).mkdir()
    pd.DataFrame(MICROVOLTS, columns=STANDARD_LEADS).to_csv(
        folder / name / "MUSE_c.csv", index=False, header=header
    )
    table = chapman.records()
    assert table["label"].to_dict() == {"MUSE_c": "SAAWR"}
    recording = chapman.READ_OPTIONS.read(table["path"].iloc[0])
    assert (recording.fs, recording.leads) == (500, list(STANDARD_LEADS))
    np.testing.assert_allclose(recording.signal, MICROVOLTS.T / 1000, atol=1e-6)


def test_physionets_form_takes_its_rhythm_from_the_row_of_its_number(folder):
    (below := folder / "WFDBRecords" / "01" / "010").mkdir(parents=True)
    lines = [f"JS00002.mat 16+24 1000/mV 16 0 0 0 0 {lead}" for lead in STANDARD_LEADS]
    (below / "JS00002.hea").write_text("\n".join(["JS00002 12 500 5000", *lines]))
    (below / "JS00002.mat").write_bytes(bytes(24) + MICROVOLTS.astype("<i2").tobytes())
    table = chapman.records()
    assert table["label"].to_dict() == {"JS00002": "SA"}
    np.testing.assert_allclose(
        chapman.READ_OPTIONS.read(table["path"].iloc[0]).signal, MICROVOLTS.T / 1000, atol=1e-6
    )


def test_the_benchmark_stops_with_the_names_of_the_missing_classes(folder, cli):
    (folder / "ECGData").mkdir()
    (folder / "ECGData" / "MUSE_c.csv").touch()
    status, printed = cli("bench", "chapman")
    assert status == 1
    assert "AT, AVNRT, AVRT." in printed
