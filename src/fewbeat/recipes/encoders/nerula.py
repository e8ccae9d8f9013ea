"""The `nerula` encoder: NERULA on lead II of PTB-XL and on the hand-held lead of CinC 2017."""

from pathlib import Path

from fewbeat.datasets import cinc2017, ptbxl
from fewbeat.encoder.windows import UNKNOWN
from fewbeat.io import ReadOptions
from fewbeat.recipes.encoders.self_supervised import Recipe, train_and_ship
from fewbeat.training.cache import cache_windows
from fewbeat.training.methods import METHODS

STEPS = 4000
RECIPE = Recipe(
    name="nerula",
    description="NERULA, a single-lead network trained to match and rebuild masked strips, without labels",
    method=METHODS["nerula"],
    credits={"PTB-XL": ptbxl.CREDIT, "CinC 2017": cinc2017.CREDIT},
    weak_spots=[
        "Reads one lead: II, or else the best that there is.",
        "From five examples it tells rhythms apart poorly, even fibrillation from sinus rhythm.",
        "Its training ECGs are from adults at one German provider and from one hand-held device.",
    ],
    background={("II",): 240, ("I",): 120, (UNKNOWN,): 120},
)


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    hand_held = cinc2017.records()
    clinical = ptbxl.records().query("strat_fold != 9")  # as in the benchmark, whose windows then serve here
    records = [("cinc2017", record) for record in hand_held.index]
    records += [("ptbxl", str(record)) for record in clinical.index]
    options = [ReadOptions()] * len(hand_held) + [ReadOptions(use_leads=("II",))] * len(clinical)
    cache = cache_windows([*hand_held["path"], *ptbxl.paths(clinical)], options=options)
    train_and_ship(RECIPE, cache, records, steps or STEPS, output)
