"""The benchmarks of frozen encoders, on small simulated sets in the publishers' layouts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from fewbeat import FewbeatError
from fewbeat.bench import Request, Result, run_benchmark
from fewbeat.bench.probes import nerula, pretrained, segmentation
from fewbeat.bench.probes.features import fold_estimate, standardised
from fewbeat.bench.probes.ptbxl_super import Task, _fit_and_choose
from fewbeat.datasets import hapt, ludb, ptbxl
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.windows import CHANNELS

RECORDS = 100


def write_record(path, signal, leads):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"{path.name}.dat 16 1000/mV 16 0 0 0 0 {name}\n" for name in leads]
    path.with_suffix(".hea").write_text(f"{path.name} {len(leads)} 100 {signal.shape[1]}\n{''.join(lines)}")
    (signal.T * 1000).astype("<i2").tofile(path.with_suffix(".dat"))


def write_ptbxl(folder):
    """The odd tens are fast, old, female and have three of the classes; the others have two."""
    fast = np.arange(RECORDS) // 10 % 2
    for number in range(RECORDS):
        ecg = simulate(bpm=120 if fast[number] else 50, fs=100, leads=["I", "II"], seed=number).recording
        write_record(folder / f"{number + 1:05}_lr", ecg.signal, ecg.leads)
    of_slow, of_fast = (*ptbxl.SUPERCLASSES[:2], "PVC"), (*ptbxl.SUPERCLASSES[2:], "PAC")
    codes = [str(dict.fromkeys(of_fast if is_fast else of_slow, 100)) for is_fast in fast]
    table = pd.DataFrame(
        {"ecg_id": range(1, RECORDS + 1), "scp_codes": codes, "sex": fast, "age": 30 + 270 * fast}
    )
    table = table.assign(patient_id=table.index % 50, strat_fold=table.index % 10 + 1)
    table.assign(filename_lr=table["ecg_id"].map("{:05}_lr".format)).to_csv(folder / "ptbxl_database.csv")
    pd.Series(ptbxl.SUPERCLASSES, ptbxl.SUPERCLASSES, name="diagnostic_class").to_csv(
        folder / "scp_statements.csv"
    )


def write_cinc(folder):
    labels = {f"A{1150 + number:05}": "NAO"[number % 3] for number in range(36)}
    for seed, (name, label) in enumerate(labels.items()):
        ecg = simulate(bpm={"N": 70, "A": 140, "O": 40}[label], duration_s=18, fs=100, leads=["I"], seed=seed)
        write_record(
            folder / ("sample2017/validation" if seed < 9 else "training2017") / name,
            ecg.recording.signal,
            ["ECG"],
        )
    pd.Series(labels).to_csv(folder / "REFERENCE-v3.csv", header=False)


def write_hapt(folder):
    folder.mkdir(parents=True)
    activity = np.repeat([1, 7, 4], 320)
    for subject in (1, 2):
        for sensor in ("acc", "gyro"):
            values = np.random.default_rng(subject).normal(activity[:, None], 0.1, (len(activity), 3))
            np.savetxt(folder / f"{sensor}_exp{subject:02}_user{subject:02}.txt", values)
    rows = [
        (subject, subject, *segment)
        for subject in (1, 2)
        for segment in [(1, 1, 320), (7, 321, 640), (4, 641, 959)]
    ]
    np.savetxt(folder / "labels.txt", rows, fmt="%d")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    root = tmp_path_factory.mktemp("public")
    write_ptbxl(root / "ptbxl")
    write_cinc(root / "cinc2017")
    write_hapt(root / "hapt" / "RawData")
    return root


@pytest.fixture
def small_sets(written, monkeypatch):
    monkeypatch.setenv("FEWBEAT_DATA", str(written))


def figures(name, *methods, **settings):
    return {
        (r.method, r.setting, r.metric): r.value for r in run_benchmark(name, Request(methods, **settings))
    }


def test_ptbxl_super_scores_a_method_and_a_file(small_sets, tmp_path):
    file = str(tmp_path / "noise.npz")
    np.savez(
        file, record=np.arange(1, RECORDS + 1), embedding=np.random.default_rng(0).normal(size=(RECORDS, 4))
    )
    found = figures("ptbxl-super", "simclr", file, steps=1, runs=1)
    assert found["simclr", "100% of labels", "auroc"] > 0.9 > found[file, "100% of labels", "auroc"]
    assert found["simclr", "10 folds", "auroc"] > 0.9
    assert found["simclr", "paper's probe, 10 folds", "auroc"] > 0.8


def test_the_first_method_is_tested_against_the_others_seed_by_seed():
    scores = {"beat-ssl": [0.5, 0.7, 0.9], "untrained": [0.49, 0.68, 0.87]}

    def runs(name):
        return [[Result(name, "folds", "f1", score)] for score in scores[name]]

    found = {(r.method, r.metric): r for r in pretrained.compare(list(scores), runs, list)}
    gain = found["beat-ssl minus untrained", "f1"]
    assert (gain.value, gain.high) == pytest.approx((0.02, 0.02 + 4.303 * 0.01 / 3**0.5), abs=1e-4)
    assert found["beat-ssl minus untrained", "p of f1"].value == pytest.approx(0.0742, abs=1e-4)


def test_a_collapsed_run_is_no_result(small_sets, monkeypatch):
    history = [{"loss": 0.0, "rank": 1.3, "spread": 0.5}]
    monkeypatch.setattr(pretrained, "fit", lambda *_: (None, history))
    with pytest.raises(FewbeatError, match=r"byol collapsed with seed 0 \(rank 1.3\)"):
        figures("ptbxl-super", "byol")


def test_each_run_has_its_own_seed_and_none_is_trained_twice(small_sets, monkeypatch):
    request = Request(("clocs",), runs=2, steps=2)
    rank, *_ = first = list(run_benchmark("ptbxl-super", request))
    assert (rank.metric, rank.steps, rank.runs) == ("rank", 2, 2) and rank.low < rank.value < rank.high
    monkeypatch.setattr("fewbeat.training.loop._take_step", lambda *_: pytest.fail("trained again"))
    assert list(run_benchmark("ptbxl-super", request))[:-1] == first[:-1]  # but for the running time


def test_no_choice_depends_on_the_test_fold():
    rng = np.random.default_rng(0)
    features, fold = rng.normal(size=(200, 3)).astype(np.float32), np.arange(200) % 10 + 1
    task = Task(features, features[:, :2] + rng.normal(size=(200, 2)) > 0, fold, np.arange(200))
    flipped, training = replace(task, targets=task.targets ^ (fold == 10)[:, None]), np.flatnonzero(fold <= 8)
    assert np.array_equal(_fit_and_choose(task, training)[0], _fit_and_choose(flipped, training)[0])


def test_a_misspelt_method_is_refused_before_any_training(small_sets, monkeypatch):
    monkeypatch.setattr(pretrained, "fit", lambda *_, **__: pytest.fail("trained"))
    with pytest.raises(FewbeatError, match="no method 'beatssl'"):
        figures("ptbxl-super", "byol", "beatssl")


@pytest.mark.filterwarnings("ignore:Using the fractional value")  # a forest on so few rows
def test_nerula_runs_four_probes_on_four_tasks(small_sets):
    found = figures("nerula", "untrained", runs=1)
    assert len({setting for _, setting, _ in found} - {"running time"}) == 4 * 4
    assert found["untrained", "activity, logistic", "accuracy"] == 1
    assert found["untrained", "sex, logistic", "auc"] > 0.9
    assert found["untrained", "age, ridge", "mae"] < 20


def test_nerulas_pretraining_sees_one_lead_and_no_scored_record(small_sets):
    sets = nerula._cinc2017(), nerula._ptbxl()
    cache, unlabelled, records = nerula.single_lead_cache(sets)
    assert (cache.signals.any(axis=2).sum(axis=1) == 1).all()
    assert {CHANNELS[row] for row in cache.signals.any(axis=2).argmax(axis=1)} == {"II", "unknown"}
    scored = np.concatenate([of_set[ecgs.split.is_test] for of_set, ecgs in zip(records, sets, strict=True)])
    assert len(scored) == 9 + 10
    assert not set(scored) & set(cache.record[unlabelled])


def test_hapt_windows_stay_inside_their_segments(small_sets):
    data = hapt.windows()
    assert data.signals.shape == (14, 6, 128)
    assert data.activity.tolist() == [1, 1, 1, 1, 4, 4, 4] * 2
    assert data.is_test.tolist() == [False] * 7 + [True] * 7
    assert np.abs(data.signals - data.activity[:, None, None]).max() < 1


def test_a_record_without_an_embedding_is_marked_and_test_rows_set_no_scale():
    features = np.array([[1, 7], [3, 7], [np.nan, np.nan], [5, 9]])
    expected = [[-1, 0, 0], [1, 0, 0], [0, 0, 5], [3, 0, 0]]
    assert standardised(features, np.array([True, True, True, False])).tolist() == expected


def test_the_interval_of_repeated_folds_follows_nadeau_and_bengio():
    scores = np.array([[1.0, 3.0] * 2, [3.0, 1.0] * 2])  # t(7) = 2.365, times sqrt(8/7 × (1/8 + 1/3))
    assert fold_estimate(scores) == pytest.approx((2, 2 - 1.711, 2 + 1.711), abs=0.001)


def beats_from(first_s):
    onsets = first_s + np.arange(10)[:, None] * 0.8
    spans = {wave: onsets + np.array([0, 0.2]) + 0.2 * place for place, wave in enumerate(segmentation.WAVES)}
    return ludb.Marks(spans, (first_s, first_s + 7.8))


def test_unmarked_samples_are_not_scored():
    marks = [beats_from(1.0)] * 2
    truth = np.stack([segmentation.sample_classes(of_record) for of_record in marks])
    said = np.where(truth == segmentation.UNMARKED, 2, truth)
    assert segmentation.f1_and_dice(said, marks) == pytest.approx((1, 1), abs=0.01)
    said[0, truth[0] == 1] = 0  # one record's P waves are missed
    assert segmentation.f1_and_dice(said, marks) == pytest.approx(
        ((2 / 3 + 2) / 3, (1 / 2 + 2) / 3), abs=0.01
    )


@pytest.mark.parametrize(("stride", "rate_hz"), [(8, 100), (40, 500)])
def test_the_decoder_recovers_waves_that_the_features_hold(stride, rate_hz, monkeypatch):
    monkeypatch.setattr(segmentation, "_DECODER_STEPS", 60)
    marks = [beats_from(1 + 0.07 * record) for record in range(10)]
    classes = torch.from_numpy(
        np.stack([segmentation.sample_classes(of_record) for of_record in marks]).clip(0)
    )
    one_hot = torch.nn.functional.one_hot(classes).float().transpose(1, 2)
    encoded = segmentation.Encoded(torch.nn.functional.avg_pool1d(one_hot, 40), stride, rate_hz)
    assert min(segmentation.score_fold(encoded, marks, np.arange(10) < 2, seed=0)) > 0.9
