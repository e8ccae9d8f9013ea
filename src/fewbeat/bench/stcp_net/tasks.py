"""The data and training recipe of each benchmark, for the methods that train."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from fewbeat.bench.episodes import Setting
from fewbeat.bench.protocols import LEAD_II, Protocol
from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.recording import Recording
from fewbeat.datasets import ucr
from fewbeat.encoder.windows import RHYTHM_ORDER
from fewbeat.io import ReadOptions
from fewbeat.io.folder import map_files
from fewbeat.io.reading import Readable
from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.signal.conditioning import condition
from fewbeat.training.loop import Schedule
from fewbeat.training.stcp_net.episodes import EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.metatrain import VARIED_RATES, Recipe
from fewbeat.training.stcp_net.variation import Variation

_PAPER_CONDITIONING = Conditioning(500.0, highpass_hz=None, lowpass_hz=None)
_LONGEST_S = 10.0
_BATCH = 32

# Every method of a benchmark trains by the same recipe. These are the paper's 4-way 1-shot episodes.
_STRIP_EPISODES = EpisodeShape(4, 1, 2)
_STRIPS = Recipe(Schedule(steps=5000, validate_every=250), _STRIP_EPISODES, VARIED_RATES)
_PAPER_STRIPS = Recipe(shape=_STRIP_EPISODES)
# Chosen by cross-validation within TRAIN, which is too small to spare a validation set as well.
_VARIED_BEATS = Variation(warp=0.03, gain=0.25, noise=0.25)
_UCR_RECIPES = {
    "ECG200": Recipe(Schedule(steps=600), EpisodeShape(2, 5, 5), _VARIED_BEATS, validation_share=0),
    "ECG5000": Recipe(Schedule(steps=800), EpisodeShape(5, 3, 3), _VARIED_BEATS, validation_share=0),
}
_UCR_PAPER_RECIPES = {
    "ECG200": Recipe(shape=EpisodeShape(2, 5, 2), validation_share=0),
    "ECG5000": Recipe(shape=EpisodeShape(5, 1, 1), validation_share=0),  # a class of TRAIN has two beats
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
        labels = self.everything.labels.tobytes() + self.train.labels.tobytes()
        return blake2b(signals.tobytes() + labels + self.train.patients.tobytes()).hexdigest()


def ucr_task(name: str, as_written: bool = False) -> Task:
    train, train_labels = ucr.load(name, "TRAIN")
    test, test_labels = ucr.load(name, "TEST")
    return Task(
        name=name.lower(),
        train=LabelledLeads.in_memory(train, train_labels),
        everything=LabelledLeads.in_memory(np.r_[train, test], np.r_[train_labels, test_labels]),
        test=test,
        labels=test_labels,
        patients=np.arange(len(test)),
        settings=(Setting(len(set(test_labels)), 5),),
        recipe=(_UCR_PAPER_RECIPES if as_written else _UCR_RECIPES)[name],
    )


def strip_task(protocol: Protocol, as_written: bool = False) -> Task:
    """Lead II of a protocol's records. As the paper is written, it is at 500 Hz and not filtered."""
    records = pd.concat([protocol.test, protocol.train])
    signals = read_strips(records, protocol.options, _PAPER_CONDITIONING if as_written else Conditioning())
    everything = LabelledLeads.in_memory(
        signals, records["label"].to_numpy(str), records["patient"].to_numpy(str)
    )
    is_readable = np.isfinite(signals[:, 0])
    is_test = np.arange(len(records)) < len(protocol.test)
    return Task(
        name=protocol.name,
        train=everything.subset(is_readable & ~is_test),
        everything=everything.subset(is_readable),
        test=signals[is_test],
        labels=everything.labels[is_test],
        patients=everything.patients[is_test],
        settings=protocol.settings,
        recipe=_PAPER_STRIPS if as_written else _STRIPS,
        suffix=protocol.suffix(LEAD_II),
    )


def read_strips(records: pd.DataFrame, options: ReadOptions, conditioning: Conditioning) -> Floats:
    """The start of each record's lead II, or of its best lead: (records, samples).

    All are cut or repeated to the median length. A broken or flat one is NaN; as in the paper, no other is.
    """

    def read(source: Readable) -> Floats:
        recording = options.read(source)
        start = recording.samples(0, round(_LONGEST_S * recording.fs))
        lead: Floats = condition(start[[_rhythm_row(recording)]], recording.fs, conditioning)[0]
        return lead

    leads = dict(map_files(read, records["path"].to_dict(), skipped=[]))
    samples = int(np.median([len(lead) for lead in leads.values()]))
    signals = np.full((len(records), samples), np.nan, np.float32)
    for row, name in enumerate(records.index):
        if name in leads and leads[name].any():
            signals[row] = np.resize(leads[name], samples)
    return signals


def _rhythm_row(recording: Recording) -> int:
    present = [name for name in RHYTHM_ORDER if name in recording.leads]
    return recording.leads.index(present[0]) if present else 0


@torch.no_grad()
def embed(encoder: FeatureExtractor, signals: Floats) -> Floats:
    """Of (records, samples). A row of NaN stays one."""
    is_readable = np.isfinite(signals).all(axis=1)
    batches = torch.from_numpy(signals[is_readable, None]).split(_BATCH)
    found = torch.cat([encoder.eval()(batch) for batch in batches]).numpy()
    embeddings = np.full((len(signals), found.shape[1]), np.nan, np.float32)
    embeddings[is_readable] = found
    return embeddings
