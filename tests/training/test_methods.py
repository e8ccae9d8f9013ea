from dataclasses import replace

import numpy as np
import pytest
import torch

from fewbeat import Recording
from fewbeat.core.card import Conditioning
from fewbeat.nn.beat_ssl.network import ResNet
from fewbeat.nn.nerula.network import LocalAttention
from fewbeat.training.cache import cache_windows
from fewbeat.training.methods import ABLATIONS, METHODS, fit, make_corpus, one_lead_network


def fitted(method, cache, steps, seed=0):
    network, corpus = method.untrained(cache.rate_hz, seed), make_corpus(method, cache, np.arange(len(cache)))
    _, history = fit(method, network, corpus, method.schedule(steps, seed=seed), batch_size=6)
    return network, [row["loss"] for row in history]


@pytest.fixture(scope="module")
def odd_cache(unlabelled):
    """At 500 Hz: twelve leads, one chest lead, a lead of unknown position, and two beats' worth."""
    signal = unlabelled[0].signal
    odd = [
        Recording(signal[7], 100, ["V2"]),
        Recording(signal[1], 100),
        Recording(signal[1, :210], 100, ["II"]),
    ]
    return cache_windows([unlabelled[1], *odd], Conditioning(500))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns(name, unlabelled_cache):
    _, losses = fitted(replace(METHODS[name], crop_s=2.5), unlabelled_cache, steps=24)
    assert np.mean(losses[-6:]) < np.mean(losses[:3])


@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_any_leads_rate_and_length_on_either_network(name, odd_cache):
    for network in (ResNet, one_lead_network):
        trained, losses = fitted(replace(METHODS[name], network=network), odd_cache, steps=1)
        embeddings = trained(odd_cache.whole(np.arange(len(odd_cache))))
        assert np.isfinite(losses).all()
        assert embeddings.isfinite().all()
        assert len(embeddings.unique(dim=0)) == len(odd_cache)


def test_the_fourteen_configurations_differ(unlabelled_cache):
    methods = [method for name, method in ABLATIONS.items() if "literal" not in name]
    assert len({fitted(method, unlabelled_cache, steps=1)[1][0] for method in methods}) == 14


def test_the_seed_alone_decides_the_weights(unlabelled_cache):
    first, again, other = (
        fitted(METHODS["beat-ssl"], unlabelled_cache, 3, seed)[0].state_dict() for seed in (1, 1, 2)
    )
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not torch.equal(first["widen.0.weight"], other["widen.0.weight"])


@torch.no_grad()
def test_nerulas_encoder_reads_lead_ii_alone(unlabelled_cache):
    network, signal = one_lead_network(100).eval(), unlabelled_cache.whole(np.arange(2))
    alone = torch.zeros_like(signal)
    alone[:, -1] = signal[:, 1]
    assert torch.equal(network(signal), network(alone))


@torch.no_grad()
def test_attention_reaches_nine_tokens_to_either_side():
    block, tokens = LocalAttention(16), torch.randn(1, 40, 16)
    changed = tokens.clone()
    changed[0, 20] = torch.randn(16)
    assert (block(tokens) != block(changed))[0].any(dim=1).nonzero().flatten().tolist() == list(range(11, 30))
