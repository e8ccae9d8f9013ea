"""The `base` encoder: the shipped `ssl`, trained on with every label that is allowed."""

from collections.abc import Collection
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.core.card import SHIPPED
from fewbeat.recipes.encoders.data.corpus import build_corpus
from fewbeat.recipes.encoders.data.labels import clinical_labels, hand_held_labels
from fewbeat.recipes.encoders.extra_features import train_findings, train_recall
from fewbeat.recipes.encoders.readings import with_read_measures
from fewbeat.recipes.encoders.shipping import ship
from fewbeat.recipes.encoders.stages import train_beat_tower, train_strip_tower, with_read_traits
from fewbeat.training.export import load_network
from fewbeat.training.networks.two_tower import TwoTower

STEPS = 10_000
# The other stages' steps, against the strip tower's. With more, the beat tower learns its labels by heart.
_TRIAL_SHARE, _BEAT_SHARE, _READOUT_SHARE = 0.15, 0.2, 0.2


def build(output: Path, steps: int | None = None, held_out: Collection[str] = ()) -> None:
    """`held_out` statements are not learned, so that they can serve as validation classes."""
    torch.manual_seed(0)
    steps, corpus = steps or STEPS, build_corpus(np.random.default_rng(0))
    network = load_network(SHIPPED / "ssl")
    assert isinstance(network, TwoTower)
    clinical = clinical_labels(corpus.clinical.table, held_out)
    labels = pd.concat([clinical, hand_held_labels(corpus.hand_held.table)])
    earlier = deepcopy(network)
    blended = with_read_traits(network, corpus, clinical, round(_TRIAL_SHARE * steps))
    train_strip_tower(network, with_read_measures(network, corpus), labels, steps)
    train_beat_tower(network, corpus, blended, round(_BEAT_SHARE * steps))
    train_findings(network, corpus, labels, round(_READOUT_SHARE * steps))
    train_recall(network, earlier, corpus, round(_READOUT_SHARE * steps))
    ship(network, corpus, "base", list(labels.columns), output)
