"""Which of an array's axes holds the records, which the leads and which the time."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.containers.likeness import are_unlike_leads, beat_together
from fewbeat.io.source import MOST_LEADS

FEWEST_SAMPLES = 64
LOOK_AT = 4000  # samples
RECORDS_CUT = 5  # to see whether they hold leads end to end
_ROLES = {"records": "records", "leads": "leads", "channels": "leads", "time": "time", "samples": "time"}
_SIGNALS_COMPARED, _CORNER = 32, 256
_SHORT_RECORD = 1000  # samples; too few beats to compare


class Axes(NamedTuple):
    records: int | None
    leads: int | None
    time: int

    @property
    def layout(self) -> str:
        """As --layout spells it."""
        named = [(axis, role) for role, axis in self._asdict().items() if axis is not None]
        return ",".join(role for _, role in sorted(named))


class Hints(NamedTuple):
    """What the user and the file say of an array besides its values."""

    layout: str | None = None  # such as "records,leads,time"
    n_leads: int = 0
    n_records: int = 0
    expects_many: bool = False
    fs: float | None = None
    variables: tuple[str, ...] = ()  # the arrays to read
    has_scale: bool = False  # the user gives a gain or a unit
    version: int = 2  # of the rules that name records


def checked_layout(layout: str) -> str:
    roles = [_ROLES.get(word, "") for word in re.findall(r"[^\s,;×]+", str(layout).lower())]
    if "time" not in roles or "" in roles or len(set(roles)) < len(roles):
        raise FewbeatError(f"{layout!r} is no order of axes. Name each, such as --layout records,leads,time.")
    return ",".join(roles)


def find_axes(array: Any, hints: Hints) -> Axes:
    """By the layout if one is given, or else by the shape and by how the values behave along each axis."""
    shape = array.shape
    if 0 in shape:
        raise FewbeatError("holds no samples.")
    long_axes = [axis for axis, size in enumerate(shape) if size != 1] or [0]
    roles = hints.layout.split(",") if hints.layout else []
    for axes in (range(len(shape)), long_axes):
        if roles and len(roles) == len(axes):
            axis_of = dict(zip(roles, axes, strict=True))
            return Axes(axis_of.get("records"), axis_of.get("leads"), axis_of["time"])
    if len(long_axes) > 3:
        raise FewbeatError(f"holds an array of shape {shape}. Give it as (records, leads, samples).")
    time = _time_axis(array, long_axes, hints)
    match [axis for axis in long_axes if axis != time]:
        case [axis] if _are_records(array, axis, time, hints):
            return Axes(axis, None, time)
        case [axis]:
            return Axes(None, axis, time)
        case [first, second]:
            records, leads = (second, first) if time < first else (first, second)  # as in MATLAB
            if _signs_of_leads(array, records, time, hints) > _signs_of_leads(array, leads, time, hints):
                records, leads = leads, records
            return Axes(records, leads, time)
    return Axes(None, None, time)


def records_or_leads(count: int, time_is_first: bool) -> FewbeatError:
    order = "time,{}" if time_is_first else "{},time"
    return FewbeatError(
        f"holds {count} signals that may be separate records or the leads of one. "
        f"Pass --layout {order.format('records')} or --layout {order.format('leads')}."
    )


def check_not_flattened(first_records: Sequence[Floats], hints: Hints) -> None:
    """Refuse records of one lead, each (samples,), that seem to hold all the leads of a resting ECG."""
    if hints.layout or hints.version == 1:
        return
    for n_leads in (len(STANDARD_LEADS), len(INDEPENDENT_LEADS)):
        whole = [record for record in first_records if len(record) % n_leads == 0]
        for order, holds_leads in (("end to end", _are_end_to_end), ("interleaved", _are_interleaved)):
            if 2 * sum(holds_leads(record, n_leads) for record in whole) > len(first_records):
                raise FewbeatError(
                    f"has records that may each be {n_leads} leads of {len(whole[0]) // n_leads:,} samples, "
                    f"{order}. Save them as an array of (records, leads, samples). "
                    "If each is one lead, pass --layout records,time."
                )


def _are_end_to_end(record: Floats, n_leads: int) -> bool:
    return are_unlike_leads(record.reshape(n_leads, -1)[:, :LOOK_AT])


def _are_interleaved(record: Floats, n_leads: int) -> bool:
    """Then a sample is more like the next of its lead than like its neighbour."""
    frames = np.nan_to_num(record.reshape(-1, n_leads)[:LOOK_AT], posinf=0, neginf=0)
    step_in_lead, step_to_neighbour = (np.abs(np.diff(frames, axis=axis)).mean() for axis in (0, 1))
    return bool(step_in_lead < step_to_neighbour) and are_unlike_leads(frames.T)


def _time_axis(array: Any, axes: list[int], hints: Hints) -> int:
    """Of those that are long enough, the last, unless the values are clearly smoother along another."""
    shape = array.shape
    long_enough = [axis for axis in axes if shape[axis] >= FEWEST_SAMPLES]
    if not long_enough:
        return max(reversed(axes), key=lambda axis: shape[axis])
    uncounted = [axis for axis in long_enough if shape[axis] not in (hints.n_records, hints.n_leads)]
    possible = uncounted or long_enough
    first, last = possible[0], possible[-1]
    if first == last:
        return first
    corner = np.nan_to_num(_plane(array, first, last, _CORNER, _CORNER), posinf=0, neginf=0)
    corner -= corner.mean(axis=0)  # beats that are aligned are alike along both axes
    corner -= corner.mean(axis=1, keepdims=True)
    step_along_first, step_along_last = (np.abs(np.diff(corner, axis=axis)).mean() for axis in (0, 1))
    return first if step_along_first < 0.5 * step_along_last else last


def _are_records(array: Any, axis: int, time: int, hints: Hints) -> bool:
    count = array.shape[axis]
    is_batch = len(array.shape) > 2 and axis == 0  # as in (records, time, 1)
    expects_many = hints.expects_many or is_batch
    if count in (hints.n_leads, hints.n_records):
        return bool(count != hints.n_leads)
    if hints.n_leads == 1 and (count > 3 or expects_many):
        return True
    if count > MAX_CHANNELS or (count > MOST_LEADS and array.shape[time] < _SHORT_RECORD):
        return True
    together = beat_together(_plane(array, axis, time))
    if count > MOST_LEADS:
        if together:
            raise records_or_leads(count, time < axis)
        return True
    if expects_many:
        return not together
    if together is False and hints.version > 1:
        raise records_or_leads(count, time < axis)
    return False


def _signs_of_leads(array: Any, axis: int, time: int, hints: Hints) -> tuple[bool, ...]:
    """That an axis holds the leads, the strongest first."""
    size = array.shape[axis]
    is_few = size <= MOST_LEADS
    together = is_few and beat_together(_plane(array, axis, time))
    return size == hints.n_leads, size != hints.n_records, is_few, bool(together)


def _plane(
    array: Any, rows: int, columns: int, n_rows: int = _SIGNALS_COMPARED, n_columns: int = LOOK_AT
) -> Floats:
    """The first values along two axes."""
    index: list[int | slice] = [0] * len(array.shape)
    index[rows], index[columns] = slice(n_rows), slice(n_columns)
    values = np.array(array[tuple(index)], np.float64)
    return values if rows < columns else values.T
