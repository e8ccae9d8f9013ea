"""The episodes that the shipped `stcp-net` learns from: hundreds of classes, made from PTB-XL.

A few classes teach only their own borders. So records are grouped by their RR intervals, finely for
episodes about rhythm, and coarsely within each statement for episodes about shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.recording import Recording
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.windows import CHANNELS
from fewbeat.signal.rhythm import rr_features
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.training.stcp_net.episodes import EpisodeSampler, EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.variation import Variation
from fewbeat.waves import find_beats
from fewbeat.waves.detection import DETECTOR

# No class is made from these statements, so that the recipe can be chosen on them.
VALIDATION_CLASSES = frozenset({"PAC", "SVARR", "STACH", "SBRAD", "1AVB", "CLBBB", "LAFB"})
_UNTAUGHT = VALIDATION_CLASSES | holdout.TEST_CLASSES | {"LPR"}  # a long PR is 1AVB by another name
_FEWEST_WITH_STATEMENT = 40
_FEWEST_IN_CLASS = 6
_FINE_RHYTHMS = 64
_COARSE_RHYTHMS = 8

_SHAPE = EpisodeShape(ways=12, shots=2, queries=1)
_VARIATION = Variation(crop=0.64, speed=0.44)  # the fastest crop still fits in its record
_OTHER_LEAD_SHARE = 0.25
_OTHER_LEADS = [name for name in INDEPENDENT_LEADS if name != "II"]


@dataclass(frozen=True)
class PtbxlEpisodes:
    """Draws an episode about rhythm or about shape, all in one lead."""

    in_lead_two: Sequence[EpisodeSampler]
    in_other_leads: Sequence[EpisodeSampler]
    records: list[str]
    statements: list[str]
    fingerprints: list[str]

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        samplers = self.in_other_leads if rng.random() < _OTHER_LEAD_SHARE else self.in_lead_two
        return samplers[rng.integers(len(samplers))](rng)

    def uncropped(self, rng: Generator) -> dict[str, Tensor]:
        """An episode in lead II that is as long as the windows that the encoder will meet."""
        sampler = self.in_lead_two[rng.integers(len(self.in_lead_two))]
        return sampler.draw(rng, replace(_VARIATION, crop=1.0))


def ptbxl_episodes() -> PtbxlEpisodes:
    table = ptbxl.records().loc[[int(record) for record in holdout.trainable("ptbxl")]]
    # A group of sinus rhythms with uneven intervals would name sinus arrhythmia, which is a test class.
    table = table[table["statements"].map(holdout.TEST_CLASSES.isdisjoint)]
    cache = cache_windows(ptbxl.paths(table))
    rhythms = _rhythm_features(cache)
    windows = np.flatnonzero(rhythms.any(axis=1))
    table = table.iloc[cache.record[windows]]

    statements = leading_statements(table["statements"])
    by_rhythm = _cluster(rhythms[windows], _FINE_RHYTHMS)
    by_shape = statements + "/" + _cluster(rhythms[windows], _COARSE_RHYTHMS)
    patients = table["patient_id"].to_numpy()

    def samplers(leads: Sequence[str]) -> list[EpisodeSampler]:
        made = []
        for lead in leads:
            read = partial(_read_lead, cache, windows, CHANNELS.index(lead))
            rhythm_classes = LabelledLeads(read, cache.length[windows], by_rhythm, patients)
            shape_classes = replace(rhythm_classes, labels=by_shape).subset(statements != "")
            made += [_sampler(rhythm_classes), _sampler(shape_classes)]
        return made

    return PtbxlEpisodes(
        in_lead_two=samplers(["II"]),
        in_other_leads=samplers(_OTHER_LEADS),
        records=[str(record) for record in table.index],
        statements=sorted(set(statements.tolist()) - {""}),
        fingerprints=sorted({cache.fingerprints[record] for record in cache.record[windows]}),
    )


def leading_statements(statements: "pd.Series[frozenset[str]]") -> NDArray[np.str_]:
    """One statement for each record, since an episode needs one class: its rarest. Empty if it has none."""
    counts = statements.explode().value_counts()
    taught = set(counts.index[counts >= _FEWEST_WITH_STATEMENT]) - _UNTAUGHT

    def leading(codes: frozenset[str]) -> str:
        if "AFIB" in codes:  # it changes a strip more than any shape does
            return "AFIB"
        return min(sorted(codes & taught), key=counts.__getitem__, default="")

    return np.array([leading(codes) for codes in statements])


def _sampler(examples: LabelledLeads) -> EpisodeSampler:
    patients = pd.Series(examples.patients).groupby(examples.labels).transform("nunique")
    return EpisodeSampler(examples.subset(patients.to_numpy() >= _FEWEST_IN_CLASS), _SHAPE, _VARIATION)


def _read_lead(cache: WindowCache, windows: Ints, channel: int, rows: Ints) -> Floats:
    return cache.signals[windows[rows], channel].astype(np.float32)


def _cluster(rhythms: Floats, count: int) -> NDArray[np.str_]:
    return np.asarray(KMeans(count, n_init=1, random_state=0).fit_predict(scale(rhythms)), str)


def _rhythm_features(cache: WindowCache) -> Floats:
    """The RR features of each window's lead II, and zeros where it has too few beats. They are cached."""
    detector = sha256((DETECTOR / NETWORK_FILE).read_bytes()).hexdigest()[:12]
    path = cache.folder / f"rr-{detector}.npy"
    if not path.exists():
        features = []
        for lead in cache.signals[:, CHANNELS.index("II")]:
            beats = find_beats(Recording(lead.astype(np.float32), cache.rate_hz), classify=False)
            features.append(rr_features(np.diff(beats.time_s)))
        draft = cache.folder / "rr-draft.npy"
        np.save(draft, features)
        draft.replace(path)
    rhythms: Floats = np.load(path)
    return rhythms
