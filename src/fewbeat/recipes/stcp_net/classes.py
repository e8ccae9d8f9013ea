"""The classes that the shipped `stcp-net` learns from: hundreds, made from PTB-XL.

A few classes teach only their own borders. So records are grouped by their RR intervals: finely for
episodes about rhythm, and coarsely within each statement for episodes about shape.
"""

from hashlib import sha256

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from fewbeat.core.arrays import Floats
from fewbeat.core.recording import Recording
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.windows import CHANNELS
from fewbeat.signal.rhythm import rr_features
from fewbeat.training.cache import WindowCache, cache_windows
from fewbeat.waves import find_beats
from fewbeat.waves.detection import DETECTOR

# No class is made from these statements, so that the recipe can be chosen on them.
VALIDATION_CLASSES = frozenset({"PAC", "SVARR", "STACH", "SBRAD", "1AVB", "CLBBB", "LAFB"})
_UNTAUGHT = VALIDATION_CLASSES | holdout.TEST_CLASSES | {"LPR"}  # a long PR is 1AVB by another name
_FEWEST_WITH_STATEMENT = 40
_FINE_RHYTHMS = 64
_COARSE_RHYTHMS = 8


def classed_records() -> tuple[WindowCache, pd.DataFrame]:
    """The signals, and a table by record id: `window`, `patient`, `statement`, `rhythm` and `shape`.

    The last two are a record's classes. `statement` and `shape` are empty where it has none to teach.
    """
    table = ptbxl.records().loc[[int(record) for record in holdout.trainable("ptbxl")]]
    # A group of sinus rhythms with uneven intervals would name sinus arrhythmia, which is a test class.
    table = table[table["statements"].map(holdout.TEST_CLASSES.isdisjoint)]
    cache = cache_windows(ptbxl.paths(table))
    rhythms = _rhythm_features(cache)
    windows = np.flatnonzero(rhythms.any(axis=1))
    table = table.iloc[cache.record[windows]]

    statements = leading_statements(table["statements"])
    shapes = statements + "/" + _cluster(rhythms[windows], _COARSE_RHYTHMS)
    columns = {
        "window": windows,
        "patient": table["patient_id"].to_numpy(),
        "statement": statements,
        "rhythm": _cluster(rhythms[windows], _FINE_RHYTHMS),
        "shape": np.where(statements == "", "", shapes),
    }
    return cache, pd.DataFrame(columns, index=table.index)


def leading_statements(statements: "pd.Series[frozenset[str]]") -> NDArray[np.str_]:
    """One statement for each record, since an episode needs one class: its rarest. Empty if it has none."""
    counts = statements.explode().value_counts()
    taught = set(counts.index[counts >= _FEWEST_WITH_STATEMENT]) - _UNTAUGHT

    def leading(codes: frozenset[str]) -> str:
        if "AFIB" in codes:  # it changes a strip more than any shape does
            return "AFIB"
        return min(sorted(codes & taught), key=counts.__getitem__, default="")

    return np.array([leading(codes) for codes in statements])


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
