"""Encoders that a benchmark pretrains itself: trained once, kept, and run without an ONNX export."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
import safetensors.torch
import torch
from torch import nn

from fewbeat.bench import Request, Result
from fewbeat.bench.few_shot.embeddings import saved
from fewbeat.core.arrays import Floats, Ints
from fewbeat.datasets import ptbxl
from fewbeat.encoder.saved import SHIPPED_ENCODERS
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.training.methods import ABLATIONS, METHODS, Method, find_method, fit, make_corpus
from fewbeat.training.pretrain import Pretrained

UNTRAINED = "untrained"
PRETRAINED_HERE = (*METHODS, UNTRAINED, *ABLATIONS)
GROUPS = {
    "ablations": ("beat-ssl", *ABLATIONS),
    "rivals": ("beat-ssl", "simclr", "byol", "clocs", "ts2vec", "domain-ssl", "mae", UNTRAINED),
}
BEAT_SSL_STEPS = 1500
_BATCH = 32


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    history: list[dict[str, float]]

    def results(self, name: str) -> Iterator[Result]:
        """The budget, and how the run went."""
        yield Result(name, "pretraining", "steps", len(self.history))
        if self.history:
            run = Pretrained(self.history)
            yield Result(name, "pretraining", "rank", run.recent("rank"))
            yield Result(name, "pretraining", "waiting_share", run.waiting_share)


def choose_methods(request: Request, default: Sequence[str]) -> list[str]:
    known = [*PRETRAINED_HERE, *GROUPS, "minirocket", *SHIPPED_ENCODERS, *saved(request.methods)]
    names = (name for given in request.choose(known, default) for name in GROUPS.get(given, (given,)))
    return list(dict.fromkeys(names))


def pretrained(name: str, like: Method, cache: WindowCache, windows: Ints, steps: int) -> Trained:
    """The method `name` on the network of `like`, so that rivals differ in their objective alone."""
    network = like.untrained(cache.rate_hz, seed=0)
    if name == UNTRAINED or not steps:
        return Trained(network, [])
    method = replace(find_method(name), learning_rate=like.learning_rate, crop_s=like.crop_s)
    seen = blake2b(windows.tobytes(), digest_size=4).hexdigest()
    stem = cache.folder / f"{name}-{type(network).__name__}-{steps}-{seen}"
    weights, curves, checkpoint = (stem.with_suffix(end) for end in (".safetensors", ".json", ".checkpoint"))
    if checkpoint.exists() or not curves.exists():
        history = fit(
            method,
            network,
            make_corpus(method, cache, windows),
            method.schedule(steps),
            checkpoint=checkpoint,
        )
        safetensors.torch.save_file(
            {key: value.contiguous() for key, value in network.state_dict().items()}, weights
        )
        curves.write_text(json.dumps(history), encoding="utf-8")
        checkpoint.unlink()
    network.load_state_dict(safetensors.torch.load_file(weights))
    return Trained(network.eval(), json.loads(curves.read_bytes()))


def ptbxl_cache() -> WindowCache:
    return cache_windows(ptbxl.paths(ptbxl.records()))


def pretrained_on_ptbxl(name: str, cache: WindowCache, steps: int | None) -> Trained:
    """As Beat-SSL is: on folds 1 to 8, without their labels."""
    windows = np.flatnonzero(ptbxl.records()["strat_fold"].to_numpy()[cache.record] <= 8)
    like = METHODS["nerula" if name == "nerula" else "beat-ssl"]
    return pretrained(name, like, cache, windows, BEAT_SSL_STEPS if steps is None else steps)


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
