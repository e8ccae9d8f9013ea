import numpy as np
import pandas as pd
import pytest
import torch

from fewbeat.datasets import holdout
from fewbeat.nn import STCPNet
from fewbeat.nn.stcp_net.extractor import FourBlocks
from fewbeat.recipes.stcp_net import Objective, train_on_ptbxl
from fewbeat.recipes.stcp_net import strips as module
from fewbeat.recipes.stcp_net.classes import VALIDATION_CLASSES, leading_statements


def test_a_record_is_of_its_rarest_statement_but_never_of_a_held_out_one():
    held_out = VALIDATION_CLASSES | holdout.TEST_CLASSES
    statements = 60 * [{"SR"}] + 40 * [{"SR", "IMI"}] + 40 * [held_out] + [{"SR", "rare"}]
    leading = leading_statements(pd.Series(map(frozenset, statements)))
    assert leading[[0, 60, 100, 140]].tolist() == ["SR", "IMI", "", "SR"]


@pytest.fixture(scope="module")
def strips():
    """Eight classes of tones, and a teacher that names a tone's pitch."""
    rng = np.random.default_rng(0)
    pitch = np.resize(np.arange(8), 64)
    phases = (2 + pitch[:, None]) * np.arange(64) / 64 + rng.random((64, 1))
    signals = np.sin(2 * np.pi * phases).astype(np.float32)
    classes = pitch[:56].astype(str)
    table = pd.DataFrame({"lead": "II", "rhythm": classes, "shape": classes, "patient": range(56)})
    table.loc[:7, "lead"] = "V1"
    real = module.Strips(signals, np.eye(8, dtype=np.float32)[pitch], module._samplers(signals, table), 56)
    return module.TrainingStrips([real], [], [])


def test_a_batch_is_an_episode_class_by_class_and_then_simulated_strips(strips):
    for seed in range(4):
        pitches = strips(np.random.default_rng(seed))["targets"].argmax(dim=1)
        episode = pitches[:24].view(8, 3)
        assert len(pitches) == 32
        assert (episode == episode[:, :1]).all()
        assert len(episode.unique()) == 8


@pytest.mark.parametrize(("kind", "readout"), [(STCPNet, 8), (FourBlocks, None)])
def test_both_stages_train_every_part(strips, kind, readout, tmp_path):
    torch.manual_seed(0)
    network = kind(readout=readout)
    batch = strips(np.random.default_rng(0))
    before = Objective(network)(batch)["loss"].item()
    train_on_ptbxl(network, strips, steps=40, seed=0, work=tmp_path)
    assert Objective(network.train())(batch)["loss"].item() < 0.8 * before
    assert all(parameter.any() for parameter in network.parameters())
    assert network.state_dict().keys() == kind(readout=readout).state_dict().keys()
