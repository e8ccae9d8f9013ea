import sys

import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.io.folder.scan import scan


def make(folder, *names, text="1\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", newline="")


def test_ids_are_paths_without_extensions_unless_two_would_be_equal(tmp_path):
    make(tmp_path, "b/00123.CSV", "a.edf", "a.csv", "b/a.edf", "v1.2.npy")
    found = scan(tmp_path)
    assert list(found.files) == ["a.csv", "a.edf", "b/00123", "b/a", "v1.2"]
    assert found.files["b/a"] == tmp_path / "b/a.edf"


def test_equal_ids_from_several_folders_keep_the_folder_name(tmp_path):
    make(tmp_path, "x/ecg/a.csv", "y/ecg/a.csv", "z/a.csv", "z/b.csv", "w/b.edf", "w/c.csv")
    folders = [tmp_path / name for name in ("x/ecg", "y/ecg", "z", "w")]
    assert list(scan(folders).files) == ["b.csv", "b.edf", "c", "x/ecg/a", "y/ecg/a", "z/a"]


def test_companions_and_segments_are_not_records(tmp_path):
    make(
        tmp_path,
        "a.hea",
        "a.dat",
        "a.atr",
        "a.v1",
        "b.hea",
        "b.mat",
        "s1.hea",
        "s1.dat",
        "other.dat",
        "c.mat",
    )
    make(tmp_path, "long.hea", text="long/1 1 250 5\ns1 5\n")
    make(tmp_path, "odd.hea", text="odd 1 250 5\nother.dat 16\n")
    found = scan(tmp_path)
    assert (list(found.files), found.skipped) == (["a", "b", "c", "long", "odd"], [])


def test_a_record_given_twice_counts_once(tmp_path):
    make(tmp_path, "a.hea", "a.dat", "a.atr")
    if sys.platform != "win32":
        (tmp_path / "loop").symlink_to(tmp_path)
    assert scan([*sorted(tmp_path.iterdir()), tmp_path / "a", tmp_path]).files == {"a": tmp_path / "a.hea"}


def test_labels_runs_results_and_hidden_files_are_not_scanned(tmp_path):
    make(tmp_path, "a.csv", "mine.csv", ".a.csv", ".git/a.csv", "__MACOSX/a.csv", "README.txt", "run/x.csv")
    make(tmp_path, "run/run.json", text='{"format_version": 1}')
    make(tmp_path, "labels.csv", "out.csv", text="\ufeffrecord;label\n")
    make(tmp_path, "beats.csv", text="record,time_s,label\n")
    measured = "record,quality,heart_rate_bpm,pr_ms,qrs_ms,qt_ms,qtc_fridericia_ms,more\na,ok" + ",61.5" * 150
    make(tmp_path, "m.csv", text=measured)
    make(tmp_path, "m-hours.csv", text="record,hour,start_s,end_s,heart_rate_bpm,beats\n")
    make(tmp_path, "out-patients.csv", text="patient,records,records_af\n")
    np.savez(tmp_path / "embedded.npz", record=["a"], embedding=[[0.0]])
    found = scan(tmp_path, exclude=[tmp_path / "mine.csv", None])
    assert (list(found.files), found.skipped) == (["a"], [])


def test_files_of_other_kinds_are_listed_as_skipped(tmp_path):
    make(tmp_path, "a.csv", "scan.pdf")
    (skipped,) = scan(tmp_path).skipped
    assert (skipped.record, skipped.path) == ("scan.pdf", tmp_path / "scan.pdf")
    assert "not in a format" in skipped.reason


def test_an_empty_folder_and_a_missing_path(tmp_path):
    with pytest.raises(FewbeatError, match="No ECG files were found in"):
        scan(tmp_path)
    with pytest.raises(FewbeatError, match="gone does not exist"):
        scan([tmp_path, tmp_path / "gone"])


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege there")
def test_a_link_to_itself_is_skipped_and_its_folder_is_not(tmp_path):
    (tmp_path / "a.edf").touch()
    (tmp_path / "loop").symlink_to("loop")
    found = scan(tmp_path)
    assert (list(found.files), [item.record for item in found.skipped]) == (["a"], ["loop"])
