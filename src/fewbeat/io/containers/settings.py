"""The variables that describe an array of signals, found by what they are usually called."""

import re
from collections.abc import Collection, Iterator
from posixpath import basename, commonprefix
from typing import Any

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MIN_RATE_HZ
from fewbeat.io.containers.axes import Axes
from fewbeat.io.containers.stores import Variables, whole
from fewbeat.io.tables.timestamps import SECONDS_PER
from fewbeat.io.tables.titles import parse_title, time_unit
from fewbeat.io.text import as_text, plain

NUMBERS, TEXT = "iuf", "US"  # kinds of dtype

IDS = re.compile(r"(exam|ecg|record(ing)?|study|sample)?ids?|records?|(record|file)names?|names|keys")
PATIENTS = re.compile(r"(patient|subject)s?(ids?)?|pids?")
LABELS = re.compile(r"(y|labels?|targets?|class(es)?)(train|test|val(id)?)?")
LEAD_NAMES = re.compile(r"(leads?|channels?|ch|sig(nal)?)(names?|labels?|order)?")
MAYBE_LEAD_NAMES = re.compile(r"desc(ription)?s?|labels?|names?|titles?|columns")
UNIT = re.compile(r"units?")
GAIN = re.compile(r"(adc)?gains?")
BASELINE = re.compile(r"baselines?")
ZERO = re.compile(r"adczero")
RATE = re.compile(
    r"(curr(ent)?|e[ck]g|signal|data)?"
    r"(fs|sfreq|srate|sampl(e|ing)(rate|freq(uency)?)|samplespersec(ond)?)(hz)?"
)
MAYBE_RATE = re.compile(r"(sr|rate|freq(uency)?)(hz)?")
_INTERVAL = re.compile(r"(?P<name>sampl(e|ing)(interval|period)|interval|isi|dt|timestep)(?P<unit>[mu]?s)?")


class Settings:
    """What its own variables state of the array at `path`, nearest first, and then those that all share.

    A shared list may have a value for each of the file's `n_arrays`, of which this is at `place`.
    """

    def __init__(
        self,
        path: str,
        private: Variables,
        shared: Variables | None = None,
        place: int = 0,
        n_arrays: int = 1,
    ) -> None:
        self.variables = private | (shared or {})
        self.used: set[str] = set()
        self._path = path
        self._private, self._place, self._n_arrays = private, place, n_arrays

    def matching(self, pattern: re.Pattern[str], kinds: str = NUMBERS + TEXT) -> Iterator[tuple[str, Any]]:
        for name, array in self.variables.items():
            if array.size and array.dtype.kind in kinds and is_called(pattern, name):
                yield name, array

    def first(self, pattern: re.Pattern[str], kinds: str = TEXT, sizes: Collection[int] = ()) -> list[str]:
        """The values, as text, of the nearest variable of one of these sizes."""
        for name, array in self.matching(pattern, kinds):
            if not sizes or array.size in sizes:
                self.used.add(name)
                return list(map(as_text, whole(array).ravel().tolist()))
        return []

    def per_record(self, pattern: re.Pattern[str], count: int) -> list[str]:
        for name, _ in self.matching(pattern):
            if count == 1 and self._has_one_for_each_array(name):
                self.used.add(name)
                return [as_text(self._of_this_array(name).item())]
        return self.first(pattern, NUMBERS + TEXT, [count])

    def ids_along(self, shape: tuple[int, ...]) -> list[str]:
        """Ids that are as many as one of the array's axes is long, and not one for each array."""
        if any(self._has_one_for_each_array(name) for name, _ in self.matching(IDS)):
            return []
        return self.first(IDS, NUMBERS + TEXT, shape)

    def per_record_and_lead(
        self, pattern: re.Pattern[str], kinds: str, shape: tuple[int, int], axes: Axes | None
    ) -> np.ndarray | None:
        """(records, leads), from one value, or one for each record, lead or both. `axes` are the array's."""
        count, n_leads = shape
        leads_first = axes is not None and (axes.leads or 0) < (axes.records or 0)
        for name, array in self.matching(pattern, kinds):
            if axes and None not in axes and len(array.shape) == len(axes):  # shaped to multiply the array
                values = whole(array).transpose(axes)  # type: ignore[arg-type]
                if all(size in (1, full) for size, full in zip(values.shape, (*shape, 1), strict=True)):
                    self.used.add(name)
                    return np.broadcast_to(values[:, :, 0], shape)
            is_per_array = count == 1 and self._has_one_for_each_array(name)
            if not is_per_array and array.size not in (1, count, n_leads, count * n_leads):
                continue
            values = np.squeeze(whole(array))
            is_per_record = is_per_array or array.size == count
            if is_per_record and array.size == n_leads and (values != values.flat[0]).any():
                raise FewbeatError(
                    f"has {n_leads} values of {basename(name)}, which may belong to its records or to its "
                    "leads. Save one for each lead of each record, or overrule them with --gain or --unit."
                )
            if is_per_array:
                values = self._of_this_array(name)
            elif is_per_record:
                values = values.reshape(-1, 1)
            elif values.shape == (n_leads, count) and (count != n_leads or leads_first):
                values = values.T
            elif values.shape not in ((), (n_leads,), shape):
                continue
            self.used.add(name)
            return np.broadcast_to(values, shape)
        return None

    def rates(self, count: int) -> np.ndarray | None:
        """Each record's rate in Hz. None if none is stated, or if the best statements disagree."""
        stated = []
        for rank, pattern in enumerate((RATE, MAYBE_RATE, _INTERVAL)):
            for name, _ in self.matching(pattern):
                if (rates := self._as_rates(name, count)) is not None:
                    common_path = commonprefix([name.split("/"), self._path.split("/")])
                    remoteness = (-len(common_path), rank, name.count("/"))
                    stated.append((remoteness, name, rates))
        if not stated:
            return None
        nearest, _, rates = min(stated, key=lambda statement: statement[0])
        rivals = [other for remoteness, _, other in stated if remoteness == nearest]
        if not all(np.allclose(other, rates, equal_nan=True) for other in rivals):
            return None
        self.used.update(name for _, name, _ in stated)  # a nearer rate rightly overrules the others
        return np.broadcast_to(rates, count)

    def _as_rates(self, name: str, count: int) -> np.ndarray | None:
        is_per_array = count == 1 and self._has_one_for_each_array(name)
        values = (self._of_this_array(name) if is_per_array else whole(self.variables[name])).ravel()
        try:
            if values.dtype.kind in TEXT:
                values = np.array([as_text(text).lower().removesuffix("hz") for text in values.tolist()])
            values = values.astype(float)
        except ValueError:
            return None
        if len(values) != count:
            if (values != values[0]).any():
                return None
            values = values[:1]
        if not (interval := _INTERVAL.fullmatch(plain(basename(name)))):
            return values
        stated_unit = self.first(re.compile(f"{interval['name']}units?"), sizes=[1])
        unit = time_unit(interval["unit"] or "".join(stated_unit) or "s")
        seconds = values * SECONDS_PER[unit] if unit else np.zeros(1)
        is_plausible = (seconds > 0) & (seconds <= 1 / MIN_RATE_HZ)
        return np.round(1 / seconds, 3) if is_plausible.all() else None

    def _has_one_for_each_array(self, name: str) -> bool:
        return name not in self._private and bool(1 < self._n_arrays == self.variables[name].size)

    def _of_this_array(self, name: str) -> np.ndarray:
        array = self.variables[name]
        return np.asarray(array[np.unravel_index(self._place, array.shape)])


def is_called(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(plain(basename(name))))


def is_time(name: str) -> bool:
    return parse_title(basename(name)).kind == "time"
