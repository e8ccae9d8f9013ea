"""The self-supervised methods by name, and how any of them is fitted to a cache."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fewbeat.core.arrays import Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.windows import UNKNOWN
from fewbeat.nn.beat_ssl.network import ResNet
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.nerula.network import LocalLead
from fewbeat.nn.views import VcgViews
from fewbeat.training.annotations import AnnotatedWindows, annotate
from fewbeat.training.cache import WindowCache
from fewbeat.training.loop import Schedule, train
from fewbeat.training.objectives.base import Corpus, Objective
from fewbeat.training.objectives.papers import BeatSslObjective, NerulaObjective
from fewbeat.training.rivals.byol import Byol
from fewbeat.training.rivals.clocs import Clocs
from fewbeat.training.rivals.domain_ssl import DomainSsl
from fewbeat.training.rivals.mae import MaskedAutoencoder
from fewbeat.training.rivals.simclr import SimClr
from fewbeat.training.rivals.ts2vec import Ts2Vec

BATCH_SIZE = 64
_DECAY_FROM = 0.6
_CALIBRATION_BATCHES = 16


@dataclass(frozen=True)
class Method:
    objective: Callable[[nn.Module, Corpus], Objective]
    network: Callable[[float], nn.Module] = ResNet  # built from the sampling rate
    needs_beats: bool = False
    crop_s: float = 5.0
    learning_rate: float = 8e-3

    @property
    def targets(self) -> list[str]:
        """What a card says that it was trained on."""
        return ["R peaks, AAMI beat pseudo-labels and hand-made features"] if self.needs_beats else []

    def untrained(self, rate_hz: float, seed: int) -> nn.Module:
        torch.manual_seed(seed)
        return self.network(rate_hz).eval()

    def schedule(self, steps: float = math.inf, seconds: float = math.inf, seed: int = 0) -> Schedule:
        """The rate is flat until it decays, so a run that is bound by time can be repeated by its steps."""
        return Schedule(
            steps,
            seconds,
            self.learning_rate,
            rate_shape=_flat_then_down,
            max_grad_norm=5.0,
            seed=seed,
            warmup_steps=20,
            settle_at=_DECAY_FROM,
        )


def one_lead_network(rate_hz: float) -> nn.Module:
    return OnChannels(LocalLead(rate_hz), [UNKNOWN])


def _flat_then_down(progress: float) -> float:
    return min(1.0, (1 - progress) / (1 - _DECAY_FROM))


def _beat_ssl(crop_s: float = Method.crop_s, **settings: Any) -> Method:
    return Method(partial(BeatSslObjective, **settings), needs_beats=True, crop_s=crop_s)


def _nerula(crop_s: float = Method.crop_s, **settings: Any) -> Method:
    return Method(partial(NerulaObjective, **settings), one_lead_network, crop_s=crop_s, learning_rate=3e-3)


def _configuration(name: str) -> Method:
    """From a name such as soft_1-hard-50: the rhythm targets, the beat targets and the exponent."""
    rhythm, beat, exponent = name.split("-")
    beat_targets = None if beat == "none" else beat
    return _beat_ssl(rhythm=rhythm, beat=beat_targets, exponent=int(exponent), beats_per_view=2)


METHODS = {
    "beat-ssl": _beat_ssl(),
    "nerula": _nerula(),
    "simclr": Method(SimClr),
    "byol": Method(Byol),
    "clocs": Method(Clocs),
    "ts2vec": Method(Ts2Vec),
    "domain-ssl": Method(DomainSsl, needs_beats=True),
    "mae": Method(MaskedAutoencoder),
}
# The paper's 14, of which the first is its best.
_CONFIGURATIONS = """soft_1-hard-50 hard-none-1 hard-hard-1 hard-soft_1-1 hard-soft_1-50 hard-soft_2-1
    soft_1-none-1 soft_1-none-50 soft_1-hard-1 soft_1-soft_1-1 soft_1-soft_1-50
    soft_2-none-1 soft_2-hard-1 soft_2-soft_2-1"""
_LITERAL = VcgViews(literal=True)
ABLATIONS = {f"beat-ssl-{name}": _configuration(name) for name in _CONFIGURATIONS.split()}
ABLATIONS["beat-ssl-literal-vcg"] = _beat_ssl(augment=_LITERAL, beat="hard", beats_per_view=2)
# Without any change of ours that the papers' texts rule out.
AS_WRITTEN = {
    "beat-ssl-as-written": _beat_ssl(crop_s=10.0, augment=_LITERAL, beat="hard", beats_per_view=12),
    "nerula-as-written": _nerula(redundancy_weight=0.0),
}
ALL_METHODS = METHODS | ABLATIONS | AS_WRITTEN


def find_method(name: str) -> Method:
    if name not in ALL_METHODS:
        raise FewbeatError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return ALL_METHODS[name]


def make_corpus(method: Method, cache: WindowCache, windows: Ints, deadline: float = math.inf) -> Corpus:
    """Where a method needs beats, only the windows whose beats were found by the `deadline` take part."""
    crop_samples = min(round(method.crop_s * cache.rate_hz), cache.signals.shape[2])
    corpus = Corpus(cache, windows, crop_samples)
    if not method.needs_beats:
        return corpus
    table = annotate(cache, windows, deadline)
    windows = windows[table["done"][windows]]
    return replace(corpus, windows=windows, annotated=AnnotatedWindows(table, windows))


def fit(
    method: Method,
    network: nn.Module,
    corpus: Corpus,
    schedule: Schedule,
    batch_size: int = BATCH_SIZE,
    checkpoint: Path | None = None,
) -> tuple[Objective, list[dict[str, float]]]:
    """Train `network` in place. Returns the objective, which holds the heads, and each step's metrics."""
    torch.manual_seed(schedule.seed)
    objective = method.objective(network, corpus)
    size = min(batch_size, len(corpus.windows))
    history = train(
        objective,
        lambda rng: objective.batch(Draws(rng, size)),
        schedule,
        checkpoint=checkpoint,
        prefetch=True,
    )
    if history:
        _calibrate(objective, schedule.seed)
    return objective, history


@torch.no_grad()
def _calibrate(objective: Objective, seed: int) -> None:
    """Refit the normalisations to plain windows: training showed them only masked or noisy views."""
    corpus, network = objective.corpus, objective.network
    windows = np.random.default_rng(seed).permutation(corpus.windows)[: _CALIBRATION_BATCHES * BATCH_SIZE]
    batches = np.array_split(windows, math.ceil(len(windows) / BATCH_SIZE))
    norms = {m: m.momentum for m in network.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)}
    for count, batch in enumerate(batches, start=1):
        for norm in norms:
            norm.train()
            norm.momentum = 1 / count  # so that every batch counts alike
        objective.encoder.feature_map(corpus.cache.whole(batch))
    for norm, momentum in norms.items():
        norm.eval()
        norm.momentum = momentum
    if calibrate := getattr(network, "calibrate", None):
        calibrate(corpus.cache.whole(batch) for batch in batches)
