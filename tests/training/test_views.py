import math

import numpy as np
import pytest
import torch

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.encoder.windows import CHANNELS
from fewbeat.nn.views import VcgViews, patch_mask, rotations
from fewbeat.signal.vcg import TO_VCG

EIGHT = [CHANNELS.index(name) for name in INDEPENDENT_LEADS]


@pytest.fixture
def signal(unlabelled_cache):
    return unlabelled_cache.whole(np.arange(8))


def test_no_change_leaves_a_signal_alone_but_the_literal_form_does_not(signal, draws):
    torch.testing.assert_close(VcgViews(0, 1, 0)(signal, draws(8)), signal, atol=1e-5, rtol=0)
    assert (VcgViews(0, 1, 0, literal=True)(signal, draws(8)) - signal).abs().max() > 0.05


@pytest.mark.parametrize("literal", [False, True])
def test_a_view_turns_and_scales_the_vcg_within_the_limits(signal, draws, literal):
    view = VcgViews(noise_mv=0, literal=literal)(signal, draws(8))
    for before, after in zip(TO_VCG @ signal[:, EIGHT].numpy(), TO_VCG @ view[:, EIGHT].numpy(), strict=True):
        change = after @ np.linalg.pinv(before)
        scale = np.linalg.det(change) ** (1 / 3)
        assert 1 <= scale <= 1.2
        np.testing.assert_allclose(change @ change.T / scale**2, np.eye(3), atol=1e-3)
        assert 0 < math.degrees(math.acos((np.trace(change) / scale - 1) / 2)) < 28
    torch.testing.assert_close(view[:, 2], view[:, 1] - view[:, 0], atol=5e-3, rtol=0)  # Einthoven's law


def test_fewer_leads_get_a_gain_each_and_absent_ones_stay_absent(signal, draws):
    signal[:, 2:] = 0
    gains = VcgViews(noise_mv=0)(signal, draws(8))[:, :2].std(dim=2) / signal[:, :2].std(dim=2)
    assert 0.8 < gains.min() < 1 < gains.max() < 1.2
    assert not VcgViews()(signal, draws(8))[:, 2:].any()


def test_noise_has_the_stated_size(signal, draws):
    assert (VcgViews(0, 1)(signal, draws(8)) - signal)[:, :12].std() == pytest.approx(0.05, rel=0.02)


def test_a_quarter_turn_about_z_takes_x_to_y():
    turned = rotations(torch.tensor([[0, 0, math.pi / 2]]))[0] @ torch.tensor([1.0, 0, 0])
    torch.testing.assert_close(turned, torch.tensor([0.0, 1, 0]))


def test_a_mask_hides_half_of_each_row_in_whole_patches(draws):
    mask = patch_mask(draws(5), samples=200, patch=10, hidden=0.5)
    assert mask.sum(dim=2).flatten().tolist() == [100] * 5
    assert not mask.unflatten(2, (20, 10)).std(dim=3).any()
    assert len(mask.unique(dim=0)) == 5
