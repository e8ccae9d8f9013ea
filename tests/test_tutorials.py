"""The tutorials' commands run as they are printed, and give what the text says."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets import ptbxl

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"


@pytest.fixture
def follow(real_data, cli, tmp_path, monkeypatch):
    """Files are copied instead of downloaded, and the review is exported with no answer."""

    def export(run, *_):
        fewbeat.Review(run).close()

    def follow_page(name, files):
        for path in real_data.glob(files):
            copy = tmp_path / "data" / path.relative_to(real_data)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        for language, text in re.findall(r"```(\w+)\n(.*?)```", (TUTORIALS / name).read_text("utf-8"), re.S):
            if language == "csv":
                Path("labels.csv").write_text(text)
            elif text != f"fewbeat data get {files.split('/')[0]}\n":
                status, said = cli(*shlex.split(text.removeprefix("fewbeat")))
                assert status == 0, said

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewbeat.review.server.serve", export)
    return follow_page


def test_from_a_folder_to_a_cohort(follow):
    follow("cohort.md", "ptbxl/records100/00000/*")
    assert {"p_CLBBB", "qrs_ms"} <= set(pd.read_csv("look/findings.csv"))
    cohort = pd.read_csv("run/predictions.csv").query("is_LBBB == 1")["record"].str[:5]
    truth = {number for number, own in ptbxl.records()["statements"].loc[:999].items() if "CLBBB" in own}
    found = set(cohort.astype(int))
    assert 2 * len(found & truth) / (len(found) + len(truth)) > 0.8
    assert pd.read_csv("new.csv")["label"].tolist() == ["LBBB"]


def test_from_five_beats_to_a_burden(follow):
    follow("holter.md", "mitdb/200.*")
    assert Path("plots/200.beats.svg").exists() and Path("holter-hours.csv").exists()
    assert 0.25 < pd.read_csv("run/predictions.csv")["burden_PVC"].item() < 1 / 3
