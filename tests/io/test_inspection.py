import csv

import numpy as np


def test_inspect_lists_what_was_read_flagged_and_skipped(tmp_path, ecg, write, cli):
    write.wfdb(tmp_path / "good", ecg.counts)
    write.edf(tmp_path / "=flat\x9b.edf", ecg.counts * np.array([[1], [1], [0]]))
    (tmp_path / "broken.edf").write_text("x")
    status, printed = cli("inspect", tmp_path, "-o", tmp_path / "out.csv")
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert status == 0
    assert lines[1:3] == [
        "=flat\\x9b EDF 250 Hz 6.0 s I, II, V2 flat: V2",
        "good WFDB 250 Hz 6.0 s I, II, V2 ok",
    ]
    assert lines[3].startswith("Skipped broken: ")
    assert lines[4] == "2 read, 1 of them flagged; 1 skipped."
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").split("\n")))
    assert [(row["record"], row["quality"]) for row in rows] == [
        ("'=flat\x9b", "flat: V2"),
        ("good", "ok"),
        ("broken", ""),
    ]


def test_inspect_fails_with_the_one_reason_if_nothing_can_be_read(tmp_path, ecg, cli):
    np.save(tmp_path / "a.npy", ecg.mv)
    status, printed = cli("inspect", tmp_path)
    assert (status, printed.count("\n")) == (1, 1)
    assert "Pass --fs" in printed
    assert cli("inspect", tmp_path, "--fs", 250)[0] == 0
