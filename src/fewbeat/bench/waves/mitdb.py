"""Beats on MIT-BIH's DS2, first channel: detection, AAMI classes and noise stress, beside the peers."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.bench.waves.peers import DETECTORS, neurokit_process
from fewbeat.bench.waves.scores import LOOSE_S, macro_f1, match
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import require
from fewbeat.core.metrics import (
    bootstrap_interval,
    patient_weights,
    weighted_mean,
)
from fewbeat.core.recording import Recording
from fewbeat.datasets import holdout, nstdb
from fewbeat.datasets.mitdb import Annotated, load
from fewbeat.io.output import whole_file
from fewbeat.signal.peaks import around
from fewbeat.waves.beats import Beats, find_beats

Detector = Callable[[Floats, float], Floats]
Outcome = TypeVar("Outcome")

OURS = "fewbeat"
SNRS_DB = (18, 12, 6, 0, -6)
_STRESS_FROM_S, _STRESS_S = 300, 60
_WHOLE_ANALYSES: dict[str, Callable[[Floats, float], object]] = {
    OURS: lambda lead, fs: find_beats(Recording(lead, fs)),
    "neurokit2": neurokit_process,
}


def mitdb(request: Request) -> Iterator[Result]:
    """Intervals resample the 22 records. Record 202 is of the same person as the training record 201."""
    detectors: dict[str, Detector] = {OURS: _our_peaks, **DETECTORS}
    methods = request.choose(detectors)
    records, stress = [load(name) for name in holdout.MITDB_DS2], []
    for method in methods:
        yield from _detection(method, detectors[method], records)
        if method == OURS:
            found = [find_beats(Recording(*_first_channel(record))) for record in records]
            yield from class_results("DS2", records, found)
        if analyse := _WHOLE_ANALYSES.get(method):
            yield Result(method, "whole analysis", "seconds an hour", _timed(analyse, records[0])[1])
        curve = list(noise_stress(method, detectors[method], records))
        stress += curve
        yield from curve
    if request.figures:
        _plot_stress(stress, request.figures)


def _our_peaks(lead: Floats, fs: float) -> Floats:
    return find_beats(Recording(lead, fs)).time_s


def _first_channel(record: Annotated) -> tuple[Floats, float]:
    return record.recording.signal[0].astype(float), record.recording.fs


def _timed(work: Callable[[Floats, float], Outcome], record: Annotated) -> tuple[Outcome, float]:
    """The outcome, and the processor's seconds for an hour of signal."""
    lead, started = _first_channel(record), time.process_time()
    return work(*lead), (time.process_time() - started) * 3600 / record.recording.duration_s


def _counts(reference_s: Floats, found_s: Floats) -> tuple[int, int, int]:
    hits = len(match(reference_s, found_s, LOOSE_S)[0])
    return hits, len(reference_s) - hits, len(found_s) - hits


def _detection(method: str, detector: Detector, records: Sequence[Annotated]) -> Iterator[Result]:
    found, seconds = zip(*(_timed(detector, record) for record in records), strict=True)
    counts = np.array(
        [_counts(record.beats_s, time_s) for record, time_s in zip(records, found, strict=True)]
    )
    errors = len(counts) * weighted_mean(counts[:, 1:].sum(axis=1), patient_weights(len(counts)))
    yield Result(method, "DS2", "missed + false", *bootstrap_interval(errors.round()))
    yield Result(method, "DS2", "missed", int(counts[:, 1].sum()))
    yield Result(method, "DS2", "false", int(counts[:, 2].sum()))
    yield Result(method, "DS2", "seconds an hour", float(np.median(seconds)))


def class_results(
    setting: str, records: Sequence[Annotated], found: Sequence[Beats], classes: str = "NSVF"
) -> Iterator[Result]:
    """On our own detections: a missed beat counts against its class, and a false one against its label."""
    for name in classes:
        counts = np.array([_class_counts(name, *pair) for pair in zip(records, found, strict=True)])
        hits, misses, false = counts.sum(axis=0)
        yield Result(OURS, f"{setting}, class {name}", "F1", *macro_f1(counts))
        yield Result(OURS, f"{setting}, class {name}", "sensitivity", hits / max(hits + misses, 1))
        yield Result(OURS, f"{setting}, class {name}", "PPV", hits / max(hits + false, 1))


def _class_counts(name: str, record: Annotated, beats: Beats) -> tuple[int, int, int]:
    true, ours = match(record.beats_s, beats.time_s, LOOSE_S)
    hits = np.sum((record.labels[true] == name) & (beats.label[ours] == name))
    return hits, np.sum(record.labels == name) - hits, np.sum(beats.label == name) - hits


def noise_stress(method: str, detector: Detector, records: Sequence[Annotated]) -> Iterator[Result]:
    """A minute of each record with noise that no model was trained on."""
    fs = round(records[0].recording.fs)
    noise, count = nstdb.noise(fs, "test"), _STRESS_S * fs
    for kind, channels in zip(nstdb.KINDS.values(), np.split(noise, len(nstdb.KINDS)), strict=True):
        minutes = channels[:, : channels.shape[1] // count * count].reshape(-1, count)
        for snr_db in SNRS_DB:
            counts = []
            for place, record in enumerate(records):
                lead, beats_s = _stress_minute(record)
                minute = minutes[place % len(minutes)]
                counts.append(_counts(beats_s, detector(with_noise(lead, beats_s, minute, fs, snr_db), fs)))
            yield Result(method, f"{kind}, {snr_db} dB", "F1", *macro_f1(np.array(counts)))


def with_noise(lead: Floats, beats_s: Floats, noise: Floats, fs: int, snr_db: float) -> Floats:
    """As in the Noise Stress Test, the signal's power is that of a sine wave as tall as its QRS complexes.

    The noise's is taken about the mean of each second.
    """
    beats = (beats_s[beats_s < len(lead) / fs] * fs).astype(int)
    height = np.median(np.ptp(around(lead, beats, fs // 20, fs // 20), axis=1))
    gain = np.sqrt(height**2 / 8 / 10 ** (snr_db / 10) / noise.reshape(-1, fs).var(axis=1).mean())
    noisy: Floats = lead + gain * (noise - noise.mean())
    return noisy


def _stress_minute(record: Annotated) -> tuple[Floats, Floats]:
    fs, beats_s = round(record.recording.fs), record.beats_s - _STRESS_FROM_S
    lead = record.recording.samples(_STRESS_FROM_S * fs, (_STRESS_FROM_S + _STRESS_S) * fs)[0]
    return lead.astype(float), beats_s[(beats_s >= 0) & (beats_s < _STRESS_S)]


def _plot_stress(results: list[Result], folder: Path) -> None:
    require("matplotlib", extra="bench")
    from matplotlib.figure import Figure

    figure = Figure((9, 3), layout="constrained")
    panels = figure.subplots(1, len(nstdb.KINDS), sharey=True)
    for panel, kind in zip(panels, nstdb.KINDS.values(), strict=True):
        for method in dict.fromkeys(result.method for result in results):
            curve = [row.value for row in results if row.method == method and row.setting.startswith(kind)]
            panel.plot(SNRS_DB, curve, marker=".", label=method, linewidth=2.2 if method == OURS else 1)
        panel.set(title=kind.capitalize(), xlabel="Signal to noise, dB", xticks=SNRS_DB)
        panel.invert_xaxis()
    panels[0].set_ylabel("F1 of beat detection")
    panels[0].legend(frameon=False)
    with whole_file(folder / "noise-stress.png") as draft:
        figure.savefig(draft, dpi=110)
