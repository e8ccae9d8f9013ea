import csv

import numpy as np
import pytest
import wfdb

from fewbeat.datasets.simulator import simulate
from fewbeat.io.output import write_csv

FLAGS = ("--fs", 250, "--unit", "mV", "--leads", "II,V1")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ecgs" / "ward").mkdir(parents=True)
    made = simulate("ventricular-trigeminy", fs=250, leads=["II", "V1"])
    np.save(tmp_path / "ecgs" / "ward" / "a.npy", made.recording.signal)
    np.save(tmp_path / "ecgs" / "off.npy", np.full((2, 2500), 0.5))
    (tmp_path / "ecgs" / "broken.edf").write_bytes(b"not an ECG")
    return tmp_path


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_beats(cli, folder):
    extras = ("--annotations", folder / "out", "--plots", folder / "out")
    status, printed = cli("beats", folder / "ecgs", "-o", folder / "beats.csv", *extras, *FLAGS)
    rows = table(folder / "beats.csv")
    assert status == 0 and "Skipped broken" in printed and "off" in printed
    assert list(rows[0]) == ["record", "time_s", "label", "confidence", "end_s", "artefact"]
    assert {row["record"] for row in rows} == {"ward/a"}
    assert "NNVNNV" in "".join(row["label"] for row in rows)
    marks = wfdb.read_annotations(folder / "out" / "ward" / "a.beats")
    assert marks.fs == 250 and list(marks.symbol) == [row["label"] for row in rows]
    np.testing.assert_allclose(marks.sample / 250, [float(row["time_s"]) for row in rows], atol=0.003)
    assert ">V</text>" in (folder / "out" / "ward" / "a.beats.svg").read_text(encoding="utf-8")


def test_delineate(cli, folder):
    extras = ("--intervals", folder / "intervals.csv", "--annotations", folder / "out")
    status, printed = cli("delineate", folder / "ecgs", "-o", folder / "waves.csv", *extras, *FLAGS)
    rows = table(folder / "waves.csv")
    assert status == 0 and "QTcF" in printed
    assert list(rows[0]) == ["record", "wave", "onset_s", "peak_s", "offset_s"]
    intervals = {row["record"]: row for row in table(folder / "intervals.csv")}
    assert 120 < float(intervals["ward/a"]["pr_ms"]) < 210 and intervals["off"]["qt_ms"] == ""
    symbols = "".join(wfdb.read_annotations(folder / "out" / "ward" / "a.waves").symbol)
    assert symbols == "".join({"P": "(p)", "QRS": "(N)", "T": "(t)"}[row["wave"]] for row in rows)


def test_a_plot_shows_the_marks_behind_the_printed_intervals(cli, folder):
    extras = ("--intervals", folder / "intervals.csv", "--plots", folder / "out")
    cli("delineate", folder / "ecgs", "-o", folder / "waves.csv", *extras, *FLAGS)
    intervals = {row["record"]: row for row in table(folder / "intervals.csv")}
    plot = (folder / "out" / "ward" / "a.intervals.svg").read_text("utf-8")
    printed_ms = float(plot.partition("QT ")[2].split()[0])
    assert printed_ms == pytest.approx(float(intervals["ward/a"]["qt_ms"]), abs=0.55)
    assert "QT" not in (folder / "out" / "off.intervals.svg").read_text("utf-8")


def test_delineate_per_lead(cli, folder):
    extras = ("--per-lead", "--annotations", folder / "out")
    cli("delineate", folder / "ecgs" / "ward", "-o", folder / "waves.csv", *extras, *FLAGS)
    assert {row["lead"] for row in table(folder / "waves.csv")} == {"all", "II", "V1"}
    assert set(wfdb.read_annotations(folder / "out" / "a.waves").chan) == {0, 1}


@pytest.mark.parametrize("command", ["beats", "delineate"])
def test_mistakes_get_a_message_and_lose_nothing(cli, folder, command):
    source, output = folder / "ecgs" / "ward" / "a.npy", folder / "earlier.csv"
    write_csv(output, ["earlier"], [])
    for arguments, words in [
        ((source, "-o", output), "--fs"),
        ((source, "-o", source, *FLAGS), "one of the inputs"),
        ((source, "-o", folder / "new.csv", "--plots", output, *FLAGS), "take a folder"),
    ]:
        status, printed = cli(command, *arguments)
        assert status == 1 and words in printed
    assert output.read_text("utf-8") == "earlier\n" and np.load(source).shape == (2, 2500)


@pytest.mark.parametrize(("command", "step"), [("beats", "find_beats"), ("delineate", "delineate")])
def test_finished_files_are_not_done_again(cli, folder, command, step, monkeypatch):
    cli(command, folder / "ecgs", "-o", folder / "first.csv", *FLAGS)
    monkeypatch.setattr(f"fewbeat.jobs.waves.{step}", None)
    cli(command, folder / "ecgs", "-o", folder / "again.csv", *FLAGS)
    assert table(folder / "again.csv") == table(folder / "first.csv") != []
