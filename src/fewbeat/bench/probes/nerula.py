"""NERULA's evaluation: rhythm, sex, age and activity from one lead or axis, by four probes.

Its three pitfalls have no way in. Every signal is reduced to one lead before any encoder sees it;
pretraining is handed a cache that holds no label; and the splits are the publishers' own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.bench import Request, Result
from fewbeat.bench.probes.classifiers import Split, probe
from fewbeat.bench.probes.features import minirocket_components, outside_features
from fewbeat.bench.probes.pretrained import (
    Runs,
    choose_methods,
    compare,
    embed_cached,
    pretrain_and_score,
)
from fewbeat.core.arrays import Floats, Ints
from fewbeat.datasets import cinc2017, hapt, ptbxl
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS
from fewbeat.io import ReadOptions
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.training.methods import METHODS

_DEFAULT_METHODS = ("nerula", "untrained", "minirocket")
_LEAD_II = ReadOptions(use_leads=("II",))


@dataclass(frozen=True)
class Ecgs:
    """The records of one set that are fitted or scored."""

    paths: pd.Series  # by record id
    options: ReadOptions
    split: Split
    tasks: dict[str, np.ndarray]
    usual_windows: int


def nerula(request: Request) -> Iterator[Result]:
    """An .npz file needs the CinC 2017 and PTB-XL records, and gets no activity task."""
    names = choose_methods(request, "nerula", _DEFAULT_METHODS)
    sets = _cinc2017(), _ptbxl()

    def others(name: str) -> Iterator[Result]:
        if name == "minirocket":
            yield from _minirocket(sets)
            return
        for ecgs in sets:
            yield from _probe_all(name, outside_features(name, ecgs.paths, ecgs.options), ecgs)
        if Path(name).suffix != ".npz":
            yield from _activity(name, SavedEncoder.open(name).embed)

    return compare(names, lambda name: _pretrained_here(name, sets, request), others)


def _cinc2017() -> Ecgs:
    table = cinc2017.records()
    split = Split((table["split"] == "validation").to_numpy(), np.arange(len(table)))
    return Ecgs(table["path"], ReadOptions(), split, {"cinc2017": table["label"].to_numpy(str)}, 3)


def _ptbxl() -> Ecgs:
    table = ptbxl.records().query("strat_fold != 9")
    split = Split(table["strat_fold"].to_numpy() == 10, table["patient_id"].to_numpy())
    tasks = {"sex": table["sex"].to_numpy(int), "age": table["age"].to_numpy(float)}
    return Ecgs(pd.Series(ptbxl.paths(table), table.index), _LEAD_II, split, tasks, 1)


def single_lead_cache(sets: Sequence[Ecgs]) -> tuple[WindowCache, Ints, list[Ints]]:
    """One cache of all sets, the windows that pretraining may see, and each set's records in it."""
    paths = [path for ecgs in sets for path in ecgs.paths]
    cache = cache_windows(paths, options=[ecgs.options for ecgs in sets for _ in ecgs.paths])
    is_test = np.concatenate([ecgs.split.is_test for ecgs in sets])
    ends = np.cumsum([len(ecgs.paths) for ecgs in sets])
    return cache, np.flatnonzero(~is_test[cache.record]), np.split(np.arange(ends[-1]), ends[:-1])


def _pretrained_here(name: str, sets: Sequence[Ecgs], request: Request) -> Runs:
    cache, unlabelled, records = single_lead_cache(sets)

    def score(network: torch.nn.Module, _seed: int) -> Iterator[Result]:
        for ecgs, rows in zip(sets, records, strict=True):
            yield from _probe_all(name, embed_cached(network, cache, rows), ecgs)
        yield from _activity(name, torch.no_grad()(lambda views: network(torch.from_numpy(views)).numpy()))

    return pretrain_and_score(name, METHODS["nerula"], cache, unlabelled, request, score)


def _minirocket(sets: Sequence[Ecgs]) -> Iterator[Result]:
    cache, _, records = single_lead_cache(sets)
    for ecgs, rows in zip(sets, records, strict=True):
        # MiniRocket needs one length: a record's first windows, repeated if it has too few.
        first = np.searchsorted(cache.record, rows)
        counts = np.bincount(cache.record, minlength=rows[-1] + 1)[rows]
        turns = np.arange(ecgs.usual_windows) % counts.clip(1)[:, None]
        windows = (first[:, None] + turns).clip(0, len(cache) - 1)
        leads = np.concatenate(
            [cache.whole(part).sum(dim=1) for part in np.array_split(windows.ravel(), 100)]
        )
        features = minirocket_components(leads.reshape(len(rows), 1, -1), ~ecgs.split.is_test)
        yield from _probe_all("minirocket", np.where(counts[:, None], features, np.nan), ecgs)
    data = hapt.windows()
    features = minirocket_components(data.signals, ~data.is_test)
    yield from probe("minirocket", "activity", features, data.activity, Split(data.is_test, data.subject))


def _probe_all(name: str, features: Floats, ecgs: Ecgs) -> Iterator[Result]:
    for task, truth in ecgs.tasks.items():
        yield from probe(name, task, features, truth, ecgs.split)


def _activity(name: str, embed: Callable[[Floats], Floats]) -> Iterator[Result]:
    data = hapt.windows()
    yield from probe(
        name, "activity", embed_axes(data.signals, embed), data.activity, Split(data.is_test, data.subject)
    )


def embed_axes(signals: Floats, embed: Callable[[Floats], Floats]) -> Floats:
    """Join the embeddings of each axis of (windows, axes, samples), given raw as an unknown lead."""
    axes = signals.reshape(-1, 1, signals.shape[2])
    padding = ((0, 0), (len(CHANNELS) - 1, 0), (0, 0))
    embeddings = [embed(np.pad(part, padding)) for part in np.array_split(axes, -(-len(axes) // 256))]
    return np.concatenate(embeddings).reshape(len(signals), -1)
