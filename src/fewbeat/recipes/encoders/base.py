"""The `base` encoder: the shipped `ssl`, whose beat tower goes on to learn every label that is allowed.

The strip tower is left alone: labels turn its features toward shape, which suits new rhythms less.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.core.card import SHIPPED
from fewbeat.core.folders import cache_folder
from fewbeat.recipes.encoders.data.corpus import build_corpus
from fewbeat.recipes.encoders.data.labels import clinical_labels, hand_held_labels
from fewbeat.recipes.encoders.shipping import ship
from fewbeat.recipes.encoders.stages import train_beat_tower, train_findings
from fewbeat.training.export import load_network
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, resumable
from fewbeat.training.networks.two_tower import TwoTower

STEPS = 2_000  # with more, the beat tower learns its labels by heart


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    steps, network = steps or STEPS, load_network(SHIPPED / "ssl")
    assert isinstance(network, TwoTower)
    with resumable(cache_folder("rebuild") / "base", {"steps": steps}, overwrite=True) as work:
        corpus = build_corpus(np.random.default_rng(0))
        clinical = clinical_labels(corpus.clinical.table)
        labels = pd.concat([clinical, hand_held_labels(corpus.hand_held.table)])
        torch.manual_seed(0)
        train_beat_tower(network, corpus, clinical, steps, work / "beat" / CHECKPOINT_FILE)
        train_findings(network, corpus, labels, steps)
        ship(network, corpus, "base", list(labels.columns), output)
