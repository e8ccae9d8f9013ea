import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score

import fewbeat
from fewbeat.pipeline.parts.quantity import is_quantity


def test_figures_match_scikit_learn_and_leave_the_examples_out(saved_run, truth, five_each):
    evaluation = fewbeat.evaluate(saved_run, truth)
    found = fewbeat.Run.load(saved_run).table().set_index("record").drop(list(five_each))
    real = pd.Series(truth)[found.index].replace("plain", "none")
    assert (evaluation.scored, evaluation.left_out) == (78, {"of examples or their patients": 10})
    assert evaluation["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(real, found["label"]))
    figures = {(figure.label, figure.metric): figure for figure in evaluation.figures}
    expected = average_precision_score(real == "af", found["score_af"])
    assert figures["af", "average_precision"].value == pytest.approx(expected, abs=1e-5)
    assert all(figure.low <= figure.value <= figure.high for figure in evaluation.figures)
    assert figures["lbbb", "sensitivity"].low < 0.75  # nine records cannot show more
    assert figures["all", "balanced_accuracy"].low < 0.97


def test_a_class_may_be_spelled_otherwise_and_other_labels_are_named(saved_run, truth):
    spelled = {record: {"af": "A-F", "lbbb": " LBBB"}.get(label, label) for record, label in truth.items()}
    evaluation = fewbeat.evaluate(saved_run, spelled)
    assert evaluation.figures == fewbeat.evaluate(saved_run, truth).figures
    assert evaluation.notes[0].startswith("Counted as none, since they were not taught: plain (")


def test_no_figure_is_given_that_the_labels_cannot_support(saved_run, truth):
    def metrics_of_af(labels):
        evaluation = fewbeat.evaluate(saved_run, labels)
        return {figure.metric for figure in evaluation.figures if figure.label == "af"}, repr(evaluation)

    for kept in (["af"], ["af", "lbbb"]):
        metrics, said = metrics_of_af({record: label for record, label in truth.items() if label in kept})
        assert (metrics, "no negatives" in said) == ({"sensitivity"}, True)
    metrics, said = metrics_of_af({record: label.replace("af", "AFIB") for record, label in truth.items()})
    assert (metrics, "AFIB, which may mean af" in said) == ({"specificity"}, True)


def test_the_report_says_what_labels_of_one_class_cannot_show(saved_run, table, cli, tmp_path):
    run = shutil.copytree(saved_run, tmp_path / "run")
    status, printed = cli("evaluate", run, "--labels", table({"af09": "af", "af10": "AF"}))
    assert (status, "no negatives" in printed) == (0, True)
    assert "no negatives" in (run / "report.html").read_text(encoding="utf-8")


def test_a_patient_of_an_example_is_left_out(saved_run, table):
    rows = [("af00", "af", "p"), ("af09", "af", "p"), ("af10", "af", "q")]
    assert fewbeat.evaluate(saved_run, table(rows, "record,label,patient")).scored == 1


def test_a_copy_of_an_example_is_left_out(ecgs, five_each, tmp_path):
    shutil.copy(ecgs / "af00.edf", tmp_path / "copy.edf")
    run = fewbeat.teach([ecgs, tmp_path], five_each)
    with pytest.raises(fewbeat.FewbeatError, match="1 of examples or their patients"):
        fewbeat.evaluate(run, {"copy": "af"})


def test_the_command_prints_and_writes_the_figures(saved_run, truth, table, cli, tmp_path):
    run = shutil.copytree(saved_run, tmp_path / "run")
    status, printed = cli("evaluate", run, "--labels", table(truth), "-o", tmp_path / "figures.csv")
    assert status == 0
    assert "balanced accuracy" in printed
    assert "precision" in set(pd.read_csv(tmp_path / "figures.csv")["metric"])
    assert (run / "report.html").read_bytes() != (saved_run / "report.html").read_bytes()


def test_a_numeric_label_gives_regression(write_ecg, tmp_path):
    rates = {
        f"r{seed}": round(bpm, 1) for seed, bpm in enumerate(np.random.default_rng(0).uniform(45, 130, 60))
    }
    for seed, (name, bpm) in enumerate(rates.items()):
        write_ecg(tmp_path / "ecgs" / f"{name}.edf", bpm=bpm, seed=seed, leads=["II"])
    fewbeat.teach(tmp_path / "ecgs", dict(list(rates.items())[:30]), tmp_path / "run")
    evaluation = fewbeat.evaluate(tmp_path / "run", rates)
    assert evaluation["mae"] < 6
    assert evaluation["r2"] > 0.85
    found = fewbeat.predict(tmp_path / "run", tmp_path / "ecgs").set_index("record")
    assert pd.Series(rates)[found.index].between(found["low"], found["high"]).mean() > 0.8


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ("0 1 0 1 1", "classes"),
        ("1 2 3 4 5 6", "classes"),
        ("164889003 426783006 426177001 427084000 164890007", "classes"),
        ("10 20 30 40 50 " * 5, "classes"),
        ("34 71 58 62 45 80", "number"),
        ("0,41 0,38 0,45 0,5 0,39", "number"),
        ("34 71 58 62 45 old", "classes"),
    ],
)
def test_codes_are_told_from_quantities(labels, task):
    assert is_quantity(labels.split()) == (task == "number")
