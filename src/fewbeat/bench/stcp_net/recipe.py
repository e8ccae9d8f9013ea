"""STCP-Net against ProtoNet, when both are trained and read as the shipped `stcp-net` is."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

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
from fewbeat.recipes.stcp_net.classes import VALIDATION_CLASSES
from fewbeat.recipes.stcp_net.strips import FEATURES, TrainingStrips, training_strips

_NETWORKS: dict[str, Callable[..., FeatureExtractor]] = {"protonet": FourBlocks, "stcp-net": STCPNet}
_RUNS = 3
_SETTING = Setting(4, 5)
_RULES = {"": prototype_logits, ", BDcross": bdcross_logits}
_SIGNALS_TO_WHITEN = 300  # of each length

_Embeddings = dict[tuple[str, str], Floats]  # by test set and variant of the recipe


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
    run = partial(_train_and_embed, training_strips(), signals, steps)
    runs = {name: [run(name, seed) for seed in seeds] for name in names}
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
    strips: TrainingStrips, signals: Mapping[str, Floats], steps: int, name: str, seed: int
) -> _Embeddings:
    def trained(readout: int | None) -> FeatureExtractor:
        torch.manual_seed(seed)
        network = _NETWORKS[name](readout=readout)
        work = checkpoint(name, readout, steps, seed, code_digest("recipes/stcp_net"))
        train_on_ptbxl(network, strips, steps, seed, work)
        return network

    def embed_tests(network: FeatureExtractor, variant: str) -> _Embeddings:
        return {(test, variant): embed(network, leads) for test, leads in signals.items()}

    untaught = trained(readout=None)
    embeddings = embed_tests(untaught, "last layer")
    untaught.whiten(strips.real_sample(_SIGNALS_TO_WHITEN))
    return embeddings | embed_tests(untaught, "whitened") | embed_tests(trained(FEATURES), "taught")


def _score(test: str, records: pd.DataFrame, runs: Mapping[str, list[_Embeddings]]) -> Iterator[Result]:
    episodes = draw_episodes(records["label"], records["patient"], _SETTING)
    accuracies: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name, by_seed in runs.items():
        for variant in ("last layer", "whitened", "taught"):
            for suffix, rule in _RULES.items():
                setting = f"{test}, {_SETTING}, {variant}{suffix}"
                predictions = [classify_by(rule, run[test, variant], episodes) for run in by_seed]
                correct = [episodes.correct(predicted) for predicted in predictions]
                accuracies[setting][name] = np.array(correct)
                yield Result(name, setting, "accuracy", *episodes.estimate_runs(correct))
    for setting, by_method in accuracies.items():
        yield from paired_differences(setting, episodes, by_method)
