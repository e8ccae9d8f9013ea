"""On a real Dask cluster of two worker processes, on this machine's loopback address."""

import os
import shutil
import signal
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import fewbeat
from fewbeat.encoder.files import FileEmbedder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder import cluster as cluster_module
from fewbeat.io.folder import map_batches, map_records
from fewbeat.io.folder.scan import scan
from fewbeat.pipeline.storage import save_model


@pytest.fixture(scope="module")
def workers_cache(tmp_path_factory):
    """Apart from this process's, so that neither is handed the other's results."""
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def cluster(workers_cache):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        env={"FEWBEAT_CACHE": str(workers_cache)},
    ) as running:
        yield running


@pytest.fixture(scope="module")
def ecgs(tmp_path_factory, write_ecg):
    folder = tmp_path_factory.mktemp("ecgs")
    for number in range(16):
        rhythm = "atrial-fibrillation" if number % 2 else "sinus"
        write_ecg(
            folder / f"{number:02}.edf", rhythm, leads=["II"], duration_s=10 if number else 80, seed=number
        )
    (folder / "broken.edf").write_text("0 not an ECG")
    return folder


@pytest.mark.parametrize("command", ["embed", "predict", "beats", "delineate"])
def test_a_cluster_gives_the_results_of_one_process(command, cluster, ecgs, cli, tmp_path, monkeypatch):
    run = [tmp_path / "run"] if command == "predict" else []
    if run:
        taught = fewbeat.teach(ecgs, {"01": "af", "03": "af", "02": "sinus", "04": "sinus"})
        save_model(taught.model, run[0])
    monkeypatch.chdir(ecgs.parent)  # the workers are elsewhere
    for name, flags in {"here": [], "there": ["--cluster", cluster.scheduler_address]}.items():
        status, printed = cli(command, *run, ecgs.name, "-o", tmp_path / f"{name}.parquet", *flags)
        assert status == 0 and "Skipped broken" in printed, printed
    tables = sorted(tmp_path.glob("here*.parquet"))
    assert len(tables) == 1 + len(run)  # predict adds the long record's segments
    for table in tables:
        here, there = pd.read_parquet(table), pd.read_parquet(str(table).replace("here", "there"))
        pd.testing.assert_frame_equal(here, there, atol=1e-4)
    assert pd.read_parquet(tmp_path / "there.parquet")["record"].nunique() == 16


@pytest.mark.parametrize("command", ["beats", "delineate"])
def test_what_a_worker_leaves_out_is_named_here(command, cluster, cli, tmp_path):
    [lead] = fewbeat.simulate("sinus", leads=["II"], fs=250).recording.signal
    pd.DataFrame({"II (mV)": lead, "SpO2": 97}).to_csv(tmp_path / "ecg.csv", index=False)
    options = ["--fs", 250, "-o", tmp_path / "out.csv", "--cluster", cluster.scheduler_address]
    _, printed = cli(command, tmp_path / "ecg.csv", *options)
    assert "ecg.csv: SpO2." in printed


def test_nothing_is_lost_when_a_worker_is_killed(cluster, ecgs, workers_cache, tmp_path):
    shutil.rmtree(workers_cache)
    embedder, files = FileEmbedder(SavedEncoder.open("base"), ReadOptions()), scan(ecgs).files

    def embed(batch):
        return list(embedder.compute(batch, dict.fromkeys(dict(batch))).values())

    def embed_or_die(batch):
        (tmp_path / str(os.getpid())).touch()
        if "08" in dict(batch) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return embed(batch)

    here = list(map_batches(embed, files, [], "", 4))
    there = list(map_batches(embed_or_die, files, skipped := [], "", 4, cluster.scheduler_address))
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("[0-9]*"))) >= 2
    assert [item.record for item in skipped] == ["broken"]
    for local, remote in zip(here, there, strict=True):
        assert local.about == remote.about
        np.testing.assert_allclose(local.arrays[1], remote.arrays[1], atol=1e-4)


def test_a_file_that_kills_every_worker_is_skipped_alone(cluster, ecgs, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)

    def work(record, path):
        return os.kill(os.getpid(), signal.SIGKILL) if record == "04" else path.name

    files = scan(ecgs).files
    done = dict(map_records(work, files, skipped := [], cluster=cluster.scheduler_address))
    assert [item.record for item in skipped] == ["04"] and "stopped every worker" in skipped[0].reason
    assert done == {record: path.name for record, path in files.items() if record != "04"}


def test_a_worker_with_other_code_or_without_the_files_stops_the_job(cluster, tmp_path, monkeypatch):
    def run():
        return list(map_records(max, {"a": tmp_path / "a.edf"}, [], cluster=cluster.scheduler_address))

    with monkeypatch.context() as patch, pytest.raises(fewbeat.FewbeatError, match=r"cannot see .*a.edf"):
        patch.setattr(Path, "is_file", lambda path: path.suffix == ".edf")
        run()
    monkeypatch.setattr(cluster_module, "code_digest", lambda *_: b"older")
    with pytest.raises(fewbeat.FewbeatError, match="another version of fewbeat"):
        run()


def test_an_address_where_no_scheduler_answers_is_named(ecgs, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_PATIENCE_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, printed = cli("embed", ecgs, "-o", tmp_path / "x.npz", "--cluster", address)
    assert status == 1 and f"No Dask scheduler answers at {address}" in printed
    assert not list(tmp_path.iterdir())
