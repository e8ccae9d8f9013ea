import errno
import subprocess
import sys

import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.io.authorship import MANIFEST_FILE
from fewbeat.io.output import REVIEW_FOLDER, check_output, whole_file, whole_folder, write_csv

FULL_DISK = OSError(errno.ENOSPC, "No space left on device")


def make_run(path, text, overwrite=False):
    with whole_folder(path, overwrite) as draft:
        (draft / "run.json").write_text('{"format_version": 1}')
        (draft / text).touch()


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != MANIFEST_FILE)


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    rows = [("=1+1", -1.5, None), (" @x", np.float32(0.1), np.nan), ("-2+3", np.int64(-2), "-0.5")]
    write_csv(tmp_path / "new" / "a.csv", ["+a", "b", "c"], iter(rows))
    assert (tmp_path / "new" / "a.csv").read_text(
        "utf-8"
    ) == "'+a,b,c\n'=1+1,-1.5,\n' @x,0.1,\n'-2+3,-2,-0.5\n"


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    def rows():
        yield [2]
        raise FULL_DISK

    write_csv(tmp_path / "a.csv", ["a"], [[1]])
    with pytest.raises(FewbeatError, match="No space left"):
        write_csv(tmp_path / "a.csv", ["a"], rows())
    assert (names(tmp_path), (tmp_path / "a.csv").read_text("utf-8")) == (["a.csv"], "a\n1\n")


def test_a_full_disk_or_a_kill_leaves_the_earlier_run(tmp_path):
    make_run(tmp_path / "run", "first")
    with pytest.raises(FewbeatError, match="No space left"), whole_folder(tmp_path / "run", overwrite=True):
        raise FULL_DISK
    assert names(tmp_path) == ["run"]
    code = "import os; from fewbeat.io.output import *\nwith whole_folder('run', True): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    assert names(tmp_path / "run") == ["first", "run.json"]
    assert len(names(tmp_path)) > 1
    make_run(tmp_path / "run", "second", overwrite=True)
    assert names(tmp_path) == ["run"]


def test_the_draft_of_a_running_command_is_not_cleared_away(tmp_path):
    (tmp_path / ".fewbeat-0123456789ab.csv").write_text("of a killed command")
    (tmp_path / ".fewbeat-notes").touch()
    with whole_file(tmp_path / "a.csv") as draft:
        draft.write_text("a")
        check_output(tmp_path / "b.csv")
    assert names(tmp_path) == [".fewbeat-notes", "a.csv"]


def test_the_demos_data_outlives_its_run(tmp_path):
    with whole_folder(tmp_path / "demo") as draft:
        (draft / "run.json").write_text('{"format_version": 1}')
        for name in ("ecgs/a.csv", "labels.csv", "segments.csv"):
            write_csv(draft / name, ["a"], [])
    make_run(tmp_path / "demo", "second", overwrite=True)
    assert names(tmp_path / "demo") == ["ecgs", "labels.csv", "run.json", "second"]


def test_a_run_is_replaced_only_when_asked_and_keeps_its_review(tmp_path):
    make_run(tmp_path / "run", "first")
    write_csv(tmp_path / "run" / REVIEW_FOLDER / "labels.csv", ["record"], [])
    with pytest.raises(FewbeatError, match="overwrite=True"):
        make_run(tmp_path / "run", "second")
    make_run(tmp_path / "run", "second", overwrite=True)
    assert (names(tmp_path), names(tmp_path / "run")) == (["run"], [REVIEW_FOLDER, "run.json", "second"])
    assert names(tmp_path / "run" / REVIEW_FOLDER) == ["labels.csv"]


def test_a_folder_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(FewbeatError, match="did not write"):
        make_run(tmp_path, "first", overwrite=True)
    assert names(tmp_path) == ["run.json"]


def test_an_input_is_not_written_over(tmp_path):
    (tmp_path / "a.csv").touch()
    with pytest.raises(FewbeatError, match="one of the inputs"):
        check_output(tmp_path / ".." / tmp_path.name / "a.csv", [None, tmp_path / "a.csv"])
