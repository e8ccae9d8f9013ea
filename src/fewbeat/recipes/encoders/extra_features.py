"""What `base` adds to its embedding once both towers are fixed."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fewbeat.recipes.encoders.data.corpus import TrainingStrips
from fewbeat.recipes.encoders.data.labels import TRAITS
from fewbeat.recipes.encoders.data.views import draw_views, hand_held_views
from fewbeat.recipes.encoders.readings import read_strips
from fewbeat.recipes.encoders.readouts import FindingsReadout, Imitation
from fewbeat.recipes.encoders.stages import History
from fewbeat.training.loop import Batch, Batches, Schedule, train
from fewbeat.training.networks.towers import mean_and_peak
from fewbeat.training.networks.two_tower import TwoTower, both_towers


def train_findings(network: TwoTower, corpus: TrainingStrips, labels: pd.DataFrame, steps: int) -> History:
    """`labels` has a row for each clinical strip, then each hand-held one."""
    labels, rng = labels.drop(columns=list(TRAITS)), np.random.default_rng(0)
    shown = (corpus.clinical, draw_views(rng)), (corpus.hand_held, hand_held_views())
    features = torch.cat(
        [
            both_towers(read_strips(network.eval().features, source.strips.signal, views))
            for source, views in shown
        ]
    )
    centre, spread = features.mean(0), features.std(0) + 0.05
    inputs = {"features": (features - centre) / spread, "labels": torch.tensor(labels.to_numpy(np.float32))}
    readout = FindingsReadout(
        features.shape[1], [1.0] * labels.shape[1], torch.tensor(labels.mean().to_list())
    )
    history = train(readout, _rows_of(inputs), Schedule(steps, learning_rate=3e-3, weight_decay=0.5))
    weight = readout.linear.weight / spread
    network.add_findings(labels.shape[1]).load_state_dict(
        {"weight": weight, "bias": readout.linear.bias - weight @ centre}
    )
    return history


def train_recall(network: TwoTower, earlier: TwoTower, corpus: TrainingStrips, steps: int) -> History:
    """Imitate the strip features of the `earlier` network."""

    def read(signal: Tensor) -> dict[str, Tensor]:
        wanted = earlier.eval().strip.pooled(earlier.strip_map(signal))
        return {"features": mean_and_peak(network.eval().strip_map(signal)), "wanted": wanted}

    strips = np.r_[corpus.clinical.strips.signal, corpus.composed.signal[: len(corpus.clinical.table)]]
    pairs, recall = read_strips(read, strips, draw_views(np.random.default_rng(0))), network.add_recall()
    recall.load_state_dict(earlier.strip.pool.state_dict())
    return train(Imitation(recall), _rows_of(pairs), Schedule(steps, learning_rate=5e-3, weight_decay=0.05))


def _rows_of(table: dict[str, Tensor]) -> Batches:
    def batches(rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(table["features"]), size=256)
        return {name: values[rows] for name, values in table.items()}

    return batches
