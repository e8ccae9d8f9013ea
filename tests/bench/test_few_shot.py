"""The benchmarks end to end, on small simulated sets laid out as the real ones are."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from fewbeat.bench import Request, glue, protocols, run_benchmark
from fewbeat.bench.episodes import draw_episodes
from fewbeat.bench.few_shot import benchmarks, embeddings
from fewbeat.bench.few_shot.methods import ready_and_trained
from fewbeat.bench.stcp_net import experiments, studies, supervised, tasks
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets import chapman
from fewbeat.datasets.simulator import simulate
from fewbeat.io import read
from fewbeat.training.stcp_net.metatrain import PAPER_SCHEDULE
from fewbeat.training.stcp_net.variation import Variation

BPM = dict(zip(chapman.RARE_CLASSES + chapman.COMMON_CLASSES, range(50, 160, 10), strict=True))
PARTIAL_BPM = dict(
    zip(chapman.PARTIAL_TEST_CLASSES + chapman.PARTIAL_TRAIN_CLASSES, range(50, 170, 15), strict=True)
)


def write_record(folder, name, bpm, seed):
    ecg = simulate(bpm=bpm, duration_s=6, fs=100, leads=INDEPENDENT_LEADS, seed=seed).recording
    lines = [f"{name}.dat 16 1000/mV 16 0 0 0 0 {lead}" for lead in ecg.leads]
    (folder / f"{name}.hea").write_text("\n".join([f"{name} 8 100 600", *lines]))
    (1000 * ecg.signal.T).astype("<i2").tofile(folder / f"{name}.dat")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for folder in ("chapman-partial/records", "chapman", "ucr/ECG200"):
        (root / folder).mkdir(parents=True)
    labels = {f"{name}{i}": name for name in PARTIAL_BPM for i in range(7)}
    for seed, (record, name) in enumerate(labels.items()):
        write_record(root / "chapman-partial/records", record, PARTIAL_BPM[name], seed)
    pd.Series(labels, name="label").rename_axis("record").to_csv(root / "chapman-partial/labels.csv")
    rhythms = np.repeat(list(BPM), 7)
    for row, name in enumerate(rhythms, 1):
        write_record(root / "chapman", f"JS{row:05}", BPM[name], row)
    pd.DataFrame({"FileName": "MUSE", "Rhythm": rhythms}).to_excel(root / "chapman/Diagnostics.xlsx")
    rng, classes = np.random.default_rng(0), np.repeat([-1, 1], 12)
    for split in ("TRAIN", "TEST"):
        beats = classes[:, None] * np.hanning(32) + 0.1 * rng.normal(size=(24, 32))
        np.savetxt(root / f"ucr/ECG200/ECG200_{split}.tsv", np.c_[classes, beats], delimiter="\t")
    return root


@pytest.fixture(autouse=True)
def _small(root, monkeypatch):
    monkeypatch.setenv("FEWBEAT_DATA", str(root))
    for module in (embeddings, experiments, studies):
        monkeypatch.setattr(module, "draw_episodes", partial(draw_episodes, count=40))
    monkeypatch.setattr(supervised, "_RESAMPLES", 5)
    monkeypatch.setattr(studies, "_TIMED_STEPS", 1)
    # Compiling MiniRocket takes longer than all these tests. Spectra stand in for it.
    monkeypatch.setattr(glue, "minirocket", lambda strips, fit_on=0: np.abs(np.fft.rfft(strips[:, -1])))


def figures(name, *methods, **request):
    rows = run_benchmark(name, Request(tuple(map(str, methods)), **request))
    return {(row.method, row.setting, row.metric): row.value for row in rows}


def test_rr_features_tell_rates_apart_and_the_table_has_every_setting(cli, tmp_path):
    assert (
        cli("bench", "chapman-partial", "--method", "rr", "--method", "glue", "-o", tmp_path / "a.csv")[0]
        == 0
    )
    table = pd.read_csv(tmp_path / "a.csv").query("metric == 'accuracy'")
    assert list(table["setting"]) == 2 * ["4-way 1-shot", "4-way 5-shot", "2-way 1-shot", "2-way 5-shot"]
    assert table["value"].iloc[1] > 0.7
    assert ((table["low"] <= table["value"]) & (table["value"] <= table["high"])).all()


def test_the_glue_process_labels_a_folder(root, tmp_path):
    (tmp_path / "few.csv").write_text("record,label\nAT0,slow\nAT1,slow\nST0,fast\nST1,fast\n")
    glue.label_folder(root / "chapman-partial/records", tmp_path / "few.csv", tmp_path / "out.csv")
    given = pd.read_csv(tmp_path / "out.csv", index_col="record")
    assert list(given.columns) == ["score_fast", "score_slow", "label"]
    assert given["label"][["AT5", "ST5"]].tolist() == ["slow", "fast"]


def test_embeddings_are_matched_by_name_and_missing_ones_are_refused(root, tmp_path):
    table = pd.read_csv(root / "chapman-partial/labels.csv").sample(frac=1, random_state=0)
    names, perfect = (
        ("records/" + table["record"]).to_numpy(str),
        pd.get_dummies(table["label"]).to_numpy("f4"),
    )
    np.savez(path := tmp_path / "own.npz", record=names, embedding=perfect)
    assert figures("chapman-partial", path)[str(path), "4-way 5-shot", "accuracy"] == 1
    np.savez(path, record=names[:20], embedding=perfect[:20])
    with pytest.raises(FewbeatError, match="lacks"):
        figures("chapman-partial", path)


def test_repeated_runs_give_an_anova_a_map_and_the_study_of_bdcross(tmp_path):
    found = figures(
        "ecg200", "stcp-net", "matchingnet", "raw", "minirocket", runs=2, steps=2, figures=tmp_path
    )
    assert found["raw", "2-way 5-shot", "accuracy"] == 1
    runs = [found["stcp-net", "2-way 5-shot", f"run_{run}"] for run in (1, 2)]
    assert found["stcp-net", "2-way 5-shot", "accuracy"] == pytest.approx(np.mean(runs))
    assert ("all", "2-way 5-shot", "anova_p") in found
    lone = "2-way 5-shot, queries 1:0"
    assert found["stcp-net", lone, "with_bdcross"] < 0.75 < found["stcp-net", lone, "without_bdcross"]
    assert (tmp_path / "tsne-ecg200-stcp-net.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", list(experiments.METHODS)[1:])
def test_every_baseline_and_ablation_trains_and_beats_chance(method):
    assert figures("ecg200", method, runs=1, steps=1)[method, "2-way 5-shot", "accuracy"] > 0.7


def test_the_supervised_comparison_and_the_timing_report_their_figures():
    found = figures("ecg200", "st-cfe", "step-speed", steps=25)
    assert found["st-cfe", "supervised 9:1", "f1"] == 1
    assert ("stcp-net", "training step", "speed_up") in found


def test_the_papers_split_runs_with_a_class_of_seven_records():
    found = figures("chapman", runs=1, steps=0)
    assert found["stcp-net", "4-way 5-shot", "accuracy"] > 0.25


def test_as_written_there_is_no_filter_no_variation_and_the_papers_schedule():
    protocol = protocols.chapman_full()
    task = tasks.strip_task(protocol, as_written=True)
    recorded = read(protocol.test["path"].iloc[0], use_leads="II").signal[0]
    np.testing.assert_allclose(task.test[0, ::5], recorded, atol=1e-3)  # 500 Hz, from 100
    for recipe in (task.recipe, tasks.ucr_task("ECG200", as_written=True).recipe):
        assert (recipe.schedule, recipe.variation) == (PAPER_SCHEDULE, Variation())
    assert ("protonet-as-written", "2-way 5-shot", "accuracy") in figures(
        "ecg200", "protonet", runs=1, steps=1, as_written=True
    )


@pytest.mark.parametrize(
    ("asked", "trained"),
    [
        (Request(("stcp-net", "base"), runs=3), []),
        (Request(("stcp-net", "base"), steps=5), ["stcp-net"]),
        (Request(("stcp-net",), as_written=True), ["stcp-net"]),
        (Request(("stcp-net", "protonet")), ["stcp-net", "protonet"]),
    ],
)
def test_stcp_net_is_the_shipped_encoder_unless_the_request_trains(asked, trained):
    assert ready_and_trained(asked, ["base"], ["base", "stcp-net"])[1] == trained


def test_a_misspelt_method_is_refused_before_any_other_runs(monkeypatch):
    monkeypatch.setattr(benchmarks, "evaluate_embeddings", None)
    with pytest.raises(FewbeatError, match=r"no method 'stcp'.*stcp-net.*glue"):
        figures("chapman-partial", "rr", "stcp")
