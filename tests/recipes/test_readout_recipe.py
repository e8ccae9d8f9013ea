import numpy as np
import pytest

from fewbeat.core.metrics import auroc
from fewbeat.datasets import ptbxl
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.readout import Readout, standardised
from fewbeat.heads.statements import STATEMENTS
from fewbeat.recipes import readout


def test_a_layer_is_calibrated_although_it_learns_from_a_sample_rich_in_cases():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(30_000, 6)).astype(np.float32)
    true = 1 / (1 + np.exp([1, 3, 6] - 2 * features[:, :3]))
    truth, is_training = rng.random(true.shape) < true, np.arange(30_000) < 22_000
    share = np.where(is_training & ~truth[:, 2], 0.1, 1)
    kept = rng.random(30_000) < share
    layer = readout.fit_layer(features[kept], truth[kept], 1 / share[kept], is_training[kept])
    log_odds = standardised(features, layer["mean"], layer["scale"]) @ layer["weights"] + layer["bias"]
    assert (np.abs(1 / (1 + np.exp(-log_odds)) - true).mean(axis=0) < 0.25 * true.mean(axis=0)).all()
    assert (auroc(log_odds, truth) > auroc(true, truth) - 0.01).all()


@pytest.mark.usefixtures("real_data")
def test_the_recipe_builds_a_readout_from_the_training_folds(tmp_path, monkeypatch):
    table = ptbxl.records()
    assert set(STATEMENTS) == set(ptbxl.statements().index)
    monkeypatch.setattr(ptbxl, "records", lambda: table.iloc[:100])
    readout.build(tmp_path, steps=2)
    card = Readout(SavedEncoder.open("base").digest, tmp_path).card
    assert "SR" in card.targets and "WPW" not in card.targets
    assert table["strat_fold"][list(map(int, card.seen["ptbxl"]))].max() == 8
