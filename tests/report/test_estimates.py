import json

import pytest

import fewbeat
from fewbeat.jobs.teach import evaluate_saved
from fewbeat.report import write_report
from fewbeat.run.review.audit import AuditResult, model_mark
from fewbeat.run.review.sampling import Stratum

LABELS = {"af0": "af", "af1": "af"}


@pytest.fixture
def run(ecgs, tmp_path):
    return fewbeat.teach(ecgs, LABELS, tmp_path / "run")


def audit(run, checked, planned=20):
    strata = [Stratum(True, 50, checked // 2, 3), Stratum(False, 500, checked // 2, 0)]
    return AuditResult("af", model_mark(run), 2, "records", strata, 0, planned)


def test_only_a_finished_audit_gives_estimates_and_a_new_round_keeps_them(run, tmp_path, words):
    folder = tmp_path / "run"
    write_report(run, folder, audits=[audit(run, 8)])
    assert "Not yet estimated" in words(folder) and "8 of 20 answers" in words(folder)
    write_report(run, folder, audits=[audit(run, 20)])
    assert "Precision in the folder: af 30%" in words(folder) and "under way" not in words(folder)
    write_report(run, folder, audits=[audit(run, 30, planned=40)])
    assert "Precision in the folder: af 30%" in words(folder) and "30 of 40 answers" in words(folder)


def test_estimates_outlast_teaching_again_and_headline_only_their_own_model(run, ecgs, tmp_path, words):
    folder = tmp_path / "run"
    evaluate_saved(folder, {"af4": "af", "sinus0": "none"})
    write_report(run, folder, audits=[audit(run, 20)])
    for labels in (LABELS, LABELS | {"af2": "af"}, LABELS):
        fewbeat.teach(ecgs, labels, folder, overwrite=True)
        text, is_same = words(folder), labels == LABELS
        assert "Against 2 labels" in text and "20 of 550 records" in text
        assert ("Precision in the folder: af" in text) == is_same != ("another model" in text)


def test_the_evaluation_of_the_first_format_belongs_to_its_run(run, ecgs, tmp_path, words):
    folder = tmp_path / "run"
    stored = vars(fewbeat.evaluate(run, {"af4": "af", "sinus0": "none"})).copy()
    del stored["model"]
    (folder / "estimates.json").write_text(
        json.dumps({"format_version": 1, "evaluation": stored, "audits": []})
    )
    write_report(run, folder)
    assert "On 2 held-out labels" in words(folder) and "another model" not in words(folder)
