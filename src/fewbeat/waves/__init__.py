"""Beats, their classes, the boundaries of their waves, and intervals."""

from fewbeat.waves.beats import Beats, find_beats

__all__ = ["Beats", "find_beats"]
