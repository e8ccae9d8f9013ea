"""Taking out a pacemaker's spikes, which would otherwise pass for narrow QRS complexes."""

from functools import lru_cache

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.signal.conditioning import bridge_gaps
from fewbeat.signal.peaks import around, local_maxima

_REACH_S = 0.04
_QRS_HZ, _SPIKE_HZ = 25, 60
_FLAT_SPECTRUM = 0.3  # amplitude at _SPIKE_HZ over that at _QRS_HZ: 1 for an impulse, about 0.1 for a QRS
_IMPULSE = 0.6  # the same, beyond any doubt
_STEP_S, _FOLLOWS_S, _LEAST_FOLLOWING = 0.03, 0.3, 0.4
_STANDS_OUT = 30  # times the usual curvature, squared
_SMALLEST_MV = 0.05
_SPIKE_S = (0.02, 0.03)  # before and after its tip: filters smear it, and the electrode discharges
_SLOWEST_RATE_HZ = 100


def find_spikes(signal: Floats, fs: float) -> Ints:
    """The samples of (leads, samples) at which something is too brief to be a heart's."""
    if fs < _SLOWEST_RATE_HZ:
        return np.empty(0, int)
    signal = bridge_gaps(signal)
    curvature = np.diff(signal, 2)
    energy = np.einsum("lt,lt->t", curvature, curvature)
    reach = round(_REACH_S * fs)
    usual_energy = np.sort(energy)[len(energy) // 2]
    tips = local_maxima(energy, _STANDS_OUT * usual_energy, reach) + 1
    around_tips = signal.take(tips[:, None] + np.arange(-reach, reach + 1), axis=1, mode="clip")
    amplitudes = np.abs(around_tips @ _wavelets(fs))  # (leads, tips, 2)
    spike, qrs = np.sqrt(np.square(amplitudes).mean(axis=0)).T
    is_brief = (spike > _FLAT_SPECTRUM * qrs) & (spike > _SMALLEST_MV)
    spikes: Ints = tips[is_brief]
    if len(spikes) and np.median(_what_follows(signal, fs, spikes) / qrs[is_brief]) < _LEAST_FOLLOWING:
        spikes = tips[is_brief & (spike > _IMPULSE * qrs)]
    return spikes


def _what_follows(signal: Floats, fs: float, spikes: Ints) -> Floats:
    """The steepest step after each. A spike has a complex after it; an infant's narrow complex has none."""
    bridged = bridge_spikes(signal, fs, spikes)
    step = round(_STEP_S * fs)
    steps = np.sqrt(np.square(bridged[:, step:] - bridged[:, :-step]).mean(axis=0))
    steepest: Floats = around(steps, spikes, step, round(_FOLLOWS_S * fs)).max(axis=1)
    return steepest


def bridge_spikes(signal: Floats, fs: float, spikes: Ints) -> Floats:
    """The signal with a straight line across each spike."""
    if not len(spikes):
        return signal
    kept = np.ones(signal.shape[1], bool)
    before, after = (round(reach_s * fs) for reach_s in _SPIKE_S)
    np.put(kept, spikes[:, None] + np.arange(1 - before, after), False, mode="clip")
    cut, known = np.flatnonzero(~kept), np.flatnonzero(kept)
    bridged = signal.copy()
    bridged[:, cut] = [np.interp(cut, known, lead[known]) for lead in signal]
    return bridged


@lru_cache(maxsize=16)
def _wavelets(fs: float) -> Floats:
    """(samples, 2), which read the amplitude at the two frequencies as that of an impulse of 10 ms."""
    reach = round(_REACH_S * fs)
    time_s = np.arange(-reach, reach + 1)[:, None] / fs
    taper = np.cos(np.pi * time_s / (2.5 * _REACH_S)) ** 2
    wavelets = taper * np.exp(2j * np.pi * time_s * (min(_SPIKE_HZ, 0.47 * fs), _QRS_HZ))
    centred: Floats = (wavelets - taper * wavelets.sum(axis=0) / taper.sum()) * 100 / fs
    return centred.astype(np.complex64)
