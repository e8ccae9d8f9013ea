"""`fewbeat bench` on a user's labelled folder."""

import shutil

import numpy as np
import pandas as pd
import pytest

from fewbeat.bench.episodes import draw_episodes
from fewbeat.bench.few_shot import folder as module
from fewbeat.bench.stcp_net import experiments
from fewbeat.datasets.simulator import simulate

FLAGS = ("--fs", 100, "--unit", "mV", "--leads", "V5")
BPM = {"slow": 45, "usual": 70, "fast": 110, "racing": 160}


@pytest.fixture
def ecgs(tmp_path):
    """A subfolder for each class, with records of several lengths."""
    for name, bpm in BPM.items():
        (tmp_path / "ecgs" / name).mkdir(parents=True)
        for number in range(7):
            made = simulate(bpm=bpm, duration_s=7 + number, fs=100, leads=["V5"], seed=bpm + number)
            np.save(tmp_path / "ecgs" / name / f"r{number}.npy", made.recording.signal[0])
    return tmp_path / "ecgs"


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """The labels and patients of each set of episodes."""
    calls = []

    def draw_few(labels, patients, setting):
        calls.append((list(labels), list(patients)))
        return draw_episodes(labels, patients, setting, count=30)

    for user in (module, experiments):
        monkeypatch.setattr(user, "draw_episodes", draw_few)
    return calls


def bench(cli, ecgs, *flags):
    output = ecgs.parent / "scores.csv"
    status, printed = cli("bench", ecgs, "-o", output, *FLAGS, *flags)
    assert status == 0, printed
    return pd.read_csv(output).set_index(["method", "setting", "metric"])["value"], printed


def write_labels(ecgs, rows):
    (path := ecgs.parent / "labels.csv").write_text("\n".join(["record,label,patient,start_s,end_s", *rows]))
    return path


def test_subfolders_are_classes_and_methods_are_paired(cli, ecgs):
    scores, _ = bench(cli, ecgs, "--method", "base", "--method", "rr")
    assert set(scores["rr"].index.get_level_values(0)) == {
        f"{n}-way {k}-shot" for n in (2, 4) for k in (1, 5)
    }
    base, rr = (scores[method, "4-way 5-shot", "accuracy"] for method in ("base", "rr"))
    assert min(base, rr) > 0.8
    assert scores["rr", "4-way 5-shot", "minus_base"] == pytest.approx(rr - base, abs=1e-6)


def test_what_cannot_be_tested_is_left_out_and_named(cli, ecgs, drawn):
    (ecgs / "slow/broken.npy").write_bytes(b"not an array")
    shutil.copy(ecgs / "slow/r0.npy", ecgs / "slow/zcopy.npy")
    rows = [f"{name}/r{number},{name},,," for name in ("slow", "fast") for number in range(7)]
    rows += [f"usual/r{number},usual,one patient,," for number in range(7)]
    rows += ["slow/broken,slow,,,", "slow/zcopy,slow,,,", "racing/r0,none,,,", "racing/r6,fast,,2,12"]
    scores, printed = bench(cli, ecgs, "--labels", write_labels(ecgs, rows), "--method", "rr")
    for part in ("Skipped slow/broken", "such as slow/zcopy", "labelled none", "7 patients: usual"):
        assert part in printed
    assert set(scores["rr"].index.get_level_values(0)) == {"2-way 1-shot", "2-way 5-shot"}
    assert sorted(drawn[0][0]) == 8 * ["fast"] + 7 * ["slow"]


def test_a_method_trains_on_neither_the_classes_nor_the_patients_of_the_test(cli, ecgs, drawn, monkeypatch):
    trained_on = []
    monkeypatch.setattr(experiments, "metatrain", lambda _, examples, *rest: trained_on.append(examples))
    rows = [f"{name}/r{number},{name},{name}{number},," for name in BPM for number in range(7)]
    rows[0] = "slow/r0,slow,fast0,,"
    flags = ("--train-class", "slow", "--train-class", "Racing", "--runs", 1, "--shots", 2)
    scores, printed = bench(cli, ecgs, "--labels", write_labels(ecgs, rows), "--method", "protonet", *flags)
    [examples] = trained_on
    assert sorted(examples.labels) == 7 * ["racing"] + 6 * ["slow"]
    assert "1 examples out of training" in printed
    assert set(drawn[-1][0]) == {"usual", "fast"}
    assert scores["protonet", "2-way 2-shot", "accuracy"] > 0.5


def test_embeddings_from_a_file_are_matched_by_whole_id(cli, ecgs):
    records = [f"{name}/r{number}" for name in BPM for number in range(7)]
    np.savez(path := ecgs.parent / "mine.npz", record=records, embedding=np.eye(4).repeat(7, axis=0))
    assert bench(cli, ecgs, "--method", path)[0][str(path), "4-way 1-shot", "accuracy"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--method", "protonet"), "--train-class"),
        (("--train-class", "quick"), "Choose from: fast, racing"),
        (("--shots", 6), "fast has 7"),
        (("--ways", 5), "need 5 classes"),
    ],
)
def test_an_impossible_comparison_is_refused_with_the_reason(cli, ecgs, flags, message):
    status, printed = cli("bench", ecgs, *FLAGS, *flags)
    assert status == 1
    assert message in " ".join(printed.split())


def test_the_scores_never_replace_the_labels(cli, ecgs):
    labels = write_labels(ecgs, ["slow/r0,slow,,,"])
    assert cli("bench", ecgs, "--labels", labels, "-o", labels, *FLAGS)[0] == 1
    assert "slow/r0" in labels.read_text()


def test_a_public_benchmark_refuses_the_flags_that_it_would_ignore(cli):
    assert "for your own folder" in " ".join(cli("bench", "ecg200", "--shots", 3)[1].split())
