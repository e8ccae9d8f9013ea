"""Beat-SSL and NERULA as a user's own loop calls them."""

import numpy as np
import pytest
import torch

import fewbeat
from fewbeat import FewbeatError, nn
from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import condition
from fewbeat.training.pretrain import Pretraining, pretrain
from fewbeat.waves import Beats

METHODS = pytest.mark.parametrize("kind", [nn.BeatSSL, nn.NERULA])


def strips(kind, count=6, **settings):
    rhythms = ["sinus", "ventricular-bigeminy", "atrial-fibrillation"]
    ecgs = [fewbeat.simulate(rhythms[n % 3], **{"fs": 100} | settings, seed=n) for n in range(count)]
    signals = torch.from_numpy(np.stack([ecg.recording.signal for ecg in ecgs]))
    return signals if kind is nn.BeatSSL else signals[:, 1:2]


def seeded_loss(method, *arguments, **keywords):
    torch.manual_seed(0)
    return method.loss(*arguments, **keywords).item()


@METHODS
def test_a_loss_reaches_every_weight_and_leaves_the_batch_alone(kind):
    method, x = kind(fs=100), strips(kind)
    method.loss(x).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in method.parameters() if weight.ndim > 1)
    assert torch.equal(x, strips(kind))


@METHODS
@pytest.mark.parametrize(("fs", "seconds"), [(500, 10), (257.5, 2.5), (100, 45)])
def test_any_rate_and_length(kind, fs, seconds):
    method, x = kind(fs=fs), strips(kind, 2, fs=fs, duration_s=seconds)
    assert method.loss(x).isfinite()
    assert method(x).shape == kind()(strips(kind, 2)).shape


@METHODS
def test_signals_without_beats_and_half_precision_give_a_finite_loss(kind):
    method, x = kind(), strips(kind)
    x[0], x[1] = 0, torch.randn_like(x[1])
    with torch.autocast("cpu", torch.bfloat16):
        assert method.loss(x).isfinite()
    assert method.loss(torch.zeros_like(x)).isfinite()


@METHODS
def test_the_seed_repeats_a_loss_and_each_call_draws_new_views(kind):
    method, x = kind(), strips(kind)
    assert seeded_loss(method, x) == seeded_loss(method, x) != method.loss(x).item()


@METHODS
def test_a_wrong_batch_is_named(kind):
    with pytest.raises(FewbeatError, match=r"\(batch, \d+, samples\) in mV.* the shape \(2, 1000, 3\)"):
        kind()(torch.zeros(2, 1000, 3))
    with pytest.raises(FewbeatError, match="NaN"):
        kind().loss(strips(kind, 2) * torch.nan)


def test_beats_and_features_may_be_passed():
    method, x = nn.BeatSSL(), strips(nn.BeatSSL)
    beats, found = method.find_beats(x), seeded_loss(method, x)
    assert seeded_loss(method, x, beats) == found
    all_normal = [Beats(strip.time_s, np.full(len(strip), "N")) for strip in beats]
    assert seeded_loss(method, x, all_normal) != found
    assert seeded_loss(method, x, beats, features=torch.eye(len(x))) != found
    with pytest.raises(FewbeatError, match="one for each strip"):
        method.loss(x, beats[1:])


@METHODS
def test_the_shipped_weights_are_trained_and_are_those_of_the_encoder(kind):
    method, x = kind.pretrained(), strips(kind, 12)
    assert (method.fs, method.training) == (100, False)
    assert seeded_loss(method.train(), x) < 0.9 * seeded_loss(kind(), x)
    recordings = [fewbeat.Recording(strip, 100, kind.leads) for strip in x.numpy()]
    expected = fewbeat.Encoder(kind.shipped).transform(recordings)
    filtered = np.stack([condition(strip, 100, Conditioning()) for strip in x.numpy()])
    np.testing.assert_allclose(kind.pretrained()(torch.from_numpy(filtered)).detach(), expected, atol=0.02)


@METHODS
def test_a_method_saved_from_a_users_loop_embeds_alike_and_trains_on(kind, tmp_path):
    method, x = kind(fs=200).eval(), strips(kind, 3, fs=200)
    folder = nn.save_encoder(method, tmp_path / "mine", fs=method.fs, leads=method.leads)
    recordings = [fewbeat.Recording(strip, 200, kind.leads) for strip in x.numpy()]
    np.testing.assert_allclose(fewbeat.Encoder(folder).transform(recordings), method(x).detach(), atol=1e-3)
    pretrain(recordings, tmp_path / "more", Pretraining(kind.shipped, steps=1, start=folder))
    assert fewbeat.Encoder(tmp_path / "more").transform(recordings).shape == method(x).shape
