"""Everything that the shipped encoders learn from, before any label: real strips and composed ones."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.recording import Recording
from fewbeat.core.runtime import NETWORK_FILE
from fewbeat.datasets import cinc2017, holdout, nstdb, ptbxl, vfdb
from fewbeat.datasets.simulator import SHAPES, simulate
from fewbeat.datasets.simulator.heart import draw_heart
from fewbeat.encoder.windows import CHANNELS
from fewbeat.recipes.encoders.data.beat_measures import FINER
from fewbeat.recipes.encoders.data.compose import compose_strips
from fewbeat.recipes.encoders.data.rhythm_measures import (
    RHYTHM_MEASURES,
    AtrialActivity,
    measure_rhythm,
    polarity,
)
from fewbeat.recipes.encoders.data.strips import (
    STRIP_S,
    Dominant,
    Strips,
    centre_on_energy,
    dominant_beats,
    padded,
)
from fewbeat.signal.conditioning import condition
from fewbeat.training.cache import cache_windows
from fewbeat.training.networks.beat_series import BEFORE_QRS, RATE_HZ
from fewbeat.training.networks.towers import INDEPENDENT_ROWS
from fewbeat.waves import find_beats
from fewbeat.waves.detection import DETECTOR

CROP = 896  # samples of a strip shown at a time
_COMPOSED_STRIPS = 36_000
_EDITED_BEATS = 8_000
_SIMULATED_BEATS = 3_000
_DETECTED_IN = [0, 1, 3]  # leads I, II and V2 look at the heart from three sides
_OTHER_SHAPE = 0.35  # of unlikeness


@dataclass(frozen=True)
class DatasetStrips:
    """The strips of one public set, with each strip's row of that set's table."""

    strips: Strips
    table: pd.DataFrame
    fingerprints: list[str]


@dataclass(frozen=True)
class TrainingStrips:
    clinical: DatasetStrips  # PTB-XL
    hand_held: DatasetStrips  # CinC 2017, in the place of lead I
    composed: Strips
    clinical_beats: Dominant
    edited_beats: Dominant  # reach axes and intervals that few real records have
    noise: Floats  # (tracks, samples) of unit variance
    ventricular: list[Recording]  # stretches of real tachycardia, flutter and fibrillation

    @property
    def measure_scale(self) -> tuple[Floats, Floats]:
        """The centre and spread of the rhythm's measures: the network reads them out in these units."""
        return self.composed.measures.mean(axis=0), self.composed.measures.std(axis=0)


def build_corpus(rng: Generator) -> TrainingStrips:
    table = ptbxl.records().loc[list(map(int, holdout.trainable("ptbxl")))]
    clinical, beats = _read(table, ptbxl.paths(table), INDEPENDENT_ROWS)
    table = cinc2017.records().loc[holdout.trainable("cinc2017")]
    hand_held, _ = _read(table, list(table["path"]), [len(CHANNELS) - 1])
    composed = compose_strips(clinical.strips, beats, _COMPOSED_STRIPS, rng)
    simulated = [_simulated_strip(rng) for _ in range(_SIMULATED_BEATS)]
    edited = dominant_beats(
        np.concatenate([composed.signal[:_EDITED_BEATS], [signal for signal, _ in simulated]]),
        np.concatenate([composed.beats[:_EDITED_BEATS], [positions for _, positions in simulated]]),
    )
    noise = condition(nstdb.noise(RATE_HZ), RATE_HZ, Conditioning(lowpass_hz=None))
    noise /= noise.std(axis=1, keepdims=True)
    return TrainingStrips(clinical, hand_held, composed, beats, edited, noise, _ventricular_stretches())


def _ventricular_stretches() -> list[Recording]:
    return [
        Recording(ecg.samples(round(start_s * ecg.fs), round(end_s * ecg.fs)), ecg.fs)
        for marked in map(vfdb.load, holdout.trainable("vfdb"))
        for ecg in [marked.recording]
        for start_s, end_s in marked.stretches(*vfdb.VENTRICULAR)
    ]


def _read(table: pd.DataFrame, paths: list[Path], rows: list[int]) -> tuple[DatasetStrips, Dominant]:
    cache = cache_windows(paths, window_s=STRIP_S)
    long_enough = np.flatnonzero(cache.length >= STRIP_S * RATE_HZ)
    signal = cache.signals[long_enough[:, None], rows]
    positions = _cached_positions(signal, cache.folder)
    if len(rows) == 1:
        signal = np.pad(signal, ((0, 0), (0, len(INDEPENDENT_LEADS) - 1), (0, 0)))
    beats = dominant_beats(signal, positions)
    other_shape = np.where(np.isfinite(positions), beats.unlikeness > _OTHER_SHAPE, np.nan).astype(np.float32)
    measures = np.full((len(signal), len(RHYTHM_MEASURES)), np.nan, np.float32)
    if len(rows) > 1:  # on one lead, noise and small P waves would mislead the rules
        measures[:] = [
            _plain_rhythm(beats, row, positions[row], other_shape[row]) for row in range(len(signal))
        ]
    else:
        other_shape[:] = np.nan
    strips = Strips(signal, positions, other_shape, measures)
    return DatasetStrips(
        strips, table.iloc[cache.record[long_enough]], list(cache.fingerprints.values())
    ), beats


def _cached_positions(signal: Floats, folder: Path) -> Floats:
    """Finding the beats takes minutes, which a run that resumes should not spend again."""
    detector = sha256((DETECTOR / NETWORK_FILE).read_bytes()).hexdigest()[:12]
    if not (path := folder / f"beats-{detector}.npy").exists():
        np.save(draft := folder / "draft.npy", [_positions(strip.astype(np.float32)) for strip in signal])
        draft.replace(path)
    positions: Floats = np.load(path)
    return positions


def _positions(signal: Floats) -> Floats:
    found = find_beats(Recording(signal[_DETECTED_IN[: len(signal)]], RATE_HZ), classify=False).time_s
    return padded(centre_on_energy(signal, found * RATE_HZ))


def _plain_rhythm(beats: Dominant, row: int, positions: Floats, other_shape: Floats) -> Floats:
    """The measures of a real strip in the two cases that rules can be sure of, else NaN."""
    found = np.isfinite(positions)
    beats_s, other_share = (
        positions[found] / RATE_HZ,
        float(other_shape[found].mean()) if found.any() else 0.0,
    )
    measures = np.full(len(RHYTHM_MEASURES), np.nan, np.float32)
    if len(beats_s) < 6:
        return measures
    rr = np.log(np.diff(beats_s))
    step, skip = np.abs(np.diff(rr)), np.abs(rr[2:] - rr[:-2])
    p_wave = beats.marks.p_wave[row]
    p_size = float(np.linalg.norm(p_wave))
    delay_s = (BEFORE_QRS - beats.marks.p_peak[row] / FINER) / RATE_HZ
    if p_size > 0.1 and step.max() < 0.2 and beats.rr_s[row] > 0.45 and not other_share and delay_s > 0.09:
        one_p_each = AtrialActivity(beats_s - delay_s, 0.11, 1.0, p_size, polarity(p_wave))
        return measure_rhythm(one_p_each, beats_s, 0.0)
    if p_size < 0.11 and min(np.median(step), np.median(skip)) > 0.1 and other_share < 0.2:
        cycles = np.random.default_rng(row).normal(0.155, 0.02, 80)
        disorganised = AtrialActivity(np.cumsum(cycles) - 1, 1.0, 0.0, np.nan, 0.0)
        return measure_rhythm(disorganised, beats_s, other_share)
    measures[-1] = other_share
    return measures


def _simulated_strip(rng: Generator) -> tuple[Floats, Floats]:
    heart = draw_heart(rng.choice(SHAPES), rng, variety=1.6)
    rhythm = "paced" if rng.random() < 0.15 else "sinus"
    made = simulate(rhythm, heart, fs=500, leads=INDEPENDENT_LEADS, bpm=rng.uniform(45, 105), seed=rng)
    signal = condition(made.recording.signal, 500, Conditioning())
    return signal.astype(np.float16), padded(centre_on_energy(signal, made.beats_s * RATE_HZ))
