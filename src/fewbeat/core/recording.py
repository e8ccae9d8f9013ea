"""The one type that crosses every boundary."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import split_leads, unique_leads, unnamed_leads

MIN_RATE_HZ, MAX_RATE_HZ = 25, 50_000
MIN_AMPLITUDE_MV, MAX_AMPLITUDE_MV = 0.02, 30.0  # peak to peak; no ECG lies outside
MAX_CHANNELS = 512
NOT_IN_MILLIVOLTS = "standardised, not in mV"  # a note: the beats hold, but no amplitude or axis does
_STRETCHES_PER_LOAD = 30


class Recording:
    """An ECG of any leads, rate and length.

    Args:
        signal: (leads, samples) in mV, with NaN in gaps. An array of (samples, leads) is turned round.
        fs: The sampling rate in Hz.
        leads: The leads' names. Without them, the leads' positions are unknown.

    Attributes:
        format: The kind of file that it came from.
        patient: A salted hash of the id in that file's header, if there was one.
        notes: What was wrong with the file, such as that it was cut short.
        left_out: What else the file holds, such as other sensors' channels and variables that were not used.

    Example:
        >>> Recording(np.zeros(5000), fs=500, leads=["ii"]).leads
        ['II']
    """

    def __init__(self, signal: ArrayLike, fs: float, leads: str | Sequence[str] | None = None) -> None:
        names = None if leads is None else split_leads(leads)
        values = leads_first(_as_numbers(signal), len(names) if names else None)
        if names and len(names) != len(values):
            raise FewbeatError(
                f"The signal has {len(values)} leads, but {len(names)} are named. Give one name for each."
            )
        self.fs = checked_rate(fs)
        self.leads = unique_leads(names or unnamed_leads(len(values)))
        self.n_samples: int = values.shape[1]
        self.format = "array"
        self.patient: str | None = None
        self.notes: tuple[str, ...] = ()
        self.left_out: tuple[str, ...] = ()
        self._load: Callable[[int, int], Floats] | None = None
        self.signal = values

    @classmethod
    def lazy(
        cls, load: Callable[[int, int], Floats], n_samples: int, fs: float, leads: Sequence[str]
    ) -> Self:
        """A recording that stays on disk: `load(start, stop)` returns those samples in mV."""
        recording = cls(np.empty((len(leads), 0)), fs, leads)
        recording.n_samples, recording._load = n_samples, load
        del recording.signal
        return recording

    def samples(self, start: int, stop: int) -> Floats:
        """A stretch, as float32 (leads, samples) in mV, without loading the rest."""
        start, stop = max(start, 0), min(stop, self.n_samples)
        if stop <= start:
            return np.empty((len(self.leads), 0), np.float32)
        return self._load(start, stop) if self._load else self.signal[:, start:stop]

    def part(self, start: int, stop: int) -> Self:
        """Those samples as a recording of their own, which loads nothing yet."""
        length = max(min(stop, self.n_samples) - start, 1)
        return self.lazy(lambda a, b: self.samples(start + a, start + b), length, self.fs, self.leads)

    def cut(self, start_s: float, end_s: float) -> "Recording":
        """Those seconds as a recording of their own, loaded."""
        return Recording(self.samples(round(start_s * self.fs), round(end_s * self.fs)), self.fs, self.leads)

    def count_stretches(self, length_s: float) -> int:
        """How many of that length tile the recording. A remainder under half the length joins the last."""
        return max(1, int(self.duration_s / length_s + 0.5))

    def stretches(self, length_s: float, part: slice = slice(None)) -> Iterator[tuple[int, Floats]]:
        """Those tiles, or a `part` of them, in constant memory: (first sample, samples)."""
        count = self.count_stretches(length_s)
        first, last, _ = part.indices(count)
        for begin in range(first, last, _STRETCHES_PER_LOAD):
            indices = range(begin, min(begin + _STRETCHES_PER_LOAD, last) + 1)
            edges = [round(i * length_s * self.fs) if i < count else self.n_samples for i in indices]
            loaded = self.samples(edges[0], edges[-1])
            yield from (
                (start, loaded[:, start - edges[0] : stop - edges[0]]) for start, stop in pairwise(edges)
            )

    @cached_property
    def signal(self) -> Floats:
        return self.samples(0, self.n_samples)

    @property
    def duration_s(self) -> float:
        return self.n_samples / self.fs

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process takes the samples along, not the way to load them."""
        return vars(self) | {"signal": self.signal, "_load": None}

    def __repr__(self) -> str:
        return f"<Recording: {self.duration_s:g} s at {self.fs:g} Hz, leads {', '.join(self.leads)}>"


def checked_rate(fs: float) -> float:
    try:
        rate = float(fs)
    except (TypeError, ValueError):
        raise FewbeatError(f"The sampling rate is {fs!r}. Give it in hertz, such as fs=500.") from None
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise FewbeatError(
            f"A sampling rate of {rate:g} Hz is outside the limits of {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz. "
            "Check that it is in hertz."
        )
    return rate


def leads_first(values: np.ndarray, n_leads: int | None = None) -> np.ndarray:
    """View an array as (leads, samples). Time is the longer axis, unless `n_leads` says otherwise."""
    shape = values.shape
    if values.ndim > 2:
        values = values.squeeze()
    if values.ndim not in (1, 2):
        raise FewbeatError(
            f"An array of shape {shape} is not one recording. Give each as (leads, samples) or (samples,)."
        )
    values = np.atleast_2d(values)
    if len(values) != n_leads and len(values) > values.shape[1]:
        values = values.T
    if not 1 <= len(values) <= MAX_CHANNELS:
        raise FewbeatError(
            f"An array of shape {shape} is outside the limits of 1 to {MAX_CHANNELS} leads. "
            "Give one recording at a time."
        )
    return values


def _as_numbers(signal: ArrayLike) -> Floats:
    try:
        if np.iscomplexobj(signal):
            raise TypeError("it is complex")
        with np.errstate(over="ignore"):
            values: Floats = np.ma.filled(np.asanyarray(signal, dtype=np.float32), np.nan)
    except (TypeError, ValueError) as error:
        raise FewbeatError(
            f"The signal must be an array of numbers, (leads, samples) in mV, but: {error}"
        ) from error
    infinite = np.isinf(values)
    return np.where(infinite, np.float32("nan"), values) if infinite.any() else np.asarray(values)
