import numpy as np
import pytest

from fewbeat.core.errors import FewbeatError
from fewbeat.training.stcp_net.episodes import EpisodeSampler, EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.variation import Variation


def numbered(labels, patients=None):
    """Every sample of an example is its row number."""
    return LabelledLeads.in_memory(np.tile(np.arange(len(labels), dtype="f4")[:, None], 40), labels, patients)


def test_a_class_of_two_patients_fills_an_episode_with_neither_on_both_sides():
    labels, patients = np.array(["big"] * 20 + ["small"] * 4), np.r_[0:20, 20, 20, 20, 21]
    sampler = EpisodeSampler(numbered(labels, patients), EpisodeShape(4, 5, 2), Variation())
    for seed in range(20):
        support, queries = (
            part[..., 20].round().int().numpy() for part in sampler(np.random.default_rng(seed)).values()
        )
        assert (support.shape, queries.shape) == ((2, 5), (2, 2))
        for examples, asked in zip(support, queries, strict=True):
            assert len({*labels[examples], *labels[asked]}) == 1
            assert not set(patients[examples]) & set(patients[asked])


def test_a_class_of_one_patient_is_named():
    with pytest.raises(FewbeatError, match="these have one: lone"):
        EpisodeSampler(numbered(["a", "a", "lone", "lone"], [1, 2, 3, 3]), EpisodeShape(), Variation())


def test_a_split_shares_no_patient_and_never_starves_a_class():
    labels = ["a"] * 40 + ["b"] * 40 + ["small"] * 2
    rest, held = numbered(labels, np.r_[0:20, 0:20, 10:30, 10:30, 0, 1]).split(0.2, seed=0, fewest=2)
    assert not set(rest.patients) & set(held.patients)
    assert list(rest.labels).count("small") == 2
    assert len(held.labels) >= 8
    assert list(np.array(labels)[held.read(np.arange(len(held.labels)))[:, 0].astype(int)]) == list(
        held.labels
    )


def test_the_default_variation_changes_nothing_and_never_reads_past_an_examples_end():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(2, 50)).astype("f4")
    varied = Variation().apply(signals, np.array([50, 30]), 50, rng)
    np.testing.assert_allclose(varied, [signals[0], np.resize(signals[1, :30], 50)], atol=1e-4)


def test_an_episode_shares_one_speed_and_episodes_differ():
    signals = np.repeat(np.sin(2 * np.pi * np.outer([20, 40], np.arange(400)) / 200), 4, axis=0).astype("f4")
    sampler = EpisodeSampler(
        LabelledLeads.in_memory(signals, [0] * 4 + [1] * 4), EpisodeShape(), Variation(0.5, speed=0.4)
    )
    episodes = [sampler(np.random.default_rng(seed))["support"].numpy() for seed in range(10)]
    slow, fast = np.sort(np.abs(np.fft.rfft(episodes)).argmax(axis=3), axis=1).transpose(1, 0, 2)
    np.testing.assert_allclose(fast, 2 * slow, atol=1)
    assert slow.min() < 18 < 22 < slow.max()
