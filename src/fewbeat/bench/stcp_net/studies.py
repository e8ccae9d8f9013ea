"""Smaller studies of STCP-Net: BDcross on uneven queries, sizes, speed and t-SNE maps."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.flop_counter import FlopCounterMode

from fewbeat.bench import Result
from fewbeat.bench.episodes import Episodes, Setting, draw_episodes
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.stcp_net.literal import LiteralSTCPNet
from fewbeat.bench.stcp_net.tasks import Task
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import require
from fewbeat.heads.prototypes import shift_queries, squared_distances
from fewbeat.io.output import whole_file
from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.nn.stcp_net.loss import bdcross_logits
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.training.stcp_net.episodes import EpisodeSampler
from fewbeat.training.stcp_net.objective import EpisodicLoss

_PAPER_SAMPLES = 5000
_MOST_QUERIES = 5
_TIMED_STEPS = 5
_MOST_POINTS = 1500


def unbalanced_queries(method: str, runs: Sequence[Floats], task: Task) -> Iterator[Result]:
    """What BDcross does when the queries lack the support's class mix, as a real folder's do."""
    readable = np.isfinite(task.test[:, 0])
    labels = task.labels[readable]
    patients = task.patients[readable]
    smallest = min(len(set(patients[labels == name])) for name in set(labels))
    setting = Setting(task.settings[0].ways, max(1, min(5, smallest - _MOST_QUERIES)))
    episodes = draw_episodes(labels, patients, setting, queries=min(_MOST_QUERIES, smallest - 1))
    most = episodes.queries.shape[2]
    others = setting.ways - 1
    for mix in ([2] + [2] * others, [most] + [1] * others, [most] + [0] * others, [1] + [0] * others):
        name = f"{setting}{task.suffix}, queries {':'.join(map(str, mix))}"
        for metric, shift in (("with_bdcross", True), ("without_bdcross", False)):
            accuracies = [_mixed_accuracy(features[readable], episodes, mix, shift) for features in runs]
            yield Result(method, name, metric, *episodes.estimate_runs(accuracies))


def _mixed_accuracy(features: Floats, episodes: Episodes, mix: list[int], shift: bool) -> Floats:
    truth, which = np.nonzero(np.arange(episodes.queries.shape[2]) < np.array(mix)[:, None])
    correct = []
    for support, queries in zip(
        features[episodes.support], features[episodes.queries[:, truth, which]], strict=True
    ):
        asked = shift_queries(np.concatenate(support), queries) if shift else queries
        correct.append(squared_distances(asked, support.mean(axis=1)).argmin(axis=1) == truth)
    accuracy: Floats = np.mean(correct, axis=1)
    return accuracy


def count_operations(method: str, network: FeatureExtractor) -> Iterator[Result]:
    """For one record of the paper's length. STCP-Net is counted as its equations read, as the paper does."""
    counted = LiteralSTCPNet(network) if isinstance(network, STCPNet) else network
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        counted.eval()(torch.randn(1, 1, _PAPER_SAMPLES, generator=torch.Generator().manual_seed(0)))
    setting = f"{_PAPER_SAMPLES} samples"
    yield Result(method, setting, "parameters", sum(parameter.numel() for parameter in network.parameters()))
    yield Result(method, setting, "multiply_adds", counter.get_total_flops() // 2)


def time_steps(task: Task) -> Iterator[Result]:
    """Processor time of a training step, for the fast and the literal network on the same episodes."""
    network = STCPNet()
    rng = np.random.default_rng(0)
    sampler = EpisodeSampler(task.train, task.recipe.shape, task.recipe.variation)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step(encoder: FeatureExtractor, episode: dict[str, torch.Tensor]) -> float:
        started = time.process_time()
        EpisodicLoss(encoder, bdcross_logits)(episode)["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()
        return time.process_time() - started

    seconds = []
    for episode in (sampler(rng) for _ in range(_TIMED_STEPS)):
        # The better of two, since PyTorch compiles a convolution the first time that it meets a shape.
        encoders = (network, LiteralSTCPNet(network))
        seconds.append([min(step(encoder, episode), step(encoder, episode)) for encoder in encoders])
    fast, literal = np.array(seconds).T
    yield Result("stcp-net", "training step", "seconds", *t_interval(fast))
    yield Result("stcp-net-literal", "training step", "seconds", *t_interval(literal))
    yield Result("stcp-net", "training step", "speed_up", *t_interval(literal / fast))


def draw_tsne(features: Floats, labels: NDArray[Any], path: Path) -> None:
    """A map of the test records, with the larger classes thinned."""
    require("matplotlib", extra="bench")
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    names = np.unique(labels)
    readable = np.isfinite(features).all(axis=1)
    members = [np.flatnonzero(readable & (labels == name))[: _MOST_POINTS // len(names)] for name in names]
    rows = np.concatenate(members)
    points = TSNE(perplexity=min(30, len(rows) / 4), random_state=0).fit_transform(features[rows])
    figure = Figure(figsize=(4, 4), layout="constrained")
    axes = figure.subplots()
    for name in names:
        across, up = points[labels[rows] == name].T
        axes.scatter(across, up, s=10, linewidths=0, label=str(name))
    axes.set(xticks=[], yticks=[], title=path.stem.removeprefix("tsne-"))
    axes.legend(markerscale=2, fontsize="small")
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=90)
