"""The `base` encoder: the shipped `ssl`, trained on with every label that is allowed."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.card import SHIPPED
from fewbeat.training.encoders.corpus import build_corpus
from fewbeat.training.encoders.labels import clinical_labels, hand_held_labels
from fewbeat.training.encoders.shipping import ship
from fewbeat.training.encoders.stages import train_beat_tower, train_strip_tower
from fewbeat.training.export import load_network
from fewbeat.training.networks.two_tower import TwoTower

STEPS = 8000
_BEAT_SHARE = 0.75  # the beat tower's steps, against the strip tower's


def build(output: Path, steps: int | None = None, held_out: Collection[str] = ()) -> None:
    """`held_out` statements are not learned, so that they can serve as validation classes."""
    torch.manual_seed(0)
    steps, corpus = steps or STEPS, build_corpus(np.random.default_rng(0))
    network = load_network(SHIPPED / "ssl")
    assert isinstance(network, TwoTower)
    clinical = clinical_labels(corpus.clinical.table, held_out)
    labels = pd.concat([clinical, hand_held_labels(corpus.hand_held.table)])
    train_strip_tower(network, corpus, labels, steps)
    train_beat_tower(network, corpus, clinical, round(_BEAT_SHARE * steps))
    ship(network, corpus, "base", [*labels.columns, "age"], output)
