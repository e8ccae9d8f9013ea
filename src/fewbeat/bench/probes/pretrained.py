"""Encoders that a benchmark pretrains itself: one for each seed, run without an ONNX export."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from fewbeat.bench import Request, Result
from fewbeat.bench.few_shot.embeddings import saved
from fewbeat.bench.runs import checkpoint, over_runs, trained_for
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.datasets import ptbxl
from fewbeat.encoder.saved import SHIPPED_ENCODERS
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.training.methods import (
    ABLATIONS,
    ALL_METHODS,
    BATCH_SIZE,
    METHODS,
    Method,
    find_method,
    fit,
    make_corpus,
)
from fewbeat.training.pretrain import Pretrained

UNTRAINED = "untrained"
PRETRAINED_HERE = (*ALL_METHODS, UNTRAINED)
PRETRAINING = "pretraining"  # the setting of the figures that describe a training run
RUNS = 3
_STEPS = 2000
_BATCH = 32
_RIVALS = {
    "beat-ssl": ("simclr", "byol", "clocs", "ts2vec", "domain-ssl", "mae"),
    "nerula": ("simclr", "byol", "clocs", "mae"),
}

Score = Callable[[nn.Module, int], Iterable[Result]]  # of a network and its seed
Runs = list[list[Result]]  # the results of each seed


def choose_methods(request: Request, paper: str, default: Sequence[str]) -> list[str]:
    """`beat-ssl` and `nerula` name the methods here, and not the shipped encoders."""
    groups = {"ablations": ("beat-ssl", *ABLATIONS), "rivals": (paper, *_RIVALS[paper], UNTRAINED)}
    known = [*PRETRAINED_HERE, *groups, "minirocket", *SHIPPED_ENCODERS, *saved(request.methods)]
    names = (name for given in request.choose(known, default) for name in groups.get(given, (given,)))
    return list(dict.fromkeys(names))


def pretrain_and_score(
    name: str, like: Method, cache: WindowCache, windows: Ints, request: Request, score: Score
) -> Runs:
    """The method `name` on the network of `like`, so that rivals differ in their objective alone.

    A run that has collapsed is not scored: it says nothing of its method.
    """
    steps = _STEPS if request.steps is None else request.steps
    size = request.batch_size or BATCH_SIZE

    def run(seed: int) -> list[Result]:
        network = like.untrained(cache.rate_hz, seed)
        if name == UNTRAINED or not steps:
            return trained_for(0, score(network, seed))
        method = replace(find_method(name), learning_rate=like.learning_rate)
        kept = checkpoint(name, like, cache.folder.name, windows.tobytes(), steps, size, seed)
        corpus = make_corpus(method, cache, windows)
        _, history = fit(method, network, corpus, method.schedule(steps, seed=seed), size, kept)
        done = Pretrained(history, windows=len(windows))
        if done.has_collapsed:
            raise FewbeatError(
                f"{name} collapsed with seed {seed} (rank {done.recent('rank'):.1f}), so it has no result. "
                "Try more --steps or a larger --batch-size, or leave it out."
            )
        figures = {"rank": done.recent("rank"), "waiting_share": done.waiting_share}
        if "beat" in history[0]:
            figures["beat loss"] = done.recent("beat")
        training = [Result(name, PRETRAINING, *figure) for figure in figures.items()]
        return trained_for(steps, [*training, *score(network, seed)])

    return [run(seed) for seed in range(request.runs or RUNS)]


def compare(
    names: Sequence[str], pretrained: Callable[[str], Runs], others: Callable[[str], Iterable[Result]]
) -> Iterator[Result]:
    """Each method's results. The first that is pretrained here is also tested against each later one."""
    first: Runs = []
    for name in names:
        started = time.process_time()
        if name in PRETRAINED_HERE:
            runs = pretrained(name)
            yield from over_runs(runs)
            yield from paired_differences(first, runs)
            first = first or runs
        else:
            yield from others(name)
        yield Result(name, "running time", "processor minutes", (time.process_time() - started) / 60)


def paired_differences(first: Runs, second: Runs) -> Iterator[Result]:
    """Student's paired test over the seeds, which decide the first weights, the batches and the folds."""
    if len(first) < 2:
        return
    method = f"{first[0][0].method} minus {second[0][0].method}"
    subtracted = _by_figure(second)
    for (setting, metric), values in _by_figure(first).items():
        if setting == PRETRAINING:
            continue
        differences = np.subtract(values, subtracted[setting, metric])
        yield Result(method, setting, metric, *t_interval(differences), runs=len(values))
        if np.ptp(differences) > 1e-9:
            p_value = float(stats.ttest_1samp(differences, 0).pvalue)
            yield Result(method, setting, f"p of {metric}", p_value, runs=len(values))


def _by_figure(runs: Runs) -> dict[tuple[str, str], list[float]]:
    values = defaultdict(list)
    for result in chain.from_iterable(runs):
        values[result.setting, result.metric].append(result.value)
    return values


def ptbxl_cache() -> WindowCache:
    return cache_windows(ptbxl.paths(ptbxl.records()))


def pretrain_on_ptbxl(name: str, request: Request, score: Score) -> Runs:
    """As Beat-SSL is: on folds 1 to 8, without their labels."""
    cache = ptbxl_cache()
    like = METHODS["nerula" if name.startswith("nerula") else "beat-ssl"]
    fold = ptbxl.records()["strat_fold"].to_numpy()[cache.record]
    return pretrain_and_score(name, like, cache, np.flatnonzero(fold <= 8), request, score)


@torch.no_grad()
def embed_cached(embed: Callable[[Tensor], Tensor], cache: WindowCache, records: Ints) -> Floats:
    """The mean embedding of the windows of each of the cache's `records`, or NaN for one that has none."""
    windows = np.flatnonzero(np.isin(cache.record, records))
    width = embed(cache.whole(windows[:1])).shape[1]
    totals = torch.zeros(int(records.max()) + 1, width)
    for length in np.unique(cache.length[windows]):
        alike = windows[cache.length[windows] == length]
        for batch in np.array_split(alike, math.ceil(len(alike) / _BATCH)):
            embeddings = embed(cache.crops(batch, np.zeros_like(batch), length))
            totals.index_add_(0, torch.from_numpy(cache.record[batch]), embeddings)
    counts = torch.from_numpy(np.bincount(cache.record[windows], minlength=len(totals)))
    return totals.div_(counts[:, None]).numpy()[records]
