"""Band-pass filtering and resampling in one Fourier transform, from any rate."""

import math
from functools import lru_cache

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning

_MIN_PADDING_S = 2.0  # lets the high-pass filter settle between the end and the start


def condition(signal: Floats, fs: float, spec: Conditioning) -> Floats:
    """Filter and resample (leads, samples), bridging gaps. Output sample k lies at k / rate_hz seconds.

    Meant for stretches of seconds to minutes: cut longer recordings up first.
    """
    from scipy.fft import next_fast_len, rfft

    n_samples = signal.shape[-1]
    # Whole seconds hold a whole number of samples at both rates, so that no time is stretched.
    seconds = next_fast_len(math.ceil(n_samples / fs + _MIN_PADDING_S), real=True)
    n_in, n_out = round(seconds * fs), round(seconds * spec.rate_hz)
    spectrum = rfft(_close_loop(bridge_gaps(signal), n_in), n_in)
    gain = _gain(spec, seconds, n_in, n_out)
    resampled: Floats = np.fft.irfft(spectrum[..., : len(gain)] * gain, n_out)
    return resampled[..., : round(n_samples * spec.rate_hz / fs)]


def bridge_gaps(signal: Floats) -> Floats:
    """Replace NaN in (leads, samples) with straight lines, and a wholly missing lead with zeros."""
    present = np.isfinite(signal)
    if present.all():
        return signal
    bridged, time = signal.copy(), np.arange(signal.shape[-1])
    for row in np.flatnonzero(~present.all(axis=1)):
        known = present[row]
        bridged[row] = np.interp(time, time[known], signal[row, known]) if known.any() else 0
    return bridged


def _close_loop(signal: Floats, length: int) -> Floats:
    """Extend to `length` by fading the mirrored end into the mirrored start, so the loop has no step."""
    after, before, fade = _loop_plan(signal.shape[-1], length)
    padding = signal.take(after, axis=-1) * (1 - fade) + signal.take(before, axis=-1) * fade
    return np.concatenate([signal, padding], axis=-1, dtype=np.float32)


@lru_cache(maxsize=64)
def _loop_plan(n_samples: int, length: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    extra = length - n_samples
    mirrored = np.pad(np.arange(n_samples), extra, mode="symmetric")
    fade = np.sin(np.linspace(0, np.pi / 2, extra, dtype=np.float32)) ** 2
    return mirrored[-extra:], mirrored[:extra], fade


@lru_cache(maxsize=64)
def _gain(spec: Conditioning, seconds: int, n_in: int, n_out: int) -> Floats:
    """The response of Butterworth filters (orders 2 and 8) run forwards and backwards."""
    hz = np.arange(min(n_in, n_out) // 2 + 1) / seconds
    gain = np.full(len(hz), n_out / n_in)
    if spec.highpass_hz:
        gain *= hz**4 / (hz**4 + spec.highpass_hz**4)
    if spec.lowpass_hz:
        gain /= 1 + (hz / spec.lowpass_hz) ** 16
    if n_in < n_out and n_in % 2 == 0:
        gain[-1] /= 2  # the old Nyquist bin becomes an ordinary one, which counts twice
    return gain.astype(np.float32)
