import numpy as np
import pandas as pd
import pytest
import wfdb

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import Label
from fewbeat.io.labels.annotation_file import Annotation
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.predict import write_taught_annotations
from fewbeat.jobs.summary import describe_run
from fewbeat.run.run import Run
from fewbeat.signal.peaks import runs
from fewbeat.waves.annotations import write_annotations


def holter(rhythm, seed):
    return simulate(rhythm, duration_s=150, fs=200, leads=["II", "V1"], seed=seed)


@pytest.fixture(scope="module")
def made():
    rhythms = {
        "a": "ventricular-ectopy",
        "b": "ventricular-ectopy",
        "runs": "ventricular-runs",
        "calm": "sinus",
    }
    return {name: holter(rhythm, seed) for seed, (name, rhythm) in enumerate(rhythms.items())} | {
        "af": holter("atrial-fibrillation", 9)
    }


def recordings(made, *names):
    return {name: made[name].recording for name in names or made}


def beat_labels(made, record, kind="V", name="PVC"):
    times_s = made[record].beats_s[made[record].labels == kind]
    return [
        Label(record, name, None, time_s - 0.05, time_s + 0.05) for time_s in times_s[times_s > 1].tolist()
    ]


def run_labels(made):
    times_s = made["runs"].beats_s.tolist()
    found = zip(*runs(made["runs"].labels == "V"), strict=True)
    return [
        Label("runs", "VT", None, times_s[a] - 0.15, times_s[b - 1] + 0.15)
        for a, b in found
        if a and b - a > 2
    ]


def segments(run):
    return run.segments()


def inside(table, times_s):
    return (
        (table["start_s"].to_numpy() <= times_s[:, None]) & (table["end_s"].to_numpy() >= times_s[:, None])
    ).any(1)


def test_a_kind_of_beat_is_found_beat_by_beat_with_its_count_and_burden(made):
    labels, truth = beat_labels(made, "a"), made["a"].labels == "V"
    run = fewbeat.teach(recordings(made, "a", "calm"), labels[:5])
    table, counts = segments(run), run.table().set_index("record")
    assert np.mean(inside(table, made["a"].beats_s) == truth) > 0.98
    assert set(table["record"]) == {"a"} and set(table["beats"]) == {1}
    assert (table["labelled_s"] > 0).sum() == 5
    assert counts["count_PVC"].to_dict() == {"a": len(table), "calm": 0}
    assert counts.loc["a", "burden_PVC"] == pytest.approx(truth.mean(), abs=0.02)
    assert counts["label"].to_dict() == {"a": "PVC", "calm": "none"}

    evaluation = fewbeat.evaluate(run, labels + beat_labels(made, "a", "N", "none"))
    assert evaluation["balanced_accuracy"] > 0.95
    assert evaluation.scored == len(labels) - 5 + len(beat_labels(made, "a", "N"))
    assert "own patients" in evaluation.notes[0]


def test_a_run_is_not_a_single_beat_or_a_couplet(made):
    labels = run_labels(made)
    table = segments(fewbeat.teach(recordings(made, "runs", "a"), labels[:4]))
    assert set(table["record"]) == {"runs"} and table["beats"].min() >= 3
    assert inside(table, np.array([(each.start_s + each.end_s) / 2 for each in labels])).all()
    assert not inside(table, made["runs"].beats_s[made["runs"].labels == "N"]).any()


def test_classes_of_different_lengths_share_a_run_that_is_saved_and_applied(made, tmp_path):
    labels = [*beat_labels(made, "a")[:3], *beat_labels(made, "b")[:2], *run_labels(made)[:4]]
    run = fewbeat.teach(recordings(made), [*labels, Label("af", "AF", None, 0, 60)], tmp_path / "run")
    assert [sorted(part.classes) for part in run.model.parts] == [["AF"], ["PVC", "VT"]]
    table = pd.read_csv(tmp_path / "run" / "segments.csv")
    assert set(table["label"]) == {"AF", "PVC", "VT"}
    loaded = Run.load(tmp_path / "run")
    pd.testing.assert_frame_equal(segments(loaded), segments(run))
    assert loaded.model.parts[1].min_beats == {"PVC": 1, "VT": 3}

    new = holter("ventricular-trigeminy", 21)
    found = fewbeat.predict(tmp_path / "run", {"new": new.recording}).iloc[0]
    assert found["count_PVC"] == pytest.approx((new.labels == "V").sum(), abs=3) and found["count_VT"] == 0


def test_a_beat_labelled_none_is_in_no_segment(made):
    *labels, denied = beat_labels(made, "a")[:6]
    run = fewbeat.teach(
        recordings(made, "a"), [*labels, Label("a", "none", None, denied.start_s, denied.end_s)]
    )
    assert not inside(segments(run), np.array([denied.start_s + 0.05])).any()


def test_one_beat_is_enough_and_a_record_without_beats_is_no_error(made):
    flat = fewbeat.Recording(np.zeros(4000), 200, ["II"])
    table = fewbeat.teach(recordings(made, "a") | {"flat": flat}, beat_labels(made, "a")[:1]).table()
    assert table["label"].tolist() == ["PVC", "none"] and table["count_PVC"][0] > 5


def test_labels_win_in_the_episodes_and_the_burden(made):
    labels = [
        Label("af", "AF", None, 0, 60),
        Label("af", "none", None, 83, 97),
        Label("calm", "AF", None, 12, 19),
    ]
    run = fewbeat.teach(recordings(made, "af", "calm", "a", "b"), labels)
    table = segments(run).set_index("record")
    assert not inside(table.loc[["af"]], np.arange(83.5, 97)).any()
    assert inside(table.loc[["af"]], np.arange(0.5, 60)).all()
    assert inside(table.loc[["calm"]], np.arange(12.5, 19)).all()
    assert table["labelled_s"].groupby("record").sum()[["af", "calm"]].tolist() == [60, 7]
    burden = run.table().set_index("record").loc["af", "burden_AF"]
    assert burden == pytest.approx((table["end_s"] - table["start_s"])[["af"]].sum() / 150, abs=1e-3)


def test_a_kind_taught_in_one_patient_is_found_in_others(made, tmp_path):
    fewbeat.teach(recordings(made, "a"), beat_labels(made, "a")[:5], tmp_path / "run")
    others = {str(seed): holter("ventricular-trigeminy", seed) for seed in (21, 22, 23)}
    table = fewbeat.predict(tmp_path / "run", recordings(others))
    true = [(other.labels == "V").sum() for other in others.values()]
    assert table["count_PVC"].tolist() == pytest.approx(true, abs=2)


@pytest.fixture(scope="module")
def two_shapes():
    """One patient whose ventricular beats change their shape halfway, another patient, and a calm one."""
    first, second = (holter("ventricular-trigeminy", seed) for seed in (21, 22))
    signal = np.hstack([first.recording.signal, second.recording.signal])
    late_s = 150 + second.beats_s[second.labels == "V"]
    labels = beat_labels({"two": first}, "two")[:5]
    labels += [Label("two", "none", None, time_s - 0.05, time_s + 0.05) for time_s in late_s[1:6].tolist()]
    other, calm = holter("ventricular-bigeminy", 23), holter("sinus", 3)
    ecgs = {
        "two": fewbeat.Recording(signal, 200, ["II", "V1"]),
        "other": other.recording,
        "calm": calm.recording,
    }
    return ecgs, labels, other


def test_a_narrower_kind_gets_no_count_in_other_patients_and_review_asks(two_shapes, tmp_path):
    ecgs, labels, other = two_shapes
    for name, recording in ecgs.items():
        write_edf(recording, tmp_path / f"{name}.edf")
    run = fewbeat.teach(list(tmp_path.glob("*.edf")), labels, tmp_path / "run")
    table = run.table().set_index("record")
    assert table.loc["other", ["count_PVC", "burden_PVC"]].isna().all()
    assert table.loc["other", "confidence"] < 0.6
    assert table.loc["calm", "count_PVC"] == 0 and table.loc["two", "count_PVC"] > 30
    assert "cannot be judged yet in 1 record" in describe_run(run, tmp_path)
    assert "cannot be judged" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")

    [part] = run.predictions.parts
    beats = part.units.of(run.dataset.row_of["other"])
    first_asked = np.nanargmax(part.part.priority(run.dataset, part.scores)[beats, 0])
    assert other.labels[np.abs(other.beats_s - part.units.middles_s[beats][first_asked]).argmin()] == "V"

    denied = fewbeat.teach(ecgs, labels + beat_labels({"other": other}, "other", name="none")[:3])
    assert denied.table().set_index("record").loc["other", "count_PVC"] == 0


def test_what_is_taught_goes_out_as_annotations_that_teach_it_again(made, cli, tmp_path):
    write_edf(made["a"].recording, ecg := tmp_path / "a.edf")
    true_s = made["a"].beats_s[made["a"].labels == "V"]
    write_annotations(tmp_path / "a.atr", [Annotation(time_s, "V") for time_s in true_s[1:6]], 200, 30_000)
    out = tmp_path / "out"
    status, said = cli(
        "teach", ecg, "--labels", tmp_path / "a.atr", "-o", tmp_path / "run", "--annotations", out
    )
    assert status == 0, said
    written = wfdb.read_annotations(out / "a.taught")
    assert set(written.symbol) == {"V"}
    np.testing.assert_allclose(written.sample / 200, true_s, atol=0.08)
    assert (
        cli("predict", tmp_path / "run", ecg, "-o", tmp_path / "new.csv", "--annotations", tmp_path)[0] == 0
    )
    assert (tmp_path / "a.taught").read_bytes() == (out / "a.taught").read_bytes()
    assert fewbeat.teach(ecg, out / "a.taught").table()["count_V"].item() == len(true_s)


def test_episodes_and_short_records_go_out_as_changes_of_rhythm(made, tmp_path):
    ecgs = recordings(made, "af", "calm", "a", "b") | {"strip": simulate("atrial-fibrillation").recording}
    run = fewbeat.teach(ecgs, [Label("af", "AF", None, 0, 60), Label("strip", "AF")])
    write_taught_annotations(run.predictions, tmp_path)
    episodes = segments(run).query("record == 'af'")[["start_s", "end_s"]].to_numpy().ravel()
    written = wfdb.read_annotations(tmp_path / "af.taught")
    np.testing.assert_allclose(written.sample / 200, episodes, atol=0.01)
    assert wfdb.read_annotations(tmp_path / "strip.taught").aux_note == ["(AF", "(N"]
    assert not len(wfdb.read_annotations(tmp_path / "calm.taught").sample)


@pytest.fixture
def all_of_mitdb(real_data):
    if not (real_data / "mitdb/207.hea").exists():
        pytest.skip("Only a sample of MIT-BIH is here")


def test_a_fully_annotated_patient_gives_no_false_beats_in_others(real_data):
    from fewbeat.datasets import mitdb

    headers = [mitdb.header(name) for name in ("200", "208")]
    other = fewbeat.teach(headers, headers[0].with_suffix(".atr")).table().set_index("record").loc["208"]
    assert other["count_V"] == pytest.approx(992, rel=0.05)
    assert np.isnan(other["count_A"]) or other["count_A"] < 20


def test_a_fully_annotated_recording_gives_back_its_rare_classes(all_of_mitdb, tmp_path):
    from fewbeat.datasets import mitdb

    header = mitdb.header("207")
    labelled = fewbeat.teach(header, header.with_suffix(".atr"), tmp_path / "run").table().iloc[0]
    predicted = fewbeat.predict(tmp_path / "run", header).iloc[0]
    for name in ("V", "A", "E", "R"):
        assert predicted[f"count_{name}"] == pytest.approx(labelled[f"count_{name}"], rel=0.2)
    assert predicted["burden_VT"] < 0.02


def test_one_patients_bundle_branch_block_is_not_everyones_usual_beat(all_of_mitdb):
    from fewbeat.datasets import mitdb

    headers = [mitdb.header(name) for name in ("207", "106")]
    other = fewbeat.teach(headers, headers[0].with_suffix(".atr")).table().set_index("record").loc["106"]
    assert other["is_L"] == 0
    assert np.isfinite(other["score_V"])  # though some of its beats are artefact
