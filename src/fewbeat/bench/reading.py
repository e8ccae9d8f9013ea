"""How often the quality checks are right."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.folders import dataset_folder
from fewbeat.core.recording import Recording
from fewbeat.datasets import cinc2017, holdout, ptbxl
from fewbeat.io import read
from fewbeat.signal.quality import assess

_RECORDS = 1000
_WINDOW_S = 10
_NOISE_HZ = 500


def reading(request: Request) -> Iterator[Result]:
    table = ptbxl.records()
    headers = ptbxl.paths(table[table["strat_fold"] <= 8].sample(_RECORDS, random_state=1))
    resting = [read(path) for path in headers]
    handheld = cinc2017.records().query("split == 'train' and label != '~'").sample(_RECORDS, random_state=1)
    for setting, recordings in {
        "PTB-XL, 12 leads": resting,
        "PTB-XL, lead II": (read(recording, use_leads="II") for recording in resting),
        "PTB-XL, arms swapped": map(_swap_arms, resting),
        "CinC 2017, not too noisy": map(read, handheld["path"]),
        "MIT-BIH DS1": (read(dataset_folder("mitdb") / name) for name in holdout.MITDB_DS1),
        "white to brown noise": islice(_noises(), _RECORDS),
        "recorded muscle noise": [read(dataset_folder("nstdb") / "ma")],
        "recorded electrode motion": [read(dataset_folder("nstdb") / "em")],
    }.items():
        yield from _verdicts(setting, recordings)


def _verdicts(setting: str, recordings: Iterable[Recording]) -> Iterator[Result]:
    windows = [
        assess(signal, ecg.fs, ecg.leads) for ecg in recordings for _, signal in ecg.stretches(_WINDOW_S)
    ]
    shares: dict[str, Bools | list[bool]] = {
        "leads left out": ~np.concatenate([window.usable for window in windows]),
        "windows flagged": [bool(window.flags) for window in windows],
        "windows reversed": [any("reversed" in flag for flag in window.flags) for window in windows],
    }
    for metric, verdicts in shares.items():
        yield Result("fewbeat", setting, metric, float(np.mean(verdicts)))


def _swap_arms(recording: Recording) -> Recording:
    """With the arm electrodes swapped, I turns over, II and III change places, and so do aVR and aVL."""
    signal: Floats = recording.signal[[0, 2, 1, 4, 3, *range(5, 12)]]
    signal[0] *= -1
    return Recording(signal, recording.fs, recording.leads)


def _noises() -> Iterator[Recording]:
    rng = np.random.default_rng(0)
    while True:
        spectrum = np.fft.rfft(rng.normal(size=_WINDOW_S * _NOISE_HZ))
        values = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** rng.uniform(0, 1))
        yield Recording(0.3 * values / values.std(), _NOISE_HZ)
