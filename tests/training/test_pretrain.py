import csv
import itertools
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from fewbeat import FewbeatError
from fewbeat.core.card import Card
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.nn import export
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.training import loop
from fewbeat.training.export import load_network
from fewbeat.training.loop import clock
from fewbeat.training.methods import METHODS
from fewbeat.training.pretrain import Pretraining, pretrain
from fewbeat.training.rivals.simclr import SimClr

SHORT = Pretraining("simclr", steps=6, batch_size=4)


@pytest.fixture
def no_onnx(monkeypatch):
    """The export has its own test."""
    monkeypatch.setattr(export, "export_onnx", lambda *_, **__: None)


@pytest.fixture(scope="module", params=["beat-ssl", "nerula"])
def trained(request, unlabelled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "encoder"
    pretrain(unlabelled[:6], folder, replace(SHORT, method=request.param))
    return folder


def weights(folder):
    return (folder / export.WEIGHTS_FILE).read_bytes()


def kill_at_batch(monkeypatch, count):
    calls, batch = itertools.count(), SimClr.batch

    def dying(objective, draws):
        if next(calls) >= count:
            raise KeyboardInterrupt
        return batch(objective, draws)

    monkeypatch.setattr(SimClr, "batch", dying)
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", -1)


def test_the_export_matches_the_network_at_any_length(trained, unlabelled_cache):
    saved, network = SavedEncoder.open(trained), load_network(trained)
    for samples in (128, 777, 1400):
        signal = unlabelled_cache.crops(np.arange(3), np.zeros(3, int), samples)
        signal[1, 1] = 0
        expected = network(signal).detach().numpy()
        np.testing.assert_allclose(saved.embed(signal.numpy()), expected, atol=0.01 * np.abs(expected).max())


def test_the_folder_tells_how_it_was_made_and_keeps_no_signal(trained, unlabelled):
    card = Card.load(trained)
    assert card.fingerprints == sorted(map(fingerprint, unlabelled[:6]))
    assert f"--method {card.method} --steps 6 --seed 0" in card.command
    rows = list(csv.DictReader((trained / "curves.csv").read_text("utf-8").splitlines()))
    assert [row["step"] for row in rows] == list("123456")
    assert {"loss", "rank", "spread"} < set(rows[0])
    assert len(ElementTree.parse(trained / "curves.svg").findall(".//{*}polyline")) == 3
    assert [path.name for path in trained.parent.iterdir()] == ["encoder"]


def test_starting_from_an_encoder_keeps_its_network_and_what_it_saw(trained, unlabelled, tmp_path, no_onnx):
    pretrain(unlabelled[6:], tmp_path / "more", replace(SHORT, method="mae", steps=2, start=trained))
    card = Card.load(tmp_path / "more")
    assert card.fingerprints == sorted(map(fingerprint, unlabelled))
    assert card.method.endswith(", then mae")
    before, after = (next(load_network(folder).parameters()) for folder in (trained, tmp_path / "more"))
    assert 0 < (before - after).abs().max() < 0.01


@pytest.mark.parametrize("method", ["beat-ssl", "nerula"])
def test_the_shipped_encoder_can_be_adapted(method, unlabelled, unlabelled_cache, tmp_path):
    pretrain(unlabelled, tmp_path / "e", replace(SHORT, method=method, steps=2, start="base"))
    before, after = (
        SavedEncoder.open(name).embed(unlabelled_cache.whole(np.arange(3)).numpy())
        for name in ("base", tmp_path / "e")
    )
    assert np.isfinite(after).all()
    np.testing.assert_allclose(after[:, : before.shape[1]], before, atol=0.01)
    assert after[:, before.shape[1] :].std(axis=0).max() > 0


def test_no_minutes_saves_the_encoder_untrained(unlabelled, tmp_path, no_onnx):
    assert not pretrain(unlabelled, tmp_path / "e", Pretraining(minutes=0, seed=4)).history
    expected = METHODS["beat-ssl"].untrained(100, seed=4).state_dict()
    torch.testing.assert_close(load_network(tmp_path / "e").state_dict(), expected, atol=1e-3, rtol=0)
    assert Card.load(tmp_path / "e").fingerprints == []


def test_a_killed_run_resumes_and_another_cannot_take_its_place(unlabelled, tmp_path, monkeypatch, no_onnx):
    pretrain(unlabelled, tmp_path / "whole", SHORT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        kill_at_batch(patch, 4)
        pretrain(unlabelled, tmp_path / "killed", SHORT)
    assert not (tmp_path / "killed").exists()
    with pytest.raises(FewbeatError, match="differs in: seed, files"):
        pretrain(unlabelled[1:], tmp_path / "killed", replace(SHORT, seed=1))
    kill_at_batch(monkeypatch, 4)  # too few to start again
    assert pretrain(unlabelled, tmp_path / "killed", SHORT).resumed
    assert weights(tmp_path / "killed") == weights(tmp_path / "whole")
    assert not (tmp_path / "killed.unfinished").exists()


def test_a_late_start_trains_on_what_could_be_read(unlabelled, tmp_path, no_onnx):
    run = pretrain(unlabelled, tmp_path / "e", Pretraining(minutes=1, steps=1), started=-1e9)
    assert (run.records, len(run.history), run.used_all) == (2, 1, False)
    assert len(Card.load(tmp_path / "e").fingerprints) == 2


def test_the_clock_keeps_more_time_for_saving_on_a_busy_machine(monkeypatch):
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: 20, process_time=lambda: 10))
    assert clock.Clock(0, 120, (10, 0)).left_for_training(saving_s=10) == 90
    assert clock.Clock(0, 120, (0, 0)).left_for_training(saving_s=10) == 80


def test_a_slow_start_still_leaves_time_for_reading():
    assert clock.Clock(0, 20, (8, 0)).at(0.25) == 11


def test_the_users_own_folders_are_never_replaced(unlabelled, tmp_path):
    for name, output in (("mine", "mine"), ("e.unfinished", "e")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text("keep")
        with pytest.raises(FewbeatError, match="did not write"):
            pretrain(unlabelled, tmp_path / output, SHORT, overwrite=True)
        assert (tmp_path / name / "notes.txt").exists()


def test_one_window_is_too_few_and_leaves_nothing_behind(unlabelled, tmp_path):
    with pytest.raises(FewbeatError, match="only one"):
        pretrain(unlabelled[:1], tmp_path / "e", SHORT)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "moco"], "Choose from: beat-ssl"),
        (["--minutes", "-1"], "--minutes"),
        (["--minutes", "nan"], "--minutes"),
        (["--batch-size", "1"], "--batch-size"),
        (["--rate", "5"], "--rate"),
        (["--from", "nowhere"], "not an encoder"),
    ],
)
def test_bad_flags_get_a_message(cli, tmp_path, flags, message):
    (tmp_path / "a.hea").write_text("a 1 100 1000\n")
    status, printed = cli("pretrain", tmp_path, "-o", tmp_path / "e", *flags)
    assert status == 1
    assert message in printed


def test_the_command_lists_a_bad_file_and_does_the_job(cli, unlabelled, tmp_path, no_onnx):
    for number, recording in enumerate(unlabelled[:3]):
        np.savetxt(
            tmp_path / f"{number}.csv", recording.signal[:2].T, delimiter=",", header="I,II", comments=""
        )
    (tmp_path / "broken.hea").write_text("not a header")
    status, printed = cli("pretrain", tmp_path, "--fs", 100, "--steps", 2, "-o", tmp_path / "e")
    assert status == 0
    assert "broken" in printed
    assert "2 steps on 3 windows of 3 recordings" in printed


def test_python_takes_a_folder_as_the_command_does(write_ecg, tmp_path, no_onnx):
    for seed in range(3):
        write_ecg(tmp_path / f"ecgs/ward/{seed}.edf", seed=seed)
    (tmp_path / "ecgs/broken.hea").write_text("not a header")
    run = pretrain(str(tmp_path / "ecgs"), str(tmp_path / "e"), replace(SHORT, steps=1))
    assert (run.records, [item.record for item in run.skipped]) == (3, ["broken"])
