"""Which of an array's axes holds the records, which the leads and which the time."""

import re
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.source import MOST_LEADS

FEWEST_SAMPLES = 64
_ROLES = {"records": "records", "leads": "leads", "channels": "leads", "time": "time", "samples": "time"}
_LOOK_AT = 4000  # samples


class Axes(NamedTuple):
    records: int | None
    leads: int | None
    time: int


class Hints(NamedTuple):
    """What is known of an array besides its values."""

    layout: str | None = None  # such as "records,leads,time"
    n_leads: int = 0
    n_records: int = 0
    expects_many: bool = False
    fs: float | None = None


def checked_layout(layout: str) -> str:
    roles = [_ROLES.get(word, "") for word in re.findall(r"[^\s,;×]+", str(layout).lower())]
    if "time" not in roles or "" in roles or len(set(roles)) < len(roles):
        raise FewbeatError(f"{layout!r} is no order of axes. Name each, such as --layout records,leads,time.")
    return ",".join(roles)


def find_axes(array: Any, hints: Hints) -> Axes:
    """By the layout if one is given, or else by the shape and by how the values behave along each axis."""
    shape = array.shape
    long = [axis for axis, size in enumerate(shape) if size != 1] or [0]
    for axes in (range(len(shape)), long):
        if len(roles := (hints.layout or "").split(",")) == len(axes) and hints.layout:
            return Axes(*map(dict(zip(roles, axes, strict=True)).get, Axes._fields))  # type: ignore[arg-type]
    if len(long) > 3 or 0 in shape:
        raise FewbeatError(f"holds an array of shape {shape}. Give it as (records, leads, samples).")
    time = _time_axis(array, long, hints)
    match [axis for axis in long if axis != time]:
        case [axis]:
            is_many = _are_records(array, axis, time, hints)
            return Axes(axis, None, time) if is_many else Axes(None, axis, time)
        case [first, second]:
            records, leads = (second, first) if time < first else (first, second)  # as in MATLAB
            if _lead_rank(array, records, time, hints) > _lead_rank(array, leads, time, hints):
                records, leads = leads, records
            return Axes(records, leads, time)
    return Axes(None, None, time)


def _time_axis(array: Any, axes: list[int], hints: Hints) -> int:
    """Of those that are long enough, the last, unless the values are clearly smoother along another."""
    shape = array.shape
    possible = [axis for axis in axes if shape[axis] >= FEWEST_SAMPLES]
    possible = [axis for axis in possible if shape[axis] not in (hints.n_records, hints.n_leads)] or possible
    if len(possible) < 2:
        return possible[0] if possible else max(reversed(axes), key=lambda axis: shape[axis])
    first, last = possible[0], possible[-1]
    corner = _plane(array, first, last, FEWEST_SAMPLES * 4)[: FEWEST_SAMPLES * 4]
    corner -= corner.mean(axis=0)  # beats that are aligned are alike along both axes
    corner -= corner.mean(axis=1, keepdims=True)
    steps = [np.abs(np.diff(corner, axis=axis)).mean() for axis in (0, 1)]
    return first if steps[0] < 0.5 * steps[1] else last


def _are_records(array: Any, axis: int, time: int, hints: Hints) -> bool:
    count, is_stack = array.shape[axis], len(array.shape) > 2 and axis == 0
    if count in (hints.n_leads, hints.n_records):
        return bool(count != hints.n_leads)
    if hints.n_leads == 1 and (count > 3 or hints.expects_many or is_stack):
        return True
    if count > MAX_CHANNELS or (count > MOST_LEADS and array.shape[time] < 1000):
        return True
    if count <= 3 and not (is_stack or hints.expects_many):
        return False
    together = beat_together(_plane(array, axis, time))
    if count > MOST_LEADS or is_stack:
        if not together or count <= MOST_LEADS:
            return not together
    elif together is not False or hints.expects_many:
        return together is False
    orders = [f"{role},time" if axis < time else f"time,{role}" for role in ("records", "leads")]
    raise FewbeatError(
        f"holds {count} signals that may be separate records or the leads of one. "
        f"Pass --layout {orders[0]} or --layout {orders[1]}."
    )


def _lead_rank(array: Any, axis: int, time: int, hints: Hints) -> tuple[bool, ...]:
    size = array.shape[axis]
    is_few = size <= MOST_LEADS
    together = beat_together(_plane(array, axis, time)) if is_few else None
    return size == hints.n_leads, size != hints.n_records, is_few, bool(together)


def _plane(array: Any, rows: int, columns: int, length: int = _LOOK_AT) -> Floats:
    """The first values along two axes."""
    index: list[int | slice] = [0] * len(array.shape)
    index[rows], index[columns] = slice(min(length, 256 if length < _LOOK_AT else 32)), slice(length)
    values = np.nan_to_num(np.array(array[tuple(index)], np.float64), posinf=0, neginf=0)
    return np.asarray(values if rows < columns else values.T)


def beat_together(signals: Floats) -> bool | None:
    """Whether the signals are steep at the same moments, as one heart's leads are. None if it is unclear."""
    slopes = np.abs(np.diff(signals))
    slopes = slopes[np.square(slopes).mean(axis=1) > 3 * np.square(slopes.mean(axis=1))]  # noise has 1.6
    if len(slopes) < max(2, len(signals) / 2) or slopes.shape[1] < FEWEST_SAMPLES:
        return None
    sums = np.square(slopes).cumsum(axis=1)
    steepness = np.sqrt(sums[:, 12:] - sums[:, :-12])
    likeness = np.corrcoef(steepness)[~np.eye(len(slopes), dtype=bool)].reshape(len(slopes), -1)
    if np.median(likeness) > 0.4:
        return True
    return False if np.median(likeness) < 0.15 and np.median(likeness.max(axis=1)) < 0.6 else None
