"""QT in two noisy leads, as recorded and prolonged: a stand-in for Holter records with experts' marks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fewbeat.bench import Result
from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.recording import Recording
from fewbeat.datasets import chapman, ludb, nstdb
from fewbeat.datasets.prolongation import Prolongation
from fewbeat.io import read
from fewbeat.signal.conditioning import condition
from fewbeat.waves.delineation import WAVES, Waves, delineate
from fewbeat.waves.measurements import measure_recording
from fewbeat.waves.networks import WaveNetworks

AS_RECORDED, PROLONGED = "two leads", "two leads, prolonged"

_RECORDER = Conditioning(rate_hz=250, highpass_hz=0.05, lowpass_hz=60.0)
_LEAD_PAIRS = (("II", "V1"), ("II", "V5"), ("V5", "V2"), ("V5", "V1"), ("V4", "I"))
_STEP_MV = 0.005  # of the recorder's converter
# The range of each noise's RMS in mV, in the order of nstdb.KINDS: wander, electrode motion, muscle.
_NOISE_MV = np.array([(0.02, 0.15), (0.003, 0.03), (0.005, 0.04)])
_FAR_OFF_MS = 50
_LONGEST_QT_S = 0.8  # of those that are marked in LUDB


@dataclass(frozen=True)
class Case:
    setting: str
    recording: Recording
    qt_ms: float  # the reference


def chapman_cases(records: Sequence[str]) -> Iterator[Case]:
    """The reference is the cart's QT, from all leads. No network has seen these records."""
    cart, noise = chapman.cart_values(), _noise()
    for record in records:
        rng = np.random.default_rng(int(record[2:]))
        recording = read(cart.loc[record, "path"])
        waves = _anchors(recording)
        onsets_s = waves.spans("QRS")[:-1, 0]
        qt_spans_s = np.column_stack([onsets_s, onsets_s + cart.loc[record, "QTInterval"] / 1000])
        leads = _LEAD_PAIRS[rng.integers(len(_LEAD_PAIRS))]
        yield from _cases(recording, leads, waves, qt_spans_s, noise, rng)


def ludb_cases(records: Sequence[str]) -> Iterator[Case]:
    """The reference is the cardiologists': from the earlier QRS onset to the later T offset of two leads."""
    noise = _noise()
    for record in records:
        rng = np.random.default_rng(int(record))
        recording = ludb.recording(record)
        leads = _LEAD_PAIRS[rng.integers(len(_LEAD_PAIRS))]
        yield from _cases(
            recording, leads, _anchors(recording), _marked_qt_spans_s(record, leads), noise, rng
        )


def qt_errors_ms(cases: Iterable[Case], networks: WaveNetworks) -> list[tuple[str, float]]:
    """Each case's setting, and our QT less the reference: NaN where ours is empty."""
    return [
        (case.setting, measure_recording(case.recording, networks).values["qt_ms"] - case.qt_ms)
        for case in cases
    ]


def qt_results(method: str, errors: Sequence[tuple[str, float]]) -> Iterator[Result]:
    for setting in (AS_RECORDED, PROLONGED):
        errors_ms = np.array([error_ms for name, error_ms in errors if name == setting])
        sizes_ms = np.abs(errors_ms[np.isfinite(errors_ms)])
        yield Result(method, setting, "given a qt", len(sizes_ms) / len(errors_ms), runs=len(errors_ms))
        scores = {
            f"off by over {_FAR_OFF_MS} ms": np.mean(sizes_ms > _FAR_OFF_MS),
            "median qt error": np.median(sizes_ms),
            "worst qt error": sizes_ms.max(),
        }
        for metric, value in scores.items():
            yield Result(method, setting, metric, float(value), runs=len(sizes_ms))


def _anchors(recording: Recording) -> Waves:
    """Where to stretch. The first release's marks, so that the cases are the same in every version."""
    return delineate(recording, network=WaveNetworks.released().delineator)


def _marked_qt_spans_s(record: str, leads: Sequence[str]) -> Floats:
    """(beats, 2), for the beats whose T wave is marked in either lead."""
    marks = [ludb.marks(record, lead).spans for lead in leads]
    complexes_s = np.concatenate([spans["QRS"] for spans in marks])
    t_offsets_s = np.concatenate([spans["T"][:, 1] for spans in marks])
    middles_s = marks[0]["QRS"].mean(axis=1)
    middles_s = middles_s[np.isfinite(middles_s)]
    qt_spans_s = []
    for middle_s, next_s in zip(middles_s, np.append(middles_s[1:], np.inf), strict=False):
        onsets_s = complexes_s[np.abs(complexes_s.mean(axis=1) - middle_s) < 0.1, 0]
        offsets_s = t_offsets_s[
            (t_offsets_s > middle_s) & (t_offsets_s < min(next_s, middle_s + _LONGEST_QT_S))
        ]
        if len(offsets_s):
            qt_spans_s.append((onsets_s.min(), offsets_s.max()))
    return np.reshape(qt_spans_s, (-1, 2))


def _cases(
    source: Recording, leads: Sequence[str], waves: Waves, qt_spans_s: Floats, noise: Floats, rng: Generator
) -> Iterator[Case]:
    if not len(qt_spans_s):
        return
    signal = source.signal[[source.leads.index(lead) for lead in leads]]
    warp = Prolongation.draw(rng).warp({wave: waves.spans(wave) for wave in WAVES}, source.duration_s)
    versions = {
        AS_RECORDED: (signal, qt_spans_s),
        PROLONGED: (warp.signal(signal, source.fs), warp.times(qt_spans_s)),
    }
    for setting, (clean, spans_s) in versions.items():
        yield Case(
            setting, _as_holter(clean, source.fs, noise, rng), 1000 * float(np.median(np.diff(spans_s)))
        )


def _noise() -> Floats:
    """(kinds, 2 leads, samples) with an RMS of 1, from the minutes that no network has seen."""
    noise = nstdb.noise(_RECORDER.rate_hz, "test")
    scaled: Floats = noise / noise.std(axis=1, keepdims=True)
    return scaled.reshape(len(nstdb.KINDS), 2, -1)


def _as_holter(signal: Floats, fs: float, noise: Floats, rng: Generator) -> Recording:
    """Two leads without names, with a recorder's bandwidth, noise and steps."""
    clean = condition(signal, fs, _RECORDER)
    start = rng.integers(noise.shape[2] - clean.shape[1])
    rms_mv = np.exp(rng.uniform(*np.log(_NOISE_MV).T))
    noisy = clean + np.tensordot(rms_mv, noise[:, :, start : start + clean.shape[1]], axes=1)
    return Recording(np.round(noisy / _STEP_MV) * _STEP_MV, _RECORDER.rate_hz)
