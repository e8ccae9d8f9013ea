import re
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.summary import describe_predictions
from fewbeat.report import write_report
from fewbeat.report.checks import check_run
from fewbeat.report.folder_map import lay_out
from fewbeat.report.timelines import long_recordings
from fewbeat.run.differences import explain_classes
from fewbeat.run.origin import Origin
from fewbeat.signal.peaks import runs

FIVE_EACH = {row: "ab"[row % 3] for row in range(15) if row % 3 < 2}
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_report_is_one_offline_page_in_which_text_stays_text(ecgs, tmp_path, words):
    (ecgs / "af5.edf").rename(ecgs / ("&lt;.edf" if sys.platform == "win32" else f"{MARKUP}.edf"))
    (ecgs / "broken.edf").write_text("not an ECG")
    labels = {f"{kind}{n}": name for kind, name in (("af", MARKUP), ("sinus", "sinus")) for n in range(3)}
    fewbeat.teach(ecgs, labels, tmp_path / "run")
    page, text = (tmp_path / "run" / "report.html").read_text("utf-8"), words(tmp_path / "run")
    assert "<img" not in page and "<script" not in page and MARKUP in text
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)"', page))
    assert text.count("not a medical device") == 1
    for phrase in (
        "12 records",
        "1 file skipped",
        "broken",
        "not yet estimated",
        "Guessing gives 50%",
        "label next",
    ):
        assert phrase in text
    assert page.count("25 mm/s, 10 mm/mV") >= 12 and "Not drawn" not in text


def test_the_report_names_its_origin_and_no_folder(ecgs, tmp_path, words):
    (ecgs / "lost.hea").write_text("lost 1 500 5000\nlost.dat 16 200 16 0 0 0 0 II\n")
    (tmp_path / "ward 3.csv").write_text("record,label\naf0,af\naf1,af\nlost,af\n")
    fewbeat.teach(ecgs, tmp_path / "ward 3.csv", tmp_path / "run")
    text = words(tmp_path / "run")
    assert f"(ward 3.csv) on {date.today()} by fewbeat {Origin.now().version}" in text
    assert "lost.dat" in text and tmp_path.name not in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "We analysed 12 ECGs" in text and "We left out 1 file" in text


def test_the_terminal_and_the_report_count_the_rows_of_the_table(made_up_run, tmp_path, words):
    run = made_up_run(FIVE_EACH)
    run.predictions.records.present[:30, 0] = True
    write_report(run, tmp_path)
    table, printed = run.table(), describe_predictions(run.predictions)
    for name, count in table["label"].value_counts().items():
        assert f"{name} {count}" in printed and re.search(rf"{name} \d+ {count} ", words(tmp_path))
    assert f"columns): a {table['is_a'].sum()}." in printed and f" {table['is_a'].sum()} b " in words(
        tmp_path
    )


def test_the_report_says_how_the_examples_differ(ecgs, tmp_path, write_ecg, words):
    for number in range(5):
        write_ecg(ecgs / f"wide{number}.edf", shape="lbbb", seed=30 + number)
    for number in range(6, 20):
        write_ecg(ecgs / f"sinus{number}.edf", seed=40 + number)
    labels = {f"wide{number}": "wide" for number in range(5)}
    found = explain_classes(fewbeat.teach(ecgs, labels, tmp_path / "run"))["wide"]
    text = words(tmp_path / "run")
    qrs = found.differences[0]
    assert f"QRS duration {qrs.examples:.0f} ms {qrs.folder:.0f} ms" in text and "Heart rate" in text
    assert f"--focus 'wide: {found.focus}'" in text and "examples\u2019 median beat" in text
    fewbeat.teach(ecgs, labels, tmp_path / "focused", focus="qrs_ms")
    assert "The model looks at QRS duration" in words(tmp_path / "focused")


def test_evaluating_after_the_files_moved_keeps_the_drawings(ecgs, tmp_path, words, evaluate_saved):
    run = tmp_path / "run"
    fewbeat.teach(ecgs, {"af0": "af", "af1": "af"}, run)
    drawn = (run / "report.html").read_text("utf-8").count("Enlarge ")
    shutil.rmtree(ecgs)
    evaluate_saved(run, {"af4": "af", "sinus0": "none"})
    assert (run / "report.html").read_text("utf-8").count("Enlarge ") == drawn > 0
    (run / "drawings.json").unlink()
    evaluate_saved(run, {"af4": "af", "sinus0": "none"})
    assert "unseen patients: 2 labels" in words(run) and "Not drawn" in words(run)


def test_a_long_recording_has_a_timeline_and_a_burden(tmp_path, words):
    parts = [
        simulate(rhythm, duration_s=seconds, fs=250, leads=["II"], seed=3).recording.signal
        for rhythm, seconds in (("sinus", 200), ("atrial-fibrillation", 100), ("sinus", 100))
    ]
    signal = np.hstack([*parts, np.zeros((1, 100 * 250))])
    write_edf(fewbeat.Recording(signal, 250, ["II"]), tmp_path / "holter.edf")
    labels = [("holter", "af", None, 210, 270), ("holter", "none", None, 0, 100)]
    run = fewbeat.teach(tmp_path / "holter.edf", labels, tmp_path / "run")
    (found,) = run.predictions.parts
    about = (run.model.kinds, found.segments, found.records.burdens, run.decided)
    (timeline,) = long_recordings(run.dataset, found.units, *about).timelines
    (lane,) = timeline.lanes
    assert lane.burden.share == pytest.approx(0.25, abs=0.05)  # of the usable time
    assert lane.episodes == [pytest.approx((320, 160), abs=32)] and timeline.unusable == [(640, 160)]
    assert lane.labelled == [(336, 96)] and timeline.labelled_none == [(0, 160)]
    assert "Burden" in words(tmp_path / "run") and "flat" in words(tmp_path / "run")


def test_kinds_of_beat_and_runs_are_counted_and_drawn_beside_windows(tmp_path, words):
    rhythms = ("ventricular-ectopy", "ventricular-runs", "atrial-fibrillation")
    made = {name: simulate(name, duration_s=100, fs=200, leads=["II"], seed=2) for name in rhythms}
    single, fast = (made[name] for name in rhythms[:2])
    labels = [
        (rhythms[0], "PVC", None, at - 0.05, at + 0.05) for at in single.beats_s[single.labels == "V"][1:4]
    ]
    first, stop = next((a, b) for a, b in zip(*runs(fast.labels == "V"), strict=True) if a and b - a > 2)
    labels += [(rhythms[1], "VT", None, fast.beats_s[first] - 0.1, fast.beats_s[stop - 1] + 0.1)]
    labels += [(rhythms[2], "AF", None, 0, 60)]
    run = fewbeat.teach({name: each.recording for name, each in made.items()}, labels, tmp_path / "run")
    found, text = run.segments()["label"].value_counts(), words(tmp_path / "run")
    assert f"% of beats, {found['PVC']} beats in" in text and f"% of the time, {found['VT']} run" in text
    assert text.index("Burden of PVC") < text.index("skipped") and "Records with this label" not in text
    assert "Beats and runs over time" in text and "Episodes over time" in text and "Not drawn" not in text


def test_a_number_gets_its_mae_and_r2(made_up_run, tmp_path, words):
    run = made_up_run({row: 40 + 20 * (row % 3) for row in range(30)} | {30: 400}, task="number")
    write_report(replace(run, origin=Origin.now(["tables/age.csv"])), tmp_path)
    text = words(tmp_path)
    assert "(MAE)" in text and "R²" in text and "Age in 90 ECGs" in text
    assert "Your labels: age · 31 Median 60" in text and re.search(r"predicted \S+ \(\S+ to \S+\)", text)
    assert run.judged[0].examples.stretches[run.judged[0].doubts[0].example].row == 30


@pytest.mark.parametrize(
    ("labels", "records", "phrase"),
    [
        ({0: "a"}, 1, "Too few patients"),
        ({0: "a", 1: "b", 3: "a"}, 30, "Too few patients"),
        ({0: "a", 3: "a", 6: "a", 1: "none"}, 30, "outranks"),
        (FIVE_EACH | {2: "c"}, 30, "one patient: not tested"),
        ({row: "abc"[row % 3] for row in range(12)}, 12, "100%"),
    ],
)
def test_any_handful_of_labels_gets_a_report(made_up_run, tmp_path, words, labels, records, phrase):
    write_report(made_up_run(labels, records), tmp_path)
    assert phrase in words(tmp_path)


def test_the_page_does_not_grow_with_the_folder(made_up_run, tmp_path):
    def troubled(row):
        return {"quality": "noisy: II", "fingerprint": str(row // 2 if row > 20 else -row)}

    write_report(made_up_run(FIVE_EACH, 30_000, troubled), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 250_000


def test_the_page_stays_small_with_many_classes_and_large_drawings(made_up_run, tmp_path, monkeypatch, words):
    monkeypatch.setattr("fewbeat.report.drawings._draw", lambda *_: f"<svg>{'x' * 100_000}</svg>")
    write_report(made_up_run({row: f"class {row}" for row in range(120)}, 200), tmp_path)
    assert 2e6 < (tmp_path / "report.html").stat().st_size < 4e6
    assert "class 119" in words(tmp_path) and "to keep this page small" in words(tmp_path)


@pytest.mark.parametrize(("field", "value"), [("format", "DICOM"), ("fs", 250.0), ("leads", "I")])
def test_a_class_that_coincides_with_a_kind_of_file_is_named(made_up_run, tmp_path, words, field, value):
    write_report(
        made_up_run(FIVE_EACH, describe=lambda row: {field: value} if row % 3 == 0 else {}), tmp_path
    )
    assert "a coincides with one" in words(tmp_path)
    assert not check_run(
        made_up_run(FIVE_EACH, describe=lambda row: {field: value} if row % 2 else {})
    ).shortcuts


def test_duplicates_and_what_the_encoder_saw_are_named(made_up_run, monkeypatch):
    run = made_up_run(FIVE_EACH, describe=lambda row: {"fingerprint": "same"} if row in (0, 1, 50) else {})
    monkeypatch.setitem(vars(run.model.encoder.card), "fingerprints", [f"{row:012x}" for row in (3, 60)])
    checks = check_run(run)
    assert checks.duplicates == [(["r0", "r1", "r50"], ["a", "b"], True)]
    assert (checks.seen, checks.seen_examples) == (["r3", "r60"], 1)


def test_a_scaled_excerpt_of_an_example_is_a_duplicate_and_its_patient(ecgs, tmp_path):
    whole = simulate("atrial-fibrillation", duration_s=1400, fs=125, leads=["II"], seed=77).recording
    write_edf(whole, ecgs / "whole.edf")
    write_edf(fewbeat.Recording(0.6 * whole.signal[:, 30_001:32_501] + 1, 125, ["II"]), ecgs / "part.edf")
    fewbeat.teach(ecgs, {"part": "af", "af0": "af"}, tmp_path / "run")
    run = fewbeat.Run.load(tmp_path / "run")
    assert check_run(run).duplicates == [(["part", "whole"], ["af"], False)]
    assert run.example_patient.sum() == 3 and run.example_patient[run.dataset.row_of["whole"]]


@pytest.mark.parametrize("labels", [FIVE_EACH, dict.fromkeys(range(0, 15, 3), "a")])
def test_only_a_wrong_label_looks_mislabelled(made_up_run, labels):
    assert not made_up_run(labels).judged[0].doubts
    (judged,) = made_up_run(labels | {31: "a"}).judged
    assert [judged.examples.stretches[doubt.example].row for doubt in judged.doubts] == [31]


def test_the_map_keeps_clusters_apart():
    cluster = np.arange(300) % 6
    points = lay_out(np.random.default_rng(0).normal(size=(300, 20)) + 7 * np.eye(20)[cluster])
    nearest = np.square(points[:, None] - points).sum(axis=2).argsort(axis=1)[:, 1]
    assert np.mean(cluster[nearest] == cluster) > 0.95


def test_the_report_imports_nothing_slow():
    slow = "{'sklearn', 'scipy', 'pandas', 'matplotlib', 'starlette', 'torch'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, fewbeat.report; assert not {slow} & set(sys.modules)"],
        check=True,
    )
