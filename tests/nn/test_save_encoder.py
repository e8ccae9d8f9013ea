"""Anyone's network as an encoder."""

import numpy as np
import pandas as pd
import pytest
import torch

import fewbeat
from fewbeat import FewbeatError, Recording, nn
from fewbeat.jobs.demo import write_edf

LEADS = ["V2", "I"]


class Mine(torch.nn.Module):
    """Takes 2 s of two leads at 400 Hz, and no other length."""

    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Sequential(torch.nn.Conv1d(2, 12, 25, 8), torch.nn.BatchNorm1d(12))
        self.over_time = torch.nn.Linear(97, 1)

    def forward(self, signal):
        features = self.convolution(signal).relu()
        return torch.cat(
            [features.amax(dim=2), features.mean(dim=2), self.over_time(features)[..., 0]], dim=1
        )


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    return Mine()


@pytest.fixture(scope="module")
def mine(module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "mine"
    return nn.save_encoder(module, folder, fs=400, leads=LEADS, seconds=2, band=None)


@pytest.fixture(scope="module")
def ecgs(tmp_path_factory):
    """Narrow and wide beats in twelve leads, one wide in the encoder's two alone, and one in lead II."""
    folder = tmp_path_factory.mktemp("ecgs")
    for seed in range(14):
        shape = ("normal", "lbbb")[seed % 2]
        write_edf(ecg(shape=shape, fs=250, seed=seed), folder / f"{shape}{seed // 2}.edf")
    write_edf(ecg(shape="lbbb", fs=500, leads=LEADS, seed=1), folder / "two.edf")
    write_edf(ecg(leads=["II"]), folder / "watch.edf")
    return folder


def ecg(**settings):
    return fewbeat.simulate(**{"fs": 400, "seed": 0} | settings).recording


def test_an_embedding_is_the_mean_over_pieces_of_the_signal_as_recorded(mine):
    whole = ecg()
    signal = whole.signal + 0.3  # a filter would remove this
    rows = [whole.leads.index(name) for name in LEADS]
    pieces = torch.from_numpy(signal[rows]).unflatten(1, (5, 800)).transpose(0, 1)
    torch.manual_seed(0)
    expected = Mine().eval()(pieces).mean(dim=0).detach()
    found = fewbeat.Encoder(mine).transform([Recording(signal, 400, whole.leads)])[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_record_as_short_as_the_input_is_embedded(mine):
    short = ecg(duration_s=2, leads=LEADS)
    torch.manual_seed(0)
    expected = Mine().eval()(torch.from_numpy(short.signal)[None]).detach()
    np.testing.assert_allclose(fewbeat.Encoder(mine).transform([short]), expected, atol=1e-4)


def test_saving_leaves_the_module_training(module, mine):
    assert all(part.training for part in module.modules())


def test_a_limb_lead_is_derived_and_a_missing_lead_is_named(mine):
    embed = fewbeat.Encoder(mine).transform
    whole = ecg(noise_mv=0)
    derived = fewbeat.read(whole, use_leads=["II", "III", "V2"])
    np.testing.assert_allclose(embed([derived]), embed([whole]), atol=1e-3)
    with pytest.raises(
        FewbeatError, match=r"needs the leads V2, I, and the record lacks V2 \(it has I, II\)"
    ):
        embed([ecg(leads=["I", "II"])])


def test_a_dead_lead_is_not_passed_off_as_a_signal(mine):
    broken = ecg()
    broken.signal[broken.leads.index("V2")] = 0
    assert np.isnan(fewbeat.Encoder(mine).transform([broken])).all()


def test_it_teaches_and_predicts(mine, ecgs, cli, tmp_path):
    rows = [f"{shape}{number},{shape}\n" for shape in ("normal", "lbbb") for number in range(5)]
    (tmp_path / "labels.csv").write_text("record,label\n" + "".join(rows))
    flags = ("--labels", tmp_path / "labels.csv", "--closed", "--encoder", mine)
    assert cli("teach", ecgs, *flags, "-o", tmp_path / "run")[0] == 0
    assert cli("predict", tmp_path / "run", ecgs, "-o", tmp_path / "again.csv")[0] == 0
    for name in ("run/predictions.csv", "again.csv"):
        table = pd.read_csv(tmp_path / name, index_col="record")
        assert table.loc[["lbbb6", "normal6", "two"], "label"].tolist() == ["lbbb", "normal", "lbbb"]
        assert "short" not in table.loc["two", "quality"]
    skipped = pd.read_csv(tmp_path / "run/skipped.csv", index_col="record")
    assert "lacks V2, I" in skipped.loc["watch", "reason"]


def test_one_lead_of_any_position_in_a_band(tmp_path):
    module = torch.nn.Sequential(torch.nn.AvgPool1d(250), torch.nn.Flatten())
    folder = nn.save_encoder(module, tmp_path / "e", fs=250, leads=["ECG"], seconds=4, band=(0.5, 40))
    whole = ecg()
    unnamed = Recording(whole.signal[1] + 5, 400)
    first, second = fewbeat.Encoder(folder).transform([whole, unnamed])
    np.testing.assert_allclose(first, second, atol=1e-3)


class Branching(torch.nn.Module):
    def forward(self, signal):
        return signal.mean(dim=2) if signal.sum() > 0 else signal.amax(dim=2)


class AcrossTheBatch(torch.nn.Module):
    def forward(self, signal):
        return signal.amax(dim=2) - signal.amax(dim=2).mean(dim=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seconds": 3}, r"fails on .* shape \(3, 2, 1200\)"),
        ({"seconds": 0}, "seconds is 0"),
        ({"leads": ["I", "V9"]}, "Name the module's leads"),
        ({"leads": 2}, "Name the module's leads"),
        ({"band": (40, 0.5)}, "band is"),
        ({"band": 40}, "band is"),
        ({"fs": 0.4}, "in hertz"),
        ({"module": Mine}, "instance"),
        ({"module": torch.nn.Identity()}, r"returns \(3, 2, 800\)"),
        ({"module": Branching()}, "cannot export"),
        ({"module": AcrossTheBatch()}, "other records of its batch"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(module, tmp_path, change, message):
    settings = {"module": module, "folder": tmp_path / "e", "fs": 400, "leads": LEADS, "seconds": 2}
    with pytest.raises(FewbeatError, match=message):
        nn.save_encoder(**settings | change)
    assert not any(tmp_path.iterdir())


def test_pretraining_keeps_its_features_and_adds_some(mine, ecgs, cli, tmp_path):
    status, printed = cli("pretrain", ecgs, "--from", mine, "--steps", 2, "-o", tmp_path / "more")
    assert status == 0
    assert "Skipped watch: This encoder needs the leads V2, I" in printed
    flags = ("--from", tmp_path / "more", "--method", "nerula", "--steps", 1)
    assert cli("pretrain", ecgs, *flags, "-o", tmp_path / "still more")[0] == 0
    records = [ecg(), fewbeat.read(ecg(), use_leads=LEADS), ecg(shape="lbbb")]
    before = fewbeat.Encoder(mine).transform(records)
    after = fewbeat.Encoder(tmp_path / "still more").transform(records)
    kept, added = np.split(after, [before.shape[1]], axis=1)
    np.testing.assert_allclose(kept, before, atol=1e-5)
    assert added.shape[1] == 2 * 32
    np.testing.assert_allclose(added[0], added[1], atol=1e-4)  # no other lead counts
    assert np.abs(added[0] - added[2]).max() > 1e-2


@pytest.mark.parametrize(
    ("kind", "name"), [(nn.BeatSSL, "beat-ssl"), (nn.NERULA, "nerula"), (nn.STCPNet, "stcp-net")]
)
def test_a_pretrained_module_is_saved_as_the_encoder_that_it_came_from(kind, name, tmp_path):
    method = kind.pretrained()
    folder = nn.save_encoder(method, tmp_path / "mine", fs=method.fs, leads=method.leads)
    whole = ecg()
    offset = [Recording(whole.signal + np.linspace(0, 1, whole.n_samples), 400, whole.leads)]
    expected = fewbeat.Encoder(name).transform(offset)
    found = fewbeat.Encoder(folder).transform(offset)
    np.testing.assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())
