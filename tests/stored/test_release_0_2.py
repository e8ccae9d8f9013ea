"""What release 0.2 stored opens whole, and predicts what it did. The ECGs are simulated."""

import shutil

import pandas as pd
import pytest

import fewbeat
from fewbeat.report.results import write_run
from fewbeat.run.exploration import read_findings

RUNS = ["focus", "beats", "both", "reviewed", "reviewed/review/export"]


@pytest.fixture
def stored(unpack):
    return unpack("0.2")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_and_its_model_predict_the_same_also_once_saved_again(stored, name, assert_as_stored):
    (again := stored / "again").mkdir()
    write_run(fewbeat.Run.load(stored / name), again)
    for folder in (stored / name, again):
        run = fewbeat.Run.load(folder)
        assert_as_stored(run.table(), stored / name)
        assert_as_stored(fewbeat.predict(folder / "model", stored / "ecgs"), stored / name)
        segments = pd.read_csv(stored / name / "segments.csv")
        pd.testing.assert_frame_equal(run.segments(), segments, check_dtype=False, atol=2e-3)


def test_signals_from_memory_stay_in_their_run(stored):
    shutil.rmtree(stored / "ecgs")
    fewbeat.Review(stored / "memory").close()
    moved = (stored / "memory").rename(stored / "moved")
    assert fewbeat.Run.load(moved).read(0).duration_s == 10


def test_a_review_goes_on_and_its_answers_reach_the_runs_own_result(stored):
    folder = stored / "reviewed"
    with fewbeat.Review(folder) as review:
        assert review.progress.classes == ["af", "LBBB"] and not review.journal.notice
        (audit,) = review.run.audits
        assert (audit.label, audit.checked) == ("LBBB", audit.population)
        assert review.estimates().empty  # it left out the labelled patients, so it describes no cohort
    table = pd.read_csv(folder / "predictions.csv", index_col="record")
    audited = table.drop(["plain1", "holter"])  # the audit left out these labelled patients
    assert set(audited.index[audited["is_LBBB"] == 1]) == {f"wide{number}" for number in range(9)}
    assert table.loc[["af4", "plain0"], "label"].tolist() == ["af", "none"]
    report = (folder / "report.html").read_text("utf-8")
    assert "Earlier estimates" in report and "3 labels" in report
    assert "score_wide" in fewbeat.predict(folder, stored / "ecgs/af0.edf", as_taught=True)


def test_an_evaluation_still_belongs_to_its_model(stored):
    shutil.rmtree(stored / "reviewed/review")
    fewbeat.Review(stored / "reviewed").close()
    assert "on 3 held-out labels" in (stored / "reviewed/report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["focus", "both"])
def test_a_stored_run_learns_more(stored, name):
    with fewbeat.Review(stored / name) as review:
        review.answer("wide7", "wide")
        assert review.run.learned.counts["wide"] == 5 and not review.problem
    assert fewbeat.Run.load(stored / name).model.focus == fewbeat.Run.load(stored / name).taught.model.focus


def test_an_explored_run_is_searched_and_taught_and_keeps_its_first_report(stored):
    folder = stored / "explored"
    first_report = (folder / "report.html").read_bytes()
    assert len(read_findings(folder)["p_AFIB"]) == len(fewbeat.Run.load(folder).dataset.units)
    fewbeat.Review(folder).close()
    assert (folder / "report.html").read_bytes() == first_report and (folder / "segments.csv").exists()
    with fewbeat.Review(folder) as review:
        for number in range(3):
            review.answer(f"af{number}", "AF")
    assert "is_AF" in pd.read_csv(folder / "predictions.csv")
    assert (folder / "findings.html").read_bytes() == first_report
