import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.pipeline.segments import episode_cost, find_stretches, record_log_odds


@given(st.lists(st.floats(-3, 3), min_size=2, max_size=9))
def test_the_stretches_are_the_best_of_all(values):
    log_odds, cost = np.array(values), episode_cost(len(values))

    def worth(inside):
        return log_odds @ inside - cost * (np.diff(inside, prepend=0) == 1).sum()

    stretches = find_stretches(log_odds)
    best = max(worth(np.array(inside)) for inside in itertools.product((0, 1), repeat=len(values)))
    assert sum(log_odds[start:stop].sum() - cost for start, stop in stretches) == pytest.approx(
        best, abs=1e-9
    )
    assert bool(stretches) == (record_log_odds(log_odds) > 0)


def test_one_false_window_in_a_hundred_invents_no_episode_in_a_day():
    log_odds = np.where(np.random.default_rng(0).random(8640) < 0.01, 20.0, -5.0)
    assert find_stretches(log_odds) == []
    log_odds[5000:5012] = 5
    log_odds[5006] = np.nan
    assert find_stretches(log_odds) == [(5000, 5012)]


@pytest.fixture(scope="module")
def holter(tmp_path_factory):
    """Twenty minutes, fibrillating from 600 to 780 s, and five without."""
    folder = tmp_path_factory.mktemp("holter")
    plans = {
        "mixed": [("sinus", 600), ("atrial-fibrillation", 180), ("sinus", 420)],
        "calm": [("sinus", 300)],
    }
    for seed, (name, plan) in enumerate(plans.items()):
        parts = [
            simulate(rhythm, duration_s=length, fs=125, leads=["II"], seed=seed) for rhythm, length in plan
        ]
        np.save(folder / f"{name}.npy", np.concatenate([part.recording.signal[0] for part in parts]))
    return folder


def test_stretches_teach_and_episodes_come_back(holter, table, cli, tmp_path):
    labels = table(
        [("mixed", "af", start, start + 12) for start in (603, 640, 701)], "record,label,start_s,end_s"
    )
    flags = "--fs", 125, "--unit", "mV"
    assert cli("teach", holter, "--labels", labels, "-o", tmp_path / "run", *flags)[0] == 0
    segments = pd.read_csv(tmp_path / "run" / "segments.csv")
    assert list(segments["record"]) == ["mixed"]
    assert segments.loc[0, ["start_s", "end_s"]].tolist() == pytest.approx([600, 780], abs=20)
    assert list(pd.read_csv(tmp_path / "run" / "predictions.csv")["label"]) == ["none", "af"]
    assert cli("predict", tmp_path / "run", holter, "-o", tmp_path / "new.csv", *flags)[0] == 0
    unlabelled, unaffected = pd.read_csv(tmp_path / "new-segments.csv"), segments.columns[:4]
    pd.testing.assert_frame_equal(unlabelled[unaffected], segments[unaffected])
    assert (segments.loc[0, "labelled_s"], unlabelled.loc[0, "labelled_s"]) == (36, 0)


def test_a_rhythm_of_one_patient_is_not_confidently_absent_in_another(holter, table, cli, tmp_path):
    labels = table([("mixed", "af", 603, 700)], "record,label,start_s,end_s")
    _, said = cli("teach", holter, "--labels", labels, "-o", tmp_path / "run", "--fs", 125, "--unit", "mV")
    assert "a count of 0 does not rule it out" in said
    assert "90% range" not in said
    assert "too few unlabelled" not in said
    calm = pd.read_csv(tmp_path / "run" / "predictions.csv").iloc[0]
    assert (calm["label"], calm["count_af"], calm["confidence"]) == ("none", 0, 0.5)


def flutter_in_every_fifth_window(first_seed):
    rhythms = ["atrial-flutter" if window % 5 == 2 else "sinus" for window in range(90)]
    windows = [
        simulate(rhythm, fs=125, leads=["II"], seed=first_seed + place % 7).recording.signal
        for place, rhythm in enumerate(rhythms)
    ]
    return fewbeat.Recording(np.hstack(windows), 125, ["II"])


def test_brief_episodes_are_found_where_the_labels_show_them_to_be_frequent(tmp_path):
    labels = [
        ("taught", "flutter" if window % 5 == 2 else "none", None, 10 * window, 10 * window + 10)
        for window in range(90)
    ]
    fewbeat.teach({"taught": flutter_in_every_fifth_window(0)}, labels, tmp_path / "run")
    found = fewbeat.predict(tmp_path / "run", {"next day": flutter_in_every_fifth_window(1)})
    assert found["burden_flutter"].item() == pytest.approx(0.2, abs=0.04)


def test_a_stretch_past_the_end_is_refused(holter):
    with pytest.raises(fewbeat.FewbeatError, match="lasts 300 s"):
        fewbeat.teach(holter, [("calm", "af", None, 290_000, 300_000)], fs=125, unit="mV")
