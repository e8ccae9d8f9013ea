"""Taking out mains hum, whose ripple would hide where a complex comes to rest."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats
from fewbeat.signal.peaks import moving_sum

_MAINS_HZ = (50, 60, 100, 120)  # with the first harmonics
_SLOWEST_ALIAS_HZ = 25  # slower ripple cannot be told from the heart's own waves


def without_hum(signal: Floats, fs: float, faintest_mv: float) -> Floats:
    """(leads, samples) less the hum in each second. A signal without any is returned as it is.

    A steady sine is subtracted, which unlike a notch filter does not ring after each complex.
    """
    frequencies_hz, phasors = _one_second_of_hum(fs)
    seconds = signal.shape[1] // len(phasors)
    if not seconds:
        return signal
    by_second = signal[:, : seconds * len(phasors)].reshape(len(signal), seconds, -1)
    amplitudes_mv = np.nan_to_num(np.abs(by_second @ phasors))  # (leads, seconds, frequencies)
    usual_mv = np.sort(amplitudes_mv, axis=1)[:, seconds // 2]
    for hz in frequencies_hz[usual_mv.max(axis=0) > faintest_mv]:
        signal = signal - _sine_in(signal, fs, hz)
    return signal


@lru_cache(maxsize=16)
def _one_second_of_hum(fs: float) -> tuple[Floats, NDArray[np.complex64]]:
    """The frequencies at which hum shows at this rate, and (samples, frequencies) that read its amplitude."""
    aliases_hz = np.unique([abs(hz - fs * round(hz / fs)) for hz in _MAINS_HZ]).astype(float)
    frequencies_hz = aliases_hz[aliases_hz >= _SLOWEST_ALIAS_HZ]
    time_s = np.arange(round(fs))[:, None] / fs
    phasors = np.exp(-2j * np.pi * time_s * frequencies_hz)
    return frequencies_hz, (2 * (phasors - phasors.mean(axis=0)) / len(time_s)).astype(np.complex64)


def _sine_in(signal: Floats, fs: float, hz: float) -> Floats:
    """The sine of that frequency whose amplitude and phase fit the second around each sample."""
    reach = round(fs / 2)
    is_known = np.isfinite(signal)
    known_nearby = np.maximum(moving_sum(is_known.astype(np.float32), reach), 1)
    baseline = moving_sum(np.where(is_known, signal, 0), reach) / known_nearby
    level = np.where(is_known, signal - baseline, 0)
    phase = 2 * np.pi * hz * np.arange(signal.shape[1]) / fs
    sine = np.zeros_like(signal)
    for wave in (np.cos(phase), np.sin(phase)):
        power = np.maximum(moving_sum(is_known * wave**2, reach), 1)  # at half the rate, one wave is all zero
        sine += wave * moving_sum(level * wave, reach) / power
    return sine
