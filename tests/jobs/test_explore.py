import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.core.metrics import auroc
from fewbeat.datasets import ptbxl
from fewbeat.datasets.simulator import simulate
from fewbeat.heads.statements import STATEMENTS
from fewbeat.run.exploration import read_findings

STATEMENT_COLUMNS = [f"p_{code}" for code in STATEMENTS]


@pytest.fixture(scope="module")
def ecgs(tmp_path_factory, write_ecg):
    folder = tmp_path_factory.mktemp("explored") / "ecgs"
    for number in range(10):
        write_ecg(folder / f"af{number}.edf", "atrial-fibrillation", seed=number)
        write_ecg(folder / f"sinus{number}.edf", seed=20 + number)
    write_ecg(folder / "watch.edf", "atrial-fibrillation", leads=["I"], duration_s=30, seed=50)
    (folder / "flat.csv").write_text("time,II\n" + "".join(f"{tick / 250},0\n" for tick in range(2500)))
    (folder / "broken.edf").write_text("not an ECG")
    return folder


def test_explore_writes_findings_a_report_and_a_run_that_can_be_taught(ecgs, tmp_path, cli):
    status, printed = cli("explore", ecgs, "-o", tmp_path / "run", "--unit", "mV")
    table = pd.read_csv(tmp_path / "run" / "findings.csv", index_col="record")
    assert status == 0 and f"{(table['p_AFIB'] >= 0.5).sum()}  Atrial fibrillation" in printed
    measured = fewbeat.measure(ecgs, unit="mV").set_index("record")
    assert list(table) == [*STATEMENT_COLUMNS, *measured, "group", "oddness"]
    pd.testing.assert_frame_equal(table[list(measured)], measured, check_dtype=False)
    assert table["p_AFIB"].filter(like="sinus").max() < table["p_AFIB"].filter(regex="^af|watch").min()
    assert table.loc["flat", STATEMENT_COLUMNS].isna().all() and np.isnan(table.loc["watch", "p_LVH"])

    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    for phrase in (
        "Atrial fibrillation",
        "Heart rate, bpm",
        "Group 2",
        "The oddest",
        "broken",
        "25 mm/s, 10 mm/mV",
    ):
        assert phrase in page
    assert "<script" not in page and str(ecgs) not in page

    assert read_findings(tmp_path / "run")["p_AFIB"] == pytest.approx(
        table["p_AFIB"].to_numpy(), abs=1e-4, nan_ok=True
    )
    status, printed = cli("predict", tmp_path / "run", ecgs, "-o", tmp_path / "new.csv")
    assert status == 1 and "fewbeat review" in printed
    with fewbeat.Review(tmp_path / "run") as review:
        for number in range(3):
            review.answer(f"af{number}", "af")
    assert fewbeat.Run.load(tmp_path / "run").model.classes == ["af"]


def test_the_statements_depend_on_neither_the_encoder_nor_the_other_records(ecgs):
    files = sorted(ecgs.glob("af*"))
    alone, other = fewbeat.explore(files[0]), fewbeat.explore(files, encoder="ssl")
    assert other.probabilities[0] == pytest.approx(alone.probabilities[0], abs=1e-4, nan_ok=True)
    assert other.run.model.encoder.digest != alone.run.model.encoder.digest


def test_a_long_recording_shows_an_episode_that_fills_a_tenth_of_it(tmp_path):
    parts = [
        simulate(rhythm, duration_s=seconds, fs=125, leads=["II"], seed=seed).recording.signal
        for seed, (rhythm, seconds) in enumerate(
            [("sinus", 400), ("atrial-fibrillation", 80), ("sinus", 320)]
        )
    ]
    recordings = {"af": np.hstack(parts), "sinus": parts[0]}
    found = fewbeat.explore(
        {name: fewbeat.Recording(signal, 125, ["II"]) for name, signal in recordings.items()},
        tmp_path / "run",
    )
    assert (found.table()["p_AFIB"] > 0.5).tolist() == [True, False]
    episodes = pd.read_csv(tmp_path / "run" / "segments.csv").query("label == 'AFIB'")
    assert episodes[["start_s", "end_s"]].to_numpy().tolist() == [pytest.approx([400, 480], abs=10)]
    assert "Burden" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_folder_with_no_usable_signal_still_gets_a_report(tmp_path):
    found = fewbeat.explore({"flat": fewbeat.Recording(np.zeros(2500), 250)}, tmp_path / "run")
    assert not found.likely and "1 unusable" in (tmp_path / "run" / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("leads", "floor"), [(None, 0.95), ("II", 0.93)])
def test_common_statements_are_read_from_held_out_ecgs(leads, floor):
    test = ptbxl.records().query("strat_fold == 10 and ecg_id < 1000")
    table = fewbeat.explore(ptbxl.paths(test), use_leads=leads).table().sort_values("record")
    codes = ["AFIB", "STACH", "PVC"] + ([] if leads else ["NORM", "ASMI", "LAFB", "LVH"])
    truth = np.array([[code in stated for code in codes] for stated in test["statements"]])
    found = table[[f"p_{code}" for code in codes]].fillna(0).to_numpy()
    assert auroc(found, truth).mean() > floor and found.sum() == pytest.approx(truth.sum(), rel=0.3)
