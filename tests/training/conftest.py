import numpy as np
import pytest

from fewbeat.datasets.simulator import simulate
from fewbeat.training.cache import cache_windows


@pytest.fixture(scope="session")
def unlabelled():
    """Twelve simulated recordings of 10 s and twelve leads."""
    rhythms = ["sinus", "atrial-fibrillation", "ventricular-bigeminy", "sinus-tachycardia"] * 3
    return [simulate(rhythm, fs=100, seed=seed).recording for seed, rhythm in enumerate(rhythms)]


@pytest.fixture(scope="session")
def unlabelled_cache(unlabelled):
    return cache_windows(unlabelled)


@pytest.fixture
def draws():
    from fewbeat.nn.draws import Draws

    return lambda size, seed=0: Draws(np.random.default_rng(seed), size)
