"""The one type that crosses every boundary."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.arrays import Floats
from fewbeat.signal.leads import canonical_lead


class Recording:
    """An ECG: `signal` is (leads, samples) in mV with NaN in gaps, sampled at `fs` Hz.

    `format` names the kind of file it came from. `patient` is a salted hash of the id in that
    file's header, where there was one.

    >>> Recording(np.zeros(5000), fs=500, leads=["ii"]).leads
    ['II']
    """

    def __init__(self, signal: ArrayLike, fs: float, leads: Sequence[str] | None = None) -> None:
        values = np.atleast_2d(np.asarray(signal, dtype=np.float32))
        self.fs = float(fs)
        self.leads = [canonical_lead(name) for name in leads or [f"ECG{i + 1}" for i in range(len(values))]]
        self.n_samples: int = values.shape[1]
        self.format = "array"
        self.patient: str | None = None
        self._load: Callable[[int, int], Floats] = lambda start, stop: values[:, start:stop]

    @classmethod
    def lazy(
        cls, load: Callable[[int, int], Floats], n_samples: int, fs: float, leads: Sequence[str]
    ) -> Self:
        """A recording that stays on disk: `load(start, stop)` returns those samples in mV."""
        recording = cls(np.empty((len(leads), 0)), fs, leads)
        recording.n_samples, recording._load = n_samples, load
        return recording

    def samples(self, start: int, stop: int) -> Floats:
        """A stretch, as float32 (leads, samples) in mV, without loading the rest."""
        return self._load(max(start, 0), min(stop, self.n_samples))

    @cached_property
    def signal(self) -> Floats:
        return self.samples(0, self.n_samples)

    @property
    def duration_s(self) -> float:
        return self.n_samples / self.fs
