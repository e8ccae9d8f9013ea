"""The heights of a median beat's waves, and the axes and voltage criteria that follow from them."""

import math
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import CHEST_LEADS, LIMB_LEADS
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ
from fewbeat.waves.measurements.median_beat import BEAT_LEADS

_WAVES = ("p", "q", "r", "s", "j", "st", "t")
AMPLITUDE_COLUMNS = tuple(f"{wave}_{lead}_mv" for lead in BEAT_LEADS for wave in _WAVES)
AXIS_COLUMNS = ("p_axis_deg", "qrs_axis_deg", "t_axis_deg", "qrs_t_angle_deg")
VOLTAGE_COLUMNS = (
    "sokolow_lyon_mv",
    "sokolow_lyon_right_mv",
    "cornell_mv",
    "limb_voltage_mv",
    "chest_voltage_mv",
)

_ST_AFTER_J = round(0.06 * BEAT_RATE_HZ)
_SMALLEST_WAVE_MV = 0.02  # a smaller deflection is not named
# With a smaller amplitude in the frontal plane, the baseline's error would decide the axis.
_SMALLEST_FOR_AXIS_MV = {"P": 0.01, "QRS": 0.08, "T": 0.02}
_AVF_TO_BIPOLAR = 2 / math.sqrt(3)  # an augmented lead is that much smaller than lead I
_ROW = {name: row for row, name in enumerate(BEAT_LEADS)}
_LATERAL_ROWS = [_ROW["V5"], _ROW["V6"]]
_LIMB_ROWS = [_ROW[name] for name in LIMB_LEADS]
_CHEST_ROWS = [_ROW[name] for name in CHEST_LEADS]


class _Deflections(NamedTuple):
    """Signed heights in mV, each (BEAT_LEADS,)."""

    q: Floats
    r: Floats
    s: Floats


def read_amplitudes(beat: Floats, p: slice | None, qrs: slice, st_t: slice | None) -> dict[str, float]:
    """The columns above, from (BEAT_LEADS, samples) levelled at QRS onset. None is a wave not found."""
    absent = np.full(len(beat), np.nan)
    p_wave = None if p is None else above_chord(beat[:, p])
    deflections = _deflections(beat[:, qrs])
    j_point = qrs.stop - 1
    heights = {
        "p": absent if p_wave is None else _extreme(p_wave),
        **deflections._asdict(),
        "j": beat[:, j_point],
        "st": beat[:, j_point + _ST_AFTER_J],
        "t": absent if st_t is None else _extreme(_after_st(beat[:, st_t])),
    }
    by_lead = np.column_stack([heights[wave] for wave in _WAVES])
    amplitudes = dict(zip(AMPLITUDE_COLUMNS, by_lead.ravel().tolist(), strict=True))
    axes = _axes(p_wave, beat[:, qrs], None if st_t is None else beat[:, st_t])
    return amplitudes | axes | _voltages(deflections, heights["j"])


def above_chord(wave: Floats) -> Floats:
    """(leads, samples) from the line between its ends."""
    along = np.arange(wave.shape[1]) / max(wave.shape[1] - 1, 1)
    first, last = wave[:, :1], wave[:, -1:]
    above: Floats = wave - first - along * (last - first)
    return above


def _after_st(st_t: Floats) -> Floats:
    return st_t[:, min(_ST_AFTER_J, st_t.shape[1] // 2) :]


def _extreme(wave: Floats) -> Floats:
    """Each lead's height or depth, whichever is greater."""
    high, low = wave.max(axis=1), wave.min(axis=1)
    extreme: Floats = np.where(high >= -low, high, low)
    return extreme


def _deflections(qrs: Floats) -> _Deflections:
    """R is the tallest rise; Q the deepest fall before any rise, all of a QS complex; S the deepest after."""
    has_risen = np.logical_or.accumulate(qrs > _SMALLEST_WAVE_MV, axis=1)
    q = (qrs * ~has_risen).min(axis=1)
    r = qrs.max(axis=1)
    s = (qrs * has_risen).min(axis=1)
    return _Deflections(
        q=np.where(-q <= _SMALLEST_WAVE_MV, 0, q),
        r=np.where(r <= _SMALLEST_WAVE_MV, 0, r),
        s=np.where(-s <= _SMALLEST_WAVE_MV, 0, s),
    )


def _axes(p: Floats | None, qrs: Floats, st_t: Floats | None) -> dict[str, float]:
    qrs_deg = _frontal_axis(qrs, _SMALLEST_FOR_AXIS_MV["QRS"])
    t_deg = _frontal_axis(st_t, _SMALLEST_FOR_AXIS_MV["T"])
    return {
        "p_axis_deg": _frontal_axis(p, _SMALLEST_FOR_AXIS_MV["P"]),
        "qrs_axis_deg": qrs_deg,
        "t_axis_deg": t_deg,
        "qrs_t_angle_deg": abs((qrs_deg - t_deg + 180) % 360 - 180),
    }


def _frontal_axis(wave: Floats | None, smallest_mv: float) -> float:
    """From the wave's net amplitudes, height less depth, in I and aVF: 0 along the one, 90 the other."""
    if wave is None:
        return math.nan
    limbs = wave[[_ROW["I"], _ROW["aVF"]]]
    leftward, net_avf = (limbs.max(axis=1).clip(min=0) + limbs.min(axis=1).clip(max=0)).tolist()
    downward = _AVF_TO_BIPOLAR * net_avf
    if math.hypot(downward, leftward) > smallest_mv:
        return math.degrees(math.atan2(downward, leftward))
    return math.nan


def _voltages(deflections: _Deflections, j: Floats) -> dict[str, float]:
    """The criteria of Sokolow and Lyon (1949) and of Cornell (Casale et al. 1985), and peak-to-peak sizes."""
    q, r, s = deflections
    is_qs = r <= np.maximum(j, 0) + _SMALLEST_WAVE_MV  # a rise into a raised ST segment is no R wave
    s_depth = -np.where(is_qs, np.minimum(q, s), s)  # by convention, these criteria take a QS complex for S
    peak_to_peak = r - np.minimum(q, s)
    return {
        "sokolow_lyon_mv": float(s_depth[_ROW["V1"]] + np.fmax(*r[_LATERAL_ROWS])),
        "sokolow_lyon_right_mv": float(r[_ROW["V1"]] + np.fmax(*s_depth[_LATERAL_ROWS])),
        "cornell_mv": float(r[_ROW["aVL"]] + s_depth[_ROW["V3"]]),
        "limb_voltage_mv": float(peak_to_peak[_LIMB_ROWS].max()),
        "chest_voltage_mv": float(peak_to_peak[_CHEST_ROWS].max()),
    }
