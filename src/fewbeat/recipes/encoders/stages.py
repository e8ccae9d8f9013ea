"""The stages in which the towers are trained, with or without labels."""

from copy import deepcopy

import numpy as np
import pandas as pd
import torch

from fewbeat.recipes.encoders.data.batches import BeatBatches, StripBatches
from fewbeat.recipes.encoders.data.beat_measures import key_measures
from fewbeat.recipes.encoders.data.corpus import TrainingStrips
from fewbeat.recipes.encoders.data.labels import TRAITS, label_weights
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.readings import all_leads, read_strips
from fewbeat.recipes.encoders.readouts import BeatReadouts, LabelReadout, StripReadouts
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.two_tower import TwoTower

History = list[dict[str, float]]
_READ_SHARE = 0.7


def new_network(corpus: TrainingStrips) -> TwoTower:
    beats = corpus.edited_beats
    return TwoTower(len(RHYTHM_MEASURES), len(key_measures(beats.fine, beats.marks, beats.rr_s)))


def train_strip_tower(network: TwoTower, corpus: TrainingStrips, labels: pd.DataFrame, steps: int) -> History:
    """`labels` has a row for each clinical strip, then each hand-held one."""
    counts = (20, 10, 20) if labels.shape[1] else (13, 4, 28)
    batches = StripBatches(corpus, labels, counts, np.random.default_rng(0))
    objective = StripReadouts(network, _readout(network.strip.pooled_width, labels))
    schedule = Schedule(
        steps,
        learning_rate=3e-3 if labels.shape[1] else 4e-3,
        weight_decay=0.05,
        max_grad_norm=3.0,
        seed=labels.shape[1],
        orthogonal=True,
    )
    return train(objective, batches, schedule)


def train_beat_tower(network: TwoTower, corpus: TrainingStrips, labels: pd.DataFrame, steps: int) -> History:
    """`labels` has a row for each clinical strip."""
    return _train_beat(BeatReadouts(network, _readout(network.beat.width, labels)), corpus, labels, steps)


def with_read_traits(
    network: TwoTower, corpus: TrainingStrips, labels: pd.DataFrame, steps: int
) -> pd.DataFrame:
    """Blend sex and age with what a trial run reads in twelve leads: one lead learns more from that."""
    teacher, readout = deepcopy(network), _readout(network.beat.width, labels)
    assert readout is not None
    _train_beat(BeatReadouts(teacher, readout), corpus, labels, steps, seed=1)
    strips = corpus.clinical.strips.signal
    with torch.no_grad():
        chances = readout.linear(read_strips(teacher.eval().features, strips, all_leads())["beat"]).sigmoid()
    read = pd.DataFrame(chances.numpy(), labels.index, labels.columns)
    return labels.assign(
        **{name: labels[name] + _READ_SHARE * (read[name] - labels[name]) for name in TRAITS}
    )


def _train_beat(
    objective: BeatReadouts, corpus: TrainingStrips, labels: pd.DataFrame, steps: int, seed: int = 0
) -> History:
    counts = (116, 12) if labels.shape[1] else (96, 32)
    schedule = Schedule(
        steps,
        learning_rate=5e-3,
        weight_decay=0.08,
        max_grad_norm=3.0,
        seed=seed + labels.shape[1],
        orthogonal=True,
    )
    return train(objective, BeatBatches(corpus, labels, counts, np.random.default_rng(0)), schedule)


def _readout(width: int, labels: pd.DataFrame) -> LabelReadout | None:
    prevalence = torch.tensor(labels.mean().to_list())
    return LabelReadout(width, label_weights(labels.columns), prevalence) if labels.shape[1] else None
