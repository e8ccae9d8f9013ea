"""The `ssl` encoder: both towers, on targets that come from the signal or the simulator alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.recipes.encoders.data.corpus import build_corpus
from fewbeat.recipes.encoders.shipping import ship
from fewbeat.recipes.encoders.stages import new_network, train_beat_tower, train_strip_tower

STEPS = 17_000
_BEAT_SHARE = 0.25  # the beat tower's steps, against the strip tower's


def build(output: Path, steps: int | None = None) -> None:
    torch.manual_seed(0)
    steps, corpus = steps or STEPS, build_corpus(np.random.default_rng(0))
    network, clinical, hand_held = (
        new_network(corpus),
        len(corpus.clinical.table),
        len(corpus.hand_held.table),
    )
    train_strip_tower(network, corpus, pd.DataFrame(index=range(clinical + hand_held)), steps)
    train_beat_tower(network, corpus, pd.DataFrame(index=range(clinical)), round(_BEAT_SHARE * steps))
    ship(network, corpus, "ssl", [], output)
