"""The STCP-Net paper's few-shot experiments: baselines, ablations, repeated runs and their ANOVA."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.stats import f_oneway

from fewbeat.bench import Request, Result
from fewbeat.bench.episodes import Episodes, Scorer, classify, draw_episodes, episode_results
from fewbeat.bench.runs import checkpoint, trained_for
from fewbeat.bench.stcp_net.studies import count_operations, draw_tsne, time_steps, unbalanced_queries
from fewbeat.bench.stcp_net.supervised import NETWORKS, evaluate_supervised
from fewbeat.bench.stcp_net.tasks import Task, embed
from fewbeat.core.arrays import Floats, Ints
from fewbeat.nn.stcp_net.extractor import FeatureExtractor, FourBlocks
from fewbeat.nn.stcp_net.loss import Rule, bdcross_logits, matching_logits, prototype_logits
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.training.stcp_net.episodes import FEWEST_PATIENTS
from fewbeat.training.stcp_net.metatrain import metatrain
from fewbeat.training.stcp_net.objective import EpisodicLoss
from fewbeat.training.stcp_net.variation import Variation

PAPER_RUNS = 5


@dataclass(frozen=True)
class Method:
    network: Callable[[], FeatureExtractor]
    rule: Rule
    training_share: float = 1.0
    varied: bool = True  # False trains on the examples as they are, as the paper does


METHODS = {
    "stcp-net": Method(STCPNet, bdcross_logits),
    "protonet": Method(FourBlocks, prototype_logits),
    "matchingnet": Method(FourBlocks, matching_logits),
    "cnn-lstm": Method(partial(STCPNet, wft=False, tsf=False), prototype_logits),
    "cnn-lstm+tsf": Method(partial(STCPNet, wft=False), prototype_logits),
    "cnn-lstm+tsf+wft": Method(STCPNet, prototype_logits),
    "stcp-net-tenth": Method(STCPNet, bdcross_logits, training_share=0.1),
    "stcp-net-unvaried": Method(STCPNet, bdcross_logits, varied=False),
}
NAMES = (*METHODS, *NETWORKS, "step-speed")


def run(names: Sequence[str], task: Task, request: Request) -> Iterator[Result]:
    """Where the paper's recipe is not the benchmark's only one, it is noted in the methods' names."""
    suffix = "-as-written" if request.as_written and task.name != "chapman" else ""
    for result in _run(names, task, request):
        yield replace(result, method=result.method + suffix)


def _run(names: Sequence[str], task: Task, request: Request) -> Iterator[Result]:
    if request.steps is not None:
        task = replace(task, recipe=task.recipe.scheduled(steps=request.steps))
    runs = request.runs or PAPER_RUNS
    episodic = [name for name in names if name in METHODS]
    for result in compare(episodic, task, runs, request.figures):
        yield from trained_for(task.recipe.schedule.steps, [result], runs)
    for name in names:
        if name in NETWORKS:
            yield from evaluate_supervised(name, task, request)
    if "step-speed" in names:
        yield from time_steps(task)


def compare(names: Sequence[str], task: Task, seeds: int, plots: Path | None) -> Iterator[Result]:
    """Train each method once for each seed, and score that model in all settings on the same episodes."""
    drawn = {
        f"{setting}{task.suffix}": draw_episodes(task.labels, task.patients, setting)
        for setting in task.settings
    }
    accuracies: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name in names:
        method = METHODS[name]
        runs = [embed(fit(method, task, seed), task.test) for seed in range(seeds)]
        for setting, episodes in drawn.items():
            predictions = [classify_by(method.rule, features, episodes) for features in runs]
            yield from episode_results(name, setting, episodes, predictions)
            accuracies[setting][name] = np.array([episodes.correct(predicted) for predicted in predictions])
        yield from count_operations(name, method.network())
        if name == "stcp-net":
            yield from unbalanced_queries(name, runs, task)
        if plots:
            draw_tsne(runs[0], task.labels, plots / f"tsne-{task.name}-{name}.png")
    for setting, by_method in accuracies.items():
        yield from paired_differences(setting, drawn[setting], by_method)
        if seeds > 1:
            yield from _runs_and_anova(setting, by_method)


def paired_differences(
    setting: str, episodes: Episodes, accuracies: Mapping[str, Floats]
) -> Iterator[Result]:
    """Each method less the first, from their accuracies as (runs, episodes)."""
    first, *others = accuracies
    for name in others:
        differences = accuracies[name] - accuracies[first]
        yield Result(name, setting, f"minus_{first}", *episodes.estimate_runs(list(differences)))


def _runs_and_anova(setting: str, accuracies: Mapping[str, Floats]) -> Iterator[Result]:
    run_means = {name: by_episode.mean(axis=1) for name, by_episode in accuracies.items()}
    for name, means in run_means.items():
        for number, mean in enumerate(means, 1):
            yield Result(name, setting, f"run_{number}", float(mean))
    if len(run_means) > 1:
        yield Result("all", setting, "anova_p", float(f_oneway(*run_means.values()).pvalue))


def fit(method: Method, task: Task, seed: int) -> FeatureExtractor:
    recipe = task.recipe.scheduled(seed=seed)
    if not method.varied:
        recipe = replace(recipe, variation=Variation())
    examples = task.train
    if method.training_share < 1:
        _, examples = examples.split(method.training_share, seed, fewest=FEWEST_PATIENTS)
    torch.manual_seed(seed)
    objective = EpisodicLoss(method.network(), method.rule)
    metatrain(objective, examples, recipe, checkpoint(method, recipe, task.digest))
    return objective.encoder


def classify_by(rule: Rule, features: Floats, episodes: Episodes) -> Ints:
    return classify(features, episodes, _scorer(rule), transductive=rule is bdcross_logits)


def _scorer(rule: Rule) -> Scorer:
    def score(support: Floats, labels: Ints, queries: Floats) -> Floats:
        membership = (np.unique(labels)[:, None] == labels).astype(np.float32)
        logits: Floats = rule(*map(torch.from_numpy, (support, membership, queries))).numpy()
        return logits

    return score
