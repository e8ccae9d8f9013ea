"""Long QT intervals from ordinary ones, by slowing down the repolarisation of real beats.

No public set that fewbeat uses has marked beats with a QT much over 500 ms.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats

_AFTER_J_S = 0.01  # the end of the complex keeps its pace
_SHORTEST_ST_S = 0.02
_T_TAIL_S = 0.06  # slowed with the T wave, so that no change of pace gives away its end
_MOST_ADDED_ST_S = 0.3
_MOST_T_FACTOR = 1.9
_REST_FACTORS = (0.2, 2.0)


@dataclass(frozen=True)
class TimeWarp:
    """A map from old times to new ones in seconds, linear between its knots."""

    old_s: Floats
    new_s: Floats

    def times(self, time_s: Floats) -> Floats:
        """Where these instants go."""
        moved: Floats = np.interp(time_s, self.old_s, self.new_s)
        return moved

    def signal(self, signal: Floats, fs: float) -> Floats:
        """(leads, samples) in the new time, at the same rate."""
        new_time_s = np.arange(int(self.new_s[-1] * fs)) / fs
        sources = np.interp(new_time_s, self.new_s, self.old_s) * fs
        samples = np.arange(signal.shape[1])
        return np.array([np.interp(sources, samples, lead) for lead in signal], np.float32)


@dataclass(frozen=True)
class Prolongation:
    """How each beat changes: a longer ST segment, a broader T wave, and more or less rest after it."""

    added_st_s: float
    t_factor: float
    rest_factor: float

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        """A mild change is likelier than an extreme one, which doubles the QT."""
        return cls(
            added_st_s=_MOST_ADDED_ST_S * rng.random() ** 2,
            t_factor=_MOST_T_FACTOR ** rng.random(),
            rest_factor=float(np.exp(rng.uniform(*np.log(_REST_FACTORS)))),
        )

    def warp(self, spans: dict[str, Floats], duration_s: float) -> TimeWarp:
        """For a signal whose "P", "QRS" and "T" waves have these (waves, 2) onsets and offsets."""
        onsets_s = np.sort(np.concatenate([spans["P"][:, 0], spans["QRS"][:, 0], [duration_s]]))
        old_s, new_s = [0.0], [0.0]

        def advance(to_s: float, factor: float = 1.0, added_s: float = 0.0) -> None:
            if to_s > old_s[-1]:
                new_s.append(new_s[-1] + factor * (to_s - old_s[-1]) + added_s)
                old_s.append(to_s)

        for t_onset_s, t_offset_s in spans["T"]:
            earlier_j_s = spans["QRS"][spans["QRS"][:, 1] <= t_onset_s + _SHORTEST_ST_S, 1]
            if not len(earlier_j_s):
                continue
            st_start_s = earlier_j_s[-1] + _AFTER_J_S
            next_wave_s = onsets_s[np.searchsorted(onsets_s, (t_onset_s + t_offset_s) / 2)]
            advance(st_start_s)
            advance(max(t_onset_s, st_start_s + _SHORTEST_ST_S), added_s=self.added_st_s)
            advance(min(t_offset_s + _T_TAIL_S, next_wave_s), self.t_factor)
            advance(next_wave_s, self.rest_factor)
        advance(duration_s)
        return TimeWarp(np.array(old_s), np.array(new_s))
