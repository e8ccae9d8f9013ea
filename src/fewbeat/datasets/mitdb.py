"""The MIT-BIH Arrhythmia Database: half-hour Holter excerpts with every beat labelled."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Annotated:
    recording: Recording
    beats_s: Floats
    labels: NDArray[np.str_]  # AAMI classes
    unmarked_s: Floats  # (stretches, 2) of ventricular flutter, in which no beat is marked


def load(record: str) -> Annotated:
    header = dataset_folder("mitdb") / f"{record}.hea"
    if not header.exists():
        raise FewbeatError(f"{header} does not exist. Run: fewbeat data get mitdb")
    recording, marks = read(header), wfdb.read_annotations(header.with_suffix(".atr"))
    time_s, symbols = marks.sample / recording.fs, np.array(marks.symbol)
    is_beat = np.isin(symbols, list(_AAMI_CLASS))
    labels = np.array([_AAMI_CLASS[symbol] for symbol in symbols[is_beat]])
    flutter = np.column_stack([time_s[symbols == "["], time_s[symbols == "]"]])
    return Annotated(recording, time_s[is_beat], labels, flutter)
