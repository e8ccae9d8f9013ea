"""The stages in which the towers are trained, with or without labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.recipes.encoders.data.batches import BeatBatches, StripBatches
from fewbeat.recipes.encoders.data.beat_measures import key_measures
from fewbeat.recipes.encoders.data.corpus import TrainingStrips
from fewbeat.recipes.encoders.data.labels import TRAITS, label_weights
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.data.views import draw_views, hand_held_views, under_views
from fewbeat.recipes.encoders.readouts import BeatReadouts, FindingsReadout, LabelReadout, StripReadouts
from fewbeat.training.loop import Batch, Schedule, train
from fewbeat.training.networks.two_tower import TwoTower, both_towers

History = list[dict[str, float]]
_TOWERS = Schedule(learning_rate=4e-3, weight_decay=0.05, max_grad_norm=3.0, orthogonal=True)


def new_network(corpus: TrainingStrips) -> TwoTower:
    beats = corpus.edited_beats
    return TwoTower(
        len(RHYTHM_MEASURES), len(key_measures(beats.fine, beats.marks, beats.rr_s)), by_lead=True
    )


def train_strip_tower(
    network: TwoTower, corpus: TrainingStrips, steps: int, checkpoint: Path | None = None
) -> History:
    batches = StripBatches(corpus, np.random.default_rng(0))
    return train(StripReadouts(network), batches, replace(_TOWERS, steps=steps), checkpoint=checkpoint)


def train_beat_tower(
    network: TwoTower,
    corpus: TrainingStrips,
    labels: pd.DataFrame,
    steps: int,
    checkpoint: Path | None = None,
) -> History:
    """`labels` has a row for each clinical strip; it may have no columns."""
    readout, counts = None, (96, 32)
    if labels.shape[1]:
        readout, counts = (
            LabelReadout(network.beat.width, label_weights(labels.columns), _prevalence(labels)),
            (116, 12),
        )
    schedule = replace(_TOWERS, steps=steps, learning_rate=5e-3, weight_decay=0.08, seed=labels.shape[1])
    batches = BeatBatches(corpus, labels, counts, np.random.default_rng(0))
    return train(BeatReadouts(network, readout), batches, schedule, checkpoint=checkpoint)


def train_findings(network: TwoTower, corpus: TrainingStrips, labels: pd.DataFrame, steps: int) -> History:
    """A linear layer on both towers. `labels` has a row for each clinical strip, then each hand-held one."""
    labels, rng = labels.drop(columns=list(TRAITS)), np.random.default_rng(0)
    shown = (corpus.clinical, draw_views(rng)), (corpus.hand_held, hand_held_views())
    with torch.no_grad():
        features = torch.cat(
            [
                both_towers(network.eval().features(batch))
                for source, views in shown
                for batch in under_views(source.strips.signal, views, rng)
            ]
        )
    centre, spread = features.mean(0), features.std(0) + 0.05
    features, targets = (features - centre) / spread, torch.tensor(labels.to_numpy(np.float32))

    def batches(rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(features), size=256)
        return {"features": features[rows], "labels": targets[rows]}

    readout = FindingsReadout(features.shape[1], [1.0] * labels.shape[1], _prevalence(labels))
    history = train(readout, batches, Schedule(steps, learning_rate=3e-3, weight_decay=0.5))
    weight = readout.linear.weight / spread
    network.add_findings(labels.shape[1]).load_state_dict(
        {"weight": weight, "bias": readout.linear.bias - weight @ centre}
    )
    return history


def _prevalence(labels: pd.DataFrame) -> torch.Tensor:
    return torch.tensor(labels.mean().to_list())
