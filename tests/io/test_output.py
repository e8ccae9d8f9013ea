import errno
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.io.authorship import MANIFEST_FILE
from fewbeat.io.output import REVIEW_FOLDER, check_output, replace_files, whole_file, whole_folder, write_csv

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


def update(folder, text, remove=()):
    return replace_files(folder, lambda draft: (draft / "table.csv").write_text(text), remove)


def test_files_are_replaced_in_place_and_only_edits_are_kept(tmp_path):
    make_run(run := tmp_path / "run", "first")
    assert update(run, "one") == update(run, "two") == []
    (run / "table.csv").write_text("edited")
    (run / "mine").write_text("not a result")
    assert update(run, "three", remove=["first", "mine"]) == [run / "table-earlier-1.csv"]
    assert (run / "table-earlier-1.csv").read_text() == "edited"
    assert (run / "table.csv").read_text() == "three"
    make_run(run, "second", overwrite=True)
    assert names(run) == ["mine", "run.json", "second", "table-earlier-1.csv"]


def test_a_failure_replaces_no_file(tmp_path, in_excel):
    def write_two(draft, fails=False):
        (draft / "first").write_text("new")
        (draft / "table.csv").write_text("new")
        if fails:
            raise FULL_DISK

    make_run(run := tmp_path / "run", "first")
    update(run, "old")
    with pytest.raises(FewbeatError, match="No space left"):
        replace_files(run, lambda draft: write_two(draft, fails=True))
    with in_excel(run / "table.csv"), pytest.raises(FewbeatError, match="Excel"):
        replace_files(run, write_two)
    assert names(run) == ["first", "run.json", "table.csv"]
    assert [(run / name).read_text() for name in ("first", "table.csv")] == ["", "old"]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_stopped_command_leaves_no_unpacked_ecgs(tmp_path, write_ecg, name):
    (scratch := tmp_path / "scratch").mkdir()
    shutil.make_archive(tmp_path / "ecgs", "zip", write_ecg(tmp_path / "plain/a.edf").parent)
    stop = (
        "import os, signal, fewbeat.io.inspection as module\n"
        f"module.summarise = lambda _: os.kill(os.getpid(), signal.{name})\n"
    )
    command = "from fewbeat.cli import main; main(['inspect', 'ecgs.zip'])"
    place = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(scratch)}, "capture_output": True}
    assert subprocess.run([sys.executable, "-c", stop + command], **place).returncode in (143, -9)
    if name == "SIGKILL":  # which no process can answer, so the next one clears up
        assert list(scratch.rglob("a.edf"))
        assert subprocess.run([sys.executable, "-c", command], **place).returncode == 0
    assert names(scratch) == []


def test_a_folder_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(FewbeatError, match="did not write"):
        make_run(tmp_path, "first", overwrite=True)
    assert names(tmp_path) == ["run.json"]


def test_an_input_is_not_written_over(tmp_path):
    (tmp_path / "a.csv").touch()
    with pytest.raises(FewbeatError, match="one of the inputs"):
        check_output(tmp_path / ".." / tmp_path.name / "a.csv", [None, tmp_path / "a.csv"])
