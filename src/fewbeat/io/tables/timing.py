"""Laying a table's leads on its clock: their order, their rates and their gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_RATE_HZ, MIN_RATE_HZ
from fewbeat.io.source import Source, from_arrays
from fewbeat.io.tables.timestamps import Clock, read_clock, rows_in_order
from fewbeat.io.tables.titles import Title

_RATES_AGREE = 0.02
_COUNTER_SIZES = (2**7, 2**8, 2**16)  # a counter or timer of so many bits starts again by itself
_FEWEST_SAMPLES = 20  # to show a pattern of empty cells

Column = tuple[Title, Floats]


def on_clock(format: str, leads: Sequence[Column], clocks: Sequence[Column], fs: float | None) -> Source:
    """`fs` is the rate of the rows, if the file states it elsewhere."""
    clocks = sorted(clocks, key=lambda clock: (clock[0].kind != "time", not clock[0].unit, not clock[0].name))
    arrays, fs, clock = _in_order([values for _, values in leads], clocks, fs)
    names, units = [title.name for title, _ in leads], [title.unit for title, _ in leads]
    source = from_arrays(format, arrays, names, units, fs)
    if clock:
        source = _with_gaps(source, clock.places)
    source = _thinned(source, list(map(_rows_per_sample, arrays)))
    if not clocks or clocks[0][0].kind != "time":
        return replace(source, why_no_rate="has no time column and states no sampling rate")
    notes = ("clock jumps back",) if clock and clock.set_back else ()
    return replace(
        source, why_no_rate="has a time column that does not give away the sampling rate", notes=notes
    )


def _in_order(
    arrays: list[Floats], clocks: Sequence[Column], fs: float | None
) -> tuple[list[Floats], float | None, Clock | None]:
    """The leads in order of time, their rate, and the best clock: the first that gives a rate."""
    fallback: tuple[list[Floats], float | None, Clock] | None = None
    for title, times in clocks:
        rows = rows_in_order(times, arrays)
        if (clock := read_clock(times[rows])) is None:
            continue
        if fallback is None:
            _check_one_record(clock, times[rows])
        ordered = [values[rows] for values in arrays]
        if title.kind == "time" and (rate := clock.rate_hz(title.unit)):
            return ordered, _agreed_rate(rate, fs, title), clock
        fallback = fallback or (ordered, fs, clock)
    return fallback or (arrays, fs, None)


def _check_one_record(clock: Clock, times: Floats) -> None:
    for row in clock.set_back:
        has_wrapped = any(0 < size - times[row - 1] <= max(1, 1.5 * clock.step) for size in _COUNTER_SIZES)
        if abs(times[row] - times[0]) < 2 * clock.step and not has_wrapped:
            raise FewbeatError(
                f"has a clock that starts again after {row:,} samples, so it may stack several records or "
                "blocks. Give each its own file. If it is one record, remove that column and pass --fs."
            )


def _agreed_rate(measured: float, stated: float | None, title: Title) -> float:
    if not MIN_RATE_HZ <= measured <= MAX_RATE_HZ:
        raise FewbeatError(
            f"has a time column in {title.unit} that makes its rate {measured:.6g} Hz, outside the limits of "
            f"{MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz. Correct the column's unit, or remove it and pass --fs."
        )
    if stated and abs(stated / measured - 1) > _RATES_AGREE:
        raise FewbeatError(
            f"states a rate of {stated:g} Hz, but its time column gives {measured:g} Hz. Correct one of them."
        )
    return stated if stated and abs(stated / measured - 1) < 1e-4 else measured


def _with_gaps(source: Source, places: Ints) -> Source:
    """Row i becomes sample `places[i]`."""
    if places[-1] == len(places) - 1:
        return source

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        first, last = np.searchsorted(places, [start, stop]).tolist()
        stretch = np.full((len(rows), stop - start), np.nan)
        stretch[:, places[first:last] - start] = source.load(rows, first, last)
        return stretch

    channels = [channel._replace(n_samples=int(places[-1]) + 1) for channel in source.channels]
    return replace(source, channels=channels, load=load)


def _rows_per_sample(values: Floats) -> int:
    """A lead that is sampled more slowly than another column fills only every nth row."""
    steps = np.diff(np.flatnonzero(np.isfinite(values)))
    if len(steps) < _FEWEST_SAMPLES:
        return 1
    return int(steps.min()) if np.median(steps) == steps.min() else 1


def _thinned(source: Source, strides: list[int]) -> Source:
    """Each channel at its own rate, from the one value in each of its runs of `strides` rows."""
    if max(strides) == 1:
        return source
    n_rows = source.channels[0].n_samples

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        stride = strides[rows[0]]
        values = source.load(rows, start * stride, min(stop * stride, n_rows))
        stretch: Floats = np.fmax.reduceat(values, np.arange(0, values.shape[1], stride), axis=1)
        return stretch

    channels = [
        channel._replace(
            fs=channel.fs and channel.fs / stride, n_samples=-(-n_rows // stride), rows_per_sample=stride
        )
        for channel, stride in zip(source.channels, strides, strict=True)
    ]
    return replace(source, channels=channels, load=load)
