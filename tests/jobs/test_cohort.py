"""The whole job: what the user said holds, and the figures are true of the list that they end with."""

import shutil

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate

AF = {f"af{number:02}": "af" for number in range(5)}


def said(record):
    return "af" if record.startswith("af") else "none"


def answer(review, count, truth=said):
    asked = review.next(count)
    for record in asked:
        review.answer(record, truth(record))
    return asked


def predictions(run):
    return pd.read_csv(run / "predictions.csv", index_col="record", keep_default_na=False)


@pytest.fixture
def run(ecgs, tmp_path):
    fewbeat.teach(ecgs, AF, tmp_path / "run")
    return tmp_path / "run"


def test_labels_and_every_kind_of_answer_decide_their_rows_but_not_the_scores(run, ecgs):
    with fewbeat.Review(run) as review:
        review.answer("af07", "none")
        review.answer("plain00", "af")
        review.start_audit("af")
        review.answer("af08", "none")
        review.answer("plain01", "af")
    table = predictions(run)
    decided = table.loc[["af00", "af07", "plain00", "af08", "plain01"]]
    assert decided["label"].tolist() == decided["taught_as"].tolist() == ["af", "none", "af", "none", "af"]
    assert decided["is_af"].tolist() == [1, 0, 1, 0, 1] and set(decided["confidence"]) == {1}
    by_model = fewbeat.predict(run / "model", ecgs).set_index("record")
    np.testing.assert_allclose(table["score_af"], by_model["score_af"], atol=1e-3)
    assert not (run / "review" / "export").exists()


def test_an_answer_says_nothing_of_a_class_that_is_added_later(ecgs, write_ecg, tmp_path):
    write_ecg(tmp_path / "both.edf", "atrial-fibrillation", "lbbb", seed=901)
    paths = [ecgs, tmp_path / "both.edf"]
    fewbeat.teach(paths, AF | {"both": "af"}, tmp_path / "run")
    with fewbeat.Review(tmp_path / "run") as review:
        for number in range(8):
            review.answer(f"lbbb{number:02}", "lbbb")
        judged, column = review.run.predictions.of_class("lbbb")
        assert not judged.known[review.run.dataset.row_of["both"], column]
    again = fewbeat.teach(paths, tmp_path / "run/review/labels.csv")
    assert again.table()["is_lbbb"].tolist() == predictions(tmp_path / "run")["is_lbbb"].tolist()


def test_teaching_from_the_reviews_labels_gives_the_same_result(run, ecgs, tmp_path):
    with fewbeat.Review(run) as review:
        for _ in range(2):
            answer(review, 10)
    fewbeat.teach(ecgs, run / "review/labels.csv", tmp_path / "again")
    pd.testing.assert_frame_equal(predictions(tmp_path / "again"), predictions(run))


def test_order_and_names_change_nothing(ecgs, five_each):
    recordings = {path.stem: fewbeat.read(path) for path in sorted(ecgs.iterdir())}
    first = fewbeat.teach(recordings, five_each).table().set_index("record")
    shuffled = np.random.default_rng(0).permutation(list(recordings)).tolist()
    ids, names = {record: f"n{place}" for place, record in enumerate(shuffled)}, {"af": "z", "lbbb": "a"}
    labels = {ids[record]: names[five_each[record]] for record in shuffled if record in five_each}
    second = fewbeat.teach({ids[record]: recordings[record] for record in shuffled}, labels).table()
    second = second.set_index("record").loc[[ids[record] for record in first.index]]
    assert second["label"].tolist() == first["label"].replace(names).tolist()
    np.testing.assert_allclose(second[["score_z", "score_a"]], first[["score_af", "score_lbbb"]], atol=2e-3)


def test_answers_and_the_audit_follow_their_signals_to_new_names(run, ecgs, tmp_path, cli, table):
    with fewbeat.Review(run) as review:
        review.answer("af09", "none")
        review.start_audit("af")
        answer(review, 100)
        before = review.estimates()
    (moved := tmp_path / "moved" / "ward").mkdir(parents=True)
    for path in ecgs.iterdir():
        shutil.copy(path, moved / f"x{path.name}")
    labels = table({f"x{record}": "AFIB" for record in AF})
    printed = cli("teach", moved.parent, "--labels", labels, "-o", run, "--overwrite")[1]
    assert "includes 83 answers" in printed
    assert predictions(run).loc["ward/xaf09", "label"] == "none"
    with fewbeat.Review(run) as review:
        pd.testing.assert_frame_equal(review.estimates(), before.assign(label="AFIB"))
    (moved / "xaf09.edf").unlink()
    printed = cli("teach", moved.parent, "--labels", labels, "-o", run, "--overwrite")[1]
    assert "Not used: 1 answer" in printed


def test_answers_follow_a_class_that_is_renamed_and_given_more_examples(run, ecgs):
    with fewbeat.Review(run) as review:
        review.answer("plain00", "af")
    again = fewbeat.teach(ecgs, dict.fromkeys([*AF, "af09"], "AFib"), run, overwrite=True)
    assert again.model.classes == ["AFib"] and predictions(run).loc["plain00", "label"] == "AFib"


def test_answers_do_not_follow_a_class_that_is_split(run, ecgs):
    with fewbeat.Review(run) as review:
        review.answer("plain00", "af")
    split = dict(zip(AF, ["fine", "fine", "fine", "coarse", "coarse"], strict=True))
    fewbeat.teach(ecgs, split, run, overwrite=True)
    assert predictions(run).loc["plain00", "label"] == "af"


def test_a_new_label_overrules_an_audits_answer(run, ecgs):
    with fewbeat.Review(run) as review:
        review.start_audit("af")
        review.answer("af09", "none")
    fewbeat.teach(ecgs, AF | {"af09": "af"}, run, overwrite=True)
    assert predictions(run).loc["af09", "label"] == "af"


def test_the_list_on_disk_is_the_one_that_the_estimates_describe(run):
    review = fewbeat.Review(run)
    review.answer("plain00", "af")
    review.estimates()
    assert predictions(run).loc["plain00", "label"] == "af"
    review.close()


def test_the_methods_state_a_review_that_was_taught_from_but_not_a_score_on_its_leftovers(run, ecgs):
    with fewbeat.Review(run) as review:
        answer(review, 10)
    assert not fewbeat.evaluate(run, {path.stem: said(path.stem) for path in ecgs.iterdir()}).is_fair
    assert "held-out labels from other patients" not in (run / "report.html").read_text("utf-8")
    fewbeat.teach(ecgs, run / "review/labels.csv", run, overwrite=True)
    assert "teaching took 10 answers" in " ".join((run / "report.html").read_text("utf-8").split())


def test_renaming_a_class_keeps_its_count_and_its_audit(run):
    with fewbeat.Review(run) as review:
        review.start_audit("af")
        answer(review, 50)
        before, cohort = review.estimates(), review.run.table()["is_af"]
        review.journal.rename("af", "Fibrillation")
        assert review.run.table()["is_Fibrillation"].tolist() == cohort.tolist()
        pd.testing.assert_frame_equal(review.estimates(), before.assign(label="Fibrillation"))
        assert len(review.next(100)) == 33


def test_readers_are_joined_and_their_conflicts_are_named_and_asked_first(ecgs, table, cli, tmp_path):
    shared = AF | {"plain00": "none", "plain01": "none"}
    first = table(shared | {"af05": "af", "af06": "af", "lbbb00": "lbbb"}, name="first.csv")
    second = table(shared | {"af05": "none", "af06": "lbbb", "af07": "af"}, name="second.csv")
    status, printed = cli("teach", ecgs, "--labels", first, "--labels", second, "-o", tmp_path / "run")
    assert status == 0 and "agree on 7 of 9 labels. Cohen's kappa is 0.55" in printed
    assert "af05: af in first.csv, none in second.csv" in printed and "Conflict on af06" in printed
    found = predictions(tmp_path / "run")["taught_as"]
    assert found[["lbbb00", "af07", "af05", "af06"]].tolist() == ["lbbb", "af", "not lbbb", ""]
    assert "kappa 0.55" in (tmp_path / "run/report.html").read_text("utf-8")
    with fewbeat.Review(tmp_path / "run") as review:
        assert review.next(5)[:2] == ["af05", "af06"]
        review.answer("af05", "af")
        assert review.next(1) == ["af06"]
    assert "disagree on 1 label" in (tmp_path / "run/report.html").read_text("utf-8")


def test_readers_of_a_long_recording_conflict_only_where_they_overlap_and_differ():
    holter = {"holter": simulate("atrial-fibrillation", duration_s=200, fs=100, leads=["II"]).recording}
    first = [("holter", "af", None, 0, 100)]
    second = [("holter", "af", None, 20, 60), ("holter", "none", None, 80, 150)]
    run = fewbeat.teach(holter, [first, second])
    assert [conflict.target for conflict in run.taught.readers.conflicts] == [("holter", 80, 100)]
    said = {verdict.target[1:]: verdict.present for verdict in run.learned.verdicts}
    assert said == {(0, 80): ("af",), (20, 60): ("af",), (100, 150): ()}


def test_the_audits_intervals_hold_the_truth_of_the_cohort(ecgs, monkeypatch):
    monkeypatch.setattr("fewbeat.run.audit.ROUND", 25)

    def truth(record):  # some of which the model cannot foresee
        return "af" if record.startswith("af") or record.endswith("7") else "none"

    held = []
    for seed in range(20):
        examples = np.random.default_rng(seed).choice(14, 3, replace=False)
        with fewbeat.Review(fewbeat.teach(ecgs, {f"af{n:02}": "af" for n in examples})) as review:
            answer(review, 10, truth)
            review.start_audit("af")
            assert len(answer(review, 100, truth)) == 25 and review.next(1) == []
            table = review.run.table()
            is_case, listed = table["record"].map(truth) == "af", table["is_af"] == 1
            true = [is_case[listed].mean(), listed[is_case].mean(), is_case.mean()]
            estimates = review.estimates()
        assert estimates["metric"].tolist() == ["precision", "sensitivity", "prevalence"]
        held += list((estimates["low"] - 1e-9 <= true) & (true <= estimates["high"] + 1e-9))
    assert np.mean(held) >= 0.9


def test_a_rhythm_taught_on_one_holter_is_counted_in_its_like_and_not_in_a_stranger(tmp_path):
    def holter(*rhythms):
        parts = [simulate(names, duration_s=300, fs=100, leads=["II"], seed=1) for names in rhythms]
        return fewbeat.Recording(np.hstack([part.recording.signal for part in parts]), 100, ["II"])

    taught = holter("sinus", "atrial-fibrillation")
    fewbeat.teach({"holter": taught}, [("holter", "af", None, 320, 370)], tmp_path / "run")
    ecgs = {"like": fewbeat.Recording(taught.signal[:, 15_000:], 100, ["II"]), "unlike": holter("paced")}
    table = fewbeat.predict(tmp_path / "run", ecgs).set_index("record")
    assert table.loc["like", "burden_af"] == pytest.approx(2 / 3, abs=0.1)
    assert table.loc["unlike", ["confidence", "count_af", "burden_af"]].isna().all()


def test_a_single_holter_can_be_audited(tmp_path):
    plan = (("sinus", 300), ("atrial-fibrillation", 200), ("sinus", 300))
    parts = [simulate(rhythm, duration_s=length, fs=100, leads=["II"], seed=1) for rhythm, length in plan]
    holter = fewbeat.Recording(np.hstack([part.recording.signal for part in parts]), 100, ["II"])
    fewbeat.teach({"holter": holter}, [("holter", "af", None, 320, 370)], tmp_path / "run")
    with fewbeat.Review(tmp_path / "run") as review:
        review.start_audit("af")
        asked = answer(review, 100, lambda window: "af" if 300 <= window.start_s < 500 else "none")
        estimates = review.estimates()
    assert "holter@0-10" in asked and set(estimates["unit"]) == {"windows"}
    assert estimates["value"].tolist() == [1, 1, 0.25]
    assert predictions(tmp_path / "run")["burden_af"].item() == 0.25


def test_the_reports_confidence_is_the_tables(saved_run):
    page, table = (saved_run / "report.html").read_text("utf-8"), predictions(saved_run)
    cards = [card for card in page.split("<figcaption>")[1:] if ">confidence " in card]
    for card in cards:
        record, shown = card.split("<b>")[1].split("<")[0], card.split(">confidence ")[1].split("%")[0]
        shown = float(shown.replace("&gt;", "")) / 100
        assert shown == pytest.approx(table.loc[record, "confidence"], abs=0.011)
    assert len(cards) >= 10


def test_new_files_are_evaluated_without_the_examples_patients(run, ecgs, write_ecg, table, cli, tmp_path):
    for number in range(4):  # the run has other records of these names
        write_ecg(tmp_path / "new" / f"af{number:02}.edf", "atrial-fibrillation", seed=700 + number)
        write_ecg(tmp_path / "new" / f"plain{number:02}.edf", seed=800 + number)
    shutil.copy(ecgs / "af00.edf", tmp_path / "new" / "af-again.edf")
    labels = table({path.stem: said(path.stem) for path in (tmp_path / "new").iterdir()})
    status, printed = cli("evaluate", run, tmp_path / "new", "--labels", labels)
    assert status == 0 and "Scored 8 records" in printed and "1 labels of examples" in printed
    assert "8 labels of new files" in (run / "report.html").read_text("utf-8")
    assert fewbeat.evaluate(run, labels, tmp_path / "new")["accuracy"] >= 0.75


def test_a_run_that_cannot_be_written_is_still_evaluated(run, truth, table, cli, monkeypatch):
    labels, make_folder = table(truth), type(run).mkdir

    def refusing(path, *arguments, **keywords):
        if path.is_relative_to(run):
            raise PermissionError(13, "Permission denied")
        make_folder(path, *arguments, **keywords)

    monkeypatch.setattr(type(run), "mkdir", refusing)
    status, printed = cli("evaluate", run, "--labels", labels)
    assert status == 0 and "balanced accuracy" in printed and "not in the run's report" in printed


def test_an_edited_result_is_kept_and_a_run_taught_meanwhile_is_not_overwritten(run, ecgs):
    (run / "predictions.csv").write_text("my notes")
    review = fewbeat.Review(run)
    review.answer("af09", "none")
    review.save()
    assert (run / "predictions-earlier-1.csv").read_text() == "my notes"
    fewbeat.teach(ecgs, AF | {"lbbb00": "lbbb"}, run, overwrite=True)
    review.answer("af10", "none")
    with pytest.raises(fewbeat.FewbeatError, match="taught again"):
        review.close()
    fewbeat.Review(run).close()
    assert predictions(run).loc[["af09", "af10", "lbbb00"], "label"].tolist() == ["none", "none", "lbbb"]
