"""Other libraries' beat detectors and delineators, each called as its documentation shows."""

import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from fewbeat.bench.waves.scores import Spans
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import require

_OPENECG_HZ = 250


def _seconds(samples: Any, fs: float) -> Floats:
    return np.asarray(samples, dtype=np.float64) / np.float64(fs)


def _xqrs(lead: Floats, fs: float) -> Floats:
    from wfdb import processing

    return _seconds(processing.xqrs_detect(lead, fs, verbose=False), fs)


def _neurokit_beats(lead: Floats, fs: float) -> Floats:
    require("neurokit2", extra="bench")
    import neurokit2

    cleaned = neurokit2.ecg_clean(lead, round(fs))
    return _seconds(neurokit2.ecg_findpeaks(cleaned, round(fs))["ECG_R_Peaks"], fs)


def neurokit_process(lead: Floats, fs: float) -> object:
    """NeuroKit2's whole analysis of one lead. It has no beat classes, but marks waves and rates quality."""
    require("neurokit2", extra="bench")
    import neurokit2

    with warnings.catch_warnings(action="ignore"):
        return neurokit2.ecg_process(lead, round(fs))


def _sleepecg(lead: Floats, fs: float) -> Floats:
    require("sleepecg", extra="bench")
    from sleepecg.heartbeats import detect_heartbeats

    return _seconds(detect_heartbeats(lead, fs), fs)


def _openecg_beats(lead: Floats, fs: float) -> Floats:
    require("openecg", extra="bench")
    import openecg

    return _seconds(openecg.detect_qrs(lead, round(fs)), fs)


def _wfdb_waves(lead: Floats, fs: float) -> Spans:
    from wfdb import processing

    marks = processing.delineate(lead, fs, np.rint(_xqrs(lead, fs) * fs).astype(int))
    symbols, numbers, time_s = np.array(marks.symbol), np.asarray(marks.num), marks.sample / fs
    return {
        wave: _paired(*(time_s[(symbols == side) & (numbers == number)] for side in "()"))
        for number, wave in enumerate(("P", "QRS", "T"))
    }


def _paired(onsets: Floats, offsets: Floats) -> Floats:
    """Each onset with the offset that follows it."""
    return np.column_stack([onsets, np.append(offsets, np.nan)[np.searchsorted(offsets, onsets)]])


def _neurokit_waves(lead: Floats, fs: float, method: str) -> Spans:
    require("neurokit2", extra="bench")
    import neurokit2

    with warnings.catch_warnings(action="ignore"):
        cleaned = neurokit2.ecg_clean(lead, round(fs))
        peaks = neurokit2.ecg_findpeaks(cleaned, round(fs))["ECG_R_Peaks"]
        marks = neurokit2.ecg_delineate(cleaned, peaks, round(fs), method=method)[1]
    spans = {}
    for wave, letter in (("P", "P"), ("QRS", "R"), ("T", "T")):
        pairs = zip_longest(marks[f"ECG_{letter}_Onsets"], marks[f"ECG_{letter}_Offsets"])
        spans[wave] = np.array(list(pairs), float).reshape(-1, 2) / fs
    return spans


@cache
def _openecg_model() -> Any:
    require("openecg", extra="bench")
    require("ai_edge_litert", extra="bench")
    from openecg.deploy import Inference

    return Inference()


def _openecg_waves(lead: Floats, fs: float) -> Spans:
    from scipy.signal import resample_poly

    windows = _openecg_model().predict(
        resample_poly(lead, *Fraction(_OPENECG_HZ, round(fs)).as_integer_ratio())
    )
    found = [(mark.name, mark.start / _OPENECG_HZ + 10 * place, mark.end / _OPENECG_HZ + 10 * place)
             for place, window in enumerate(windows) for mark in window]  # fmt: skip
    return {
        wave: np.array([span for name, *span in found if name == wave]).reshape(-1, 2)
        for wave in ("P", "QRS", "T")
    }


# Each takes one lead in mV and its rate.
DETECTORS: dict[str, Callable[[Floats, float], Floats]] = {
    "wfdb": _xqrs,
    "neurokit2": _neurokit_beats,
    "sleepecg": _sleepecg,
    "openecg": _openecg_beats,
}
DELINEATORS: dict[str, Callable[[Floats, float], Spans]] = {
    "wfdb": _wfdb_waves,
    "neurokit2-dwt": partial(_neurokit_waves, method="dwt"),
    "neurokit2-prominence": partial(_neurokit_waves, method="prominence"),
    "openecg": _openecg_waves,
}
