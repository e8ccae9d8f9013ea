"""One row for a recording of any length: every beat counts for its rhythm, and some strips for its shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.signal.quality import Quality, assess_all, quality_text
from fewbeat.waves.beats import find_beats
from fewbeat.waves.measurements.averaging import median_of_known
from fewbeat.waves.measurements.median_beat import (
    AMPLITUDE_COLUMNS,
    AXIS_COLUMNS,
    VOLTAGE_COLUMNS,
    MedianBeat,
)
from fewbeat.waves.measurements.rhythm import ACTIVITY_HZ, RHYTHM_COLUMNS, Rhythm, measure_activity
from fewbeat.waves.measurements.strip import (
    INTERVAL_COLUMNS,
    NO_TYPICAL_BEAT,
    SPREAD_COLUMNS,
    Strip,
    measure_strip,
)

_SHAPE_COLUMNS = (*INTERVAL_COLUMNS, *AXIS_COLUMNS, "p_ms", *VOLTAGE_COLUMNS, *SPREAD_COLUMNS)
COLUMNS = ("heart_rate_bpm", *_SHAPE_COLUMNS, *RHYTHM_COLUMNS, *AMPLITUDE_COLUMNS)
HOUR_COLUMNS = ("hour", "start_s", "end_s", "heart_rate_bpm", *RHYTHM_COLUMNS, *INTERVAL_COLUMNS)

STRIP_S = 10.0
_HOUR_S, _LONG_S = 3600, 60
_STRIPS_AN_HOUR, _FEWEST_STRIPS = 12, 36
_ENOUGH_STRIPS = 6  # a minute of clean signal, whatever the rest is like
_STRIPS_AT_ONCE = 30


@dataclass(frozen=True)
class Measurements:
    """`values` has each of COLUMNS, and NaN for what cannot be trusted. `hours` likewise has HOUR_COLUMNS."""

    values: dict[str, float]
    quality: str
    beat: MedianBeat | None
    hours: list[dict[str, float]] = field(default_factory=list)


def measure_recording(recording: Recording) -> Measurements:
    """
    >>> from fewbeat.datasets.simulator import simulate
    >>> measure_recording(simulate(shape="lbbb").recording).values["qrs_ms"] > 120
    True
    """
    if recording.count_stretches(STRIP_S) == 1:
        return measure_span(recording, 0, recording.duration_s)
    activity, readable, flags = _survey(recording)
    beats = find_beats(recording)
    rhythm = Rhythm.of(beats, activity, readable.take((beats.time_s / STRIP_S).astype(int), mode="clip"))
    has_signal = np.isfinite(activity) & readable.take(
        np.arange(len(activity)) // round(STRIP_S * ACTIVITY_HZ), mode="clip"
    )

    def rhythm_between(start_s: float, end_s: float) -> dict[str, float]:
        signal_s = has_signal[round(start_s * ACTIVITY_HZ) : round(end_s * ACTIVITY_HZ)].sum() / ACTIVITY_HZ
        return rhythm.between(start_s, end_s).describe(signal_s)

    def in_strip(index: int) -> Strip:
        [(_, signal)] = recording.stretches(STRIP_S, slice(index, index + 1))
        return measure_strip(signal, recording.fs, recording.leads)

    chosen = _spread_out(
        readable, max(_FEWEST_STRIPS, round(_STRIPS_AN_HOUR * recording.duration_s / _HOUR_S))
    )
    strips = list(map_in_threads(in_strip, chosen.tolist()))
    trusted = [strip for strip in strips if strip.beat]
    if len(trusted) < _ENOUGH_STRIPS and 2 * len(trusted) <= min(len(readable), _FEWEST_STRIPS):
        trusted = []
    values = _in_columns(rhythm_between(0, recording.duration_s) | _typical(trusted), COLUMNS)
    if strips and not trusted:
        flags = [(*each, NO_TYPICAL_BEAT) for each in flags]
    hours = []
    for start_s in (
        range(0, math.ceil(recording.duration_s), _HOUR_S) if recording.duration_s > _LONG_S else ()
    ):
        end_s = min(start_s + _HOUR_S, recording.duration_s)
        own = strips[slice(*np.searchsorted(chosen * STRIP_S, (start_s, end_s)))]
        hour = {"hour": start_s // _HOUR_S, "start_s": start_s, "end_s": end_s} | rhythm_between(
            start_s, end_s
        )
        hours.append(
            _in_columns(hour | _typical([each for each in own if each.beat and trusted]), HOUR_COLUMNS)
        )
    beat = MedianBeat.typical([strip.beat for strip in trusted if strip.beat])
    return Measurements(values, quality_text((*recording.notes, *each) for each in flags), beat, hours)


def judge_strips(recordings: Sequence[Recording]) -> list[Quality | None]:
    """The quality of each that is one strip long. Alike neighbours are judged together, which is faster."""
    qualities: list[Quality | None] = []
    for (is_strip, _, fs, leads), alike in groupby(
        recordings, lambda own: (own.count_stretches(STRIP_S) == 1, own.n_samples, own.fs, own.leads)
    ):
        ecgs = list(alike)
        qualities += (
            assess_all(np.stack([own.signal for own in ecgs]), fs, leads) if is_strip else [None] * len(ecgs)
        )
    return qualities


def measure_span(
    recording: Recording, start_s: float, end_s: float, quality: Quality | None = None
) -> Measurements:
    """A stretch about as long as a cart's strip."""
    signal = recording.samples(round(start_s * recording.fs), round(end_s * recording.fs))
    strip = measure_strip(signal, recording.fs, recording.leads, quality)
    return Measurements(
        _in_columns(strip.values, COLUMNS), quality_text([(*recording.notes, *strip.flags)]), strip.beat
    )


def _survey(recording: Recording) -> tuple[Floats, Bools, list[tuple[str, ...]]]:
    """The activity of the whole, and for each strip whether it is readable and its flags."""

    def survey(first: int) -> tuple[list[Floats], list[bool], list[tuple[str, ...]]]:
        strips = list(recording.stretches(STRIP_S, slice(first, first + _STRIPS_AT_ONCE)))
        qualities = [
            quality
            for _, alike in groupby((signal for _, signal in strips), np.shape)
            for quality in assess_all(np.stack(list(alike)), recording.fs, recording.leads)
        ]
        return (
            [measure_activity(signal, recording.fs, start) for start, signal in strips],
            [bool(quality.usable.any()) for quality in qualities],
            [quality.flags for quality in qualities],
        )

    parts = list(map_in_threads(survey, range(0, recording.count_stretches(STRIP_S), _STRIPS_AT_ONCE)))
    return (
        np.concatenate([each for part in parts for each in part[0]]),
        np.concatenate([part[1] for part in parts]),
        [each for part in parts for each in part[2]],
    )


def _spread_out(readable: Bools, most: int) -> Ints:
    places = np.flatnonzero(readable)
    return (
        places if len(places) <= most else places[np.linspace(0, len(places) - 1, most).round().astype(int)]
    )


def _typical(strips: Sequence[Strip]) -> dict[str, float]:
    """The median over the strips of each value that at least half of them have."""
    if not strips:
        return {}
    columns = (*_SHAPE_COLUMNS, *AMPLITUDE_COLUMNS)
    table = np.array([[strip.values[name] for name in columns] for strip in strips])
    typical = dict(zip(columns, median_of_known(table).tolist(), strict=True))
    for name, values in zip(columns, table.T, strict=True):
        known = values[np.isfinite(values)]
        if 2 * len(known) < len(values):
            typical[name] = math.nan
        elif name.endswith("axis_deg"):
            turns = np.exp(1j * np.radians(known))
            centre = np.angle(turns.sum())
            around = np.median(np.angle(turns * np.exp(-1j * centre)))
            typical[name] = float(np.angle(np.exp(1j * (centre + around)), deg=True))
        elif name in ("pr_ms", "qrs_ms", "qt_ms") and len(known) > 1:  # over time, if that is the wider
            spread = name.replace("_", "_spread_")
            typical[spread] = float(np.fmax(typical[spread], np.ptp(np.quantile(known, (0.25, 0.75)))))
    return typical | {"averaged_beats": sum(strip.values["averaged_beats"] for strip in strips)}


def _in_columns(values: dict[str, float], columns: Sequence[str]) -> dict[str, float]:
    return {name: float(values.get(name, math.nan)) for name in columns}
