"""The training strips of the shipped `stcp-net`, with their classes and what the teacher sees in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.signal import resample
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets.simulator import RHYTHMS, SHAPES, simulate
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS
from fewbeat.recipes.stcp_net.classes import classed_records
from fewbeat.signal.conditioning import condition
from fewbeat.training.cache import WindowCache
from fewbeat.training.stcp_net.episodes import EpisodeSampler, EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.variation import Variation

TEACHER = "ssl"
FEATURES = 256  # those of the teacher's that vary the most
EPISODE = EpisodeShape(ways=8, shots=2, queries=1)

# By samples. A shorter strip is a whole record played faster, since PTB-XL has few fast rhythms.
_RECORDS_BY_LENGTH = {1000: 9000, 768: 5000, 576: 4000}
_SIMULATED_SHARE = 1 / 3  # of the real strips
_LEAD_TWO_SHARE = 0.75
_FEWEST_IN_CLASS = 6
_TYPICAL_SD_MV = 0.15  # the student is blind to amplitude, so the teacher is shown none either
_TEACHER_BATCH = 256


@dataclass(frozen=True)
class Strips:
    """Single leads of one length: first the real ones, and then simulated ones, which have no class."""

    signals: Floats  # (strips, samples)
    targets: Floats  # (strips, FEATURES)
    samplers: Sequence[tuple[EpisodeSampler, Ints]]  # each with the strips that its rows stand for
    real_count: int

    def draw(self, rng: Generator) -> dict[str, Tensor]:
        """`signals` and `targets` of an episode, class by class, followed by some simulated strips."""
        sampler, strips = self.samplers[int(rng.integers(len(self.samplers)))]
        episode = strips[sampler.draw_rows(rng).ravel()]
        simulated = rng.integers(self.real_count, len(self.signals), round(_SIMULATED_SHARE * len(episode)))
        rows = np.r_[episode, simulated]
        return {
            "signals": torch.from_numpy(self.signals[rows, None]),
            "targets": torch.from_numpy(self.targets[rows]),
        }


@dataclass(frozen=True)
class TrainingStrips:
    by_length: Sequence[Strips]
    records: list[str]
    statements: list[str]

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        counts = np.array([strips.real_count for strips in self.by_length])
        return self.by_length[rng.choice(len(counts), p=counts / counts.sum())].draw(rng)

    def real_sample(self, count: int) -> Iterator[Tensor]:
        """Batches of `count` real strips of each length."""
        for strips in self.by_length:
            yield from torch.from_numpy(strips.signals[: min(count, strips.real_count), None]).split(32)


def training_strips() -> TrainingStrips:
    cache, records = classed_records()
    rng = np.random.default_rng(0)
    tables = [_draw_records(records, count, rng) for count in _RECORDS_BY_LENGTH.values()]
    signals = []
    for samples, table in zip(_RECORDS_BY_LENGTH, tables, strict=True):
        simulated = [_simulated(samples, rng) for _ in range(round(_SIMULATED_SHARE * len(table)))]
        signals.append(np.vstack([_real(cache, table, samples), *simulated]).astype(np.float32))
    targets = _as_targets([_taught(strips, cache.folder) for strips in signals])
    by_length = [
        Strips(strips, wanted, _samplers(strips, table), len(table))
        for strips, wanted, table in zip(signals, targets, tables, strict=True)
    ]
    statements = sorted(set(records["statement"]) - {""})
    return TrainingStrips(by_length, [str(record) for record in records.index], statements)


def _draw_records(records: pd.DataFrame, count: int, rng: Generator) -> pd.DataFrame:
    """Shuffled, and each with a `lead`. The records of small classes are the likeliest."""
    rarity = sum(1 / records.groupby(kind)[kind].transform("size").to_numpy() for kind in ("rhythm", "shape"))
    chosen = rng.choice(len(records), min(count, len(records)), replace=False, p=rarity / np.sum(rarity))
    return records.iloc[rng.permutation(chosen)].assign(lead=[_draw_lead(rng) for _ in chosen])


def _draw_lead(rng: Generator) -> str:
    return "II" if rng.random() < _LEAD_TWO_SHARE else str(rng.choice(INDEPENDENT_LEADS))


def _real(cache: WindowCache, table: pd.DataFrame, samples: int) -> Floats:
    channels = [CHANNELS.index(lead) for lead in table["lead"]]
    leads = cache.signals[table["window"].to_numpy(), channels].astype(np.float32)
    played: Floats = resample(leads, samples, axis=1)
    return played


def _simulated(samples: int, rng: Generator) -> Floats:
    conditioning = Conditioning()
    fs = 2 * conditioning.rate_hz
    rhythm = str(rng.choice(list(RHYTHMS)))
    shape = "normal" if rng.random() < 0.6 else str(rng.choice(SHAPES))
    made = simulate(
        rhythm,
        shape,
        duration_s=samples / conditioning.rate_hz,
        fs=fs,
        leads=[_draw_lead(rng)],
        noise_mv=rng.uniform(0.005, 0.04),
        seed=rng,
    )
    return condition(made.recording.signal, fs, conditioning)


def _taught(signals: Floats, folder: Path) -> Floats:
    """The teacher's embedding of each strip, taken for lead II. It is cached in `folder`."""
    teacher = SavedEncoder.open(TEACHER)
    path = folder / f"taught-{blake2b(teacher.digest + signals.tobytes(), digest_size=8).hexdigest()}.npy"
    if not path.exists():
        scaled = _TYPICAL_SD_MV * signals / (signals.std(axis=1, keepdims=True) + 1e-8)
        embeddings = []
        for batch in np.split(scaled, range(_TEACHER_BATCH, len(scaled), _TEACHER_BATCH)):
            views = np.zeros((len(batch), len(CHANNELS), batch.shape[1]), np.float32)
            views[:, CHANNELS.index("II")] = batch
            embeddings.append(teacher.embed(views))
        draft = folder / "taught-draft.npy"
        np.save(draft, np.concatenate(embeddings))
        draft.replace(path)
    taught: Floats = np.load(path)
    return taught


def _as_targets(embeddings: Sequence[Floats]) -> list[Floats]:
    """The FEATURES that vary the most, centred, with a total variance of 1."""
    together = np.concatenate(embeddings)
    variances = together.var(axis=0)
    kept = np.sort(np.argsort(variances)[-FEATURES:])
    centre = together[:, kept].mean(axis=0)
    spread = np.sqrt(variances[kept].sum())
    return [(part[:, kept] - centre) / spread for part in embeddings]


def _samplers(signals: Floats, table: pd.DataFrame) -> list[tuple[EpisodeSampler, Ints]]:
    """For episodes about rhythm, which any lead shows, and about shape, which differs between leads."""
    has_shape = (table["lead"] == "II") & (table["shape"] != "")
    samplers: list[tuple[EpisodeSampler, Ints]] = []
    for labels in (table["rhythm"], table["shape"].where(has_shape)):
        patients_in_class = table["patient"].groupby(labels).transform("nunique")
        rows = np.flatnonzero(patients_in_class >= _FEWEST_IN_CLASS)
        examples = LabelledLeads.in_memory(signals[: len(table)], labels.to_numpy(str), table["patient"])
        samplers.append((EpisodeSampler(examples.subset(rows), EPISODE, Variation()), rows))
    return samplers
