"""The STCP-Net paper's ordinary supervised comparison: all classes, split 9:1."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from sklearn.metrics import precision_recall_fscore_support
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.bench import Request, Result
from fewbeat.bench.runs import checkpoint, over_runs, trained_for
from fewbeat.bench.stcp_net.tasks import Task
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.metrics import bootstrap_interval, patient_weights, weighted_mean
from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.training.loop import Schedule, train
from fewbeat.training.stcp_net.baselines import InceptionTime, XResNet1d101
from fewbeat.training.stcp_net.episodes import LabelledLeads
from fewbeat.training.stcp_net.metatrain import PAPER_SCHEDULE

NETWORKS: dict[str, Callable[[], FeatureExtractor]] = {
    "st-cfe": STCPNet,
    "inceptiontime": InceptionTime,
    "xresnet1d101": XResNet1d101,
}
_SETTING = "supervised 9:1"
_SCHEDULE = replace(PAPER_SCHEDULE, steps=20_000, patience=5)
_BATCH = 16
_RESAMPLES = 200
_METRICS = ("accuracy", "precision", "recall", "f1")


class _Classifier(nn.Module):
    def __init__(self, encoder: FeatureExtractor, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, classes)

    def logits(self, leads: Tensor) -> Tensor:
        """(batch, samples) to (batch, classes)."""
        logits: Tensor = self.head(self.encoder(leads[:, None]))
        return logits

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"loss": functional.cross_entropy(self.logits(batch["lead"]), batch["class"])}


def evaluate_supervised(method: str, task: Task, request: Request) -> Iterator[Result]:
    """One run by default, until the loss on a tenth of the training patients stops falling."""
    rest, held = task.everything.split(0.1, seed=0)
    names = np.unique(rest.labels)
    weights = patient_weights(held.patients, _RESAMPLES)
    schedule = _SCHEDULE if request.steps is None else replace(_SCHEDULE, steps=request.steps)

    def run(seed: int) -> list[Result]:
        classifier, steps = _fit(method, rest, task, replace(schedule, seed=seed))
        truth = np.searchsorted(names, held.labels)
        given = _logits(classifier, held).argmax(dim=1).numpy()
        estimates = map(bootstrap_interval, np.array([_scores(truth, given, row) for row in weights]).T)
        results = [
            Result(method, _SETTING, metric, *estimate)
            for metric, estimate in zip(_METRICS, estimates, strict=True)
        ]
        size = sum(parameter.numel() for parameter in classifier.encoder.parameters())
        return trained_for(steps, [*results, Result(method, _SETTING, "parameters", size)])

    return over_runs(map(run, range(request.runs or 1)))


def _fit(method: str, everyone: LabelledLeads, task: Task, schedule: Schedule) -> tuple[_Classifier, int]:
    examples, held = everyone.split(0.1, schedule.seed)
    names, classes = np.unique(examples.labels, return_inverse=True)
    variation = replace(task.recipe.variation, speed=0)
    typical = examples.typical_length

    def batches(rng: np.random.Generator) -> dict[str, Tensor]:
        rows = rng.integers(len(classes), size=_BATCH)
        lead = variation.apply(examples.read(rows), examples.lengths[rows], typical, rng)
        return {"lead": torch.from_numpy(lead), "class": torch.from_numpy(classes[rows])}

    def validate() -> float:
        truth = torch.from_numpy(np.searchsorted(names, held.labels))
        return -float(functional.cross_entropy(_logits(classifier, held), truth))

    torch.manual_seed(schedule.seed)
    classifier = _Classifier(NETWORKS[method](), len(names))
    kept = checkpoint(method, schedule, variation, task.digest)
    return classifier, len(train(classifier, batches, schedule, validate, kept))


@torch.no_grad()
def _logits(classifier: _Classifier, examples: LabelledLeads) -> Tensor:
    signals = torch.from_numpy(examples.read(np.arange(len(examples.labels)))[:, : examples.typical_length])
    batches = signals.to(classifier.head.weight.device).split(_BATCH)
    return torch.cat([classifier.logits(batch) for batch in batches]).cpu()


def _scores(truth: Ints, given: Ints, weights: Floats) -> list[float]:
    macro = precision_recall_fscore_support(
        truth, given, average="macro", sample_weight=weights, zero_division=0
    )
    return [float(weighted_mean(truth == given, weights)), *macro[:3]]
