"""The sets of leads, and the noise, under which a training example is shown."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import CHEST_LEADS, INDEPENDENT_LEADS, LIMB_LEADS, STANDARD_LEADS
from fewbeat.encoder.windows import CHANNELS, UNKNOWN, lay_out
from fewbeat.training.networks.wave_heights import TWELVE_FROM_EIGHT

_POOL = 4000


def view_of(leads: list[str], rng: Generator) -> Floats:
    """The matrix from the 8 independent leads to CHANNELS, for a recording of these leads only."""
    rows = [
        _unknown_lead(rng) if name == UNKNOWN else TWELVE_FROM_EIGHT[CHANNELS.index(name)] for name in leads
    ]
    view: Floats = lay_out(np.array(rows, np.float32), leads)[0]
    return view


def draw_views(rng: Generator) -> Tensor:
    """A pool of views to choose from, as often as each kind of recording is expected."""
    kinds: list[tuple[float, Callable[[], list[str]]]] = [
        (0.38, lambda: list(STANDARD_LEADS)),
        (0.10, lambda: [*LIMB_LEADS, *rng.choice(CHEST_LEADS, 5, replace=False)]),
        (0.24, lambda: ["II"]),
        (0.04, lambda: ["I"]),
        (0.04, lambda: list(LIMB_LEADS)),
        (0.03, lambda: [rng.choice(STANDARD_LEADS)]),
        (0.06, lambda: list(rng.choice(STANDARD_LEADS, rng.integers(2, 9), replace=False))),
        (0.02, lambda: ["II", rng.choice(["V1", "V1", "V2", "V5"])]),
        (0.07, lambda: [UNKNOWN]),
        (0.02, lambda: [rng.choice(["II", "II", "I", "III", "V5"]), UNKNOWN]),
    ]
    views = [view_of(leads(), rng) for share, leads in kinds for _ in range(round(share * _POOL))]
    return torch.from_numpy(np.array(views))


def hand_held_views() -> Tensor:
    """For a strip that holds one hand-held lead in the place of lead I: mostly passed as unknown."""
    views = torch.zeros(4, len(CHANNELS), len(INDEPENDENT_LEADS))
    views[0, CHANNELS.index("I"), 0] = 1
    views[1:, CHANNELS.index(UNKNOWN), 0] = torch.tensor([1.0, 1.0, -1.0])
    return views


def add_noise(signal: Tensor, noise: Tensor, rng: Generator, strongest_mv: float) -> Tensor:
    """Add hiss, and to half of (batch, leads, samples) stretches of real unit-variance (tracks, samples)."""
    batch, leads, samples = signal.shape
    stretches = noise.unfold(1, samples, 1)
    chosen = (torch.from_numpy(rng.integers(count, size=(batch, leads))) for count in stretches.shape[:2])
    level = strongest_mv * rng.random((batch, 1, 1)) ** 3 * rng.uniform(0.2, 1, (batch, leads, 1))
    hiss = 0.1 * strongest_mv * rng.random((batch, 1, 1)) ** 2
    white = torch.from_numpy(rng.random(signal.shape, np.float32) - np.float32(0.5)) * 12**0.5
    return (
        signal + torch.from_numpy(level).float() * stretches[*chosen] + torch.from_numpy(hiss).float() * white
    )


def ambulatory_views(rng: Generator) -> Tensor:
    """For a strip that holds two Holter channels in the place of leads I and II: any mix of them."""
    views = np.zeros((_POOL, len(CHANNELS), len(INDEPENDENT_LEADS)), np.float32)
    for view in views:
        angles = rng.uniform(0, 2 * np.pi, len(CHANNELS))
        mixes = np.exp(rng.normal(-0.3, 0.6)) * np.c_[np.cos(angles), np.sin(angles)]
        rows = [[-1], [-1], [1], [1, 6], list(range(len(STANDARD_LEADS)))][rng.integers(5)]
        view[rows, :2] = mixes[rows]
    return torch.from_numpy(views)


def under_views(strips: Floats, views: Tensor, rng: Generator) -> Iterator[Tensor]:
    """The strips in batches, each strip under one of the `views`."""
    for batch in torch.from_numpy(strips).split(32):
        yield views[rng.integers(len(views), size=len(batch))] @ batch.float()


def draw_gaps(signal: Tensor, rng: Generator) -> Tensor:
    """0 where a (batch, CHANNELS, samples) signal is to be missing, else 1."""
    kept = np.ones(signal.shape, np.float32)
    samples, has_all_leads = signal.shape[2], signal[:, : len(STANDARD_LEADS), 0].all(dim=1).tolist()
    for mask, is_whole, kind in zip(kept, has_all_leads, rng.random(len(kept)), strict=True):
        if kind < 0.2:
            for _ in range(rng.choice((1, 1, 1, 2, 4))):
                length = round(np.exp(rng.uniform(np.log(8), np.log(250))))
                start = rng.integers(samples - length + 1)
                mask[slice(None) if kind < 0.16 else rng.random(len(mask)) < 0.4, start : start + length] = 0
        elif kind < 0.33 and is_whole:  # as on paper: groups of leads take turns, perhaps over a rhythm strip
            columns = rng.choice((4, 4, 4, 2))
            turn = np.arange(len(CHANNELS)) * columns // len(STANDARD_LEADS)
            mask[:] = turn[:, None] == np.arange(samples) * columns // samples
            mask[[[], [1], [1], [1, 6, 10]][rng.integers(4)]] = 1
    return torch.from_numpy(kept)


def _unknown_lead(rng: Generator) -> Floats:
    """A standard lead or a bipolar chest lead, sometimes with its electrodes swapped."""
    first, second = TWELVE_FROM_EIGHT[rng.choice([0, 1, 1, 1, *range(len(STANDARD_LEADS))], 2)]
    lead: Floats = first - rng.choice((0, 0, 1)) * rng.uniform(0, 0.7) * second
    return lead * float(rng.choice((1, 1, 1, -1)) * np.exp(rng.normal(0, 0.2)))
