"""The data and training recipe of each benchmark, for the methods that train."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from fewbeat.bench.episodes import FOUR_SETTINGS, Setting
from fewbeat.bench.protocols import LEAD_II, Protocol
from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.datasets import ucr
from fewbeat.io import ReadOptions
from fewbeat.io.folder import map_files
from fewbeat.signal.conditioning import condition
from fewbeat.training.loop import Schedule
from fewbeat.training.stcp_net.episodes import EpisodeShape, LabelledLeads, Variation
from fewbeat.training.stcp_net.metatrain import VARIED_RATES, Recipe
from fewbeat.training.stcp_net.network import OneLeadEncoder

# Every method of a benchmark trains by the same recipe. These are the paper's 4-way 1-shot episodes.
_STRIPS = Recipe(Schedule(steps=5000, validate_every=250), EpisodeShape(4, 1, 2), VARIED_RATES)
# Chosen by cross-validation within TRAIN, which is too small to spare a validation set as well.
_VARIED_BEATS = Variation(warp=0.03, gain=0.25, noise=0.25)
_UCR_RECIPES = {
    "ECG200": Recipe(Schedule(steps=600), EpisodeShape(2, 5, 5), _VARIED_BEATS, validation_share=0),
    "ECG5000": Recipe(Schedule(steps=800), EpisodeShape(5, 3, 3), _VARIED_BEATS, validation_share=0),
}


@dataclass(frozen=True)
class Task:
    name: str
    train: LabelledLeads
    everything: LabelledLeads  # both sides, for the supervised comparison
    test: Floats  # (records, samples); NaN where a record could not be read
    labels: NDArray[Any]
    patients: NDArray[Any]
    settings: tuple[Setting, ...]
    recipe: Recipe
    suffix: str = ""  # of the settings' names

    @property
    def digest(self) -> str:
        signals = self.everything.read(np.arange(len(self.everything.labels)))
        return blake2b(signals.tobytes() + self.everything.labels.tobytes()).hexdigest()


def ucr_task(name: str) -> Task:
    (train, train_labels), (test, labels) = ucr.load(name, "TRAIN"), ucr.load(name, "TEST")
    everything = LabelledLeads.in_memory(
        np.concatenate([train, test]), np.concatenate([train_labels, labels])
    )
    settings = (Setting(len(set(labels)), 5),)
    return Task(
        name.lower(),
        LabelledLeads.in_memory(train, train_labels),
        everything,
        test,
        labels,
        np.arange(len(labels)),
        settings,
        _UCR_RECIPES[name],
    )


def strip_task(protocol: Protocol, paper_recipe: bool = False) -> Task:
    """Lead II of a protocol's records."""
    records = pd.concat([protocol.test, protocol.train])
    signals = _read_lead_two(records, protocol.options)
    everything = LabelledLeads.in_memory(
        signals, records["label"].to_numpy(str), records["patient"].to_numpy(str)
    )
    readable, is_test = np.isfinite(signals[:, 0]), np.arange(len(records)) < len(protocol.test)
    return Task(
        protocol.name,
        everything.subset(readable & ~is_test),
        everything.subset(readable),
        signals[is_test],
        everything.labels[is_test],
        everything.patients[is_test],
        FOUR_SETTINGS,
        Recipe() if paper_recipe else _STRIPS,
        protocol.suffix(LEAD_II),
    )


def _read_lead_two(records: pd.DataFrame, options: ReadOptions) -> Floats:
    """(records, samples), with NaN for a broken or incomplete one. As in the paper, no other is refused."""

    def read(path: Path) -> Floats:
        recording = replace(options, use_leads=LEAD_II).read(path)
        return condition(recording.signal, recording.fs, Conditioning())

    leads = dict(map_files(read, records["path"].to_dict(), skipped=[]))
    samples = int(np.median([lead.shape[1] for lead in leads.values()]))
    signals = np.full((len(records), samples), np.nan, np.float32)
    for row, name in zip(signals, records.index, strict=True):
        if name in leads and leads[name].shape[1] >= samples and leads[name].any():
            row[:] = leads[name][0, :samples]
    return signals


@torch.no_grad()
def embed(encoder: OneLeadEncoder, signals: Floats) -> Floats:
    """Of (records, samples). A row of NaN stays one."""
    readable = np.isfinite(signals).all(axis=1)
    embeddings = np.full((len(signals), encoder.width), np.nan, np.float32)
    batches = torch.from_numpy(signals[readable]).split(32)
    embeddings[readable] = torch.cat([encoder.eval().embed(batch) for batch in batches]).numpy()
    return embeddings
