"""What the recipes of `beat-ssl` and `nerula` share: a run that resumes, the card, and the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from fewbeat.core.card import Card, Conditioning
from fewbeat.core.folders import cache_folder
from fewbeat.datasets import holdout
from fewbeat.encoder.windows import CHANNELS
from fewbeat.nn.self_supervised import HEADS_FILE
from fewbeat.nn.weights import save_weights
from fewbeat.recipes.background import write_background
from fewbeat.training.cache import WindowCache
from fewbeat.training.export import save_encoder
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, resumable
from fewbeat.training.methods import Method, fit, make_corpus
from fewbeat.training.objectives.papers import PaperObjective

_BATCH_SIZE = 32
_WEAK_SPOTS = [
    "Works at 100 Hz below 40 Hz, so pacing spikes and fine QRS notches are mostly lost.",
    "Small and briefly trained: base learns most findings better.",
    "It sees gaps as straight lines, and cannot tell noise from an ECG.",
]


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    method: Method
    credits: dict[str, str]
    weak_spots: list[str]
    background: Mapping[tuple[str, ...], int]  # how many records in each set of leads


def train_and_ship(
    recipe: Recipe, cache: WindowCache, records: Sequence[tuple[str, str]], steps: int, output: Path
) -> None:
    """`records` names the data set and id of each source of the cache. Those held out take no part."""
    allowed = {dataset: set(holdout.trainable(dataset)) for dataset in dict(records)}
    is_allowed = np.array([record in allowed[dataset] for dataset, record in records])
    corpus = make_corpus(recipe.method, cache, np.flatnonzero(is_allowed[cache.record]))
    seen = np.unique(cache.record[corpus.windows]).tolist()
    card = _card(recipe, [records[place] for place in seen], {cache.fingerprints[place] for place in seen})
    holdout.check_shippable(card)
    network = recipe.method.untrained(cache.rate_hz, seed=0)
    with resumable(cache_folder("rebuild") / recipe.name, {"steps": steps}, overwrite=True) as work:
        schedule = recipe.method.schedule(steps)
        checkpoint = work / "network" / CHECKPOINT_FILE
        objective, _ = fit(recipe.method, network, corpus, schedule, _BATCH_SIZE, checkpoint)
        save_encoder(network, card, output)
        save_weights(cast(PaperObjective, objective).method.heads, output / HEADS_FILE)
        write_background(output, dict(recipe.background))


def _card(recipe: Recipe, records: Sequence[tuple[str, str]], fingerprints: set[str]) -> Card:
    seen: dict[str, list[str]] = {}
    for dataset, record in records:
        seen.setdefault(dataset, []).append(record)
    return Card(
        kind="encoder",
        method=recipe.description,
        command=f"fewbeat rebuild {recipe.name} -o DIR",
        conditioning=Conditioning(),
        window_s=10.0,
        leads=list(CHANNELS),
        network_options={"rate_hz": Conditioning().rate_hz},
        targets=recipe.method.targets,
        data=recipe.credits,
        weak_spots=_WEAK_SPOTS + recipe.weak_spots,
        seen=seen,
        fingerprints=sorted(fingerprints),
    )
