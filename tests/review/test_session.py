import shutil
from contextlib import closing

import pytest

import fewbeat
from fewbeat import FewbeatError
from fewbeat.pipeline.targets import Target
from fewbeat.review import views
from fewbeat.review.asking import Candidate, Queue, candidates
from fewbeat.review.items import item
from fewbeat.review.review import Reply
from fewbeat.review.session import Session


def head(session, queue="likeliest", label="af", anchor=None):
    offered = candidates(session.progress, session.settle(), Queue(queue, label, anchor))
    return next((candidate.target for candidate in offered), None)


def answer_audit(session, label):
    session.start_audit(label)
    while target := head(session, "audit", label):
        session.reply(
            Reply(target, "label", [label if target.record.startswith(label) else "none"]), audit=label
        )


def test_an_answer_is_on_disk_for_teach_and_the_users_file_is_untouched(session, ward, on_disk):
    before = (ward / "labels.csv").read_bytes()
    session.reply(Reply(Target("plain0"), "label", ["None"]))
    session.reply(Reply(Target("af5"), "label", ["AF ", "=new, class"]))
    assert {("af5", "af"), ("af0", "af")} <= on_disk()
    assert "plain0,,,,,wide" in (session.path / "review" / "labels.csv").read_text("utf-8")
    again = fewbeat.teach(ward, session.path / "review" / "labels.csv")
    assert again.model.classes == session.run.model.classes == ["=new, class", "af", "wide"]
    assert again.learned.is_met_by(session.run.learned) and again.model.identity == session.run.model.identity
    reviewed_scores = session.run.predictions.records.scores
    assert again.predictions.records.scores == pytest.approx(reviewed_scores, abs=1e-3)
    assert (ward / "labels.csv").read_bytes() == before


def test_undo_restores_a_label_that_was_replaced_even_after_a_restart(run_folder, on_disk):
    with closing(Session(run_folder)) as first:
        number = first.reply(Reply(Target("af0"), "label", ["wide"]))[0].number
    assert ("af0", "af") not in on_disk()
    with closing(Session(run_folder)) as second:
        second.undo(number)
        with pytest.raises(FewbeatError, match="undone already"):
            second.undo(number)
    assert ("af0", "af") in on_disk() and ("af0", "wide") not in on_disk()


def test_a_later_stretch_is_cut_out_of_an_earlier_one(session, on_disk):
    session.reply(Reply(Target("holter", 10.0, 80.0), "label", ["none"]))
    session.reply(Reply(Target("holter", 30.0, 40.0), "label", ["af"]))
    assert {row[1:] for row in on_disk() if row[0] == "holter"} == {
        ("none", "10.0", "30.0"),
        ("af", "30.0", "40.0"),
        ("none", "40.0", "80.0"),
    }
    assert not session.run.judged[0].examples.unused


def test_queues_offer_what_is_unanswered_and_skips_come_back_last(session):
    skipped = head(session)
    session.reply(Reply(skipped, "skip"))
    asked = []
    while target := head(session):
        asked.append(target)
        session.reply(Reply(target, "label", ["af" if target.record.startswith("af") else "none"]))
    assert skipped.record.startswith("af") and asked[-1] == skipped
    assert len(asked) == len(set(asked)) == 30 - 6 + 12 + 1


def test_like_and_unlike_follow_the_signal(session):
    assert head(session, "like", None, Target("wide0")).record.startswith("wide")
    assert not head(session, "unlike", None).record.startswith("wide")
    assert item(session, Candidate(Target("wide5"), None, False))["nearest"]["labels"] == ("wide",)


def test_a_rejected_find_scores_lower(session):
    target = head(session)
    row = session.progress.dataset.row_of.get(target.record)
    before = session.ranking.parts[0].likeliest("af")[row]
    session.reply(Reply(target, "label", ["none"]))
    assert session.settle().parts[0].likeliest("af")[row] < before


def test_teaching_over_the_run_keeps_answers_and_a_corrected_label_wins(run_folder, ward, on_disk):
    with closing(Session(run_folder)) as first:
        first.reply(Reply(Target("af4"), "label", ["af"]))
        first.reply(Reply(Target("plain0"), "label", ["af"]))
    fewbeat.teach(ward, {"af0": "af", "plain0": "none"}, run_folder, overwrite=True)
    with closing(Session(run_folder)):
        assert on_disk() == {("af0", "af"), ("af4", "af"), ("plain0", "none")}


def test_answers_never_pass_to_another_signal_of_the_same_name(run_folder, ward, tmp_path, on_disk):
    with closing(Session(run_folder)) as first:
        first.reply(Reply(Target("af4"), "label", ["af"]))
    (tmp_path / "other").mkdir()
    for source, name in (("af0", "af0"), ("af1", "af1"), ("plain0", "af4")):
        shutil.copy(ward / f"{source}.edf", tmp_path / "other" / f"{name}.edf")
    for folder, is_kept in ((tmp_path / "other", False), (ward, True)):
        fewbeat.teach(folder, {"af0": "af", "af1": "af"}, run_folder, overwrite=True)
        with closing(Session(run_folder)):
            assert (("af4", "af") in on_disk()) == is_kept


def test_an_answer_that_cannot_be_written_is_not_taken(session, monkeypatch):
    def fail(*_):
        raise FewbeatError("The disk is full.")

    monkeypatch.setattr("fewbeat.run.review.store.stream_csv", fail)
    with pytest.raises(FewbeatError, match="full"):
        session.reply(Reply(Target("af4"), "label", ["af"]))
    assert not session.progress.answers and not session.progress.saved.changes


def test_a_run_is_open_in_one_review_at_a_time(session, run_folder):
    with pytest.raises(FewbeatError, match="already open"):
        Session(run_folder)


def test_labels_that_teach_nothing_are_kept_and_explained(session, on_disk):
    for record, _ in on_disk():
        session.reply(Reply(Target(record), "label", ["none"]))
    session.settle()
    assert "Every label is none" in views.state(session)["problem"] and head(session, "edge")
    with pytest.raises(FewbeatError, match="Every label is none"):
        session.start_audit("af")


def test_a_closed_run_takes_a_rejection_but_not_none(ward, tmp_path):
    fewbeat.teach(ward, ward / "labels.csv", tmp_path / "closed", closed=True)
    with closing(Session(tmp_path / "closed")) as closed:
        target = head(closed)
        with pytest.raises(FewbeatError, match="closed"):
            closed.reply(Reply(target, "label", ["none"]))
        closed.reply(Reply(target, "reject", ["af"]))
        assert head(closed) != target and closed.run.learned.counts == closed.run.taught.labels.counts


def test_a_complete_audit_is_exact_teaches_nothing_and_stays_in_the_report(
    session, run_folder, on_disk, evaluate_saved
):
    answer_audit(session, "wide")
    estimate = session.run.cohort_estimates["wide"]
    assert estimate.audit.checked == estimate.audit.population == 37
    assert estimate.figures["prevalence"] == pytest.approx([8 / 43] * 3)
    assert estimate.figures["precision"] == estimate.figures["sensitivity"] == (1, 1, 1)
    assert len(on_disk()) == 6 and ("wide5", "wide") in on_disk("audit-labels.csv")
    assert session.run.model is session.run.taught.model
    evaluate_saved(run_folder, {"af5": "af", "plain0": "none"})
    report = (run_folder / "report.html").read_text("utf-8")
    assert "Audit of the cohort" in report and "were not taught" in report and "another model" not in report


def test_an_audit_is_blind_and_says_when_the_model_has_moved_on(session):
    session.start_audit("af")
    blind = item(session, Candidate(Target("holter", 0.0, 10.0), "af", False, audit="af"))
    assert not blind["episodes_text"] and not blind["overview"]
    answer_audit(session, "af")
    session.reply(Reply(Target("plain3"), "label", ["none"]))
    session.save()
    assert "measured another model" in (session.path / "report.html").read_text("utf-8")
    assert not views.cohort(session)["classes"][0]["metrics"]


def test_the_runs_own_model_is_the_reviewed_one(session, ward):
    session.reply(Reply(Target("plain0"), "label", ["sinus"]))
    session.save()
    assert "score_sinus" in fewbeat.predict(session.path / "model", ward / "plain0.edf")
    assert "score_sinus" not in fewbeat.predict(session.path, ward / "plain0.edf", as_taught=True)


def test_review_refuses_what_is_not_a_run_of_classes(cli, ward, tmp_path):
    fewbeat.teach(ward, {f"plain{n}": 40.5 + 3 * n for n in range(8)}, tmp_path / "ages")
    for folder, message in ((tmp_path / "ages", "predicts a number"), (ward, "is not a run")):
        status, printed = cli("review", folder, "--no-browser")
        assert status == 1 and message in printed and not (folder / "review").exists()
