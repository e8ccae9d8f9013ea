"""Tables with a column for each lead, wherever they came from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.source import MOST_LEADS, NO_SAMPLE, Source, check_channel_count
from fewbeat.io.tables.cells import cell_kind, clean, clock_seconds
from fewbeat.io.tables.timing import Column, on_clock
from fewbeat.io.tables.titles import AS_RECORDS, Title, parse_title

_MOST_MARKERS = 5
_ROWS_LOOKED_AT = 20_000


def from_frame(format: str, frame: Any, fs: float | None = None, titles: Sequence[Title] = ()) -> Source:
    """A pandas DataFrame, whose index is a column if it has a name or holds times.

    Its columns may be indices into `titles`, which then has those of all the table's columns.
    """
    check_channel_count(frame.shape[1])
    frame = with_index_as_column(frame)
    columns = []
    left_out = [title.name for place, title in enumerate(titles) if place not in frame.columns and title.name]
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
        else:
            left_out.append(title.name or "a column of text")
    return from_columns(format, columns, fs or frame.attrs.get("fs"), left_out)


def with_index_as_column(frame: Any) -> Any:
    if frame.index.name or frame.index.dtype.kind in "mMf":
        return frame.reset_index(names=frame.index.name or "time", allow_duplicates=True)
    return frame


def rises(values: Floats) -> bool:
    """As a clock does, though it may be coarse or be set back."""
    first = values[:_ROWS_LOOKED_AT]
    steps = np.diff(first[np.isfinite(first)])
    up, down = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return up > max(0.04 * len(steps), 10 * down) and down < 0.02 * len(steps)


def from_columns(format: str, columns: Sequence[Column], fs: float | None, left_out: list[str]) -> Source:
    """Sort the columns into leads and clocks. `fs` is a rate that the file states elsewhere."""
    names = [title.name for title, _ in columns]
    leads, clocks = [], []
    for place, (title, values) in enumerate(columns):
        title = _role(title, values, names, place)
        if title.kind in ("time", "numbering"):
            clocks.append((title, values))
        elif title.kind == "rate" and np.isfinite(values[0]):
            fs = float(values[0])
        elif _holds_signal(title, values):
            leads.append((title, np.where(values == NO_SAMPLE, np.nan, values)))
        else:
            _check_not_stacked(title, values)
            left_out.append(title.name or f"column {place + 1}")
    if not leads:
        raise FewbeatError(f"has no column of ECG values. Give each lead a column of numbers. {AS_RECORDS}")
    leads, per_row = _join_packets(leads)
    if per_row > 1:  # a clock that counts the rows would seem to tick in fractions
        clocks = [
            (title, times) for title, times in clocks if title.unit or np.mean(np.diff(times) == 1) < 0.5
        ]
        clocks = [(title, np.repeat(times, per_row)) for title, times in clocks]
    source = on_clock(format, leads, clocks, fs)
    # Beside a column that goes on, an ECG that ends early is not padded, and its gap is flagged.
    return replace(source, left_out=tuple(left_out), may_be_padded=not left_out, may_stack_records=True)


def _role(title: Title, values: Floats, names: list[str | None], place: int) -> Title:
    """A column that only rises is a clock, whatever its title. A swinging "sample" or "lead" is a signal."""
    name, n_columns = (title.name or "").lower(), len(names)
    match title.kind:
        case "signal" if place and names[place - 1 : place + 2] == ["x", None, "z"]:
            return title._replace(name="y")  # alone, it would name no more than a chart's axis
        case "signal" if n_columns > 1 and not title.unit and rises(values):
            is_named = name != "x" and (is_lead(name) or is_other_signal(name))
            return title if is_named else Title("time", None, None)
        case "numbering" if n_columns <= 2 and np.count_nonzero(np.diff(values) < 0) > len(values) / 10:
            return Title("signal", None, None)
        case "grouping" if name in ("lead", "channel") and len(np.unique(values)) > MOST_LEADS:
            return Title("signal", None, None)
    return title


def _holds_signal(title: Title, values: Floats) -> bool:
    """An empty or constant column is a lead that was off, unless it has another title. A marker is none."""
    if title.kind != "signal":
        return False
    if is_lead(title.name or ""):
        return True
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    is_marker = 1 <= span <= _MOST_MARKERS and not np.any(values % 1 > 0)
    return not is_marker and bool(span > 0 if title.name else span >= 0)


def _check_not_stacked(title: Title, values: Floats) -> None:
    """A table in long form would be read as one lead that jumps between its leads or records."""
    if title.kind == "grouping" and 1 < len(np.unique(values)) < len(values) / 10:
        raise FewbeatError(
            f"stacks several leads or records, told apart by its column {title.name}. "
            "Give each lead its own column, and each record its own file."
        )


def _join_packets(leads: list[Column]) -> tuple[list[Column], int]:
    """Join columns that are consecutive samples of a lead, as in a log of packets, and count them."""
    width = len(leads)
    head = np.nan_to_num(np.column_stack([values[:2000] for _, values in leads]))
    sizes = [size for size in range(width, 1, -1) if width % size == 0 and len(head) > MOST_LEADS]
    for size, order in product(sizes, ("C", "F")):  # lead after lead, or the leads in turn
        groups = np.arange(width).reshape(-1, size, order=order)  # type: ignore[call-overload]
        if all(_are_consecutive(head[:, group]) for group in groups):
            return [_as_one_lead([leads[column] for column in group]) for group in groups], size
    return leads, 1


def _as_one_lead(columns: list[Column]) -> Column:
    title = columns[0][0]
    name = re.sub(r"[\W_]*\d+\W*$", "", title.name or "")
    samples = np.column_stack([values for _, values in columns]).ravel()
    return title._replace(name=name if is_lead(name) else None), samples


def _are_consecutive(rows: Floats) -> bool:
    """Whether every step along a row, and on to the next row, is smaller than the steps down the columns."""
    with_next = np.column_stack([rows[:-1], rows[1:, 0]])
    along = np.square(np.diff(with_next)).mean(axis=0)
    down = np.square(np.diff(rows, axis=0)).mean()
    return bool(along.max() < 0.6 * down)
