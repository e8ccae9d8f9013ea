import json

import pytest

import fewbeat

LABELS = {"af0": "af", "af1": "af"}


@pytest.fixture
def folder(ecgs, tmp_path):
    fewbeat.teach(ecgs, LABELS, tmp_path / "run")
    return tmp_path / "run"


def audit(folder, answers):
    with fewbeat.Review(folder) as review:
        review.start_audit("af")
        for record in review.next(answers):
            review.answer(record, "af" if record.startswith("af") else "none")


def test_only_a_finished_audit_gives_estimates_and_a_new_round_keeps_them(folder, words, monkeypatch):
    for module in ("fewbeat.run.audit", "fewbeat.review.journal"):
        monkeypatch.setattr(f"{module}.ROUND", 6)
    audit(folder, 4)
    assert "Not yet estimated" in words(folder) and "4 of 6 answers" in words(folder)
    audit(folder, 100)
    assert "Precision of the cohort: af" in words(folder) and "under way" not in words(folder)
    audit(folder, 1)
    assert "Precision of the cohort: af" in words(folder) and "sample of 6" in words(folder)


def test_estimates_outlast_teaching_again_and_headline_only_their_own_model(
    folder, ecgs, words, evaluate_saved
):
    evaluate_saved(folder, {"af4": "af", "sinus0": "none"})
    audit(folder, 100)
    for labels in (LABELS, LABELS | {"af2": "af"}, LABELS):
        fewbeat.teach(ecgs, labels, folder, overwrite=True)
        text, is_same = words(folder), labels == LABELS
        assert "unseen patients: 2 labels" in text
        assert ("Precision of the cohort: af" in text) == is_same != ("10 of 10 records" in text)
        assert ("another model" in text) != is_same


def test_the_evaluation_of_the_first_format_belongs_to_its_run(folder, words):
    stored = vars(fewbeat.evaluate(folder, {"af4": "af", "sinus0": "none"})).copy()
    del stored["model"], stored["of_new_files"]
    (folder / "estimates.json").write_text(
        json.dumps({"format_version": 1, "evaluation": stored, "audits": []})
    )
    fewbeat.Review(folder).close()
    assert "on 2 held-out labels" in words(folder) and "another model" not in words(folder)
