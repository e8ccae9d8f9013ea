from importlib import import_module

import pytest

from fewbeat.core.card import Card
from fewbeat.datasets import holdout
from fewbeat.waves.evidence import load_model


@pytest.mark.parametrize("name", ["detector", "rhythm", "classifier"])
def test_a_recipe_builds_a_model_that_opens(name, real_data, tmp_path, monkeypatch):
    few = {"mitdb": ["223"], "vfdb": ["424"], "ptbxl": holdout.trainable("ptbxl")[:60]}
    monkeypatch.setattr(
        holdout, "trainable", lambda dataset, all_of=holdout.trainable: few.get(dataset) or all_of(dataset)
    )
    import_module(f"fewbeat.recipes.waves.{name}").build(tmp_path, steps=4)
    assert callable(load_model(tmp_path)) and Card.load(tmp_path).seen["mitdb"] == ["223"]
