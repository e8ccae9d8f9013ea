"""One row for a recording of any length: every beat counts for its rhythm, and some strips for its shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.signal.quality import Quality, quality_text
from fewbeat.waves.beats import find_beats
from fewbeat.waves.measurements.amplitudes import AMPLITUDE_COLUMNS, AXIS_COLUMNS, VOLTAGE_COLUMNS
from fewbeat.waves.measurements.averaging import median_of_known
from fewbeat.waves.measurements.limits import limits_of, supported, why_empty
from fewbeat.waves.measurements.median_beat import MedianBeat
from fewbeat.waves.measurements.rhythm import RHYTHM_COLUMNS, Rhythm
from fewbeat.waves.measurements.rules import rules_of
from fewbeat.waves.measurements.shape import INTERVAL_COLUMNS, SPREAD_COLUMNS, Shape
from fewbeat.waves.measurements.strip import Strip, measure_strip
from fewbeat.waves.measurements.survey import STRIP_S, Survey
from fewbeat.waves.networks import WaveNetworks

if TYPE_CHECKING:
    import pandas as pd

_SHAPE_COLUMNS = (*INTERVAL_COLUMNS, *AXIS_COLUMNS, "p_ms", *VOLTAGE_COLUMNS, *SPREAD_COLUMNS)
COLUMNS = ("heart_rate_bpm", *_SHAPE_COLUMNS, *RHYTHM_COLUMNS, *AMPLITUDE_COLUMNS)
HOUR_COLUMNS = ("hour", "start_s", "end_s", "heart_rate_bpm", *RHYTHM_COLUMNS, *INTERVAL_COLUMNS)

_HOUR_S = 3600
_LONG_S = 60  # a longer recording also gets a table by the hour
_STRIPS_AN_HOUR = 12
_FEWEST_STRIPS = 36
ALL_STRIPS_S = _FEWEST_STRIPS * STRIP_S  # of a longer recording, only some strips are measured
_ENOUGH_STRIPS = 6  # a minute of clean signal, whatever the rest is like

Shapes = dict[float, Shape]  # by the start of their strip, in seconds


@dataclass(frozen=True)
class Measurements:
    """`values` has each of COLUMNS, and NaN for what cannot be trusted. `hours` likewise has HOUR_COLUMNS."""

    values: dict[str, float]
    quality: str
    beat: MedianBeat | None
    hours: list[dict[str, float]] = field(default_factory=list)

    def table(self) -> "pd.DataFrame":
        """One row: quality, then COLUMNS."""
        import pandas as pd

        return pd.DataFrame([{"quality": self.quality, **self.values}])


def measure_recording(recording: Recording, networks: WaveNetworks | None = None) -> Measurements:
    """Measure a recording of any length, with the shipped `networks` or those that a saved model kept.

    >>> from fewbeat.datasets.simulator import simulate
    >>> measure_recording(simulate(shape="lbbb").recording).values["qrs_ms"] > 120
    True
    """
    measurements, _ = measure_with_shapes(recording, networks)
    return measurements


def measure_span(
    recording: Recording,
    start_s: float,
    end_s: float,
    quality: Quality | None = None,
    networks: WaveNetworks | None = None,
) -> Measurements:
    """Measure a stretch about as long as a cart's strip."""
    networks = networks or WaveNetworks.shipped()
    signal = recording.samples(round(start_s * recording.fs), round(end_s * recording.fs))
    strip = measure_strip(signal, recording.fs, recording.leads, networks, quality)
    return _of_strip(strip, recording, networks)


def measure_with_shapes(
    recording: Recording, networks: WaveNetworks | None = None
) -> tuple[Measurements, Shapes]:
    """The measurements, and the median beats that they were read from."""
    networks = networks or WaveNetworks.shipped()
    if recording.count_stretches(STRIP_S) > 1:
        return _measure_long(recording, networks)
    strip = measure_strip(recording.signal, recording.fs, recording.leads, networks)
    return _of_strip(strip, recording, networks), {0.0: strip.shape} if strip.shape else {}


def _of_strip(strip: Strip, recording: Recording, networks: WaveNetworks) -> Measurements:
    limits = limits_of(recording, rules_of(networks.delineator))
    reasons = why_empty(strip.values, is_readable=bool(strip.quality.usable.any()))
    return Measurements(
        values=supported(strip.values, COLUMNS, limits),
        quality=quality_text([(*limits, *strip.quality.flags, *reasons)]),
        beat=strip.shape.beat if strip.shape else None,
    )


def _measure_long(recording: Recording, networks: WaveNetworks) -> tuple[Measurements, Shapes]:
    limits = limits_of(recording, rules_of(networks.delineator))
    survey = Survey.of(recording)
    beats = find_beats(recording, networks=networks)
    rhythm = Rhythm.of(beats, survey.activity, survey.is_readable_at(beats.time_s))
    shapes = _sample_shapes(recording, survey, networks)

    def between(start_s: float, end_s: float) -> dict[str, float]:
        counts = rhythm.between(start_s, end_s).describe(survey.signal_s(start_s, end_s))
        return counts | _typical([shape for strip_s, shape in shapes.items() if start_s <= strip_s < end_s])

    hours = []
    if recording.duration_s > _LONG_S:
        for hour, start_s in enumerate(range(0, math.ceil(recording.duration_s), _HOUR_S)):
            end_s = min(start_s + _HOUR_S, recording.duration_s)
            row = {"hour": hour, "start_s": start_s, "end_s": end_s} | between(start_s, end_s)
            hours.append(supported(row, HOUR_COLUMNS, limits))
    values = between(0, recording.duration_s)
    reasons = why_empty(values, is_readable=bool(survey.readable.any()))
    measurements = Measurements(
        values=supported(values, COLUMNS, limits),
        quality=quality_text((*limits, *flags, *reasons) for flags in survey.flags),
        beat=MedianBeat.typical([shape.beat for shape in shapes.values()]),
        hours=hours,
    )
    return measurements, shapes


def _sample_shapes(recording: Recording, survey: Survey, networks: WaveNetworks) -> Shapes:
    """The median beats of readable strips spread over the recording, or none if too few have one."""

    def shape_of(index: int) -> Shape | None:
        [(_, signal)] = recording.stretches(STRIP_S, slice(index, index + 1))
        return measure_strip(signal, recording.fs, recording.leads, networks).shape

    wanted = max(_FEWEST_STRIPS, round(_STRIPS_AN_HOUR * recording.duration_s / _HOUR_S))
    indices = _spread_out(survey.readable, wanted)
    measured = zip(indices, map_in_threads(shape_of, indices), strict=True)
    shapes = {index * STRIP_S: shape for index, shape in measured if shape}
    are_enough = len(shapes) >= _ENOUGH_STRIPS or 2 * len(shapes) > survey.recorded_strips
    return shapes if are_enough else {}


def _spread_out(readable: Bools, most: int) -> list[int]:
    indices = np.flatnonzero(readable)
    if len(indices) > most:
        indices = indices[np.linspace(0, len(indices) - 1, most).round().astype(int)]
    return [int(index) for index in indices]


def _typical(shapes: Sequence[Shape]) -> dict[str, float]:
    """The median over the strips of each value that at least half of them have."""
    if not shapes:
        return {}
    columns = (*_SHAPE_COLUMNS, *AMPLITUDE_COLUMNS)
    table = np.array([[shape.values[name] for name in columns] for shape in shapes])
    typical = dict(zip(columns, median_of_known(table).tolist(), strict=True))
    for name, values in zip(columns, table.T, strict=True):
        known = values[np.isfinite(values)]
        if 2 * len(known) < len(values):
            typical[name] = math.nan
        elif name.endswith("axis_deg"):
            typical[name] = _median_angle_deg(known)
    for interval in ("pr", "qrs", "qt"):
        spread = f"{interval}_spread_ms"
        if not math.isnan(typical[f"{interval}_ms"]):
            over_time_ms = _interquartile_range(table[:, columns.index(f"{interval}_ms")])
            typical[spread] = float(np.fmax(typical[spread], over_time_ms))
    return typical | {"averaged_beats": sum(shape.values["averaged_beats"] for shape in shapes)}


def _median_angle_deg(angles_deg: Floats) -> float:
    """The median about the circular mean, so that 179 and -179 are neighbours."""
    directions = np.exp(1j * np.radians(angles_deg))
    mean_rad = np.angle(directions.sum())
    deviations_rad = np.angle(directions * np.exp(-1j * mean_rad))
    return float(np.angle(np.exp(1j * (mean_rad + np.median(deviations_rad))), deg=True))


def _interquartile_range(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(np.quantile(known, (0.25, 0.75)))) if len(known) > 1 else math.nan
