"""The Lobachevsky University Database: 200 records with the waves of each lead marked by cardiologists."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import wfdb

from fewbeat.core.arrays import Floats
from fewbeat.core.folders import dataset_folder
from fewbeat.core.recording import Recording
from fewbeat.io import read

CREDIT = "ODC-By 1.0; Kalyakulina et al. 2020"
RECORDS = [str(number) for number in range(1, 201)]
_WAVES = {"p": "P", "N": "QRS", "t": "T"}


@dataclass(frozen=True)
class Marks:
    """One lead's waves. The first and last beats are unmarked: only `marked_s` may be learned or scored."""

    spans: dict[str, Floats]  # P, QRS and T: (waves, 2) onsets and offsets in seconds
    marked_s: tuple[float, float]


def folds(repeat: int = 0) -> list[list[str]]:
    """Five folds of 40 records, each record a different person. Every `repeat` is another draw."""
    shuffled = np.random.default_rng(repeat).permutation(RECORDS)
    return [sorted(fold.tolist(), key=int) for fold in np.split(shuffled, 5)]


def path(record: str) -> Path:
    return dataset_folder("ludb") / "data" / f"{record}.hea"


def recording(record: str) -> Recording:
    return read(path(record))


def marks(record: str, lead: str) -> Marks:
    """A wave that lacks a boundary in the files gets NaN for it."""
    found = wfdb.read_annotations(dataset_folder("ludb") / "data" / f"{record}.{lead.lower()}")
    time_s, symbols = np.append(found.sample / found.fs, np.nan), np.append(found.symbol, "")
    spans = {}
    for symbol, wave in _WAVES.items():
        sides = np.flatnonzero(symbols == symbol)[:, None] + (-1, 1)
        spans[wave] = np.where(symbols[sides] == ["(", ")"], time_s[sides], np.nan)
    return Marks(spans, (float(time_s[0]), float(time_s[-2])))
