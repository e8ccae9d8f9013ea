"""Beats, their classes, the boundaries of their waves, and intervals."""

from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.delineation import Waves, delineate
from fewbeat.waves.intervals import Intervals, mark_intervals, measure_intervals

__all__ = ["Beats", "Intervals", "Waves", "delineate", "find_beats", "mark_intervals", "measure_intervals"]
