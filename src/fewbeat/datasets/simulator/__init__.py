"""Plausible 12-lead ECGs with known beats and waves, for the demo, the tests and training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator.heart import SHAPES, TWELVE_LEADS, Heart, draw_heart
from fewbeat.datasets.simulator.render import atrial_spans, render, trains, ventricular_spans
from fewbeat.datasets.simulator.rhythms import AAMI_CLASS, RHYTHMS, Atrial, Beat, Timing, draw_timing

__all__ = ["RHYTHMS", "SHAPES", "Atrial", "Beat", "Simulated", "Timing", "draw_timing", "simulate"]

_BLOCK_S = 60
_WANDER_PER_NOISE = 4.0


@dataclass(frozen=True)
class Simulated:
    """A recording and the truth about it, for every wave whose middle lies inside it."""

    recording: Recording
    beats_s: Floats  # the middle of each QRS complex
    labels: NDArray[np.str_]  # each beat's AAMI class
    waves: dict[str, Floats]  # P, QRS and T: (waves, 2) onsets and offsets; P includes hidden ones
    timing: Timing


def simulate(
    rhythm: str | Timing = "sinus",
    shape: str | Heart = "normal",
    *,
    duration_s: float = 10.0,
    fs: float = 500.0,
    leads: Sequence[str] = STANDARD_LEADS,
    bpm: float | None = None,
    noise_mv: float = 0.01,
    seed: int | Generator = 0,
) -> Simulated:
    """Simulate one patient's ECG, with the true times of its beats and waves.

    Args:
        rhythm: One of ``fewbeat.datasets.simulator.RHYTHMS``, such as "atrial-flutter".
        shape: One of ``fewbeat.datasets.simulator.SHAPES``, such as "rbbb".
        duration_s: The length in seconds.
        fs: The sampling rate in Hz.
        leads: Standard leads.
        bpm: The heart rate. By default, a random one that suits the rhythm.
        noise_mv: The size of the noise in mV.
        seed: The same seed gives the same patient, at any rate.

    Returns:
        An object with ``recording``, ``beats_s`` and ``waves``.

    Example:
        >>> simulate("atrial-flutter", "rbbb", fs=250, seed=1).recording.signal.shape
        (12, 2500)
    """
    rng = np.random.default_rng(seed)
    heart = draw_heart(shape, rng) if isinstance(shape, str) else shape
    timing = draw_timing(rhythm, duration_s, rng, bpm) if isinstance(rhythm, str) else rhythm
    rows = [STANDARD_LEADS.index(name) for name in leads]
    waves = list(trains(timing, heart, rng))
    heights = np.vstack([train.lobes.heights for train in waves]).T[rows]
    wander = rng.uniform((0.3, 0), (2.2, 2 * np.pi), (TWELVE_LEADS.shape[1], 2))
    signal = np.empty((len(rows), round(duration_s * fs)), np.float32)
    for start in range(0, signal.shape[1], block := round(_BLOCK_S * fs)):
        stop = min(start + block, signal.shape[1])
        signal[:, start:stop] = heights @ np.vstack([render(train, fs, start, stop) for train in waves])
        if noise_mv:
            noise = _noise(wander, np.arange(start, stop) / fs, rng)
            signal[:, start:stop] += noise_mv * TWELVE_LEADS[rows] @ noise
    return _with_truth(Recording(signal, fs, leads), timing, heart)


def _noise(wander: Floats, time_s: Floats, rng: Generator) -> Floats:
    """Hiss and a slow sway of the baseline in each independent lead."""
    sway = np.sin((wander[:, :1] * time_s + wander[:, 1:]).astype(np.float32))
    noise: Floats = rng.standard_normal(sway.shape, np.float32) + _WANDER_PER_NOISE * sway
    return noise


def _with_truth(recording: Recording, timing: Timing, heart: Heart) -> Simulated:
    qrs, t = ventricular_spans(timing, heart)
    spans = {"P": atrial_spans(timing, heart)[timing.atrial_kind < Atrial.FLUTTER], "QRS": qrs, "T": t}
    middles = {name: span.mean(axis=1) for name, span in spans.items()}
    inside = {name: (middle >= 0) & (middle < recording.duration_s) for name, middle in middles.items()}
    return Simulated(
        recording,
        middles["QRS"][inside["QRS"]],
        AAMI_CLASS[timing.beat_kind[inside["QRS"]]],
        {name: span[inside[name]] for name, span in spans.items()},
        timing,
    )
