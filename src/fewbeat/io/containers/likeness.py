"""Whether signals are the leads of one heart, without knowing their rate."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.signal.heartbeats import standardised

_FEWEST_SAMPLES = 64
_BLOCKS = (1, 2, 4, 8)  # samples averaged: at one of these a QRS complex stands out of the noise
_FEWEST_BLOCKS = 200
_QRS_BLOCKS = 6
_SPIKY = 1.8  # mean squared slope over squared mean slope, which is 1.57 in noise and 1.23 in a sine
_ALIKE = 0.4  # correlation of steepness
_SAME_SHAPE = 0.9  # correlation of values


def beat_together(signals: Floats) -> bool | None:
    """Whether (signals, samples) are steep at the same moments. None if fewer than two have any beats."""
    signals = signals.astype(float)
    if signals.shape[1] <= _FEWEST_SAMPLES:
        return None
    blocks = [block for block in _BLOCKS if block == 1 or signals.shape[1] >= block * _FEWEST_BLOCKS]
    has_beats = np.zeros(len(signals), bool)
    for block in blocks:
        slopes = _slopes(signals, block)
        is_spiky = _is_spiky(slopes)
        compared = is_spiky if is_spiky.sum() > len(signals) / 2 else slopes.any(axis=1)
        if _are_alike(slopes[compared]):
            return True
        has_beats |= is_spiky
    return False if has_beats.sum() > 1 else None


def are_unlike_leads(signals: Floats) -> bool:
    """Whether they beat together in different shapes. The parts of one steady lead have the same shape."""
    if not beat_together(signals):
        return False
    waves = standardised(np.nan_to_num(signals, posinf=0, neginf=0))
    return bool(np.median(np.vecdot(waves[1:], waves[:-1])) < _SAME_SHAPE)


def _slopes(signals: Floats, block: int) -> Floats:
    """(signals, blocks), without the padding and gaps that would make them seem alike."""
    n_blocks = signals.shape[1] // block
    means = signals[:, : n_blocks * block].reshape(len(signals), n_blocks, block).mean(axis=2)
    slopes = np.nan_to_num(np.diff(means), posinf=0, neginf=0)
    return np.asarray(slopes[:, slopes.any(axis=0)])


def _is_spiky(slopes: Floats) -> Bools:
    n_slopes = slopes.shape[1]
    return np.asarray(n_slopes * np.square(slopes).sum(axis=1) > _SPIKY * np.abs(slopes).sum(axis=1) ** 2)


def _are_alike(slopes: Floats) -> bool:
    """Two hearts may keep step for a while by chance, but seldom better than at every other delay."""
    if len(slopes) < 2 or slopes.shape[1] < _FEWEST_SAMPLES:
        return False
    energy = np.square(slopes).cumsum(axis=1)
    steepness = np.sqrt(energy[:, _QRS_BLOCKS:] - energy[:, :-_QRS_BLOCKS])
    steepness -= steepness.mean(axis=1, keepdims=True)
    steepness /= np.linalg.norm(steepness, axis=1, keepdims=True) + np.finfo(float).tiny
    spectra = np.fft.rfft(steepness, 2 ** (2 * steepness.shape[1]).bit_length())
    partners = np.roll(spectra, len(spectra) // 2, axis=0)  # far apart, as neighbours may be of one record
    by_delay = np.fft.irfft(spectra * partners.conj())  # (signals, delays)
    best_delay = by_delay.argmax(axis=1)
    is_in_step = np.minimum(best_delay, by_delay.shape[1] - best_delay) <= _QRS_BLOCKS // 2
    return bool(np.mean(is_in_step & (by_delay[:, 0] > _ALIKE)) >= 0.5)
