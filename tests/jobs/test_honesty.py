"""Cases in which a model could be sure and wrong."""

from pathlib import Path

import numpy as np
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.lead_sets import lead_set, overlap
from fewbeat.encoder.saved import BACKGROUND_FILE, SavedEncoder
from fewbeat.jobs.summary import describe_run


def made(name, count, rhythm="sinus", shape="normal", seed=0, **more):
    return {
        f"{name}{n}": simulate(rhythm, shape, fs=100, seed=seed + n, **more).recording for n in range(count)
    }


def cut(ecg, leads, names=None):
    return fewbeat.Recording(ecg.signal[[ecg.leads.index(name) for name in leads]], ecg.fs, names or leads)


@pytest.mark.parametrize("has_background", [True, False])
def test_a_folder_of_examples_alone_still_calls_ordinary_ecgs_none(tmp_path, has_background):
    SavedEncoder.open("base").save(tmp_path / "encoder")
    if not has_background:
        (tmp_path / "encoder" / BACKGROUND_FILE).unlink()
    few = made("af", 5, "atrial-fibrillation") | made("sb", 5, "sinus-bradycardia", seed=10)
    run = fewbeat.teach(few, {name: name[:2] for name in few}, encoder=tmp_path / "encoder")
    new = made("plain", 12, seed=20) | made("af", 8, "atrial-fibrillation", seed=40)
    labels = fewbeat.predict(run, new).set_index("record")["label"]
    assert (labels.filter(like="plain") == "none").sum() >= 10
    assert (labels.filter(like="af") == "af").sum() >= 6
    assert "ordinary ECGs" in describe_run(run, tmp_path)


def test_records_with_too_few_leads_are_skipped_with_the_reason(saved_run):
    ecg = simulate("sinus", "lbbb", fs=100).recording
    few = {"one": cut(ecg, ["II"]), "unnamed": cut(ecg, ecg.leads, [f"ECG{n}" for n in range(12)])}
    enough = {"all": ecg, "most": cut(ecg, ecg.leads[:-1])}
    assert list(fewbeat.predict(saved_run, few | enough)["record"]) == ["all", "most"]
    with pytest.raises(fewbeat.FewbeatError, match=r"usable leads \(II\) are too unlike"):
        fewbeat.predict(saved_run, {"one": few["one"]})


def test_records_with_more_leads_than_the_examples_are_judged_on_theirs():
    whole = made("af", 3, "atrial-fibrillation") | made("plain", 3, seed=9, duration_s=30)
    single = {f"{name}-II": cut(ecg, ["II"]) for name, ecg in whole.items()}
    chest = {"chest": cut(whole["plain0"], ["V3"])}
    run = fewbeat.teach(whole | single | chest, {f"af{n}-II": "af" for n in range(3)})
    assert [item.record for item in run.dataset.skipped] == ["chest"]
    for table in (run.table(), fewbeat.predict(run, whole | single)):
        scores = table.set_index("record")["score_af"]
        np.testing.assert_allclose(scores[list(whole)], scores[list(single)], atol=1e-2)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [("II,V1", "II,V5", 0.5), ("I,II,V1,V2", "aVR,aVL,V1,V2", 1), ("III,aVF", "I", 0.5), ("I", "II", 0)],
)
def test_any_two_limb_leads_stand_for_all_six(one, other, shared):
    assert overlap(lead_set(one.split(",")), lead_set(other.split(","))) == shared


def test_teach_says_when_it_does_no_better_than_guessing(ecgs, truth, saved_run):
    learned = describe_run(fewbeat.Run.load(saved_run), Path("run"))
    assert "no better than guessing" not in learned
    assert "90% range" in learned
    of_every_kind, of_one_kind = list(truth)[::4], [f"plain{n:02}" for n in range(20)]
    for records, classes in ((of_every_kind, "ab"), (of_every_kind, "a"), (of_one_kind, "ab")):
        labels = {record: classes[n % len(classes)] for n, record in enumerate(records)}
        assert "no better than guessing" in describe_run(fewbeat.teach(ecgs, labels), Path("run"))


def test_a_gap_is_not_taken_for_a_pause():
    examples = {
        name: ecg
        for seed, rhythm in enumerate(("sinus", "sinus-pauses", "atrial-fibrillation"))
        for name, ecg in made(rhythm, 5, rhythm, seed=10 * seed, leads=["II"]).items()
    }
    whole, gapped = made("whole", 8, seed=50, leads=["II"]), {}
    for n, ecg in enumerate(whole.values()):
        signal = ecg.signal.copy()
        signal[:, 200 + 60 * n : 300 + 60 * n] = np.nan
        gapped[f"gap{n}"] = fewbeat.Recording(signal, ecg.fs, ecg.leads)
    run = fewbeat.teach(examples | whole | gapped, {name: name[:-1] for name in examples})
    labels = run.table().set_index("record")["label"][list(gapped)]
    assert set(labels) <= {"sinus", "none"}
    assert (labels == "sinus").sum() >= 6
