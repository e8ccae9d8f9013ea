"""What the network reads in whole strips. Its reading of twelve leads teaches it to read fewer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.recipes.encoders.data.corpus import TrainingStrips
from fewbeat.recipes.encoders.data.views import view_of
from fewbeat.training.networks.two_tower import TwoTower

_BATCH = 32


def all_leads() -> Tensor:
    """A pool of one view."""
    return torch.from_numpy(view_of(list(STANDARD_LEADS), np.random.default_rng(0)))[None]


@torch.no_grad()
def read_strips(
    read: Callable[[Tensor], dict[str, Tensor]], signal: Floats, views: Tensor
) -> dict[str, Tensor]:
    """Each strip is shown under one of the `views`."""
    rng = np.random.default_rng(0)
    parts = [
        read(views[rng.integers(len(views), size=len(batch))] @ batch.float())
        for batch in torch.from_numpy(signal).split(_BATCH)
    ]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def with_read_measures(network: TwoTower, corpus: TrainingStrips) -> TrainingStrips:
    """Rules leave the rhythm of the hardest real strips unmeasured. The network fills them in."""
    strips, (centre, spread) = corpus.clinical.strips, corpus.measure_scale
    measures, rows = strips.measures.copy(), np.isnan(strips.measures).any(axis=1)
    if rows.any():
        read = read_strips(network.eval().features, strips.signal[rows], all_leads())["rhythm_measures"]
        measures[rows] = np.where(np.isnan(measures[rows]), centre + spread * read.numpy(), measures[rows])
    return replace(corpus, clinical=replace(corpus.clinical, strips=replace(strips, measures=measures)))
