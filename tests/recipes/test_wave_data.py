from dataclasses import replace

import numpy as np
import pytest
import torch

from fewbeat.datasets import nstdb
from fewbeat.datasets.simulator import draw_timing, simulate
from fewbeat.recipes.waves.beat_classes import BeatClasses
from fewbeat.recipes.waves.data.marked import Marked, Strips, stored
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.rule_labels import rule_labels
from fewbeat.recipes.waves.data.run_batches import Group
from fewbeat.recipes.waves.data.runs import Labelled, RunMaker, surely
from fewbeat.recipes.waves.data.simulated import Template, retimed_strips, simulated_strips
from fewbeat.recipes.waves.data.simulated_runs import steady_rhythm
from fewbeat.recipes.waves.wave_marks import WaveMarks
from fewbeat.training.networks.beat_classifier import CUES, SHAPE, BeatClassifier
from fewbeat.training.networks.wave_net import WaveNet
from fewbeat.waves.classes import CONTEXT, OUTCOMES
from fewbeat.waves.networks import WaveNetworks


@pytest.fixture
def noise(monkeypatch):
    monkeypatch.setattr(nstdb, "noise", lambda rate_hz: np.random.default_rng(0).normal(size=(6, 20_000)))
    return Noise(0.01)


def marked(rhythm="sinus", **options):
    made = simulate(rhythm, **options)
    return Marked(stored(made.recording), made.beats_s, made.waves, (0, 10)), made


def losses_fall(objective, batch):
    optimizer, losses = torch.optim.Adam(objective.parameters(), 3e-3), []
    for _ in range(8):
        optimizer.zero_grad()
        (loss := objective(batch)["loss"]).backward()
        optimizer.step()
        losses.append(loss.item())
    return losses[-1] < 0.8 * losses[0]


def test_targets_stay_on_their_waves_however_a_strip_is_stretched(noise):
    batch = Strips([([marked(leads=["II"])[0]], 16)], noise)(np.random.default_rng(0))
    np.testing.assert_allclose(batch["targets"][:, 1:].sum(dim=1), 1, atol=1e-4)
    heights = batch["signal"][:, 0].abs()
    assert heights[batch["targets"][:, 0] > 0.9].median() > 5 * heights[batch["targets"][:, 1] > 0.9].median()
    assert (batch["targets"][:, 3][batch["targets"][:, 0] > 0.9] > 0.9).all()


def test_nothing_is_learned_where_nothing_is_marked(noise):
    strip = replace(marked(leads=["II"])[0], known_s=(4, 5))
    weights = Strips([([strip], 16)], noise)(np.random.default_rng(0))["weights"]
    assert 0 < weights[:, 1].sum(dim=1).max() < 130


def test_a_real_beat_keeps_its_shape_at_a_fast_rate():
    rng = np.random.default_rng(0)
    template = Template.pick(marked(leads=["II"], noise_mv=0)[0], rng)
    made = template.play(draw_timing("sinus", 10, rng, bpm=150), 10, rng)
    lead = made.recording.signal[0]
    assert len(made.beats_s) == 25
    assert lead[(made.beats_s * 200).astype(int)].min() > 0.4
    assert lead[(made.waves["T"].mean(axis=1) * 200).astype(int)].min() > 0.05


@pytest.mark.parametrize("rhythm", ["sinus", "ventricular-bigeminy", "atrial-ectopy", "atrial-fibrillation"])
def test_rules_allow_the_true_class_and_mostly_no_other(rhythm):
    strip, made = marked(rhythm, seed=1)
    allowed = rule_labels(strip)
    assert allowed[made.labels[:, None] == OUTCOMES].all()
    assert np.mean(allowed.sum(axis=1) == 1) > 0.6


def test_a_detection_takes_its_beats_class_and_one_without_a_beat_is_artefact(noise):
    made = simulate("ventricular-bigeminy", leads=["II"])
    kept = np.arange(len(made.beats_s)) != 4
    labelled = Labelled(made.recording, made.beats_s[kept], made.labels[kept, None] == OUTCOMES)
    [run] = RunMaker(WaveNetworks.shipped().detector, noise, np.random.default_rng(0)).runs(labelled)
    assert np.flatnonzero(surely(run.allowed, "artefact")).tolist() == [4]
    assert surely(run.allowed, "V").tolist() == ((made.labels == "V") & kept).tolist()


def test_both_networks_learn(noise):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    strips = simulated_strips(6, 0.02, rng) + retimed_strips([marked()[0]], 6, 0.0, rng)
    assert losses_fall(WaveMarks(WaveNet()), Strips([(strips, 4)], noise)(rng))
    maker = RunMaker(WaveNetworks.shipped().detector, noise, rng)
    runs = [run for _ in range(4) for run in maker.runs(steady_rhythm(None, rng))]
    assert losses_fall(BeatClasses(BeatClassifier()), {"all": Group([(runs, 4)], 20).draw(noise, rng)})


def test_the_classifier_ignores_padding_and_beats_beyond_its_context():
    torch.manual_seed(0)
    network = BeatClassifier().eval()
    shapes, cycles, leads = torch.randn(1, 150, SHAPE), 0.4 + torch.rand(1, 150), torch.zeros(1, 150)
    cues = torch.rand(1, 150, CUES)
    whole = network(shapes, cycles, leads, cues)
    near = network(*(values[:, : CONTEXT + 1] for values in (shapes, cycles, leads, cues)))
    torch.testing.assert_close(near[:, 0], whole[:, 0], atol=1e-5, rtol=0)
    cycles[:, 9:], leads[:, 9:] = 0, -1
    short = network(shapes[:, :9], cycles[:, :9], leads[:, :9], cues[:, :9])
    torch.testing.assert_close(network(shapes, cycles, leads, cues)[:, :9], short, atol=0.02, rtol=0)
