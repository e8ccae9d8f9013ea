"""The STCP-Net paper's few-shot experiments: baselines, ablations, repeated runs and their ANOVA."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.stats import f_oneway

from fewbeat.bench import Request, Result
from fewbeat.bench.episodes import FOUR_SETTINGS, Episodes, Scorer, classify, draw_episodes, episode_results
from fewbeat.bench.runs import checkpoint, trained_for
from fewbeat.bench.stcp_net.studies import (
    count_operations,
    draw_tsne,
    explained_by_rr,
    time_steps,
    unbalanced_queries,
)
from fewbeat.bench.stcp_net.supervised import NETWORKS, evaluate_supervised
from fewbeat.bench.stcp_net.tasks import Task, embed
from fewbeat.core.arrays import Floats, Ints
from fewbeat.training.stcp_net.episodes import Variation
from fewbeat.training.stcp_net.metatrain import metatrain
from fewbeat.training.stcp_net.network import FourBlocks, OneLeadEncoder, StcpNet
from fewbeat.training.stcp_net.objective import (
    EpisodicLoss,
    Rule,
    bdcross_logits,
    matching_logits,
    prototype_logits,
)

PAPER_RUNS = 5


@dataclass(frozen=True)
class Method:
    network: Callable[[], OneLeadEncoder]
    rule: Rule
    training_share: float = 1.0
    varied: bool = True  # False trains on the examples as they are, as the paper does


METHODS = {
    "stcp-net": Method(StcpNet, bdcross_logits),
    "protonet": Method(FourBlocks, prototype_logits),
    "matchingnet": Method(FourBlocks, matching_logits),
    "cnn-lstm": Method(partial(StcpNet, wft=False, tsf=False), prototype_logits),
    "cnn-lstm+tsf": Method(partial(StcpNet, wft=False), prototype_logits),
    "cnn-lstm+tsf+wft": Method(StcpNet, prototype_logits),
    "stcp-net-tenth": Method(StcpNet, bdcross_logits, training_share=0.1),
    "stcp-net-unvaried": Method(StcpNet, bdcross_logits, varied=False),
}
NAMES = (*METHODS, *NETWORKS, "step-speed")


def run(names: Sequence[str], task: Task, request: Request) -> Iterator[Result]:
    steps = task.recipe.schedule.steps if request.steps is None else request.steps
    recipe, runs = (
        replace(task.recipe, schedule=replace(task.recipe.schedule, steps=steps)),
        request.runs or PAPER_RUNS,
    )
    for result in compare(
        [name for name in names if name in METHODS], replace(task, recipe=recipe), runs, request.figures
    ):
        yield from trained_for(steps, [result], runs)
    for name in names:
        if name in NETWORKS:
            yield from evaluate_supervised(name, task, request)
    if "step-speed" in names:
        yield from time_steps(task)


def compare(names: Sequence[str], task: Task, seeds: int, plots: Path | None) -> Iterator[Result]:
    """Train each method once for each seed, and score that model in all settings on the same episodes."""
    episodes = {
        f"{each}{task.suffix}": draw_episodes(task.labels, task.patients, each) for each in task.settings
    }
    accuracies: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name in names:
        method = METHODS[name]
        runs = [embed(fit(method, task, seed), task.test) for seed in range(seeds)]
        scorer, transductive = _scorer(method.rule), method.rule is bdcross_logits
        for setting, drawn in episodes.items():
            predicted = [classify(features, drawn, scorer, transductive) for features in runs]
            yield from episode_results(name, setting, drawn, predicted)
            accuracies[setting][name] = np.array([drawn.correct(each) for each in predicted])
        yield from count_operations(name, method.network())
        if task.settings == FOUR_SETTINGS:  # strips, not single beats
            yield explained_by_rr(name, runs, task)
        if name == "stcp-net":
            yield from unbalanced_queries(name, runs, task)
        if plots:
            draw_tsne(runs[0], task.labels, plots / f"tsne-{task.name}-{name}.png")
    for setting, by_method in accuracies.items():
        yield from _contrasts(setting, episodes[setting], by_method)


def _contrasts(setting: str, episodes: Episodes, accuracies: dict[str, Floats]) -> Iterator[Result]:
    """Each run, each method's paired difference from the first, and the ANOVA, from (runs, episodes)."""
    (first, reference), *others = accuracies.items()
    for name, own in others:
        yield Result(name, setting, f"minus_{first}", *episodes.estimate_runs(list(own - reference)))
    if len(reference) > 1:
        means = {name: own.mean(axis=1) for name, own in accuracies.items()}
        for name, runs in means.items():
            yield from (Result(name, setting, f"run_{i}", float(mean)) for i, mean in enumerate(runs, 1))
        if others:
            yield Result("all", setting, "anova_p", float(f_oneway(*means.values()).pvalue))


def fit(method: Method, task: Task, seed: int) -> OneLeadEncoder:
    recipe = replace(task.recipe, schedule=replace(task.recipe.schedule, seed=seed))
    if not method.varied:
        recipe = replace(recipe, variation=Variation())
    examples = task.train
    if method.training_share < 1:
        examples = examples.split(method.training_share, seed, fewest=2)[1]
    torch.manual_seed(seed)
    objective = EpisodicLoss(method.network(), method.rule)
    metatrain(objective, examples, recipe, checkpoint(method, recipe, task.digest))
    return objective.encoder


def _scorer(rule: Rule) -> Scorer:
    def score(support: Floats, labels: Ints, queries: Floats) -> Floats:
        membership = (np.unique(labels)[:, None] == labels).astype(np.float32)
        logits: Floats = rule(*map(torch.from_numpy, (support, membership, queries))).numpy()
        return logits

    return score
