"""The MIT-BIH Arrhythmia Database: half-hour Holter excerpts with every beat labelled."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wfdb
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import dataset_folder
from fewbeat.core.recording import Recording
from fewbeat.io import read

CREDIT = "ODC-By 1.0; Moody and Mark 2001"
_SYMBOLS = {"N": "NLRej", "S": "AaJS", "V": "VE", "F": "F", "Q": "/fQ"}
_AAMI_CLASS = {symbol: name for name, symbols in _SYMBOLS.items() for symbol in symbols}


class Rhythm(NamedTuple):
    name: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class WithRhythms:
    recording: Recording
    rhythms: list[Rhythm]

    def stretches(self, *names: str) -> list[tuple[float, float]]:
        return [(start_s, end_s) for name, start_s, end_s in self.rhythms if name in names]


def read_rhythms(marks: wfdb.Annotation, recording: Recording) -> list[Rhythm]:
    """Each lasts until the next."""
    notes = zip(marks.aux_note, marks.sample / recording.fs, strict=True)
    onsets = [(note.strip("(\0"), float(time_s)) for note, time_s in notes if note.startswith("(")]
    return [Rhythm(*onset, end_s) for onset, (_, end_s) in pairwise([*onsets, ("", recording.duration_s)])]


@dataclass(frozen=True)
class Annotated(WithRhythms):
    beats_s: Floats
    labels: NDArray[np.str_]  # AAMI classes
    symbols: NDArray[np.str_]  # MIT-BIH's own, finer classes
    unmarked_s: Floats  # (stretches, 2) of ventricular flutter, in which no beat is marked


def header(record: str) -> Path:
    path = dataset_folder("mitdb") / f"{record}.hea"
    if not path.exists():
        raise FewbeatError(f"{path} does not exist. Run: fewbeat data get mitdb")
    return path


def load(record: str) -> Annotated:
    return read_annotated(header(record))


def read_annotated(path: Path) -> Annotated:
    """A WFDB record, by its header, with the reference annotations beside it."""
    recording, marks = read(path), wfdb.read_annotations(path.with_suffix(".atr"))
    time_s, symbols = marks.sample / recording.fs, np.array(marks.symbol)
    is_beat = np.isin(symbols, list(_AAMI_CLASS))
    labels = np.array([_AAMI_CLASS[symbol] for symbol in symbols[is_beat]])
    flutter = np.column_stack([time_s[symbols == "["], time_s[symbols == "]"]])
    return Annotated(
        recording, read_rhythms(marks, recording), time_s[is_beat], labels, symbols[is_beat], flutter
    )
