"""Every command replaces or deletes only what fewbeat wrote."""

import os
import shutil
import sys

import pytest

from fewbeat.io.authorship import MANIFEST_FILE

LABELS = "record,label\na0,fast\na1,fast\nb0,none\nb1,none\n"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def taught(tmp_path_factory, write_ecg):
    import fewbeat

    folder = tmp_path_factory.mktemp("taught")
    for seed in range(3):
        write_ecg(folder / f"ecgs/a{seed}.edf", "sinus-tachycardia", seed=seed)
        write_ecg(folder / f"ecgs/b{seed}.edf", seed=10 + seed)
    (folder / "labels.csv").write_text(LABELS)
    (folder / "truth.csv").write_text("record,label\na2,fast\nb2,none\n")
    (folder / "ward-patients.csv").write_text("record,patient\na0,1\nb0,2\n")
    fewbeat.teach(folder / "ecgs", folder / "labels.csv", folder / "run")
    return folder


@pytest.fixture
def here(taught, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(taught, tmp_path / "here"))
    return tmp_path / "here"


COMMANDS = [
    "predict run ecgs -o",
    "embed ecgs -o",
    "beats ecgs -o",
    "delineate ecgs -o",
    "delineate ecgs -o waves.csv --intervals",
    "inspect ecgs -o",
    "evaluate run --labels truth.csv -o",
]


@pytest.mark.parametrize("command", [*COMMANDS, "bench speed -o"])
def test_no_command_writes_over_a_file_of_the_users(cli, here, command):
    (here / "ecgs/c.dat").write_bytes(b"\1\2")
    (here / "mine.csv").write_text("record,label,confidence\na0,fast,high\n")
    before = contents(here)
    for name in ("ecgs/c.dat", "labels.csv", "mine.csv", "run/run.json"):
        status, printed = cli(*command.split(), name)
        assert (status, os.path.normpath(name) in printed) == (1, True)
    assert contents(here) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs_again_over_its_result_but_not_over_a_copy(cli, here, command):
    (here / "out").touch()
    assert [cli(*command.split(), "out")[0] for _ in range(2)] == [0, 0]
    shutil.copy(here / "out", here / "copy")
    assert cli(*command.split(), "copy")[0] == 1
    assert [path.name for path in here.glob("out*")] == ["out"]


def test_plots_and_annotations_are_results_too(cli, here):
    command = ["beats", "ecgs/a0.edf", "-o", "b.csv", "--plots", "more", "--annotations", "more"]
    assert [cli(*command)[0] for _ in range(2)] == [0, 0]
    (here / "more/a0.beats").write_text("corrected")
    cli(*command)
    assert (here / "more/a0.beats").read_text("utf-8") == "corrected"


def test_a_result_that_was_edited_is_kept(cli, here):
    cli("predict", "run", "ecgs", "-o", "edited.csv")
    corrected = (here / "edited.csv").read_text("utf-8").replace("b2,", "b2.edf,")
    (here / "edited.csv").write_text(corrected, newline="")
    assert cli("predict", "run", "ecgs", "-o", "edited.csv")[0] == 1
    assert (here / "edited.csv").read_text("utf-8") == corrected


@pytest.mark.parametrize(
    "command", ["evaluate run --labels truth.csv", "teach ecgs --labels labels.csv -o run --overwrite"]
)
def test_only_a_report_that_was_edited_is_kept(cli, here, command):
    assert cli("evaluate", "run", "--labels", "truth.csv")[0] == cli(*command.split())[0] == 0
    assert not list(here.rglob("*earlier*"))
    edited = (here / "run/report.html").read_bytes() + b"<p>Seen by the ward</p>"
    (here / "run/report.html").write_bytes(edited)
    assert cli(*command.split())[0] == 0
    assert [path.name for path in here.rglob("*earlier*")] == ["report-earlier-1.html"]
    assert (here / "run/report-earlier-1.html").read_bytes() == edited


def test_side_tables_spare_the_users_files_and_go_with_their_result(cli, here):
    before = contents(here)
    assert cli("predict", "run", "ecgs", "--metadata", "ward-patients.csv", "-o", "ward.csv")[0] == 1
    assert contents(here) == before
    cli("predict", "run", "ecgs", "--metadata", "ward-patients.csv", "-o", "new.csv")
    assert (here / "new-patients.csv").exists()
    for name in ("new-segments.csv", "new.csv", "ward.csv"):
        assert cli("predict", "run", "ecgs", "-o", name)[0] == 0
    assert contents(here).keys() - before.keys() == {"new.csv", "new-segments.csv", "ward.csv"}
    assert (here / "ward-patients.csv").read_bytes() == before["ward-patients.csv"]


@pytest.mark.parametrize("has_digests", [True, False])
def test_teaching_again_keeps_all_that_the_user_put_in_the_run(cli, here, has_digests):
    run = here / "run"
    if not has_digests:  # as release 0.1 wrote it
        (run / MANIFEST_FILE).unlink()
    fresh = contents(run).keys() | {MANIFEST_FILE}
    shutil.move(here / "ecgs", run)
    for name in ("my.csv", "patients.csv", "model/notes.txt", "model/encoder/old/.hidden"):
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(LABELS)
    if has_links := sys.platform != "win32":
        (run / "link").symlink_to(here / "labels.csv")
    mine = {name: data for name, data in contents(run).items() if name not in fresh}
    mine["predictions-earlier-1.csv"] = (run / "predictions.csv").read_bytes() + b"checked\n"
    (run / "predictions.csv").write_bytes(mine["predictions-earlier-1.csv"])
    before = set(contents(run).values())
    assert cli("teach", "run/ecgs", "--labels", "run/my.csv", "-o", "run", "--overwrite")[0] == 0
    after = contents(run)
    assert mine.items() <= after.items()
    if has_digests:
        assert after.keys() - fresh == mine.keys()
    else:  # any file may have been edited
        assert before <= set(after.values())
    assert cli("predict", "run", "run/ecgs", "-o", "new.csv")[0] == 0
    assert (run / "link").is_symlink() == has_links
    assert [path.name for path in here.glob("*run*")] == ["run"]


@pytest.mark.parametrize(
    ("command", "held"),
    [
        ("teach ecgs --labels labels.csv -o run --overwrite", "run/predictions.csv"),
        ("predict run ecgs -o new.csv", "new.csv"),
    ],
)
def test_a_result_that_excel_holds_open_stays_whole(cli, here, in_excel, command, held):
    assert cli(*command.split())[0] == 0
    before = contents(here)
    with in_excel(here / held):
        status, said = cli(*command.split())
    assert status == 1 and "Excel" in said and contents(here) == before
    assert cli(*command.split())[0] == 0


def test_labels_that_excel_holds_open_are_read_and_its_lock_file_is_no_ecg(cli, here, in_excel):
    (here / "ecgs/~$labels.xlsx").write_bytes(b"\x05owner")
    with in_excel(here / "labels.csv"):
        status, said = cli("teach", "ecgs", "--labels", "labels.csv", "-o", "again")
    assert status == 0 and "skipped 0" in said
