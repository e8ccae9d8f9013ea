"""Answers that are changed, limited or carried over, and the model that follows from them."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat import FewbeatError
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import Label
from fewbeat.jobs.demo import write_edf
from fewbeat.pipeline.targets import Target
from fewbeat.review import views
from fewbeat.review.api import Api
from fewbeat.review.asking import Queue, candidates
from fewbeat.review.review import Reply
from fewbeat.review.session import Session
from fewbeat.run.estimates import read_estimates
from fewbeat.signal.peaks import runs


def say(session, record, kind, *labels):
    return session.reply(Reply(Target(record), kind, labels))[0].number


def rejections(session):
    return {
        (verdict.target.record, name)
        for verdict in session.progress.labels.verdicts
        if not verdict.present and not session.progress.labels.is_none(verdict)
        for name in verdict.absent
    }


def offered(session, label):
    return {
        candidate.target.record
        for candidate in candidates(session.progress, session.settle(), Queue("likeliest", label), 100)
    }


def test_predict_and_evaluate_use_the_answers_at_once(session, ward, cli, tmp_path):
    for number in range(3):
        say(session, f"plain{number}", "label", "sinus")
    predict = ("predict", session.path, ward / "plain5.edf", "-o", tmp_path / "new.csv")
    assert "reviewed model" in cli(*predict)[1]
    score = session.run.table().set_index("record").score_sinus["plain5"]
    assert pd.read_csv(tmp_path / "new.csv").score_sinus[0] == pytest.approx(score, abs=2e-3)
    assert "reviewed" not in cli(*predict, "--as-taught")[1]
    assert "score_sinus" not in pd.read_csv(tmp_path / "new.csv")
    assert "score_sinus" in fewbeat.predict(session.path, ward / "plain5.edf")

    (tmp_path / "more.csv").write_text("record,label\nplain0,sinus\nplain7,sinus\naf7,af\n")
    printed = cli("evaluate", session.path, "--labels", tmp_path / "more.csv")[1]
    assert "reviewed model" in printed and "of examples" in printed
    assert fewbeat.evaluate(session.path, tmp_path / "more.csv").scored == 2
    assert fewbeat.evaluate(session.path, tmp_path / "more.csv", as_taught=True).scored == 3
    session.save()
    (kept,) = read_estimates(session.path).evaluations
    assert (kept.scored, kept.model) == (2, session.run.model.identity)


def test_none_holds_only_for_the_classes_it_was_given_against(run_folder, ward, on_disk):
    with closing(Session(run_folder)) as first:
        say(first, "plain5", "none")
    assert ("plain5", "none") in on_disk()
    fewbeat.teach(ward, {"plain0": "sinus", "plain1": "sinus", "af0": "af"}, run_folder, overwrite=True)
    with closing(Session(run_folder)) as second:
        assert ("plain5", "none") not in on_disk() and rejections(second) == {("plain5", "af")}
        assert "plain5" in offered(second, "sinus") - offered(second, "af")
        say(second, "plain5", "reject", "sinus")
        assert ("plain5", "none") in on_disk()


def test_a_rejection_teaches_its_own_class(session):
    before = session.run.table().set_index("record").score_af["af5"]
    say(session, "af5", "reject", "af")
    assert session.run.table().set_index("record").score_af["af5"] < before


def test_answers_of_format_1_keep_the_classes_of_their_own_review(run_folder, ward, on_disk):
    with closing(Session(run_folder)) as first:
        say(first, "plain5", "none")
    path = run_folder / "review" / "answers.json"
    fields = json.loads(path.read_text("utf-8"))
    answers = [[*fields["answers"][0][:3], "label", ["none"], None, []]]
    old = {
        "format_version": 1,
        "answers": answers,
        "audits": {},
        "last_number": 1,
        "written": fields["written"],
    }
    path.write_text(json.dumps(old))
    fewbeat.teach(ward, {"plain0": "sinus", "af0": "af"}, run_folder, overwrite=True)
    with closing(Session(run_folder)) as second:
        assert rejections(second) == {("plain5", "af")} and not second.journal.notice


def test_in_a_closed_run_a_rejected_example_is_one_no_longer(ward, tmp_path):
    fewbeat.teach(ward, ward / "labels.csv", tmp_path / "closed", closed=True)
    with closing(Session(tmp_path / "closed")) as closed:
        say(closed, "af0", "reject", "af")
        assert closed.run.said_of("af0") != "af" and closed.run.learned.counts["af"] == 2


def test_a_class_is_renamed_merged_and_deleted_and_each_is_undone(session, on_disk):
    say(session, "plain0", "none")
    say(session, "af5", "label", "fa")
    say(session, "wide5", "reject", "af")  # it may be an fa
    session.rename("fa", "AF")
    assert {("af5", "af"), ("plain0", "none")} <= on_disk() and not rejections(session)
    session.rename("af", "AF")
    assert session.progress.classes == ["AF", "wide"] and ("af0", "AF") in on_disk()
    (deleted,) = session.rename("wide", None)
    assert session.settle().classes == ["AF"] and ("wide0", "wide") not in on_disk()
    session.undo(deleted.number)
    assert ("wide0", "wide") in on_disk()
    session.redo()
    assert session.progress.classes == ["AF"]
    with pytest.raises(FewbeatError, match="nothing to redo"):
        session.redo()


def test_a_focus_chooses_the_leads_of_a_sheet_and_follows_a_rename(ward, tmp_path, open_session):
    fewbeat.teach(ward, ward / "labels.csv", tmp_path / "run", focus="wide: V6 QRS")
    session = open_session(tmp_path / "run")
    session.rename("wide", "LBBB")
    assert session.run.model.focus.leads("LBBB") == ["V6"]
    tile = Api(session).call("sheet", {"queue": "likeliest", "label": "LBBB", "count": 12})["tiles"][0]
    assert ">V6<" in tile["svg"] and ">II<" not in tile["svg"]


def test_a_deletion_spares_a_class_of_that_name_taught_later(run_folder, ward, on_disk):
    with closing(Session(run_folder)) as first:
        first.rename("wide", None)
    fewbeat.teach(ward, {"af0": "af", "wide6": "wide"}, run_folder, overwrite=True)
    with closing(Session(run_folder)):
        assert ("wide6", "wide") in on_disk()


def test_edits_to_the_labels_file_become_answers(run_folder, ward, on_disk):
    Session(run_folder).close()
    path = run_folder / "review" / "labels.csv"
    edited = (
        path.read_text("utf-8").replace("af0,af,,,\n", "").replace("af1,af", "af1,None") + "plain9,sinus,,,\n"
    )
    path.write_text(edited.replace(",", ";"), encoding="utf-8-sig", newline="\r\n")
    assert "score_sinus" in fewbeat.predict(run_folder, ward / "af7.edf")
    with closing(Session(run_folder)) as session:
        assert "taken as answers (changed: 3)" in session.journal.notice
        assert {("plain9", "sinus"), ("af1", "none")} <= on_disk() and ("af0", "af") not in on_disk()
        path.write_text(path.read_text("utf-8") + "nobody,af\n")
        say(session, "af4", "label", "af")
        assert "'nobody'" in session.journal.notice and "labels-edited-2.csv" in session.journal.notice
        assert ("nobody", "af") in on_disk("labels-edited-2.csv")
        session.undo(1)
        assert ("af0", "af") in on_disk() and ("af4", "af") in on_disk()


def test_a_flat_ecg_with_a_class_of_its_own_stops_nothing(ward, tmp_path):
    write_edf(fewbeat.Recording(np.zeros(2500), 250, ["II"]), tmp_path / "flat.edf")
    fewbeat.teach([ward, tmp_path / "flat.edf"], {"af0": "af", "af1": "af"}, tmp_path / "run")
    with closing(Session(tmp_path / "run")) as session:
        say(session, "flat", "label", "lead off")
        say(session, "wide0", "label", "wide")
        assert session.run.model.classes == ["af", "wide"]
        assert "lead off is saved, but is not learned" in views.state(session)["unusable"]


def test_a_finished_audit_outlasts_the_next_and_teaching_again(run_folder, ward):
    def finished(run):
        return [audit.label for audit in run.audits if audit.is_finished]

    with closing(Session(run_folder)) as session:
        session.start_audit("af")  # left unfinished
        session.start_audit("wide")
        asked = session.progress.audit_of("wide").left
        session.reply(*(Reply(target, "reject", ["wide"]) for target in asked), audit="wide")
        session.settle()
        assert [bool(found["metrics"]) for found in views.cohort(session)["classes"]] == [False, True]
        say(session, "wide5", "label", "wide")
        session.start_audit("wide")
        assert finished(session.run)[0] == "wide" and "af" not in finished(session.run)
    assert finished(fewbeat.teach(ward, ward / "labels.csv", run_folder, overwrite=True))[0] == "wide"


def test_beats_and_runs_are_offered_and_answered_beside_a_rhythm(open_session, tmp_path):
    rhythms = {"ectopy": "ventricular-ectopy", "runs": "ventricular-runs", "af": "atrial-fibrillation"}
    made = {
        name: simulate(rhythm, duration_s=150, fs=200, leads=["II", "V1"], seed=2)
        for name, rhythm in rhythms.items()
    }
    ectopic_s = made["ectopy"].beats_s[made["ectopy"].labels == "V"]
    times_s, (firsts, stops) = made["runs"].beats_s, runs(made["runs"].labels == "V")
    labels = [
        Label("af", "AF", None, 0, 60),
        *(Label("ectopy", "PVC", None, time_s - 0.05, time_s + 0.05) for time_s in ectopic_s[1:5]),
        *(
            Label("runs", "VT", None, times_s[a] - 0.15, times_s[b - 1] + 0.15)
            for a, b in zip(firsts[1:3], stops[1:3], strict=True)
        ),
    ]
    fewbeat.teach({name: ecg.recording for name, ecg in made.items()}, labels, tmp_path / "run")
    session = open_session(tmp_path / "run")

    def beats_of(target):
        ecg = made[target.record]
        return "".join(ecg.labels[(ecg.beats_s >= target.start_s) & (ecg.beats_s <= target.end_s)])

    assert "VVV" in beats_of(
        candidates(session.progress, session.settle(), Queue("likeliest", "VT"))[0].target
    )
    sheet = [
        candidate.target
        for candidate in candidates(session.progress, session.settle(), Queue("likeliest", "PVC"), 12)
    ]
    assert {len(beats_of(target)) for target in sheet} == {1} and beats_of(sheet[0]) == "V"
    session.reply(
        *(Reply(target, "label" if beats_of(target) == "V" else "reject", ["PVC"]) for target in sheet)
    )
    assert not set(sheet) & {
        candidate.target
        for candidate in candidates(session.progress, session.settle(), Queue("likeliest", "PVC"), 12)
    }
    session.reply(Reply(sheet[0], "reject", ["PVC"]))
    found = session.run.segments().query("label == 'PVC'")
    assert not any(
        sheet[0].overlaps(Target(*segment)) for segment in found[["record", "start_s", "end_s"]].to_numpy()
    )
    session.reply(Reply(Target("af", 20.0, 20.6), "none"))
    assert (Target("af", 0, 60), ("AF",), ()) in session.run.learned.verdicts and not session.problem


def test_no_answer_is_confirmed_while_excel_holds_the_labels_and_its_edits_count(session, in_excel, on_disk):
    session.reply(Reply(Target("af5"), "label", ["af"]))
    with in_excel(file := session.path / "review" / "labels.csv"):
        for _ in ("as it was opened", "once it is saved"):
            with pytest.raises(FewbeatError, match="Excel"):
                session.reply(Reply(Target("af6"), "label", ["af"]))
            file.write_text(file.read_text("utf-8").replace("af0,af", "af0,wide"))
    session.reply(Reply(Target("af6"), "label", ["af"]))
    assert {("af0", "wide"), ("af5", "af"), ("af6", "af")} <= on_disk()


def test_saving_a_copy_from_before_the_latest_answers_takes_none_back(session, on_disk):
    session.reply(Reply(Target("af4"), "label", ["af"]))
    opened = (file := session.path / "review" / "labels.csv").read_text("utf-8")
    for record in ("af5", "af6"):
        session.reply(Reply(Target(record), "label", ["af"]))
    file.write_text(opened.replace("af0,af", "af0,wide"))
    session.settle()
    assert {("af0", "wide"), ("af4", "af"), ("af5", "af"), ("af6", "af")} <= on_disk()
