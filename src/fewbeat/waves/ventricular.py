"""Ventricular tachycardia, whose cycles count as beats, and flutter or fibrillation, which has none."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.signal.peaks import local_maxima, moving_sum, runs
from fewbeat.waves.blocks import RATE_HZ
from fewbeat.waves.evidence import Evidence, Network

STEP = 16  # samples for each of the network's outputs

_LEAST_WEIGHT = 0.1  # no lead shows clear beats in fibrillation, and all of them count then
_SMOOTHING = round(1.5 * RATE_HZ / STEP)
_SURER = 2.5  # beats that can be counted should be
_SHORTEST, _LONGEST_GAP = 3 * RATE_HZ, RATE_HZ // 2
_COUNTED_AT_ONCE = 5 * RATE_HZ
_CYCLES = np.arange(round(0.2 * RATE_HZ), round(0.66 * RATE_HZ))
_SURE = 0.8
_PERIODIC = 0.4  # the autocorrelation at one cycle


class VentricularRhythm(NamedTuple):
    """For each sample of a block."""

    probability: Floats  # of tachycardia, flutter or fibrillation
    fibrillation: Bools


def ventricular_rhythm(evidence: Evidence, network: Network | None) -> VentricularRhythm:
    """A lead with clear beats outweighs one that oscillates, as an artefact does."""
    count = evidence.signal.shape[1]
    if network is None:
        return VentricularRhythm(np.zeros(count), np.zeros(count, bool))
    padded = np.pad(evidence.signal.astype(np.float32), ((0, 0), (0, -count % STEP)))
    logits = network(padded[:, None])  # (leads, 3, steps): other, tachycardia, fibrillation
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    weight = evidence.weight[:, None, ::STEP]
    weight = weight + _LEAST_WEIGHT * (weight > 0)
    weighted = weight * odds / odds.sum(axis=1, keepdims=True)
    probabilities = weighted.sum(axis=0) / (weight.sum(axis=0) + 1e-9)
    ventricular = probabilities[1:].sum(axis=0)
    tachycardia, fibrillation = moving_sum(probabilities[1:], _SMOOTHING)
    is_fibrillation = (ventricular > 0.5) & (fibrillation > _SURER * tachycardia)
    return VentricularRhythm(ventricular.repeat(STEP)[:count], _lasting(is_fibrillation.repeat(STEP)[:count]))


def countable_beats(evidence: Evidence, rhythm: VentricularRhythm) -> Ints:
    """None in fibrillation, and one for each cycle of a tachycardia too smooth for the detector."""
    beats = evidence.beats()
    is_tachycardia = _lasting((rhythm.probability > 0.5) & ~rhythm.fibrillation)
    for start, stop in zip(*runs(is_tachycardia), strict=True):
        parts = 1 + (stop - start - 1) // _COUNTED_AT_ONCE
        for first, last in pairwise(np.linspace(start, stop, parts + 1).astype(int)):
            beats = _with_every_cycle(evidence, beats, first, last)
    countable: Ints = beats[~rhythm.fibrillation[beats]]
    return countable


def _with_every_cycle(evidence: Evidence, beats: Ints, first: int, last: int) -> Ints:
    """The cycles' peaks take the place of the beats between two samples, if the detector missed some."""
    peaks = first + _cycle_peaks(evidence.signal[:, first:last])
    inside = (beats >= first) & (beats < last)
    if len(peaks) <= inside.sum() or _is_counted(evidence, beats[inside], first, last):
        return beats
    others = beats[~inside]
    cycle = np.median(np.diff(peaks, append=np.inf))
    from_others = np.abs(peaks[:, None] - others).min(axis=1, initial=evidence.signal.shape[1])
    is_new = from_others > 0.6 * cycle
    return np.union1d(others, peaks[is_new]) if is_new.sum() > inside.sum() else beats


def _is_counted(evidence: Evidence, beats: Ints, first: int, last: int) -> bool:
    """The detector is sure of a beat in every cycle. A slow tachycardia's T waves can pass for more."""
    is_full = np.diff([first, *beats, last]).max() <= _CYCLES[-1]
    return bool(is_full and np.median(evidence.fuse(evidence.beat)[beats]) > _SURE)


def _cycle_peaks(signal: Floats) -> Ints:
    """The sharper turn of each cycle, in the lead that repeats best. None if no lead does."""
    centred = signal - moving_sum(signal, RATE_HZ // 4) / (2 * (RATE_HZ // 4) + 1)
    power = np.abs(np.fft.rfft(centred, 2 * signal.shape[1])) ** 2
    autocorrelation = np.fft.irfft(power)
    likeness = autocorrelation[:, _CYCLES] / (autocorrelation[:, :1] + 1e-9)
    row = likeness.max(axis=1).argmax()
    cycles = _CYCLES[local_maxima(likeness[row], max(_PERIODIC, 0.8 * likeness[row].max()), 3)]
    if not len(cycles):
        return cycles
    lead = moving_sum(centred[row], 1)
    sharper_side = np.sign(np.sum(lead**3))
    peaks = local_maxima(lead * sharper_side, 0, round(0.6 * cycles[0]))
    inner: Ints = peaks[(peaks > 0) & (peaks < len(lead) - 1)]
    return inner


def _lasting(mask: Bools) -> Bools:
    """Without short gaps, and then without short stretches."""
    mask = mask.copy()
    for value, shortest in ((False, _LONGEST_GAP), (True, _SHORTEST)):
        for start, stop in zip(*runs(mask == value), strict=True):
            if stop - start < shortest:
                mask[start:stop] = not value
    return mask
