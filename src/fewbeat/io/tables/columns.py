"""Tables with a column for each lead, wherever they came from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_RATE_HZ, MIN_RATE_HZ
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.source import Source, check_channel_count, from_arrays
from fewbeat.io.tables.cells import cell_kind, clean, clock_seconds
from fewbeat.io.tables.timestamps import read_clock, rows_in_order
from fewbeat.io.tables.titles import Title, parse_title

_MOST_LEADS = 20
_MOST_MARKERS = 5
_NO_SAMPLE = -32768  # how 16-bit formats mark one, which their exports keep
_RATES_AGREE = 0.02
_Column = tuple[Title, Floats]


def from_columns(format: str, columns: Sequence[_Column], fs: float | None = None) -> Source:
    """Sort the columns into leads and clocks. `fs` is a rate that the file states elsewhere."""
    columns = [(_role(title, values, len(columns)), values) for title, values in columns]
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
    arrays = [np.where(own == _NO_SAMPLE, np.nan, own) if _NO_SAMPLE in own else own for _, own in leads]
    arrays, fs, places = _on_clock(arrays, clocks, fs)
    source = from_arrays(format, arrays, [t.name for t, _ in leads], [t.unit for t, _ in leads], fs)
    why = "has no time column and states no sampling rate"
    if clocks and clocks[0][0].kind == "time":
        why = "has a time column that does not give away the sampling rate"
    return replace(source if places is None else _with_gaps(source, places), why_no_rate=why)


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


def _role(title: Title, values: Floats, n_columns: int) -> Title:
    """A column that only rises is a clock, whatever its title. A swinging "sample" or "lead" is a signal."""
    name = (title.name or "").lower()
    match title.kind:
        case "signal" if n_columns > 1 and not title.unit and _rises(values):
            is_named = name != "x" and (is_lead(name) or is_other_signal(name))
            return title if is_named else Title("time", None, None)
        case "numbering" if n_columns <= 2 and np.count_nonzero(np.diff(values) < 0) > len(values) / 10:
            return Title("signal", None, None)
        case "grouping" if name in ("lead", "channel") and len(np.unique(values)) > _MOST_LEADS:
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


def _on_clock(
    arrays: list[Floats], clocks: Sequence[_Column], fs: float | None
) -> tuple[list[Floats], float | None, Ints | None]:
    """The leads in order of time, their rate, and each row's sample number, by the best clock."""
    fallback: tuple[list[Floats], float | None, Ints | None] | None = None
    for title, times in clocks:
        rows = rows_in_order(times, arrays)
        if (clock := read_clock(times[rows])) is None:
            continue
        ordered = [values[rows] for values in arrays]
        if rate := clock.rate_hz(title.unit) if title.kind == "time" else None:
            return ordered, _agreed_rate(rate, fs, title), clock.places
        fallback = fallback or (ordered, fs, clock.places)
    return fallback or (arrays, fs, None)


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
