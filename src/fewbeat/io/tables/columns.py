"""Tables with a column for each lead, wherever they came from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_RATE_HZ, MIN_RATE_HZ
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.source import MOST_LEADS, NO_SAMPLE, Source, check_channel_count, from_arrays
from fewbeat.io.tables.cells import cell_kind, clean, clock_seconds
from fewbeat.io.tables.timestamps import Clock, read_clock, rows_in_order
from fewbeat.io.tables.titles import Title, parse_title

_MOST_MARKERS = 5
_RATES_AGREE = 0.02
_COUNTER_SIZES = (2**7, 2**8, 2**16)  # a counter or timer of so many bits starts again by itself
_Column = tuple[Title, Floats]


def from_columns(format: str, columns: Sequence[_Column], fs: float | None = None) -> Source:
    """Sort the columns into leads and clocks. `fs` is a rate that the file states elsewhere."""
    names = [title.name for title, _ in columns]
    columns = [(_role(*column, names, place), column[1]) for place, column in enumerate(columns)]
    for title, values in columns:
        if title.kind == "rate" and np.isfinite(values[0]):
            fs = float(values[0])
        # A table in long form would be read as one lead that jumps between its leads or records.
        if title.kind == "grouping" and 1 < len(np.unique(values)) < len(values) / 10:
            raise FewbeatError(
                f"stacks several leads or records, told apart by its column {title.name}. "
                "Give each lead its own column, and each record its own file."
            )
    if not (leads := [column for column in columns if _holds_signal(*column)]):
        raise FewbeatError("has no column of ECG values. Give each lead a column of numbers.")
    clocks = [column for column in columns if column[0].kind in ("time", "numbering")]
    clocks.sort(key=lambda column: (column[0].kind != "time", column[0].unit is None, not column[0].name))
    leads = [(t, np.where(own == NO_SAMPLE, np.nan, own) if NO_SAMPLE in own else own) for t, own in leads]
    leads, per_row = _unpacked(leads)
    if per_row > 1:  # a clock that counts the rows would seem to tick in fractions
        clocks = [(t, times) for t, times in clocks if t.unit or np.mean(np.diff(times) == 1) < 0.5]
        clocks = [(title, np.repeat(times, per_row)) for title, times in clocks]
    arrays, fs, clock = _on_clock([values for _, values in leads], clocks, fs)
    source = from_arrays(format, arrays, [t.name for t, _ in leads], [t.unit for t, _ in leads], fs)
    why, is_set_back = "has no time column and states no sampling rate", False
    if clocks and clocks[0][0].kind == "time":
        why = "has a time column that does not give away the sampling rate"
        is_set_back = bool(clock and clock.set_back)
    notes = ("clock jumps back",) * is_set_back
    return replace(_with_gaps(source, clock.places) if clock else source, why_no_rate=why, notes=notes)


def from_frame(format: str, frame: Any, fs: float | None = None, titles: Sequence[Title] = ()) -> Source:
    """A pandas DataFrame, whose index is a column if it has a name or holds times. It may index `titles`."""
    check_channel_count(frame.shape[1])
    if frame.index.name or frame.index.dtype.kind in "mMf":
        frame = frame.reset_index(names=frame.index.name or "time", allow_duplicates=True)
    columns = []
    for name, series in frame.items() if len(frame) else ():
        title = titles[name] if titles else parse_title(str(name))
        if series.dtype.kind in "mM":
            seconds = (series - series.min()).dt.total_seconds()
            columns.append((Title("time", title.name, "s"), seconds.to_numpy(float, na_value=np.nan)))
        elif series.dtype.kind in "iuf":
            columns.append((title, series.to_numpy(float, na_value=np.nan)))
        elif cell_kind(clean(str(series[:1000].bfill().iloc[0]))) == "clock":
            # Without a name it ranks below a clock in numbers, which is usually the sensor's own.
            columns.append((Title("time", None, "s"), clock_seconds(series.tolist())))
        elif title.kind == "grouping":
            columns.append((title, series.factorize()[0]))
        elif title.kind == "signal" and is_lead(title.name or "ECG"):
            raise FewbeatError(f"has text or lists in the column {name}. Give it one number in each row.")
    return from_columns(format, columns, fs or frame.attrs.get("fs"))


def _role(title: Title, values: Floats, names: list[str | None], place: int) -> Title:
    """A column that only rises is a clock, whatever its title. A swinging "sample" or "lead" is a signal."""
    name, n_columns = (title.name or "").lower(), len(names)
    match title.kind:
        case "signal" if place and names[place - 1 : place + 2] == ["x", None, "z"]:
            return title._replace(name="y")  # alone, it would name no more than a chart's axis
        case "signal" if n_columns > 1 and not title.unit and _rises(values):
            is_named = name != "x" and (is_lead(name) or is_other_signal(name))
            return title if is_named else Title("time", None, None)
        case "numbering" if n_columns <= 2 and np.count_nonzero(np.diff(values) < 0) > len(values) / 10:
            return Title("signal", None, None)
        case "grouping" if name in ("lead", "channel") and len(np.unique(values)) > MOST_LEADS:
            return Title("signal", None, None)
    return title


def _rises(values: Floats) -> bool:
    steps = np.diff(values[:20_000][np.isfinite(values[:20_000])])
    up, down = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return up > max(0.04 * len(steps), 10 * down) and down < 0.02 * len(steps)


def _holds_signal(title: Title, values: Floats) -> bool:
    """An empty or constant column is a lead that was off, unless it has another title. A marker is none."""
    if title.kind != "signal" or is_lead(title.name or ""):
        return title.kind == "signal"
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    if 1 <= span <= _MOST_MARKERS and not np.any(values[:: 1 + len(values) // 5000] % 1 > 0):
        return False
    return bool(span > 0 if title.name else span >= 0)


def _unpacked(leads: list[_Column]) -> tuple[list[_Column], int]:
    """Join columns that are consecutive samples of a lead, as in a log of packets, and count them."""
    width = len(leads)
    head = np.nan_to_num(np.column_stack([values[:2000] for _, values in leads]))
    sizes = [size for size in range(width, 1, -1) if width % size == 0 and len(head) > MOST_LEADS]
    for size, order in product(sizes, ("C", "F")):  # lead after lead, or the leads in turn
        groups = np.arange(width).reshape(-1, size, order=order)  # type: ignore[call-overload]
        if all(_are_consecutive(head[:, group]) for group in groups):
            joined = []
            for group in groups:
                title, name = leads[group[0]][0], re.sub(r"[\W_]*\d+\W*$", "", leads[group[0]][0].name or "")
                values = np.column_stack([leads[column][1] for column in group]).ravel()
                joined.append((title._replace(name=name if is_lead(name) else None), values))
            return joined, size
    return leads, 1


def _are_consecutive(rows: Floats) -> bool:
    """Whether every step along a row, and on to the next row, is smaller than the steps down the columns."""
    along = np.square(np.diff(np.column_stack([rows[:-1], rows[1:, 0]]))).mean(axis=0)
    return bool(along.max() < 0.6 * np.square(np.diff(rows, axis=0)).mean())


def _on_clock(
    arrays: list[Floats], clocks: Sequence[_Column], fs: float | None
) -> tuple[list[Floats], float | None, Clock | None]:
    """The leads in order of time, their rate, and the best clock."""
    fallback: tuple[list[Floats], float | None, Clock] | None = None
    for title, times in clocks:
        rows = rows_in_order(times, arrays)
        if (clock := read_clock(times[rows])) is None:
            continue
        if fallback is None:
            _check_one_record(clock, times[rows])
        ordered = [values[rows] for values in arrays]
        if rate := clock.rate_hz(title.unit) if title.kind == "time" else None:
            return ordered, _agreed_rate(rate, fs, title), clock
        fallback = fallback or (ordered, fs, clock)
    return fallback or (arrays, fs, None)


def _check_one_record(clock: Clock, times: Floats) -> None:
    for row in clock.set_back:
        has_wrapped = any(0 < size - times[row - 1] <= max(1, 1.5 * clock.step) for size in _COUNTER_SIZES)
        if abs(times[row] - times[0]) < 2 * clock.step and not has_wrapped:
            raise FewbeatError(
                f"has a clock that starts again after {row:,} samples, so it may stack several records. "
                "Give each its own file. If it is one record, remove that column and pass --fs."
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
    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        first, last = np.searchsorted(places, [start, stop]).tolist()
        stretch = np.full((len(rows), stop - start), np.nan)
        stretch[:, places[first:last] - start] = source.load(rows, first, last)
        return stretch

    channels = [channel._replace(n_samples=int(places[-1]) + 1) for channel in source.channels]
    return source if places[-1] == len(places) - 1 else replace(source, channels=channels, load=load)
