"""Timings and amplitudes of atrial activity, as targets that name no rhythm."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats

RHYTHM_MEASURES = (
    "atrial_rate",
    "atrial_irregularity",
    "atrial_per_beat",
    "atrial_to_qrs",
    "atrial_to_qrs_spread",
    "atrial_duty",
    "atrial_constancy",
    "atrial_size",
    "atrial_polarity",
    "other_shape_share",
)
_SHORTEST_CONDUCTION_S = 0.08


@dataclass(frozen=True)
class AtrialActivity:
    peaks_s: Floats
    wave_s: float  # how long one wave lasts
    constancy: float  # 1 if every wave has the same shape, 0 if none does
    size_mv: float  # over all leads
    polarity: float  # in lead II, from -1 to 1; 0 for a wave with no baseline to stand on


def measure_rhythm(atria: AtrialActivity, beats_s: Floats, other_shape_share: float) -> Floats:
    """RHYTHM_MEASURES, from the centres of the QRS complexes and the peaks of the atrial waves."""
    cycles = np.diff(atria.peaks_s)
    rate = 1 / cycles.mean()
    latest = np.searchsorted(atria.peaks_s, beats_s - _SHORTEST_CONDUCTION_S) - 1
    delays = (beats_s - atria.peaks_s[latest])[latest >= 0]
    return np.array(
        [
            np.log(rate),
            np.log(cycles.std() * rate + 0.02),
            np.log(rate * np.diff(beats_s).mean()),
            np.log(np.median(delays)),
            np.log(delays.std() + 0.015),
            min(1.0, atria.wave_s * rate),
            atria.constancy,
            np.log(atria.size_mv + 0.03),
            atria.polarity,
            other_shape_share,
        ],
        np.float32,
    )


def polarity(p_wave: Floats) -> float:
    """Of a wave's heights in the independent leads: the share that points along lead II."""
    return float(p_wave[1] / (np.linalg.norm(p_wave[:2]) + 0.02))
