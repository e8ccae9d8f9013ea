from dataclasses import replace

import numpy as np
import pytest
import torch

from fewbeat.nn import STCPNet
from fewbeat.nn.stcp_net.loss import bdcross_logits
from fewbeat.training.stcp_net import metatrain as module
from fewbeat.training.stcp_net.episodes import EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.metatrain import PAPER_SCHEDULE, Recipe, metatrain
from fewbeat.training.stcp_net.objective import EpisodicLoss


def tones(each):
    rng, labels = np.random.default_rng(0), np.repeat([3, 9], each)
    phases = 2 * np.pi * (labels[:, None] * np.arange(64) / 64 + rng.random((len(labels), 1)))
    return LabelledLeads.in_memory(
        (np.sin(phases) + 0.3 * rng.normal(size=phases.shape)).astype("f4"), labels
    )


def run(examples, steps):
    torch.manual_seed(0)
    recipe = Recipe(replace(PAPER_SCHEDULE, steps=steps, validate_every=10), EpisodeShape(2, 2, 2))
    return metatrain(EpisodicLoss(STCPNet(), bdcross_logits), examples, recipe)


def test_the_default_is_the_papers_table_4():
    schedule = Recipe().schedule
    rates = [schedule.rate(step, step / schedule.steps) for step in (0, 7999, 8000, 9999)]
    assert (schedule.steps, schedule.weight_decay) == (50 * 200, 0)
    assert rates == pytest.approx([0.001, 0.001, 0.0005, 0.0005])


def test_it_learns_and_validates_on_patients_that_it_never_trains_on(monkeypatch):
    sides, sampler = [], module.EpisodeSampler
    monkeypatch.setattr(module, "EpisodeSampler", lambda *a: sides.append(set(a[0].patients)) or sampler(*a))
    history = run(tones(20), steps=40)
    assert sorted(map(len, sides)) == [4, 36]
    assert not sides[0] & sides[1]
    assert history[-1]["validation"] > -0.1


def test_with_too_few_patients_to_validate_all_are_trained_on():
    assert "validation" not in run(tones(3), steps=2)[-1]
