"""Strips without beats: noise, which the encoder must refuse, and ventricular waves, which it must not."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.recording import Recording
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.data.strips import STRIP_S, Strips
from fewbeat.signal.conditioning import condition
from fewbeat.signal.vcg import FROM_VCG
from fewbeat.training.networks.beat_series import MAX_BEATS, RATE_HZ

_TIME = np.arange(round(STRIP_S * RATE_HZ)) / RATE_HZ
_LEADS = len(INDEPENDENT_LEADS)
_FASTEST = 1.25


def noise_strips(recorded: Floats, count: int, rng: Generator) -> Strips:
    """`recorded` is (tracks, samples) of unit variance."""
    return _beatless(lambda: _noise(recorded, rng), count)


def ventricular_wave_strips(count: int, rng: Generator) -> Strips:
    """From the steady sine of ventricular flutter to fibrillation."""
    return _beatless(lambda: _ventricular_waves(rng), count)


def real_ventricular_strips(stretches: list[Recording], count: int, rng: Generator) -> Strips:
    """From stretches of two leads, played at other speeds. Where their beats are is not known."""
    long_enough = [stretch for stretch in stretches if stretch.duration_s > _FASTEST * STRIP_S]
    chances = np.sqrt([stretch.duration_s for stretch in long_enough])

    def draw() -> Floats:
        ecg = long_enough[rng.choice(len(chances), p=chances / chances.sum())]
        fs = round(ecg.fs * _FASTEST ** rng.uniform(-1, 1))
        start = rng.integers(max(1, ecg.signal.shape[1] - round(STRIP_S * fs)))
        leads = condition(
            ecg.signal[:, start : start + round(STRIP_S * fs)], fs, Conditioning(highpass_hz=None)
        )
        return np.pad(leads, ((0, _LEADS - len(leads)), (0, len(_TIME) - leads.shape[1])))

    return _beatless(draw, count)


def slow_noise(time_s: Floats, rng: Generator) -> Floats:
    knots = np.arange(time_s[0], time_s[-1] + 0.3, 0.3)
    return np.interp(time_s, knots, rng.standard_normal(len(knots)))


def _beatless(draw: Callable[[], Floats], count: int) -> Strips:
    signal = [condition(draw().astype(np.float32), RATE_HZ, Conditioning()) for _ in range(count)]
    nothing, measures = (
        np.full((count, width), np.nan, np.float32) for width in (MAX_BEATS, len(RHYTHM_MEASURES))
    )
    return Strips(np.array(signal, np.float16), nothing, nothing, measures)


def _noise(recorded: Floats, rng: Generator) -> Floats:
    if rng.random() < 0.8:
        tracks = rng.integers(len(recorded), size=rng.choice((1, _LEADS)))[:, None]
        at = rng.integers(recorded.shape[1] - 2 * len(_TIME), size=(_LEADS, 1))
        sources = recorded[tracks, at + np.rint(np.arange(len(_TIME)) * rng.uniform(1, 1.2)).astype(int)]
    else:
        spectrum = np.fft.rfft(rng.standard_normal((_LEADS, len(_TIME))))
        sources = np.fft.irfft(spectrum * (5 + np.arange(spectrum.shape[1])) ** -rng.uniform(0, 1.2))
        sources *= np.exp(rng.uniform(0, 0.8) * slow_noise(_TIME, rng))
    if rng.random() < 0.4:  # one moving electrode shows in many leads
        sources = rng.standard_normal((_LEADS, 2)) @ sources[:2]
    noise: Floats = sources / sources.std() * np.exp(rng.normal(np.log(0.25), 0.8))
    return noise


def _ventricular_waves(rng: Generator) -> Floats:
    disorder, harmonics = rng.random(), np.arange(1, 4)[:, None]
    phase = 2 * np.pi * rng.uniform(2.5, 7.5) * (_TIME + disorder * 0.04 * slow_noise(_TIME, rng))
    sources = [
        (1 + 0.6 * disorder * slow_noise(_TIME, rng))
        * (
            np.sin(
                harmonics * (phase + disorder * slow_noise(_TIME, rng)) + rng.uniform(0, 7, harmonics.shape)
            )
            / harmonics ** rng.uniform(1.2, 3.5)
        ).sum(axis=0)
        for _ in range(3)
    ]
    waves: Floats = FROM_VCG @ np.array(sources) * np.exp(rng.normal(np.log(0.3), 0.6))
    return waves
