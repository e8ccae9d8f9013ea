"""A record's typical beat, and what is read from it: intervals, axes and amplitudes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import CHEST_LEADS, LIMB_LEADS, STANDARD_LEADS
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, median_of_known

OTHER = "other"  # stands for the first lead of unknown position
BEAT_LEADS = (*STANDARD_LEADS, OTHER)
TIME_S: Floats = (
    np.arange(round(-0.4 * BEAT_RATE_HZ), round(0.7 * BEAT_RATE_HZ)) / BEAT_RATE_HZ
)  # from QRS onset
ONSET = int(np.searchsorted(TIME_S, 0))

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
# For P, QRS and T: with a smaller amplitude in the frontal plane, the baseline's error would decide the axis.
_SMALLEST_FOR_AXIS_MV = (0.01, 0.08, 0.02)
_ROW = {name: row for row, name in enumerate(BEAT_LEADS)}


@dataclass(frozen=True)
class MedianBeat:
    """`signal` is (leads, samples) in mV from the level at QRS onset, at the times of TIME_S."""

    signal: Floats
    leads: tuple[str, ...]
    fs = BEAT_RATE_HZ

    @classmethod
    def typical(cls, beats: Sequence["MedianBeat"]) -> "MedianBeat | None":
        """The median of several, in each lead that any has."""
        if not beats:
            return None
        signal = median_of_known(np.stack([beat.in_leads() for beat in beats]))
        shown = np.flatnonzero(np.isfinite(signal[:, 0]))
        return cls(signal[shown], tuple(BEAT_LEADS[row] for row in shown))

    def in_leads(self, leads: Sequence[str] = BEAT_LEADS) -> Floats:
        """With those rows, and NaN for a lead that it lacks."""
        return in_leads(self.signal, self.leads, leads)


def in_leads(signal: Floats, own: Sequence[str], leads: Sequence[str] = BEAT_LEADS) -> Floats:
    rows = {name if name in STANDARD_LEADS else OTHER: row for row, name in reversed(list(enumerate(own)))}
    padded = np.concatenate([signal, np.full((1, signal.shape[1]), np.nan, signal.dtype)])
    chosen: Floats = padded[[rows.get(name, -1) for name in leads]]
    return chosen


def read_beat(beat: Floats, p: slice | None, qrs: slice, t: slice | None) -> dict[str, float]:
    """Axes and signed amplitudes of (BEAT_LEADS, samples), levelled at QRS onset. `t` starts at its end."""
    absent = np.full(len(beat), np.nan)
    atrial = None if p is None else _above_chord(beat[:, p])
    q, r, s = _deflections(beat[:, qrs])
    j, st = beat[:, qrs.stop - 1], beat[:, qrs.stop - 1 + _ST_AFTER_J]
    late = None if t is None else beat[:, t.start + min(_ST_AFTER_J, (t.stop - t.start) // 2) : t.stop]
    heights = [absent if wave is None else _extreme(wave) for wave in (atrial, late)]
    amplitudes = np.array([heights[0], q, r, s, j, st, heights[1]]).T
    axes = list(map(_axis, (atrial, beat[:, qrs], None if t is None else beat[:, t]), _SMALLEST_FOR_AXIS_MV))
    axes.append(abs((axes[1] - axes[2] + 180) % 360 - 180))
    values = [*axes, *_voltages(r, -np.minimum(q, s)), *amplitudes.ravel().tolist()]
    return dict(zip((*AXIS_COLUMNS, *VOLTAGE_COLUMNS, *AMPLITUDE_COLUMNS), values, strict=True))


def _above_chord(wave: Floats) -> Floats:
    along = np.arange(wave.shape[1]) / max(wave.shape[1] - 1, 1)
    above: Floats = wave - wave[:, :1] - along * (wave[:, -1:] - wave[:, :1])
    return above


def _extreme(wave: Floats) -> Floats:
    high, low = wave.max(axis=1), wave.min(axis=1)
    extreme: Floats = np.where(high >= -low, high, low)
    return extreme


def _deflections(qrs: Floats) -> tuple[Floats, Floats, Floats]:
    """R is the tallest rise; Q the deepest fall before any rise, all of a QS complex; S the deepest after."""
    risen = np.logical_or.accumulate(qrs > _SMALLEST_WAVE_MV, axis=1)
    waves = np.array([(qrs * ~risen).min(axis=1), qrs.max(axis=1), (qrs * risen).min(axis=1)])
    q, r, s = np.where(waves * [[-1], [1], [-1]] <= _SMALLEST_WAVE_MV, 0, waves)
    return q, r, s


def _axis(wave: Floats | None, smallest_mv: float) -> float:
    """From the wave's net amplitudes, height less depth, in I and aVF: 0 along the one, 90 the other."""
    if wave is None:
        return math.nan
    limbs = wave[[_ROW["I"], _ROW["aVF"]]]
    one, down = ((limbs.max(axis=1).clip(min=0) + limbs.min(axis=1).clip(max=0)) * (1, 2 / 3**0.5)).tolist()
    return math.degrees(math.atan2(down, one)) if math.hypot(down, one) > smallest_mv else math.nan


def _voltages(height: Floats, depth: Floats) -> list[float]:
    lateral, spans = [_ROW["V5"], _ROW["V6"]], height + depth
    sums = (
        depth[_ROW["V1"]] + np.fmax(*height[lateral]),
        height[_ROW["V1"]] + np.fmax(*depth[lateral]),
        height[_ROW["aVL"]] + depth[_ROW["V3"]],
        spans[: len(LIMB_LEADS)].max(),
        spans[len(LIMB_LEADS) :][: len(CHEST_LEADS)].max(),
    )
    return list(map(float, sums))
