"""The `beat-ssl` encoder: Beat-SSL on PTB-XL, with some views cut down to one or two leads."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from fewbeat.datasets import ptbxl
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.nn.draws import Draws
from fewbeat.nn.views import VcgViews
from fewbeat.recipes.encoders.self_supervised import Recipe, train_and_ship
from fewbeat.training.cache import cache_windows
from fewbeat.training.methods import METHODS
from fewbeat.training.objectives.papers import BeatSslObjective

STEPS = 6000
# The leads that a view keeps, and the share of such views. UNKNOWN is any one of the twelve.
_LEAD_SETS = {
    STANDARD_LEADS: 0.6,
    ("II",): 0.16,
    (UNKNOWN,): 0.12,
    ("I",): 0.04,
    ("I", "II"): 0.04,
    ("II", "V1"): 0.04,
}


class FewerLeads(VcgViews):
    """The paper's views, of which some then lose leads, so that the encoder serves a watch too."""

    def __call__(self, signal: Tensor, draws: Draws) -> Tensor:
        view = super().__call__(signal, draws)
        any_lead = torch.from_numpy(draws.shares() * len(STANDARD_LEADS)).long()
        view[:, CHANNELS.index(UNKNOWN)] = view[torch.arange(len(view)), any_lead]
        kept = torch.tensor([[name in leads for name in CHANNELS] for leads in _LEAD_SETS])
        chosen = np.searchsorted(np.cumsum([*_LEAD_SETS.values()])[:-1], draws.shares())
        return view * kept[chosen][..., None]


RECIPE = Recipe(
    name="beat-ssl",
    description="Beat-SSL, a convolutional network trained by contrasting strips and beats, without labels",
    method=replace(METHODS["beat-ssl"], objective=partial(BeatSslObjective, augment=FewerLeads())),
    credits={"PTB-XL": ptbxl.CREDIT},
    weak_spots=["Its training ECGs are from adults at one German provider."],
    background={INDEPENDENT_LEADS: 360, ("II",): 160, ("I",): 120, (UNKNOWN,): 120},
)


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    table = ptbxl.records()  # all, so that the benchmarks' windows and beats serve here too
    records = [("ptbxl", str(record)) for record in table.index]
    train_and_ship(RECIPE, cache_windows(ptbxl.paths(table)), records, steps or STEPS, output)
