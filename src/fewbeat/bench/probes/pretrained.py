"""Encoders that a benchmark pretrains itself: one for each seed, run without an ONNX export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from fewbeat.bench import Request, Result
from fewbeat.bench.few_shot.embeddings import saved
from fewbeat.bench.runs import checkpoint, over_runs, trained_for
from fewbeat.core.arrays import Floats, Ints
from fewbeat.datasets import ptbxl
from fewbeat.encoder.saved import SHIPPED_ENCODERS
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.training.methods import ABLATIONS, BATCH_SIZE, METHODS, Method, find_method, fit, make_corpus
from fewbeat.training.pretrain import Pretrained

UNTRAINED = "untrained"
PRETRAINED_HERE = (*METHODS, UNTRAINED, *ABLATIONS)
RUNS = 3
_STEPS = 2000
_BATCH = 32
_RIVALS = {
    "beat-ssl": ("simclr", "byol", "clocs", "ts2vec", "domain-ssl", "mae"),
    "nerula": ("simclr", "byol", "clocs", "mae"),
}

Score = Callable[[nn.Module, int], Iterable[Result]]  # of a network and its seed


def choose_methods(request: Request, paper: str, default: Sequence[str]) -> list[str]:
    groups = {"ablations": ("beat-ssl", *ABLATIONS), "rivals": (paper, *_RIVALS[paper], UNTRAINED)}
    known = [*PRETRAINED_HERE, *groups, "minirocket", *SHIPPED_ENCODERS, *saved(request.methods)]
    names = (name for given in request.choose(known, default) for name in groups.get(given, (given,)))
    return list(dict.fromkeys(names))


def pretrain_and_score(
    name: str, like: Method, cache: WindowCache, windows: Ints, request: Request, score: Score
) -> Iterator[Result]:
    """The method `name` on the network of `like`, so that rivals differ in their objective alone."""
    steps, size = _STEPS if request.steps is None else request.steps, request.batch_size or BATCH_SIZE

    def run(seed: int) -> list[Result]:
        network = like.untrained(cache.rate_hz, seed)
        if name == UNTRAINED or not steps:
            return trained_for(0, score(network, seed))
        method = replace(find_method(name), learning_rate=like.learning_rate, crop_s=like.crop_s)
        kept = checkpoint(name, like, cache.folder.name, windows.tobytes(), steps, size, seed)
        corpus, schedule = make_corpus(method, cache, windows), method.schedule(steps, seed=seed)
        done = Pretrained(fit(method, network, corpus, schedule, size, kept)[1])
        metrics = {"rank": done.recent("rank"), "waiting_share": done.waiting_share}
        training = (Result(name, "pretraining", *metric) for metric in metrics.items())
        return trained_for(steps, [*training, *score(network, seed)])

    return over_runs(map(run, range(request.runs or RUNS)))


def ptbxl_cache() -> WindowCache:
    return cache_windows(ptbxl.paths(ptbxl.records()))


def pretrain_on_ptbxl(name: str, request: Request, score: Score) -> Iterator[Result]:
    """As Beat-SSL is: on folds 1 to 8, without their labels."""
    cache, like = ptbxl_cache(), METHODS["nerula" if name == "nerula" else "beat-ssl"]
    windows = np.flatnonzero(ptbxl.records()["strat_fold"].to_numpy()[cache.record] <= 8)
    return pretrain_and_score(name, like, cache, windows, request, score)


@torch.no_grad()
def embed_cached(network: nn.Module, cache: WindowCache, records: Ints) -> Floats:
    """The mean embedding of the windows of each of the cache's `records`, or NaN for one that has none."""
    windows = np.flatnonzero(np.isin(cache.record, records))
    width = network(cache.whole(windows[:1])).shape[1]
    totals = torch.zeros(int(records.max()) + 1, width)
    for length in np.unique(cache.length[windows]):
        alike = windows[cache.length[windows] == length]
        for batch in np.array_split(alike, -(-len(alike) // _BATCH)):
            embeddings = network(cache.crops(batch, np.zeros_like(batch), length))
            totals.index_add_(0, torch.from_numpy(cache.record[batch]), embeddings)
    counts = torch.from_numpy(np.bincount(cache.record[windows], minlength=len(totals)))
    return (totals / counts[:, None]).numpy()[records]
