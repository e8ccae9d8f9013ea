"""One array of signals, which holds a record or many."""

import math
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from posixpath import basename
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead
from fewbeat.io.containers.axes import FEWEST_SAMPLES, LOOK_AT, Axes, Hints, find_axes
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

_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 2**20, 2**26
_LOAD_AT_ONCE = 2**21  # values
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
        leads_first = (self.axes.leads or 0) < (self.axes.records or 0)
        self.description = Description(
            format, settings, hints, self.count, leads or [""] * n_leads, self.length, leads_first
        )
        self._lock = threading.Lock()
        self._block = lru_cache(2)(partial(_read, array, self.axes))

    def open(self, row: int) -> Source:
        n_leads = len(self.description.leads)

        def stretch(start: int, stop: int) -> Floats:
            return np.asarray(_read(self._array, self.axes, row, row + 1, slice(start, stop))[0])

        def load(rows: Sequence[int], start: int, stop: int) -> Floats:
            return stretch(start, stop)[[*rows]]

        if n_leads * self.length <= _LOAD_AT_ONCE or self.description.clocks:
            source = self.description.source(row, self._record(row))
        else:
            source = self.description.lazy_source(
                row, self.length, load, stretch(0, _LOAD_AT_ONCE // n_leads)
            )
        return replace(source, is_standardised=self._is_standardised)

    @cached_property
    def _is_standardised(self) -> bool:
        if self.count == 1:
            return False
        return are_standardised_together(_read(self._array, self.axes, 0, RECORDS_POOLED, slice(LOOK_AT)))

    def _record(self, row: int) -> Floats:
        """Records on disk are read in blocks: of whole chunks, and enough to outweigh opening the file."""
        chunk_shape = getattr(self._array, "together", None)
        if self.axes.records is None or not chunk_shape:
            return np.asarray(_read(self._array, self.axes, row, row + 1)[0])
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


def _read(array: Any, axes: Axes, first: int, last: int, time: slice = slice(None)) -> Floats:
    """(records, leads, samples)"""
    index = [slice(None)] * len(array.shape)
    index[axes.time] = time
    if axes.records is not None:
        index[axes.records] = slice(first, last)
    values = array[tuple(index)]
    present = [axis for axis in axes if axis is not None]
    shape = [1 if axis is None else values.shape[axis] for axis in axes]
    return np.asarray(np.moveaxis(values, present, range(len(present))).reshape(shape))
