"""STCP-Net against ProtoNet, when both are trained and read as the shipped `stcp-net` is."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
import torch

from fewbeat.bench import Request, Result, protocols
from fewbeat.bench.episodes import Setting, draw_episodes
from fewbeat.bench.runs import checkpoint, trained_for
from fewbeat.bench.stcp_net.experiments import classify_by, paired_differences
from fewbeat.bench.stcp_net.tasks import embed, read_strips
from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.datasets import ptbxl
from fewbeat.io import ReadOptions
from fewbeat.io.cache import code_digest
from fewbeat.nn.stcp_net.extractor import FeatureExtractor, FourBlocks
from fewbeat.nn.stcp_net.loss import bdcross_logits, prototype_logits
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.recipes.stcp_net import STEPS, train_on_ptbxl
from fewbeat.recipes.stcp_net.episodes import VALIDATION_CLASSES, PtbxlEpisodes, ptbxl_episodes
from fewbeat.training.stcp_net.metatrain import whiten_on_episodes

_NETWORKS: dict[str, Callable[[], FeatureExtractor]] = {"protonet": FourBlocks, "stcp-net": STCPNet}
_RUNS = 3
_SETTING = Setting(4, 5)
_READOUTS = ("last layer", "whitened")
_RULES = {"": prototype_logits, ", BDcross": bdcross_logits}

_Embeddings = dict[tuple[str, str], Floats]  # by test set and readout


def stcp_net_recipe(request: Request) -> Iterator[Result]:
    names = request.choose(_NETWORKS)
    steps = STEPS if request.steps is None else request.steps
    seeds = range(request.runs or _RUNS)
    tests = {
        "validation": _validation_records(),
        "chapman-partial": protocols.chapman_partial().test,
        "ptbxl-rare": protocols.ptbxl_rare().test,
    }
    signals = {name: read_strips(records, ReadOptions(), Conditioning()) for name, records in tests.items()}
    episodes = ptbxl_episodes()
    runs = {
        name: [_train_and_embed(name, episodes, steps, seed, signals) for seed in seeds] for name in names
    }
    for test, records in tests.items():
        yield from trained_for(steps, _score(test, records, runs), len(seeds))


def _validation_records() -> pd.DataFrame:
    """Those of PTB-XL's fold 9 with exactly one validation class, from patients with no rare finding."""
    table = ptbxl.records()
    has_rare_finding = table["patient_id"].isin(table["patient_id"][table["rare"].map(bool)])
    classes = table["statements"].map(VALIDATION_CLASSES.intersection)
    chosen = (table["strat_fold"] == 9) & ~has_rare_finding & (classes.map(len) == 1)
    return protocols.ptbxl_table(table[chosen], list(classes[chosen].map(min)))


def _train_and_embed(
    name: str, episodes: PtbxlEpisodes, steps: int, seed: int, signals: Mapping[str, Floats]
) -> _Embeddings:
    torch.manual_seed(seed)
    network = _NETWORKS[name]()
    work = checkpoint(name, steps, seed, episodes.fingerprints, code_digest("recipes/stcp_net"))
    train_on_ptbxl(network, episodes, steps, seed, work)
    embeddings = {(test, "last layer"): embed(network, strips) for test, strips in signals.items()}
    whiten_on_episodes(network, episodes.uncropped)
    return embeddings | {(test, "whitened"): embed(network, strips) for test, strips in signals.items()}


def _score(test: str, records: pd.DataFrame, runs: Mapping[str, list[_Embeddings]]) -> Iterator[Result]:
    episodes = draw_episodes(records["label"], records["patient"], _SETTING)
    accuracies: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name, by_seed in runs.items():
        for readout in _READOUTS:
            for suffix, rule in _RULES.items():
                setting = f"{test}, {_SETTING}, {readout}{suffix}"
                correct = [
                    episodes.correct(classify_by(rule, run[test, readout], episodes)) for run in by_seed
                ]
                accuracies[setting][name] = np.array(correct)
                yield Result(name, setting, "accuracy", *episodes.estimate_runs(correct))
    for setting, by_method in accuracies.items():
        yield from paired_differences(setting, episodes, by_method)
