import numpy as np
import pandas as pd
import pytest
import torch

from fewbeat.core.card import SHIPPED, Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import lay_out
from fewbeat.recipes.encoders import base, shipping, ssl, stages
from fewbeat.recipes.encoders.data.beat_measures import key_measures
from fewbeat.recipes.encoders.data.beatless import noise_strips, ventricular_wave_strips
from fewbeat.recipes.encoders.data.compose import compose_strips
from fewbeat.recipes.encoders.data.corpus import DatasetStrips, TrainingStrips
from fewbeat.recipes.encoders.data.labels import clinical_labels
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.data.strips import Strips, centre_on_energy, dominant_beats, padded
from fewbeat.recipes.encoders.stages import new_network, train_beat_tower, train_findings, train_strip_tower
from fewbeat.signal.conditioning import condition
from fewbeat.training.export import load_network
from fewbeat.training.networks.beat_series import BEFORE_QRS, pick_beats, summarise_beats

SHAPES = ["normal"] * 8 + ["lbbb"] * 3 + ["long-qt"] * 3 + ["left-axis"] * 3
LABELS = pd.DataFrame({"wide": np.array(SHAPES) == "lbbb", "sex": 1, "age": 0.5}, dtype=np.float32)


@pytest.fixture(scope="module")
def strips():
    made = [
        simulate(shape=shape, bpm=65, leads=INDEPENDENT_LEADS, seed=seed) for seed, shape in enumerate(SHAPES)
    ]
    signal = np.array([condition(each.recording.signal, 500, Conditioning()) for each in made])
    return signal, np.array(
        [padded(centre_on_energy(x, each.beats_s * 100)) for x, each in zip(signal, made, strict=True)]
    )


def compose(strips, count):
    real = Strips(*strips, other_shape=0 * strips[1], measures=None)
    return compose_strips(real, dominant_beats(*strips), count, np.random.default_rng(0))


def views_of(strips):
    return np.concatenate([lay_out(strip.astype(np.float32), INDEPENDENT_LEADS) for strip in strips.signal])


def track(positions):
    return (
        3 - 0.5 * (torch.arange(1000.0)[:, None] - torch.tensor(positions).float()).abs().amin(1)[None] ** 2
    )


def test_beats_are_placed_between_samples_and_give_the_rate():
    positions = np.arange(50.3, 990, 80.4)
    beats = pick_beats(track(positions))
    assert beats.position[beats.valid > 0].numpy() == pytest.approx(positions, abs=0.2)
    assert summarise_beats(torch.ones(1, 2, 1000), beats).figures[0, 0].exp() == pytest.approx(
        0.804, abs=0.002
    )


def test_an_odd_beat_stays_out_of_the_average():
    positions, signal = list(range(100, 1000, 100)), torch.full((1, 1, 1000), 1e-3)
    signal[..., positions] = torch.tensor([1.0, 1, 1, -3, 1, 1, 1, 1, 1])
    dominant, _, unlikeness = summarise_beats(signal, pick_beats(track(positions)))
    assert dominant[0, 0, BEFORE_QRS] == pytest.approx(1, abs=0.01)
    assert (unlikeness[0, :9] > 0.5).nonzero().flatten().tolist() == [3]


def test_a_gap_is_no_pause_and_does_not_shrink_the_average():
    positions, signal = list(range(100, 1000, 80)), torch.full((1, 2, 1000), 0.01)
    signal[..., positions] = 1.0
    whole = summarise_beats(signal, pick_beats(track(positions)))
    signal[..., 400:560], signal[:, 1, 250:] = 0, 0
    broken = summarise_beats(signal, pick_beats(track([at for at in positions if not 400 <= at < 560])))
    assert broken.figures.numpy() == pytest.approx(whole.figures.numpy(), abs=0.01)
    assert broken.dominant.numpy() == pytest.approx(whole.dominant.numpy(), abs=0.01)


@pytest.mark.parametrize("positions", [[-99], [500], [300, 600], list(range(5, 1000, 19))])
def test_any_number_of_beats_gives_finite_figures(positions):
    assert summarise_beats(torch.randn(1, 2, 1000), pick_beats(track(positions))).figures.isfinite().all()


def test_the_rules_measure_what_was_simulated(strips):
    beats = dominant_beats(*strips)
    measures = (
        pd.DataFrame(key_measures(beats.fine, beats.marks, beats.rr_s)).groupby(np.array(SHAPES)).median()
    )
    assert np.exp(measures.loc[["normal", "lbbb"], "qrs_duration"]).tolist() == pytest.approx(
        [0.09, 0.15], abs=0.025
    )
    assert np.exp(measures.loc[["normal", "long-qt"], "qtc"]).tolist() == pytest.approx([0.4, 0.53], abs=0.04)
    assert measures.loc["lbbb", "t_lateral"] < 0 < measures.loc["normal", "t_lateral"]
    assert measures.loc["left-axis", "qrs_axis_down"] < 0 < measures.loc["normal", "qrs_axis_down"]


@pytest.mark.parametrize("name", ["base", "ssl"])
def test_the_shipped_graph_matches_its_weights_and_finds_the_rhythm(name, strips):
    composed = compose(strips, 24)
    views, network = views_of(composed), load_network(SHIPPED / name)
    with torch.no_grad():
        embeddings, features = network(torch.from_numpy(views)), network.features(torch.from_numpy(views))
    assert np.median(np.abs(SavedEncoder.open(name).embed(views) - embeddings.numpy()).max(axis=1)) < 0.01
    rr_s = np.nanmean(np.diff(composed.beats), axis=1) / 100
    assert np.median(np.abs(features["timing"][:, 0].exp().numpy() - rr_s)) < 0.005
    rate = RHYTHM_MEASURES.index("atrial_rate")
    assert np.corrcoef(features["rhythm_measures"][:, rate], composed.measures[:, rate])[0, 1] > 0.85


@pytest.mark.parametrize("name", ["base", "ssl"])
def test_noise_is_told_from_every_kind_of_heart(name, strips):
    rng = np.random.default_rng(1)
    kinds = {
        "noise": noise_strips(rng.standard_normal((6, 4000), np.float32), 20, rng),
        "fibrillation": ventricular_wave_strips(20, rng),
        "beats": compose(strips, 20),
    }
    refused = {kind: SavedEncoder.open(name).read(views_of(made))[1].mean() for kind, made in kinds.items()}
    assert refused == {"noise": 1, "fibrillation": 0, "beats": 0}


@pytest.fixture(scope="module")
def corpus(strips):
    beats, composed = dominant_beats(*strips), compose(strips, len(SHAPES))
    statements = [frozenset({"SR", "CLBBB"} if shape == "lbbb" else {"SR"}) for shape in SHAPES]
    columns = {
        "statements": statements,
        "superclasses": [{"CD"}] * len(SHAPES),
        "sex": 1,
        "age": 60,
        "label": "N",
    }
    source = DatasetStrips(composed, pd.DataFrame(columns), [])
    noise = np.random.default_rng(0).standard_normal((6, 4000), np.float32)
    flutter = Recording(np.sin([[0.1], [0.11]] * np.arange(4000)), 250)
    return TrainingStrips(source, source, composed, beats, beats, noise, [flutter])


@pytest.fixture
def small_recipes(corpus, monkeypatch):
    monkeypatch.setattr("fewbeat.recipes.encoders.data.batches._BEATLESS", 8)
    monkeypatch.setattr(shipping.holdout, "check_shippable", lambda card: None)
    monkeypatch.setattr(shipping, "write_background", lambda folder: None)
    for recipe in (ssl, base):
        monkeypatch.setattr(recipe, "build_corpus", lambda rng: corpus)


def has_learned(history):
    return history[-1]["loss"] < 0.95 * history[0]["loss"]


def test_every_stage_learns(corpus, small_recipes):
    torch.manual_seed(0)
    network = new_network(corpus)
    assert has_learned(train_strip_tower(network, corpus, 10))
    assert has_learned(train_beat_tower(network, corpus, LABELS, 10))
    assert has_learned(train_findings(network, corpus, pd.concat([LABELS] * 2), 30))


def test_a_stopped_rebuild_resumes_to_the_same_encoder(small_recipes, tmp_path, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    ssl.build(tmp_path / "whole", steps=5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ssl, "train_beat_tower", stop)
        ssl.build(tmp_path / "resumed", steps=5)
    monkeypatch.setattr(stages.StripBatches, "__call__", stop)
    ssl.build(tmp_path / "resumed", steps=5)
    whole, resumed = (load_network(tmp_path / name).state_dict() for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole)


def test_base_adds_labels_and_leaves_the_strip_tower_alone(small_recipes, tmp_path):
    base.build(tmp_path, steps=2)
    built, start = load_network(tmp_path), load_network(SHIPPED / "ssl")
    torch.testing.assert_close(built.strip.state_dict(), start.strip.state_dict())
    assert (
        SavedEncoder.open(tmp_path).width == SavedEncoder.open("ssl").width + built.read_findings.out_features
    )
    assert "SR" in SavedEncoder.open(tmp_path).card.targets


def test_no_label_names_a_test_class():
    codes = [frozenset({"SARRH", "AFLT", "PVC"}), frozenset({"SR", "LAFB"})] * 20
    table = pd.DataFrame({"statements": codes, "superclasses": [frozenset({"CD"})] * 40, "sex": 0, "age": 60})
    labels = clinical_labels(table)
    assert [name for name in labels if not name.startswith("superclass")] == [
        "sex",
        "age",
        "LAFB",
        "PVC",
        "SR",
    ]
    assert labels["SR"].all()
