"""Timings, amplitudes and axes of an averaged beat, by rule, as targets that need no label.

All eight independent leads are read together, which makes simple thresholds reliable.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, signal

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.leads import CHEST_LEADS, LIMB_LEADS, STANDARD_LEADS
from fewbeat.training.networks.beat_series import BEFORE_QRS, RATE_HZ
from fewbeat.training.networks.wave_heights import LANDMARKS, TWELVE_FROM_EIGHT

FINER = 4  # landmarks are found on a grid this much finer than the encoder's
_HZ = RATE_HZ * FINER
_CENTRE = BEFORE_QRS * FINER
_REGIONS = {"inferior": ["II", "III", "aVF"], "anterior": ["V2", "V3"], "lateral": ["I", "V5", "V6"]}
_UPRIGHT = ["I", "II", "aVF", "V2", "V3", "V4", "V5", "V6"]  # where a healthy heart's waves are


@dataclass(frozen=True)
class Landmarks:
    """One position for each beat, in samples of the finer grid."""

    p_peak: Ints
    qrs_onset: Ints
    qrs_offset: Ints
    t_peak: Ints
    t_end: Ints
    p_wave: Floats  # (beats, leads) in mV at the peak, above the line through its ends


def refine(beats: Floats) -> Floats:
    """(beats, leads, samples) on the finer grid."""
    finer: Floats = signal.resample_poly(beats, FINER, 1, axis=2, padtype="edge").astype(np.float32)
    return finer


def find_landmarks(fine: Floats, rr_s: Floats) -> Landmarks:
    time = np.arange(fine.shape[2])
    speed = _speed(fine)
    peak = _argmax_within(speed, _CENTRE - _samples(0.05), _CENTRE + _samples(0.05))
    # A QRS ends where the speed stays low for a while: a notch dips only for a moment.
    sustained = ndimage.maximum_filter1d(speed, _samples(0.02))
    floor = 0.9 * np.median(speed, axis=1) + 0.07 * _at(speed, peak)
    quiet = sustained < floor[:, None]
    onset = np.where(quiet & (time < peak[:, None]), time, _CENTRE - _samples(0.14)).max(axis=1) + _samples(
        0.01
    )
    offset = np.where(quiet & (time > peak[:, None]), time, _CENTRE + _samples(0.16)).min(axis=1) - _samples(
        0.01
    )

    before, after = _at(fine, onset - 2)[..., None], _at(fine, offset + _samples(0.02))[..., None]
    without_qrs = np.where(_between(fine, onset - 2, offset + _samples(0.02))[:, None], after, fine)
    smooth = ndimage.gaussian_filter1d(without_qrs - before, 0.012 * _HZ)
    last = np.minimum(onset + (_HZ * np.minimum(0.62 * np.sqrt(rr_s), rr_s - 0.03)).astype(int), time[-8])
    t_wave = _bulge(smooth, 0.1) + 0.3 * np.linalg.norm(smooth, axis=1)
    t_peak = _argmax_within(t_wave, offset + _samples(0.08), last - _samples(0.06))
    direction = _at(smooth, t_peak) / (np.linalg.norm(_at(smooth, t_peak), axis=1, keepdims=True) + 1e-6)
    along = np.einsum("nl,nlt->nt", direction, smooth)
    t_end = _knee(along, t_peak, np.minimum(t_peak + _samples(0.2), last))

    earliest = np.maximum(t_end - (rr_s * _HZ).astype(int) + _samples(0.04), _samples(0.06))
    atrial = ndimage.gaussian_filter1d(np.where(time < onset[:, None, None], fine, before), 0.008 * _HZ)
    p_peak = _argmax_within(_bulge(atrial, 0.055), earliest, onset - _samples(0.05))
    ends = _at(fine, p_peak - _samples(0.06)) + _at(fine, np.minimum(p_peak + _samples(0.06), onset - 2))
    return Landmarks(p_peak, onset, offset, t_peak, t_end, _at(fine, p_peak) - ends / 2)


def key_measures(fine: Floats, marks: Landmarks, rr_s: Floats) -> dict[str, Floats]:
    """What a cardiologist reads first."""
    level, speed = _levelled(fine, marks), _speed(fine)
    qrs = level * _between(fine, marks.qrs_onset, marks.qrs_offset)[:, None]
    high, low = qrs.max(axis=2), -qrs.min(axis=2)
    t_wave = _at(level, marks.t_peak)
    qt_s = (marks.t_end - marks.qrs_onset) / _HZ
    size = np.linalg.norm(qrs, axis=1).max(axis=1) + 0.05
    top_speed = (speed * _between(fine, marks.qrs_onset, marks.qrs_offset)).max(axis=1) + 1e-4
    early, late = marks.qrs_onset + _samples(0.025), marks.qrs_offset - _samples(0.025)
    p_size = np.linalg.norm(marks.p_wave, axis=1)
    # Without a P wave there is no PR interval and no P axis: both fade to a neutral value.
    p_weight = np.clip((p_size - 0.04) / 0.05, 0, 1)
    balance = (high - low) / (high + low + 0.05)
    measures = {
        "qrs_duration": np.log((marks.qrs_offset - marks.qrs_onset).clip(_samples(0.05)) / _HZ),
        "qtc": np.log(qt_s / np.cbrt(rr_s)),
        "jtc": np.log(((marks.t_end - marks.qrs_offset) / _HZ).clip(0.08) / np.cbrt(rr_s)),
        "t_peak_time": np.log((marks.t_peak - marks.qrs_onset) / _HZ / np.cbrt(rr_s)),
        "p_to_qrs": p_weight * np.log((marks.qrs_onset - marks.p_peak).clip(_samples(0.04)) / _HZ / 0.11),
        "p_size": np.log(p_size + 0.03),
        "qrs_size": np.log(size),
        "t_size": np.log(np.linalg.norm(t_wave, axis=1) + 0.1),
        "st_size": np.log(np.linalg.norm(_at(level, marks.qrs_offset + _samples(0.04)), axis=1) + 0.05),
        "qrs_sharpness": np.log(top_speed / size),
        "qrs_early_speed": np.log(_at(speed, early) / top_speed + 0.05),
        "qrs_late_speed": np.log(_at(speed, late) / top_speed + 0.05),
        "qrs_rise_time": (np.linalg.norm(qrs, axis=1).argmax(axis=1) - marks.qrs_onset).clip(0) / _HZ,
        "qrs_t_angle": (_unit(qrs.sum(axis=2)) * _unit(t_wave)).sum(axis=1),
        "balance_v1": balance[:, 2],
        "balance_v3": balance[:, 4],
        "balance_v6": balance[:, 7],
    }
    for name, wave in {"qrs": high - low, "t": t_wave, "p": marks.p_wave * p_weight[:, None]}.items():
        frontal = np.stack([wave[:, 0], (2 * wave[:, 1] - wave[:, 0]) / np.sqrt(3)], axis=1)
        measures[f"{name}_axis_left"], measures[f"{name}_axis_down"] = _unit(frontal).T
    return measures | _criteria(fine, marks)


def _criteria(fine: Floats, marks: Landmarks) -> dict[str, Floats]:
    """The heights that reading criteria rest on: by region of the heart, and at their worst in any lead."""
    level = TWELVE_FROM_EIGHT @ _levelled(fine, marks)
    qrs = level * _between(fine, marks.qrs_onset, marks.qrs_offset)[:, None]
    high, low = (pd.DataFrame(signed.max(axis=2), columns=STANDARD_LEADS) for signed in (qrs, -qrs))
    instants = {
        "early": marks.qrs_onset + _samples(0.025),
        "st": marks.qrs_offset + _samples(0.05),
        "t": marks.t_peak,
        "late": marks.qrs_offset - _samples(0.02),
    }
    waves = {
        name: pd.DataFrame(np.arcsinh(_at(level, at) / 0.05), columns=STANDARD_LEADS)
        for name, at in instants.items()
    }
    late, span = waves.pop("late"), high + low
    found = {
        "late_v1": late["V1"],
        "late_lateral": late[["I", "V6"]].mean(axis=1),
        "sokolow": low["V1"] + high[["V5", "V6"]].max(axis=1),
        "cornell": low["V3"] + high["aVL"],
        "limb_voltage": np.log(span[list(LIMB_LEADS)].max(axis=1) + 0.1),
        "chest_voltage": np.log(span[list(CHEST_LEADS)].max(axis=1) + 0.1),
    }
    for name, wave in waves.items():
        found |= {f"{name}_{region}": wave[leads].mean(axis=1) for region, leads in _REGIONS.items()}
        found[f"{name}_lowest"] = wave[_UPRIGHT].min(axis=1)
    return {name: values.to_numpy() for name, values in found.items()}


def standard_landmarks(marks: Landmarks) -> Floats:
    """(beats, LANDMARKS), in the units in which the network reads them out."""
    return np.stack(
        [(getattr(marks, name) / FINER - usual) / spread for name, (usual, spread) in LANDMARKS.items()],
        axis=1,
    )


def _samples(seconds: float) -> int:
    return round(seconds * _HZ)


def _speed(fine: Floats) -> Floats:
    speed: Floats = np.linalg.norm(np.gradient(fine, axis=2), axis=1)
    return speed


def _bulge(smooth: Floats, reach_s: float) -> Floats:
    """How far the trace stands off the chord between its neighbours."""
    time, reach = np.arange(smooth.shape[2]), _samples(reach_s)
    sides = [
        np.linalg.norm(smooth - smooth.take(time + way * reach, 2, mode="clip"), axis=1) for way in (-1, 1)
    ]
    chord = smooth.take(time - reach, 2, mode="clip") + smooth.take(time + reach, 2, mode="clip")
    bulge: Floats = np.minimum(np.linalg.norm(smooth - chord / 2, axis=1), np.minimum(*sides))
    return bulge


def _knee(curve: Floats, start: Ints, stop: Ints) -> Ints:
    """Where a falling curve lies furthest below the chord from `start` to `stop`."""
    time = np.arange(curve.shape[1])
    fall = (_at(curve, start) - _at(curve, stop)) / np.maximum(stop - start, 1)
    return _argmax_within(-curve - fall[:, None] * time, start + _samples(0.04), stop)


def _levelled(fine: Floats, marks: Landmarks) -> Floats:
    return fine - _at(fine, marks.qrs_onset - 2)[..., None]


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 0.02)
    return unit


def _at(curves: Floats, position: Ints) -> Floats:
    return curves[np.arange(len(curves)), ..., position.clip(0, curves.shape[-1] - 1)]


def _between(curves: Floats, start: Ints | int, stop: Ints | int) -> np.ndarray:
    time = np.arange(curves.shape[-1])
    inside: np.ndarray = (time >= np.reshape(np.minimum(start, stop), (-1, 1))) & (
        time <= np.reshape(stop, (-1, 1))
    )
    return inside


def _argmax_within(curves: Floats, start: Ints | int, stop: Ints | int) -> Ints:
    best: Ints = np.where(_between(curves, start, stop), curves, -np.inf).argmax(axis=1)
    return best
