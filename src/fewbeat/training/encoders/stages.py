"""One stage of training for each tower, with or without labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.training.encoders.batches import BeatBatches, StripBatches
from fewbeat.training.encoders.beat_measures import key_measures
from fewbeat.training.encoders.corpus import Corpus
from fewbeat.training.encoders.labels import label_weights
from fewbeat.training.encoders.rhythm_measures import RHYTHM_MEASURES
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.two_tower import TwoTower
from fewbeat.training.objectives.readouts import BeatReadouts, LabelReadout, StripReadouts

History = list[dict[str, float]]


def new_network(corpus: Corpus) -> TwoTower:
    beats = corpus.edited_beats
    return TwoTower(len(RHYTHM_MEASURES), len(key_measures(beats.fine, beats.marks, beats.rr_s)))


def train_strip_tower(
    network: TwoTower, corpus: Corpus, labels: pd.DataFrame, steps: int, checkpoint: Path | None = None
) -> History:
    """`labels` has a row for each clinical strip, then each hand-held one."""
    counts = (20, 12, 16) if labels.shape[1] else (14, 4, 30)
    batches = StripBatches(corpus, labels, counts, np.random.default_rng(0))
    objective = StripReadouts(network, _readout(network.strip.pooled_width, labels))
    schedule = Schedule(steps, learning_rate=5e-3, weight_decay=0.03, max_grad_norm=3.0, seed=labels.shape[1])
    return train(objective, batches, schedule, checkpoint=checkpoint)


def train_beat_tower(
    network: TwoTower, corpus: Corpus, labels: pd.DataFrame, steps: int, checkpoint: Path | None = None
) -> History:
    """`labels` has a row for each clinical strip."""
    batches = BeatBatches(
        corpus, labels, (108, 20) if labels.shape[1] else (96, 32), np.random.default_rng(0)
    )
    objective = BeatReadouts(network, _readout(network.beat.width, labels))
    schedule = Schedule(steps, learning_rate=5e-3, weight_decay=0.08, max_grad_norm=3.0, seed=labels.shape[1])
    return train(objective, batches, schedule, checkpoint=checkpoint)


def _readout(width: int, labels: pd.DataFrame) -> LabelReadout | None:
    prevalence = torch.tensor(labels.mean().to_list())
    return LabelReadout(width, label_weights(labels.columns), prevalence) if labels.shape[1] else None
