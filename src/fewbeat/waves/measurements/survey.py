"""A first look at every strip of a recording: whether it can be read, and how lively it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.signal.gaps import mark_padding
from fewbeat.signal.quality import Quality, assess_all
from fewbeat.waves.measurements.rhythm import ACTIVITY_HZ, measure_activity

STRIP_S = 10.0
_STRIPS_AT_ONCE = 30


@dataclass(frozen=True)
class Survey:
    activity: Floats  # of the whole recording, from `measure_activity`
    readable: Bools  # for each strip
    flags: list[tuple[str, ...]]  # for each strip

    @classmethod
    def of(cls, recording: Recording) -> Self:
        fs = recording.fs

        def look_at(first: int) -> list[tuple[Floats, Quality]]:
            strips = list(recording.stretches(STRIP_S, slice(first, first + _STRIPS_AT_ONCE)))
            activities = [measure_activity(mark_padding(signal, fs), fs, start) for start, signal in strips]
            qualities: list[Quality] = []
            for _, equally_long in groupby((signal for _, signal in strips), np.shape):
                qualities += assess_all(np.stack(list(equally_long)), fs, recording.leads)
            return list(zip(activities, qualities, strict=True))

        firsts = range(0, recording.count_stretches(STRIP_S), _STRIPS_AT_ONCE)
        strips = [strip for batch in map_in_threads(look_at, firsts) for strip in batch]
        return cls(
            activity=np.concatenate([activity for activity, _ in strips]),
            readable=np.array([quality.usable.any() for _, quality in strips]),
            flags=[quality.flags for _, quality in strips],
        )

    def is_readable_at(self, time_s: Floats) -> Bools:
        return self.readable.take((time_s / STRIP_S).astype(int), mode="clip")

    @property
    def recorded_strips(self) -> int:
        """How many strips the signal fills, without its padding and gaps."""
        return round(int(np.isfinite(self.activity).sum()) / ACTIVITY_HZ / STRIP_S)

    def signal_s(self, start_s: float, end_s: float) -> float:
        """For how long there is a readable signal between two instants."""
        steps = slice(round(start_s * ACTIVITY_HZ), round(end_s * ACTIVITY_HZ))
        return float(self._has_signal[steps].sum() / ACTIVITY_HZ)

    @cached_property
    def _has_signal(self) -> Bools:
        time_s = np.arange(len(self.activity)) / ACTIVITY_HZ
        return np.isfinite(self.activity) & self.is_readable_at(time_s)


def judge_strips(recordings: Sequence[Recording]) -> list[Quality | None]:
    """The quality of each that is one strip long. Alike neighbours are judged together, which is faster."""
    qualities: list[Quality | None] = []
    for (_, fs, leads), group in groupby(recordings, lambda ecg: (ecg.n_samples, ecg.fs, ecg.leads)):
        alike = list(group)
        if alike[0].count_stretches(STRIP_S) == 1:
            qualities += assess_all(np.stack([ecg.signal for ecg in alike]), fs, leads)
        else:
            qualities += [None] * len(alike)
    return qualities
