import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.core.card import SHIPPED


def predictions(path):
    return pd.read_csv(path, index_col="record", keep_default_na=False)


def test_finds_the_classes_and_calls_the_rest_none(saved_run):
    found = predictions(saved_run / "predictions.csv")
    assert list(found)[:7] == ["label", "confidence", "quality", "score_af", "score_lbbb", "is_af", "is_lbbb"]
    for name, label, least in (("af", "af", 0.7), ("lbbb", "lbbb", 0.7), ("plain", "none", 0.95)):
        assert (found.filter(like=name, axis=0)["label"] == label).mean() >= least
    assert found["confidence"].between(0, 1).all()
    assert {"model", "skipped.csv", "report.html"} <= {path.name for path in saved_run.iterdir()}


def test_a_record_alone_is_judged_as_in_its_folder(saved_run, ecgs, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / "empty"))
    assert cli("predict", saved_run, ecgs / "af09.edf", "-o", tmp_path / "one.csv")[0] == 0
    alone, together = (
        predictions(path).loc["af09"] for path in (tmp_path / "one.csv", saved_run / "predictions.csv")
    )
    assert alone["label"] == together["label"]
    assert alone["score_af"] == pytest.approx(together["score_af"], abs=1e-3)


def test_closed_gives_every_readable_record_a_class_and_noise_none(ecgs, five_each, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.3, 2500)
    for name, values in (("noise", noise), ("flat", 0 * noise)):
        np.save(tmp_path / f"{name}.npy", values)
    labels = (
        fewbeat.teach([ecgs, tmp_path], five_each, closed=True, fs=250, unit="mV")
        .table()
        .set_index("record")["label"]
    )
    assert sorted(labels.index[labels == "none"]) == ["flat", "noise"]


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        {"af00": "af"},
        {"af00": "af", "af01": "af", "af02": "af"},
        {"af00": "af"} | {f"lbbb{number:02}": "lbbb" for number in range(9)},
        {"af00": ["af", "fast"], "af01": "af", "lbbb00": "lbbb"},
    ],
)
def test_any_shape_of_labels_ranks_the_class_first(ecgs, labels, closed):
    scores = fewbeat.teach(ecgs, labels, closed=closed).table().set_index("record")["score_af"]
    assert scores.filter(like="af").median() > scores.filter(like="plain").quantile(0.9)


def test_findings_that_occur_together_are_both_present(ecgs, five_each, write_ecg, tmp_path):
    for seed in range(8):
        write_ecg(tmp_path / f"both{seed}.edf", "atrial-fibrillation", "lbbb", seed=900 + seed)
    labels = five_each | {f"both{seed}": ["af", "lbbb"] for seed in range(3)}
    found = fewbeat.teach([ecgs, tmp_path], labels).table().set_index("record").filter(like="both", axis=0)
    assert (found["is_af"] & found["is_lbbb"]).sum() >= 6


def test_a_broken_file_is_listed_and_the_rest_go_on(ecgs, five_each, table, cli, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "broken.edf").write_bytes(b"0" * 300)
    status, printed = cli(
        "teach",
        ecgs,
        tmp_path / "more",
        "--labels",
        table(five_each | {"broken": "af"}),
        "-o",
        tmp_path / "run",
    )
    assert status == 0
    assert "Not used as an example: broken" in printed
    assert list(predictions(tmp_path / "run" / "skipped.csv").index) == ["broken"]


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ([("af00", "af"), ("nobody", "af")], [], "'nobody', which is not among"),
        ([("af00", "none")], [], "Every label is none"),
        ([("af00", "af"), ("af00", "none")], [], "both none and af"),
        ([("af00", "af"), ("plain00", "none")], ["--closed"], "Leave out --closed"),
        ([("af00", "af")], ["--encoder", "bsae"], "is not an encoder"),
        ([("af00", "af")], ["--task", "number"], "one number is expected"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(ecgs, table, cli, tmp_path, labels, flags, message):
    status, printed = cli("teach", ecgs, "--labels", table(labels), "-o", tmp_path / "run", *flags)
    assert (status, printed.count("Error:")) == (1, 1)
    assert message in printed
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]


def test_an_empty_folder_and_a_missing_rate_name_the_remedy(table, cli, tmp_path):
    (folder := tmp_path / "ecgs").mkdir()
    arguments = "teach", folder, "--labels", table({"a": "x"}), "-o", tmp_path / "run"
    assert "No ECG files were found" in cli(*arguments)[1]
    np.save(folder / "a.npy", np.zeros(2500))
    assert "--fs" in cli(*arguments)[1]


def test_a_run_is_overwritten_only_when_asked(ecgs, saved_run, table, cli, tmp_path):
    run = shutil.copytree(saved_run, tmp_path / "run")
    arguments = "teach", ecgs, "--labels", table({"af00": "other"}), "-o", run
    assert "--overwrite" in cli(*arguments)[1]
    assert fewbeat.Run.load(run).model.classes == ["af", "lbbb"]
    assert cli(*arguments, "--overwrite")[0] == 0
    assert fewbeat.Run.load(run).model.classes == ["other"]


def test_metadata_comes_back_with_a_table_of_patients(ecgs, five_each, table, tmp_path):
    rows = [("af00", "p1", "A", "x"), ("af09", "p1", "B", "y"), ("af10", "007", "=1+1", "z")]
    fewbeat.teach(
        ecgs, five_each, tmp_path / "run", metadata=table(rows, "record,patient,ward,label", "meta.csv")
    )
    found = predictions(tmp_path / "run" / "predictions.csv").loc[["af00", "af09", "af10"]]
    assert list(found["example_patient"]) == [1, 1, 0]
    assert list(found["ward"]) == ["A", "B", "'=1+1"]
    assert list(found["metadata_label"]) == ["x", "y", "z"]
    patients = pd.read_csv(tmp_path / "run" / "patients.csv", dtype=str)
    assert patients[["patient", "records"]].to_numpy().tolist() == [["007", "1"], ["p1", "2"]]


def test_a_run_keeps_its_encoder(ecgs, five_each, tmp_path):
    encoder = shutil.copytree(SHIPPED / "base", tmp_path / "encoder")
    taught = fewbeat.teach(ecgs, five_each, tmp_path / "run", encoder=encoder).table()
    shutil.rmtree(encoder)
    assert np.allclose(fewbeat.predict(tmp_path / "run", ecgs)["score_af"], taught["score_af"], atol=1e-3)
    pd.testing.assert_frame_equal(fewbeat.Run.load(tmp_path / "run").table(), taught)


@pytest.mark.parametrize("name", ["run.json", "model/model.json", "model/encoder/card.json"])
def test_a_newer_format_is_refused(saved_run, tmp_path, name):
    path = shutil.copytree(saved_run, tmp_path / "run") / name
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"format_version": 99}))
    with pytest.raises(fewbeat.FewbeatError, match="format version 99"):
        fewbeat.Run.load(tmp_path / "run")


@pytest.mark.parametrize(
    "name", ["embeddings.safetensors", "model/head.safetensors", "model/encoder/network.onnx"]
)
def test_a_damaged_run_is_named(saved_run, tmp_path, name):
    (shutil.copytree(saved_run, tmp_path / "run") / name).write_bytes(b"damaged")
    with pytest.raises(fewbeat.FewbeatError, match="damaged"):
        fewbeat.Run.load(tmp_path / "run")


def test_embed_writes_what_the_transformer_gives(ecgs, cli, tmp_path):
    assert cli("embed", ecgs, "-o", tmp_path / "x.npz")[0] == 0
    with np.load(tmp_path / "x.npz") as arrays:
        assert arrays["record"][3] == "af03"
        assert np.allclose(
            arrays["embedding"][3], fewbeat.Encoder().transform(ecgs / "af03.edf")[0], atol=1e-4
        )


def test_the_demo_says_it_is_simulated_and_imports_nothing_heavy(tmp_path):
    code = (
        "import sys, fewbeat.cli\n"
        "try: fewbeat.cli.main(['demo'])\n"
        "finally: print('loaded:', {'torch', 'sklearn', 'pandas', 'wfdb'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert "simulated" in printed
    assert "loaded: set()" in printed
    run = fewbeat.Run.load(tmp_path / "fewbeat-demo")
    assert run.read(0).duration_s == 10
    assert fewbeat.evaluate(run, tmp_path / "fewbeat-demo" / "truth.csv")["balanced_accuracy"] > 0.75


def test_five_examples_of_eight_real_rhythms(real_data):
    truth = pd.read_csv(real_data / "chapman-partial" / "labels.csv")[["record", "label"]]
    draws = [truth.groupby("label").sample(5, random_state=seed) for seed in range(3)]
    runs = [fewbeat.teach(real_data / "chapman-partial" / "records", few, closed=True) for few in draws]
    assert np.mean([fewbeat.evaluate(run, truth)["balanced_accuracy"] for run in runs]) >= 0.7


def test_new_files_are_cut_to_the_leads_that_taught(ecgs, five_each, tmp_path):
    taught = fewbeat.teach(ecgs, five_each, tmp_path / "run", use_leads="II").table()
    assert np.allclose(fewbeat.predict(tmp_path / "run", ecgs)["score_af"], taught["score_af"], atol=1e-3)


def test_a_very_large_run_keeps_half_precision_and_the_same_labels(ecgs, five_each, tmp_path, monkeypatch):
    full = fewbeat.teach(ecgs, five_each)
    monkeypatch.setattr("fewbeat.pipeline.featurize.windows._MOST_IN_FULL", 0)
    fewbeat.teach(ecgs, five_each, tmp_path / "run")
    halved = fewbeat.Run.load(tmp_path / "run")
    assert halved.dataset.units.embeddings.nbytes == full.dataset.units.embeddings.nbytes // 2
    assert halved.table()["label"].equals(full.table()["label"])
    np.testing.assert_allclose(halved.table()["confidence"], full.table()["confidence"], atol=0.01)
