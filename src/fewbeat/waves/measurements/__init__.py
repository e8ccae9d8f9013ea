"""What a cart or a Holter system prints: rate, intervals, axes, amplitudes and counts of ectopy."""

from fewbeat.waves.measurements.amplitudes import AMPLITUDE_COLUMNS
from fewbeat.waves.measurements.median_beat import BEAT_LEADS, TIME_S, MedianBeat
from fewbeat.waves.measurements.record import (
    COLUMNS,
    HOUR_COLUMNS,
    Measurements,
    measure_recording,
    measure_span,
)
from fewbeat.waves.measurements.shape import INTERVAL_COLUMNS
from fewbeat.waves.measurements.survey import judge_strips

__all__ = [
    "AMPLITUDE_COLUMNS",
    "BEAT_LEADS",
    "COLUMNS",
    "HOUR_COLUMNS",
    "INTERVAL_COLUMNS",
    "TIME_S",
    "Measurements",
    "MedianBeat",
    "judge_strips",
    "measure_recording",
    "measure_span",
]
