"""The network that scales a head's log-odds, trained on searches whose answers are known.

The searches are for PTB-XL statements that are no test class, in the embeddings of `ssl`, which was
never taught them, and for clouds of random points, which stand in for other encoders.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.card import SHIPPED, Card
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.classifier import NO_CLASS
from fewbeat.heads.evidence import Scores, gather_evidence
from fewbeat.heads.weighing import LAYERS_FILE, weigh
from fewbeat.io import ReadOptions
from fewbeat.training.loop import Batch, Schedule, train

STEPS = 4000
STATEMENTS = (
    *("NORM", "AFIB", "STACH", "SBRAD", "PVC", "PAC", "1AVB", "SVARR"),
    *("CLBBB", "CRBBB", "IRBBB", "LAFB", "LVH", "ASMI", "LVOLT"),
)
_RECORDS, _EACH = 2500, 250  # at random, and more of each statement
_SHOTS = (1, 2, 3, 5, 5, 5, 5, 5, 8, 12, 20, 50)
_CLASSES = (1, 1, 2, 2, 3, 4, 4, 6, 8)
_SCORED = 300  # records of each search that the loss sees
_HIDDEN = 32


class Pool(NamedTuple):
    embeddings: Floats
    members: Bools  # (records, classes)


class Search(NamedTuple):
    examples: Floats
    members: Bools
    folder: Floats
    truth: Ints


class Weighings(nn.Module):
    def __init__(self, figures: int) -> None:
        super().__init__()
        shapes = {"own": (figures, _HIDDEN), "each": (_HIDDEN, _HIDDEN), "together": (_HIDDEN, _HIDDEN)}
        layers = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
        layers |= {
            "out": torch.zeros(_HIDDEN, 5),
            "direct": torch.zeros(figures, 5),
            "out_bias": torch.tensor([1.0, 0, 1, 0, -1]),
        }
        self.layers = nn.ParameterDict(
            layers | {name: torch.zeros(_HIDDEN) for name in ("own_bias", "hidden_bias")}
        )

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weighing = weigh(batch["figures"], dict(self.layers))
        log_odds = weighing.log_odds(*(batch[name] for name in Scores._fields))
        logits = functional.pad(log_odds + weighing.coverage[:, None, None], (0, 1))
        truth = batch["truth"] % logits.shape[2]
        present = functional.one_hot(truth, logits.shape[2])[..., :-1].float()
        losses = functional.cross_entropy(logits.transpose(1, 2), truth, reduction="none")
        losses += 0.5 * functional.binary_cross_entropy_with_logits(log_odds, present, reduction="none").sum(
            2
        )
        return {"loss": (losses * batch["weight"]).sum(1).mean()}


def build(output: Path, steps: int | None = None) -> None:
    rng, steps = np.random.default_rng(0), steps or STEPS
    table = ptbxl.records().loc[list(map(int, holdout.trainable("ptbxl")))].sample(frac=1, random_state=0)
    members = np.array([[name in own for name in STATEMENTS] for own in table["statements"]])
    chosen = (np.arange(len(table)) < _RECORDS) | (members & (members.cumsum(axis=0) <= _EACH)).any(axis=1)
    paths = ptbxl.paths(table[chosen])
    pools = []
    for leads in (None, "II"):
        embeddings = embed_sources(paths, "ssl", ReadOptions(use_leads=leads))
        usable = np.isfinite(embeddings[:, 0])
        pools.append(Pool(embeddings[usable], members[chosen][usable]))
    save_file(
        fit_layers((draw_search(pools, rng) for _ in range(steps)), 2 * steps, rng), output / LAYERS_FILE
    )
    encoder = Card.load(SHIPPED / "ssl")
    card = Card(
        kind="head",
        method="a small network from the evidence about a class to the scale of its log-odds",
        command="fewbeat rebuild head -o DIR",
        conditioning=encoder.conditioning,
        window_s=encoder.window_s,
        leads=[],
        targets=list(STATEMENTS),
        data={"PTB-XL": ptbxl.CREDIT},
        weak_spots=[
            "A class that fills most of a folder, and is its only one, looks like a subtle rare one."
        ],
        seen={"ptbxl": [str(record) for record in table.index[chosen]]},
    )
    holdout.check_shippable(card)
    card.save(output)


def fit_layers(searches: Iterable[Search], steps: int, rng: Generator) -> dict[str, Tensor]:
    by_classes = defaultdict(list)
    for search in searches:
        by_classes[search.members.shape[1]].append(_scored(search, rng))
    sets = [
        {name: torch.stack([row[name] for row in rows]) for name in rows[0]} for rows in by_classes.values()
    ]
    sizes = np.array([len(rows) for rows in by_classes.values()])

    def batches(rng: Generator) -> Batch:
        own = sets[rng.choice(len(sets), p=sizes / sizes.sum())]
        rows = rng.integers(len(own["truth"]), size=32)
        return {name: values[rows] for name, values in own.items()}

    torch.manual_seed(0)
    objective = Weighings(sets[0]["figures"].shape[2])
    train(objective, batches, Schedule(steps, learning_rate=6e-3, weight_decay=0.1, max_grad_norm=1.0))
    return {name: values.detach() for name, values in objective.layers.items()}


def draw_search(pools: list[Pool], rng: Generator) -> Search:
    """Classes that are rare, that are part of the folder or that are all of it, from subtle to plain."""
    pool = _clouds(rng) if rng.random() < 0.2 else pools[rng.integers(len(pools))]
    kind, shots = rng.choice(("rare", "part", "all"), p=(0.42, 0.3, 0.28)), rng.choice(_SHOTS)
    count = max(rng.choice(_CLASSES), 1 + (kind == "all"))
    classes = rng.choice(
        np.arange(kind == "rare", pool.members.shape[1]), count, replace=False
    )  # NORM is never rare
    members = pool.members[:, classes]
    fewest, most = (3, 30) if kind == "rare" else (6, 300)
    sizes = np.exp(rng.uniform(np.log(fewest), np.log(most), count)).astype(int)
    others = {
        "rare": rng.integers(250, 2500),
        "part": min(2000, int(sizes.sum() * 6 ** rng.uniform(-0.6, 1)) + 30),
        "all": 0,
    }[kind]
    rows = [rng.permutation(np.flatnonzero(own & (members.sum(axis=1) == 1))) for own in members.T]
    taught = [max(1, min(len(own) // 3, round(shots * rng.choice((1, 1, 1, 1, 0.5, 2))))) for own in rows]
    # A plainer finding is made by moving the records of a class further along its own direction.
    pushes = rng.choice((0, 0, 0.3, 0.7, 1.5)) * rng.exponential(1, count)
    centre = pool.embeddings.mean(axis=0)
    points = [
        pool.embeddings[own[: few + size + 15 * (kind == "all")]]
        + push * (pool.embeddings[own].mean(axis=0) - centre)
        for own, few, size, push in zip(rows, taught, sizes, pushes, strict=True)
    ]
    hidden = [own[few:] for own, few in zip(points, taught, strict=True)]
    hidden.append(pool.embeddings[rng.permutation(np.flatnonzero(~members.any(axis=1)))[:others]])
    # The size of a folder must not give its kind away, so small ones are repeated.
    copies = rng.integers(1, 1 + max(1, 2200 // sum(map(len, hidden))))
    hidden = [own.repeat(copies, axis=0) for own in hidden]
    return Search(
        np.concatenate([own[:few] for own, few in zip(points, taught, strict=True)]),
        np.eye(count, dtype=bool).repeat(taught, axis=0),
        np.concatenate(hidden),
        np.repeat([*range(count), NO_CLASS], [len(own) for own in hidden]),
    )


def _clouds(rng: Generator) -> Pool:
    width, kinds = int(np.exp(rng.uniform(np.log(8), np.log(150)))), rng.permutation(4500) % 15
    spread = np.arange(1, width + 1) ** -rng.uniform(0, 0.6)
    centres = rng.standard_normal((15, width)) * rng.uniform(1.5, 9) / width**0.4
    centres[10:] *= rng.random() < 0.5  # the rest of the folder is one cloud, or several
    return Pool(
        (centres[kinds] + rng.standard_normal((len(kinds), width))) * spread, kinds[:, None] == np.arange(10)
    )


def _scored(search: Search, rng: Generator) -> dict[str, Tensor]:
    """A weighted sample of the folder that holds its members and its highest scores."""
    evidence = gather_evidence(
        search.examples, search.members, np.arange(len(search.examples)), search.folder
    )
    rank = (-evidence.folder.mixed.max(axis=1)).argsort().argsort()
    chances = 1 / (rank + 30) + (search.truth != NO_CLASS) / 100
    rows = rng.choice(len(rank), _SCORED, p=chances / chances.sum())
    # Searches for rare classes have small losses, and would otherwise hardly count.
    weight = chances.sum() / chances[rows] / _SCORED / len(rank) / (search.truth != NO_CLASS).mean() ** 0.7
    arrays = {
        "figures": evidence.figures,
        "against": evidence.folder.against[rows],
        "among": evidence.folder.among[rows],
        "near": evidence.folder.near[rows],
        "weight": weight,
    }
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in arrays.items()} | {
        "truth": torch.from_numpy(search.truth[rows])
    }
