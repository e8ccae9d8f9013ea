"""One array of signals, which holds a record or many."""

import math
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from posixpath import basename
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead
from fewbeat.io.containers.axes import (
    FEWEST_SAMPLES,
    LOOK_AT,
    RECORDS_CUT,
    Axes,
    Hints,
    check_not_flattened,
    find_axes,
)
from fewbeat.io.containers.description import Description
from fewbeat.io.containers.settings import (
    IDS,
    LEAD_NAMES,
    MAYBE_LEAD_NAMES,
    NUMBERS,
    PATIENTS,
    Settings,
    is_called,
)
from fewbeat.io.containers.stores import whole
from fewbeat.io.scale import RECORDS_POOLED, are_standardised_together
from fewbeat.io.source import Source, check_channel_count
from fewbeat.io.text import as_text

_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 2**20, 2**26
_LOAD_AT_ONCE = 2**21  # values
_FEWEST_ROWS, _ROWS_COMPARED = 3, 600  # to tell a column of ids or classes from one of samples
_SELDOM = 0.05
_EVENTS = re.compile("peak|onset|beat|qrs|annot|event|trig|mark", re.IGNORECASE)  # places in one recording
_GROUPING = re.compile(f"{IDS.pattern}|{PATIENTS.pattern}|lead|channel")


class Stack:
    """`lead` names a vector that is one channel of a record."""

    def __init__(
        self, format: str, name: str, array: Any, settings: Settings, hints: Hints, lead: str | None = None
    ) -> None:
        self._array = array
        leads = [lead] if lead else _stated_leads(settings, array.shape)
        ids = settings.ids_along(array.shape) if rank(array) > 1 else []
        n_records = len(ids) if len(ids) > 1 and ids != leads else 0
        self.axes = find_axes(array, hints._replace(n_leads=len(leads) or hints.n_leads, n_records=n_records))
        self.count, n_leads, self.length = (1 if axis is None else array.shape[axis] for axis in self.axes)
        check_channel_count(n_leads)
        if leads and len(leads) != n_leads:
            raise FewbeatError(f"has {n_leads} leads but names {len(leads)}. Name each once.")
        if not leads and n_leads == 1 and canonical_lead(basename(name)) in STANDARD_LEADS:
            leads = [basename(name)]
        if self.count == 1 and not hints.variables:
            _check_uncut(name, self.length, settings)
        self.ids = [] if ids and ids == leads else settings.per_record(IDS, self.count)
        self._first_sample = 0
        self._other_columns: list[int] = []
        if self.count > 1 and n_leads == 1 and array.dtype.kind == "f" and hints.version > 1:
            self._set_ends_aside()
        if self.count > 1 and n_leads == 1 and not leads and self.length <= _LOAD_AT_ONCE:
            check_not_flattened(list(self._samples(0, min(self.count, RECORDS_CUT))[:, 0]), hints)
        self.description = Description(
            format,
            settings,
            hints,
            self.count,
            leads or [""] * n_leads,
            self.length,
            self.axes if len(array.shape) <= len(self.axes) else None,
        )
        self._lock = threading.Lock()
        self._block = lru_cache(2)(self._samples)

    def open(self, row: int) -> Source:
        n_leads = len(self.description.leads)

        def stretch(start: int, stop: int) -> Floats:
            return np.asarray(self._samples(row, row + 1, start, stop)[0])

        def load(rows: Sequence[int], start: int, stop: int) -> Floats:
            return stretch(start, stop)[[*rows]]

        if n_leads * self.length <= _LOAD_AT_ONCE or self.description.clocks:
            source = self.description.source(row, self._record(row))
        else:
            source = self.description.lazy_source(
                row, self.length, load, stretch(0, _LOAD_AT_ONCE // n_leads)
            )
        left_out = (*source.left_out, *(f"column {place + 1}" for place in self._other_columns))
        return replace(source, is_standardised=self._is_standardised, left_out=left_out)

    def _set_ends_aside(self) -> None:
        """As in a table, the ids and classes of `numpy.c_[ids, signals, y]` are no samples."""
        first_rows = _read(self._array, self.axes, 0, _ROWS_COMPARED, slice(LOOK_AT))[:, 0]
        last_rows = _read(self._array, self.axes, 0, _ROWS_COMPARED, slice(-LOOK_AT, None))[:, 0]
        leading, trailing = _count_whole_columns(first_rows), _count_whole_columns(last_rows[:, ::-1])
        self._other_columns = [*range(leading), *range(self.length - trailing, self.length)]
        self._first_sample, self.length = leading, self.length - leading - trailing
        if leading and not self.ids:
            ids = list(map(as_text, _read(self._array, self.axes, 0, self.count, slice(1)).ravel().tolist()))
            if len(set(ids) - {""}) == self.count:
                self.ids, self._other_columns = ids, self._other_columns[1:]

    def _samples(self, first: int, last: int, start: int = 0, stop: int | None = None) -> Floats:
        """(records, leads, samples)"""
        stop = self.length if stop is None else min(stop, self.length)
        time = slice(self._first_sample + start, self._first_sample + stop)
        return _read(self._array, self.axes, first, last, time)

    @cached_property
    def _is_standardised(self) -> bool:
        if self.count == 1:
            return False
        return are_standardised_together(self._samples(0, RECORDS_POOLED, 0, LOOK_AT))

    def _record(self, row: int) -> Floats:
        """Records on disk are read in blocks: of whole chunks, and enough to outweigh opening the file."""
        chunk_shape = getattr(self._array, "together", None)
        if self.axes.records is None or not chunk_shape:
            return np.asarray(self._samples(row, row + 1)[0])
        record_bytes = self._array.size // self.count * self._array.dtype.itemsize
        per_block = chunk_shape[self.axes.records]
        per_block *= math.ceil(_LEAST_BLOCK_BYTES / (per_block * record_bytes))
        n_parts = math.ceil(per_block * record_bytes / _MOST_BLOCK_BYTES)
        per_block = math.ceil(per_block / n_parts)
        first = row - row % per_block
        with self._lock:
            return np.array(self._block(first, first + per_block)[row - first])


def rank(array: Any) -> int:
    return sum(size != 1 for size in array.shape)


def may_cut(name: str, array: Any, length: int) -> bool:
    """Whether a variable may list the starts, the ends or the lengths of parts of a signal so long."""
    is_short_list = array.dtype.kind in NUMBERS and 1 < array.size <= 2 * length / FEWEST_SAMPLES
    if not is_short_list or _EVENTS.search(name):
        return False
    values = np.sort(whole(array).ravel().astype(float))
    if (values % 1).any():
        return False
    if values.sum() == length and values[0] >= FEWEST_SAMPLES:
        return True
    long_steps = np.count_nonzero(np.diff(values) >= FEWEST_SAMPLES)
    are_apart = long_steps >= len(values) // 2  # a part's end may lie next to the following start
    reaches_an_end = values[0] in (0, 1) or values[-1] in (length - 1, length)
    return bool(are_apart and reaches_an_end and values[-1] <= length)


def _count_whole_columns(rows: Floats) -> int:
    """How many columns at the start hold only whole numbers, where the samples beside them seldom are."""
    with np.errstate(invalid="ignore"):
        fractions = rows % 1
    n_whole = int((fractions == 0).all(axis=0).argmin())
    varying = np.flatnonzero(np.ptp(rows[:, :n_whole], axis=0))  # unlike padding, or a filter's first 0
    of_samples = fractions[:, n_whole:][np.abs(rows[:, n_whole:]) > 0]
    if len(rows) < _FEWEST_ROWS or not len(varying) or not len(of_samples):
        return 0
    return int(varying[-1]) + 1 if np.mean(of_samples == 0) < _SELDOM else 0


def _check_uncut(signal: str, length: int, settings: Settings) -> None:
    for name, array in settings.variables.items():
        labels_each_sample = array.size == length and is_called(_GROUPING, name)
        if may_cut(name, array, length) or (labels_each_sample and len(np.unique(whole(array))) > 1):
            raise FewbeatError(
                f"holds {basename(name)}, which may cut {basename(signal)} into leads or records. Save each "
                f"as an array of its own. If it is one recording, name it with --variables."
            )


def _stated_leads(settings: Settings, shape: tuple[int, ...]) -> list[str]:
    leads = settings.first(LEAD_NAMES)
    if len(leads) == 1 and "," in leads[0] and leads[0].count(",") + 1 in shape:
        return [lead.strip() for lead in leads[0].split(",")]
    if leads:
        return leads
    used_before = set(settings.used)
    if any(map(is_lead, leads := settings.first(MAYBE_LEAD_NAMES, sizes=[*shape, 1]))):
        return leads
    settings.used = used_before
    return []


def _read(array: Any, axes: Axes, first: int, last: int, time: slice) -> Floats:
    """(records, leads, samples)"""
    index = [slice(None)] * len(array.shape)
    index[axes.time] = time
    if axes.records is not None:
        index[axes.records] = slice(first, last)
    values = array[tuple(index)]
    present = [axis for axis in axes if axis is not None]
    shape = [1 if axis is None else values.shape[axis] for axis in axes]
    return np.asarray(np.moveaxis(values, present, range(len(present))).reshape(shape))
