"""The `ssl` encoder: both towers, on targets that come from the signal or the simulator alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewbeat.core.folders import cache_folder
from fewbeat.recipes.encoders.data.corpus import build_corpus
from fewbeat.recipes.encoders.shipping import ship
from fewbeat.recipes.encoders.stages import new_network, train_beat_tower, train_strip_tower
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, resumable

STEPS = 18_000
_BEAT_SHARE = 0.2  # the beat tower's steps, against the strip tower's


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    steps = steps or STEPS
    with resumable(cache_folder("rebuild") / "ssl", {"steps": steps}, overwrite=True) as work:
        corpus = build_corpus(np.random.default_rng(0))
        torch.manual_seed(0)
        network = new_network(corpus)
        with torch.random.fork_rng():  # so the next stage starts alike, whether or not this one was resumed
            train_strip_tower(network, corpus, steps, work / "strip" / CHECKPOINT_FILE)
        no_labels = pd.DataFrame(index=corpus.clinical.table.index)
        train_beat_tower(
            network, corpus, no_labels, round(_BEAT_SHARE * steps), work / "beat" / CHECKPOINT_FILE
        )
        ship(network, corpus, "ssl", [], output)
