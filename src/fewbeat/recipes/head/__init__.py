"""The network that gives a head its odds, trained on searches whose answers are known.

The searches are for PTB-XL statements that are no test class. `ssl` was never taught them, so they
stand for new findings, while to `base` they are familiar ones.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.arrays import Bools
from fewbeat.core.card import SHIPPED, Card
from fewbeat.core.parallel import map_in_threads
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.evidence import gather_evidence
from fewbeat.heads.odds import LAYERS_FILE, READINGS, weigh
from fewbeat.io import ReadOptions
from fewbeat.recipes.head.searches import Pool, Search, draw_any_search
from fewbeat.training.loop import Batch, Schedule, train

STEPS = 8000
_SEARCHES = 2.5  # for each step
STATEMENTS = (
    *("NORM", "AFIB", "STACH", "SBRAD", "PVC", "PAC", "1AVB", "SVARR"),
    *("CLBBB", "CRBBB", "IRBBB", "LAFB", "LVH", "ASMI", "LVOLT", "ISCAL", "ANEUR"),
)
_AT_RANDOM, _EACH = 3500, 700  # records, and how many of each statement are sought besides
_SCORED = 250  # records of each search that the loss sees
_HIDDEN = 64


class Weighings(nn.Module):
    def __init__(self, figures: int, scores: int) -> None:
        super().__init__()
        shapes = {"own": (figures, _HIDDEN), "each": (_HIDDEN, _HIDDEN), "together": (_HIDDEN, _HIDDEN)}
        layers = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
        readings = torch.full((READINGS, 2 + scores), -1.0)
        readings[:, 0], readings[:, 2] = torch.linspace(0, 2, READINGS), 2
        bias = functional.pad(readings.flatten(), (1, 0))
        layers |= {
            "out": torch.zeros(_HIDDEN, len(bias)),
            "direct": torch.zeros(figures, len(bias)),
            "out_bias": bias,
        }
        self.layers = nn.ParameterDict(
            layers | {name: torch.zeros(_HIDDEN) for name in ("own_bias", "hidden_bias")}
        )

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weighing, coverage = weigh(batch["figures"], dict(self.layers))
        log_odds = weighing.odds(batch["scores"]).log()
        logits = functional.pad(log_odds + coverage[:, None, None], (0, 1))
        present = batch["truth"]
        is_right = torch.cat([present, 1 - present.amax(2, keepdim=True)], dim=2)
        together = -(logits.log_softmax(2) - 1e3 * (1 - is_right)).logsumexp(2)
        each = functional.binary_cross_entropy_with_logits(log_odds, present, reduction="none").sum(2)
        return {"loss": ((together + 0.5 * each) * batch["weight"]).sum(1).mean()}


def build(output: Path, steps: int | None = None) -> None:
    steps, (table, members) = steps or STEPS, searched_records()
    new, familiar = (
        [embed_pool(table, members, name, leads) for leads in (None, "II")] for name in ("ssl", "base")
    )
    pools = 2 * new + familiar
    generators = np.random.default_rng(0).spawn(round(_SEARCHES * steps))
    searches = list(map_in_threads(lambda rng: scored(draw_any_search(pools, rng), rng), generators))
    save_file(train_layers(searches, steps), output / LAYERS_FILE)
    encoder = Card.load(SHIPPED / "ssl")
    card = Card(
        kind="head",
        method="a small network from the evidence about a class to its odds",
        command="fewbeat rebuild head -o DIR",
        conditioning=encoder.conditioning,
        window_s=encoder.window_s,
        leads=[],
        targets=list(STATEMENTS),
        data={"PTB-XL": ptbxl.CREDIT},
        weak_spots=[
            "Where a class shades into the rest of the folder, five examples place its edge only roughly."
        ],
        seen={"ptbxl": [str(record) for record in table.index]},
    )
    holdout.check_shippable(card)
    card.save(output)


def searched_records() -> tuple[pd.DataFrame, Bools]:
    table = ptbxl.records().loc[list(map(int, holdout.trainable("ptbxl")))].sample(frac=1, random_state=0)
    members = np.array([[name in own for name in STATEMENTS] for own in table["statements"]])
    chosen = (np.arange(len(table)) < _AT_RANDOM) | (members & (members.cumsum(axis=0) <= _EACH)).any(axis=1)
    return table[chosen], members[chosen]


def embed_pool(table: pd.DataFrame, members: Bools, encoder: str, leads: str | None) -> Pool:
    embeddings = embed_sources(ptbxl.paths(table), encoder, ReadOptions(use_leads=leads))
    usable = np.isfinite(embeddings[:, 0])
    return Pool(embeddings[usable], members[usable], int(usable[:_AT_RANDOM].sum()))


def train_layers(searches: list[dict[str, Tensor]], steps: int) -> dict[str, Tensor]:
    by_classes = defaultdict(list)
    for search in searches:
        by_classes[len(search["figures"])].append(search)
    sets = [
        {name: torch.stack([row[name] for row in rows]) for name in rows[0]} for rows in by_classes.values()
    ]
    sizes = np.array([len(rows) for rows in by_classes.values()])

    def batches(rng: Generator) -> Batch:
        own = sets[rng.choice(len(sets), p=sizes / sizes.sum())]
        rows = rng.integers(len(own["truth"]), size=32)
        return {name: values[rows] for name, values in own.items()}

    torch.manual_seed(0)
    objective = Weighings(sets[0]["figures"].shape[-1], sets[0]["scores"].shape[-1])
    train(objective, batches, Schedule(steps, learning_rate=4e-3, weight_decay=0.2, max_grad_norm=1.0))
    return {name: values.detach() for name, values in objective.layers.items()}


def scored(search: Search, rng: Generator) -> dict[str, Tensor]:
    """A weighted sample of the folder that holds its members and its highest scores."""
    evidence = gather_evidence(
        search.examples, search.members, np.arange(len(search.examples)), search.folder
    )
    rank = (-evidence.folder[..., 0].max(axis=1)).argsort().argsort()
    chances = 1 / (rank + 30) + search.truth.any(axis=1) / 200
    rows = rng.choice(len(rank), _SCORED, p=chances / chances.sum())
    # Searches for rare classes have small losses, and would otherwise hardly count.
    weight = chances.sum() / chances[rows] / _SCORED / len(rank) / search.truth.any(axis=1).mean() ** 0.7
    arrays = {
        "figures": evidence.figures,
        "scores": evidence.folder[rows],
        "truth": search.truth[rows],
        "weight": weight,
    }
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in arrays.items()}
