import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate

FLAGS = ("--fs", 250, "--unit", "mV", "--leads", "I,II")
CONTRACT = (
    "record,quality,heart_rate_bpm,pr_ms,qrs_ms,qt_ms,qtc_fridericia_ms,qtc_bazett_ms,"
    "p_axis_deg,qrs_axis_deg,t_axis_deg,"
)


@pytest.fixture
def ecgs(tmp_path):
    (folder := tmp_path / "ecgs").mkdir()
    for name, rhythm, seconds in [("strip", "sinus", 10), ("holter", "ventricular-trigeminy", 70)]:
        np.save(
            folder / name, simulate(rhythm, fs=250, leads=["I", "II"], duration_s=seconds).recording.signal
        )
    np.save(folder / "off.npy", np.full((2, 2500), 0.5))
    (folder / "broken.edf").write_bytes(b"not an ECG")
    return folder


def test_one_row_a_record_and_hours_beside_them(cli, ecgs, tmp_path):
    status, printed = cli("measure", ecgs, "-o", tmp_path / "m.csv", *FLAGS)
    assert status == 0 and "Skipped broken" in printed
    assert (tmp_path / "m.csv").read_text("utf-8").startswith(CONTRACT)
    table = pd.read_csv(tmp_path / "m.csv", index_col="record")
    assert table.loc["off"].drop("quality").isna().all() and "flat" in table.loc["off", "quality"]
    assert table.loc["holter", "v_burden_percent"] == pytest.approx(33, abs=3)
    hours = pd.read_csv(tmp_path / "m-hours.csv")
    assert hours[["record", "v_beats"]].values.tolist() == [["holter", table.loc["holter", "v_beats"]]]
    in_python = fewbeat.measure(ecgs, fs=250, unit="mV", leads="I,II")
    pd.testing.assert_frame_equal(in_python.set_index("record"), table, check_dtype=False)
    assert list(in_python.attrs["skipped"]) == ["broken"]


def test_the_users_columns_follow_the_measurements(cli, ecgs, tmp_path):
    (ecgs / "about.csv").write_text("id,patient,qt_ms\nstrip.npy,007,410\nelsewhere,8,400\n")
    status, printed = cli("measure", ecgs, "--metadata", ecgs / "about.csv", "-o", tmp_path / "m.csv", *FLAGS)
    assert status == 0 and "about" not in printed
    table = pd.read_csv(tmp_path / "m.csv", index_col="record", dtype=str, keep_default_na=False)
    columns = ["patient", "metadata_qt_ms"]
    assert table.loc[["strip", "off"], columns].values.tolist() == [["007", "410"], ["", ""]]
    in_python = fewbeat.measure(ecgs, metadata=ecgs / "about.csv", fs=250, unit="mV", leads="I,II")
    assert in_python[columns].values.tolist() == table[columns].values.tolist()


def test_parquet_and_delineate_hold_the_same_values(cli, ecgs, tmp_path):
    cli("measure", ecgs, "-o", tmp_path / "m.parquet", *FLAGS)
    cli("delineate", ecgs, "-o", tmp_path / "w.csv", "--intervals", tmp_path / "i.csv", *FLAGS)
    intervals = pd.read_csv(tmp_path / "i.csv")
    measured = pd.read_parquet(tmp_path / "m.parquet")
    pd.testing.assert_frame_equal(measured[intervals.columns], intervals, check_dtype=False)
    assert measured["beats"].max() > 50


def test_processes_give_what_threads_give(ecgs, tmp_path, monkeypatch):
    reading = {"fs": 250, "unit": "mV", "leads": "I,II"}
    in_threads = fewbeat.measure(ecgs, **reading)
    monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("fewbeat.io.folder.cached._WORTH_PROCESSES", 1)
    monkeypatch.setattr("fewbeat.core.processes.thread_count", lambda: 2)
    in_processes = fewbeat.measure(ecgs, **reading)
    pd.testing.assert_frame_equal(in_processes, in_threads)
    assert in_processes.attrs["skipped"] == in_threads.attrs["skipped"]
