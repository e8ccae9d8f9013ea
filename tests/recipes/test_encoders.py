from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from fewbeat.core.card import SHIPPED, Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import lay_out
from fewbeat.recipes.encoders.data.beat_measures import key_measures
from fewbeat.recipes.encoders.data.beatless import noise_strips, ventricular_wave_strips
from fewbeat.recipes.encoders.data.compose import compose_strips
from fewbeat.recipes.encoders.data.corpus import DatasetStrips, TrainingStrips
from fewbeat.recipes.encoders.data.labels import clinical_labels
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.data.strips import Strips, centre_on_energy, dominant_beats, padded
from fewbeat.recipes.encoders.extra_features import train_findings, train_recall
from fewbeat.recipes.encoders.readings import with_read_measures
from fewbeat.recipes.encoders.stages import new_network, train_beat_tower, train_strip_tower, with_read_traits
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
    assert summarise_beats(torch.zeros(1, 2, 1000), beats).figures[0, 0].exp() == pytest.approx(
        0.804, abs=0.002
    )


def test_an_odd_beat_stays_out_of_the_average():
    positions, signal = list(range(100, 1000, 100)), torch.zeros(1, 1, 1000)
    signal[..., positions] = torch.tensor([1.0, 1, 1, -3, 1, 1, 1, 1, 1])
    dominant, _, unlikeness = summarise_beats(signal, pick_beats(track(positions)))
    assert dominant[0, 0, BEFORE_QRS] == pytest.approx(1, abs=0.01)
    assert (unlikeness[0, :9] > 0.5).nonzero().flatten().tolist() == [3]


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
    unmeasured = replace(
        composed, measures=np.where(np.eye(*composed.measures.shape), np.nan, composed.measures)
    )
    source = DatasetStrips(unmeasured, pd.DataFrame(index=range(len(SHAPES))), [])
    return TrainingStrips(
        source,
        source,
        composed,
        beats,
        beats,
        np.random.default_rng(0).standard_normal((6, 4000), np.float32),
    )


def has_learned(history):
    return history[-1]["loss"] < 0.95 * history[0]["loss"]


def test_both_towers_learn(corpus):
    torch.manual_seed(0)
    network = new_network(corpus)
    assert has_learned(train_strip_tower(network, corpus, pd.concat([LABELS] * 2), 10))
    assert has_learned(train_beat_tower(network, corpus, LABELS, 10))


def test_what_base_adds_is_learned_and_joins_the_embedding(corpus):
    torch.manual_seed(0)
    network = load_network(SHIPPED / "ssl")
    assert has_learned(train_findings(network, corpus, pd.concat([LABELS] * 2), 30))
    assert has_learned(train_recall(network, load_network(SHIPPED / "base"), corpus, 30))
    features = network.features(torch.from_numpy(views_of(corpus.composed)))
    assert features.keys() == network.groups.keys() >= {"findings", "recalled"}


def test_only_sex_and_age_are_blended_with_a_first_reading(corpus):
    blended = with_read_traits(load_network(SHIPPED / "ssl"), corpus, LABELS, 2)
    assert blended["wide"].equals(LABELS["wide"])
    assert blended["sex"].between(0.3, 1, "neither").all()


def test_the_network_fills_in_only_the_measures_that_rules_left_open(corpus):
    before = corpus.clinical.strips.measures
    after = with_read_measures(load_network(SHIPPED / "ssl"), corpus).clinical.strips.measures
    assert np.isfinite(after).all()
    assert (after == before)[np.isfinite(before)].all()


def test_no_label_names_a_test_class():
    codes = [frozenset({"SARRH", "AFLT", "PVC"}), frozenset({"SR", "LAFB"})] * 20
    table = pd.DataFrame({"statements": codes, "superclasses": [frozenset({"CD"})] * 40, "sex": 0, "age": 60})
    labels = clinical_labels(table, held_out=["LAFB"])
    assert [name for name in labels if not name.startswith("superclass")] == ["sex", "age", "PVC", "SR"]
    assert labels["SR"].all()
