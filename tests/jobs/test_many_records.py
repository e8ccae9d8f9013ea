"""The jobs on records in one file, and in memory."""

import gc
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate

LABELS = {0: "fast", 2: "fast", 1: "none", 3: "none"}


@pytest.fixture(scope="module")
def recordings():
    rhythms = ["sinus-tachycardia", "sinus"] * 4
    return [simulate(rhythm, fs=100, seed=seed).recording for seed, rhythm in enumerate(rhythms)]


def test_a_file_an_array_and_a_mapping_give_one_result(recordings, tmp_path):
    stack, reading = np.array([each.signal for each in recordings]), {"fs": 100, "leads": recordings[0].leads}
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update(tracings=stack.transpose(0, 2, 1), exam_id=np.arange(8))
    run = fewbeat.teach(dict(enumerate(recordings)), LABELS)
    gc.collect()
    np.testing.assert_array_equal(run.read(5).signal, stack[5])
    for records in (stack, recordings, tmp_path / "x.h5"):
        pd.testing.assert_frame_equal(fewbeat.teach(records, LABELS, **reading).table(), run.table())
        found = fewbeat.predict(run, records, **reading)
        unlabelled = run.table().query("taught_as == ''")
        pd.testing.assert_frame_equal(found.loc[unlabelled.index], unlabelled[found.columns])


def test_a_run_from_memory_keeps_its_signals_wherever_it_goes(recordings, tmp_path, cli):
    records = {f"ward 3/../{row}.x": each for row, each in enumerate(recordings)}
    labels = {name: LABELS[row] for row, name in enumerate(records) if row in LABELS}
    fewbeat.teach(records, labels, tmp_path / "run", use_leads="I,II")
    run = fewbeat.Run.load(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert [info.record for info in run.dataset.records] == list(records)
    np.testing.assert_array_equal(run.read(7).signal, recordings[7].signal[:2])
    assert (
        fewbeat.evaluate(tmp_path / "moved", dict(zip(records, ["fast", "none"] * 4, strict=True))).scored
        == 4
    )


def test_the_encoder_gives_a_row_for_each_record(recordings):
    stack, encoder = np.array([each.signal for each in recordings]), fewbeat.Encoder(fs=100)
    rows = encoder.transform(stack)
    assert len(rows) == len(encoder.transform(stack[:, 1])) == 8
    np.testing.assert_allclose(encoder.transform(stack[0]), rows[:1], atol=1e-4)


def test_errors_name_the_keyword_in_python_and_the_flag_in_a_command(recordings, tmp_path, cli):
    with pytest.raises(fewbeat.FewbeatError, match="fs=500") as error:
        fewbeat.teach(np.array([each.signal for each in recordings]), LABELS)
    assert "--" not in str(error.value)
    np.save(tmp_path / "x.npy", recordings[0].signal)
    assert "--fs 500" in cli("inspect", tmp_path)[1]
    with pytest.raises(fewbeat.FewbeatError, match="not int"):
        fewbeat.teach(3, LABELS)
