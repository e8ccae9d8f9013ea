"""What a cart or a Holter system prints: rate, intervals, axes, amplitudes and counts of ectopy."""

from fewbeat.waves.measurements.median_beat import BEAT_LEADS, TIME_S, MedianBeat
from fewbeat.waves.measurements.record import (
    COLUMNS,
    HOUR_COLUMNS,
    Measurements,
    measure_recording,
    measure_span,
)

__all__ = [
    "BEAT_LEADS",
    "COLUMNS",
    "HOUR_COLUMNS",
    "TIME_S",
    "Measurements",
    "MedianBeat",
    "measure_recording",
    "measure_span",
]
