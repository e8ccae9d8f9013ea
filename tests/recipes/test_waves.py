from importlib import import_module
from pathlib import Path

import pytest

from fewbeat.core.card import Card
from fewbeat.datasets import cinc2017, holdout
from fewbeat.waves.networks import SavedNetwork


@pytest.mark.parametrize("name", ["detector", "rhythm", "classifier"])
def test_a_recipe_builds_a_model_that_opens(name, real_data, tmp_path, monkeypatch):
    if name != "detector" and not cinc2017.records()["path"].map(Path.exists).all():
        pytest.skip("CinC 2017's training records are not here")
    few = {
        "mitdb": ["208"],
        "svdb": ["800"],
        "vfdb": ["420", "424"],
        "ptbxl": holdout.trainable("ptbxl")[:60],
    }
    monkeypatch.setattr(
        holdout, "trainable", lambda dataset, all_of=holdout.trainable: few.get(dataset) or all_of(dataset)
    )
    import_module(f"fewbeat.recipes.waves.{name}").build(tmp_path, steps=4)
    assert callable(SavedNetwork.open(tmp_path)) and Card.load(tmp_path).seen["mitdb"] == ["208"]
