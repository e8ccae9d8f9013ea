"""Episodic training of STCP-Net and its baselines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.training.loop import Batches, Schedule, train
from fewbeat.training.stcp_net.episodes import (
    FEWEST_PATIENTS,
    EpisodeSampler,
    EpisodeShape,
    LabelledLeads,
)
from fewbeat.training.stcp_net.objective import EpisodicLoss
from fewbeat.training.stcp_net.variation import Variation

EPISODES_PER_EPOCH = 200
_EPOCHS = 50
_EPOCHS_AT_FULL_RATE = 40
_TRAINING_EPISODES_PER_VALIDATION_EPISODE = 5
_SIGNALS_TO_WHITEN = 1000


def halve_late(progress: float) -> float:
    return 1.0 if progress < _EPOCHS_AT_FULL_RATE / _EPOCHS else 0.5


# The paper's Table 4. Without weight decay, AdamW is Adam.
PAPER_SCHEDULE = Schedule(
    steps=_EPOCHS * EPISODES_PER_EPOCH,
    learning_rate=1e-3,
    weight_decay=0.0,
    rate_shape=halve_late,
    validate_every=EPISODES_PER_EPOCH,
)
# A few classes teach only the borders between their rates. Moving those borders teaches rate itself.
VARIED_RATES = Variation(crop=0.75, speed=0.28)


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's, but for the validation share: it selects on its test episodes."""

    schedule: Schedule = PAPER_SCHEDULE
    shape: EpisodeShape = field(default_factory=EpisodeShape)
    variation: Variation = field(default_factory=Variation)
    validation_share: float = 0.1  # of each class's patients; 0 keeps the last weights

    def scheduled(self, **changes: Any) -> Self:
        """This recipe, with those fields of its schedule changed."""
        return replace(self, schedule=replace(self.schedule, **changes))


def metatrain(
    objective: EpisodicLoss, examples: LabelledLeads, recipe: Recipe, checkpoint: Path | None = None
) -> list[dict[str, float]]:
    """Train in place, and keep the weights with the least loss on episodes of held-out patients.

    Where fewer than two classes can spare patients for that, all are trained on and the last weights kept.
    """
    validate = None
    if recipe.validation_share:
        rest, held = examples.split(recipe.validation_share, recipe.schedule.seed, fewest=FEWEST_PATIENTS)
        held = held.subset(~np.isin(held.labels, held.small_classes()))
        if len(set(held.labels)) >= 2:
            examples, validate = rest, _validation(objective, held, recipe)
    episodes = EpisodeSampler(examples, recipe.shape, recipe.variation)
    return train(objective, episodes, recipe.schedule, validate, checkpoint)


def whiten_on_episodes(network: FeatureExtractor, episodes: Batches) -> None:
    """Fit the network's whitening on episodes, in which a small class weighs as much as a large one."""

    def batches() -> Iterator[Tensor]:
        rng = np.random.default_rng(0)
        drawn = 0
        while drawn < _SIGNALS_TO_WHITEN:
            signals = torch.cat([part.flatten(0, 1) for part in episodes(rng).values()])
            drawn += len(signals)
            yield signals[:, None]

    network.whiten(batches())


def _validation(objective: EpisodicLoss, held: LabelledLeads, recipe: Recipe) -> Callable[[], float]:
    sampler = EpisodeSampler(held, recipe.shape, recipe.variation)
    count = max(1, recipe.schedule.validate_every // _TRAINING_EPISODES_PER_VALIDATION_EPISODE)

    def validate() -> float:
        rng = np.random.default_rng(0)  # the same episodes each time
        device = next(objective.parameters()).device
        losses = []
        for _ in range(count):
            episode = {name: part.to(device) for name, part in sampler(rng).items()}
            losses.append(objective(episode)["loss"])
        return -float(torch.stack(losses).mean())

    return validate
