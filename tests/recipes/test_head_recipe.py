from dataclasses import replace

import numpy as np
import pytest

from fewbeat.heads.interface import Features
from fewbeat.heads.settings import Settings, shipped_settings
from fewbeat.recipes.head import fit_regression_numbers
from fewbeat.recipes.head.losses import SearchTrial


def trial(seed):
    truth = np.arange(400) < 40
    points = np.random.default_rng(seed).normal(size=(400, 8)) + 4 * np.outer(truth, np.arange(8) < 1)
    return SearchTrial(str(seed), Features.plain(points), truth[:, None], np.arange(5), 5)


def test_fitting_mends_a_prior_that_finds_nothing(tmp_path):
    trials, unseen = [trial(seed) for seed in range(3)], trial(3)
    spoiled = replace(shipped_settings(), intercept=-12.0)
    fit_regression_numbers(trials, spoiled).save(tmp_path)
    before, after = unseen.outcomes([spoiled, Settings.load(tmp_path)])
    assert after.loss < before.loss / 2
    assert after.f1 == pytest.approx(0.85, abs=0.15)
