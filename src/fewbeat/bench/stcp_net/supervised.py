"""The STCP-Net paper's ordinary supervised comparison: all classes, split 9:1."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from sklearn.metrics import precision_recall_fscore_support
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.stcp_net.tasks import Task, embed
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.metrics import (
    bootstrap_interval,
    patient_weights,
    weighted_mean,
)
from fewbeat.training.loop import Schedule, train
from fewbeat.training.stcp_net.baselines import InceptionTime, XResNet1d101
from fewbeat.training.stcp_net.episodes import LabelledLeads
from fewbeat.training.stcp_net.network import OneLeadEncoder, StcpNet

NETWORKS: dict[str, Callable[[], OneLeadEncoder]] = {
    "st-cfe": StcpNet,
    "inceptiontime": InceptionTime,
    "xresnet1d101": XResNet1d101,
}
_SETTING = "supervised 9:1"
_BATCH = 16
_RESAMPLES = 200
_METRICS = ("accuracy", "precision", "recall", "f1")


class _Classifier(nn.Module):
    def __init__(self, encoder: OneLeadEncoder, classes: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, nn.Linear(encoder.width, classes)

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            "loss": functional.cross_entropy(self.head(self.encoder.embed(batch["lead"])), batch["class"])
        }


def evaluate_supervised(method: str, task: Task, request: Request) -> Iterator[Result]:
    """One run by default. Its interval resamples patients; that of several is over the runs."""
    rest, held = task.everything.split(0.1, seed=0)
    names = np.unique(rest.labels)
    signals = held.read(np.arange(len(held.labels)))[:, : held.typical_length]
    truth, runs = np.searchsorted(names, held.labels), []
    for seed in range(request.runs or 1):
        steps = task.recipe.schedule.steps if request.steps is None else request.steps
        classifier = _fit(method, rest, task, Schedule(steps=steps, seed=seed))
        runs.append(
            classifier.head(torch.from_numpy(embed(classifier.encoder, signals))).argmax(dim=1).numpy()
        )
    weights = patient_weights(held.patients, _RESAMPLES)
    scores = np.array([[_scores(truth, given, row) for row in weights] for given in runs])
    for metric, values in zip(_METRICS, scores.T, strict=True):
        estimate = t_interval(values[0]) if len(runs) > 1 else bootstrap_interval(values[:, 0])
        yield Result(method, _SETTING, metric, *estimate)
    yield Result(method, _SETTING, "parameters", sum(p.numel() for p in classifier.encoder.parameters()))


def _fit(method: str, examples: LabelledLeads, task: Task, schedule: Schedule) -> _Classifier:
    names, classes = np.unique(examples.labels, return_inverse=True)
    variation, typical = replace(task.recipe.variation, speed=0), examples.typical_length

    def batches(rng: np.random.Generator) -> dict[str, Tensor]:
        rows = rng.integers(len(classes), size=_BATCH)
        lead = variation.apply(examples.read(rows), examples.lengths[rows], typical, rng)
        return {"lead": torch.from_numpy(lead), "class": torch.from_numpy(classes[rows])}

    torch.manual_seed(schedule.seed)
    classifier = _Classifier(NETWORKS[method](), len(names))
    train(classifier, batches, schedule)
    return classifier


def _scores(truth: Ints, given: Ints, weights: Floats) -> list[float]:
    macro = precision_recall_fscore_support(
        truth, given, average="macro", sample_weight=weights, zero_division=0
    )
    return [float(weighted_mean(truth == given, weights)), *macro[:3]]
