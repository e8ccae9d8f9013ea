"""The tutorials' commands run as they are printed, and their reviews lead to the truth."""

import re
import shlex
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets import mitdb, ptbxl
from fewbeat.review.api import Api
from fewbeat.review.session import Session

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
SAME_BEAT_S = 0.15


def follow_the_page(run, is_case):
    """Make the page's own calls, a sheet at a time, until it shows the cohort. Gives the steps taken."""
    steps = []
    with closing(Session(run)) as session:
        api = Api(session)
        while True:
            api.call("state", {"settled": True})  # a person reads for longer than a fit takes
            reply = api.call("sheet", {"queue": "guided"})
            if "cohort" in reply:
                return steps
            if "pause" in reply:
                api.call("audit", {"label": reply["pause"]["audit"]})
                continue
            shown = reply.get("tiles") or [reply["item"]]
            answers = [
                one["target"]
                | {"kind": "label" if is_case(one["target"]) else "reject", "labels": [one["label"]]}
                | {"purpose": one["purpose"], "asked_about": one["label"]}
                for one in shown
            ]
            api.call("answer", {"answers": answers, "audit": shown[0].get("audit")})
            steps += [one["purpose"] or "audit" for one in shown]


@pytest.fixture
def follow(real_data, cli, tmp_path, monkeypatch):
    """Files are copied instead of downloaded, and the database's own labels answer the review."""
    monkeypatch.chdir(tmp_path)

    def follow_tutorial(name, files, is_case):
        steps = []
        monkeypatch.setattr(
            "fewbeat.review.server.serve", lambda run, *_: steps.extend(follow_the_page(run, is_case))
        )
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
        assert steps[0] == "teach" and steps[-100:] == ["audit"] * 100
        assert "Teaching was to stop" in Path("run/report.html").read_text("utf-8")

    return follow_tutorial


def check_the_audit(precision, sensitivity, prevalence):
    truth = {"precision": precision, "sensitivity": sensitivity, "prevalence": prevalence}
    with fewbeat.Review("run") as review:
        estimates = review.estimates().set_index("metric")
    for metric, value in truth.items():
        assert estimates.loc[metric, "low"] <= value <= estimates.loc[metric, "high"], metric


def test_from_a_folder_to_a_cohort(follow):
    statements = ptbxl.records()["statements"].loc[:999]
    cases = {f"{number:05}_lr" for number, codes in statements.items() if "CLBBB" in codes}
    follow("cohort.md", "ptbxl/records100/00000/*", lambda target: target["record"] in cases)
    assert {"p_CLBBB", "qrs_ms"} <= set(pd.read_csv("look/findings.csv"))
    assert pd.read_csv("new.csv")["label"].tolist() == ["LBBB"]

    predictions = pd.read_csv("run/predictions.csv")
    cohort = set(predictions.query("is_LBBB == 1")["record"])
    precision, sensitivity = (len(cohort & cases) / len(records) for records in (cohort, cases))
    assert precision == 1 and sensitivity > 0.9
    check_the_audit(precision, sensitivity, len(cases) / len(predictions))


def test_from_five_beats_to_a_burden(follow):
    marked = mitdb.load("200")
    ventricular_s = marked.beats_s[marked.labels == "V"]

    def is_ventricular(beat):
        return np.abs(ventricular_s - (beat["start_s"] + beat["end_s"]) / 2).min() < SAME_BEAT_S

    follow("holter.md", "mitdb/200.*", is_ventricular)
    assert Path("plots/200.beats.svg").exists() and Path("holter-hours.csv").exists()

    burden = len(ventricular_s) / len(marked.beats_s)
    assert pd.read_csv("run/predictions.csv")["burden_PVC"].item() == pytest.approx(burden, abs=0.01)
    is_right = pd.read_csv("run/segments.csv").apply(is_ventricular, axis=1)
    precision, sensitivity = is_right.mean(), is_right.sum() / len(ventricular_s)
    assert min(precision, sensitivity) > 0.97
    check_the_audit(precision, sensitivity, burden)
