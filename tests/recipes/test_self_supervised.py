"""The recipes of the shipped beat-ssl and nerula, on simulated records."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fewbeat.core.card import SHIPPED, Card
from fewbeat.datasets import holdout
from fewbeat.datasets.simulator import simulate
from fewbeat.nn.draws import Draws
from fewbeat.recipes.encoders import beat_ssl, nerula, self_supervised
from fewbeat.training.cache import cache_windows


@pytest.mark.parametrize("recipe", [beat_ssl.RECIPE, nerula.RECIPE], ids=lambda recipe: recipe.name)
def test_a_recipe_leaves_held_out_records_alone_and_writes_what_is_shipped(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(holdout, "trainable", lambda _: ["0", "2", "3"])
    monkeypatch.setattr(self_supervised, "write_background", lambda *_: None)
    cache = cache_windows([simulate(fs=100, seed=seed).recording for seed in range(5)])
    self_supervised.train_and_ship(recipe, cache, [("ptbxl", str(n)) for n in range(5)], 2, tmp_path / "e")
    card, shipped = Card.load(tmp_path / "e"), Card.load(SHIPPED / recipe.name)
    assert card.fingerprints == sorted(cache.fingerprints[n] for n in (0, 2, 3))
    assert card == replace(shipped, seen={"ptbxl": ["0", "2", "3"]}, fingerprints=card.fingerprints)
    assert (tmp_path / "e/heads.safetensors").is_file()


def test_some_views_keep_one_or_two_leads():
    signal = torch.nn.functional.pad(torch.randn(400, 12, 20), (0, 0, 0, 1))
    present = beat_ssl.FewerLeads()(signal, Draws(np.random.default_rng(0), 400)).any(dim=2)
    assert set(present.sum(dim=1).tolist()) == {1, 2, 12}
    assert present[:, :12].all(dim=1).float().mean() == pytest.approx(0.6, abs=0.06)
    assert present[present[:, -1]].sum(dim=1).unique().tolist() == [1]  # an unknown lead comes alone
