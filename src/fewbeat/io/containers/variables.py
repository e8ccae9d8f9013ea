"""Finding the records among a file's variables, by what such variables are usually called."""

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from posixpath import basename, dirname
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.channels import is_lead, is_other_sensor
from fewbeat.io.containers.archives import safe_name
from fewbeat.io.containers.axes import Hints, find_axes
from fewbeat.io.containers.stores import Variables, whole
from fewbeat.io.source import MOST_LEADS, Channel, Source, check_channel_count, from_arrays
from fewbeat.io.tables.columns import from_columns
from fewbeat.io.tables.titles import Title, parse_title
from fewbeat.io.text import as_text, plain

MAX_RECORDS = 5_000_000
IDS = re.compile(r"(exam|ecg|record(ing)?|study|sample)?ids?|records?|(record|file)names?|names|keys")
PATIENTS = re.compile(r"(patient|subject)s?(ids?)?|pids?")
LABELS = re.compile(r"(y|labels?|targets?|class(es)?)(train|test|val(id)?)?")
RATE = re.compile(r"fs|sfreq|srate|sr|freq(uency)?|(sampl(e|ing))?(rate|freq(uency)?)(hz)?|fshz")
_UNIT = re.compile(r"units?")
_NAMES = re.compile(r"(leads?|channels?|ch|sig(nal)?)(names?|labels?|order)?")
_MAYBE_NAMES = re.compile(r"desc(ription)?s?|labels?|names?|columns")
_GAIN, _ZERO, _BASELINE = map(re.compile, (r"(adc)?gains?", r"adczero", r"baselines?"))
_SIGNAL = re.compile(r"(e[ck]g)?(data|signals?|sig)?|ecgs|val|x|tracings?|waveforms?|psignal")
_SHORTEST_SIGNAL = 16  # an array with fewer values is a setting
_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 2**20, 2**26
_LOAD_AT_ONCE = 2**21  # values


class Records(NamedTuple):
    """The records in one file, in its order. A file that is one record has the one name ""."""

    rows: dict[str, int]  # by name
    open: Callable[[int], Source]
    has_ids: bool = False  # the names are the file's own ids, and no mere positions


def find_records(format: str, variables: Variables, hints: Hints) -> Records:
    signals = _signals(variables)
    scopes = _scopes(variables, signals)
    described = {name: _Settings(scopes, name, place, len(signals)) for place, name in enumerate(signals)}
    if channels := _channel_names(signals, scopes, hints):
        leads = [whole(array).ravel() for array in signals.values()]
        return Records({"": 0}, lambda _: _side_by_side(format, channels, leads, list(described.values())))
    stacks = [_Stack(format, name, array, described[name], hints) for name, array in signals.items()]
    if len(stacks) == 1 and stacks[0].axes.records is None:
        return Records({"": 0}, stacks[0].open)
    is_pair = len(stacks) == 2 and len(set(map(dirname, signals))) == 1 and basename(min(signals)) != "0"
    if is_pair and any(stack.count == 1 for stack in stacks):  # such as one signal, raw and filtered
        raise FewbeatError("holds 2 arrays. Call the one with the ECG 'signal'.")
    starts = np.cumsum([0, *(stack.count for stack in stacks)])
    if starts[-1] > MAX_RECORDS:
        raise FewbeatError(f"holds {starts[-1]:,} records, past the limit of {MAX_RECORDS:,}. Split it.")

    def open_row(row: int) -> Source:
        place = int(np.searchsorted(starts, row, "right")) - 1
        return stacks[place].open(row - int(starts[place]))

    names, has_ids = _names(stacks)
    return Records({name: row for row, name in enumerate(_unique(names))}, open_row, has_ids)


def _signals(variables: Variables) -> Variables:
    arrays = {
        name: array
        for name, array in variables.items()
        if array.dtype.kind in "iuf" and array.size >= _SHORTEST_SIGNAL
    }
    if not arrays:
        raise FewbeatError("holds no array of real numbers that is long enough to be a signal.")
    settings = (IDS, PATIENTS, RATE, _GAIN, _ZERO, _BASELINE)
    arrays = {
        name: array
        for name, array in arrays.items()
        if _rank(array) > 1 or not (_is_time(name) or any(_is_called(each, name) for each in settings))
    } or arrays
    if named := {name: array for name, array in arrays.items() if _is_called(_SIGNAL, name)}:
        return named
    if (rank := max(map(_rank, arrays.values()))) == 1:
        return arrays
    arrays = {name: array for name, array in arrays.items() if not _is_called(LABELS, name)} or arrays
    largest = max(arrays, key=lambda name: arrays[name].size)
    if rank == 2 and arrays[largest].size > 0.9 * sum(array.size for array in arrays.values()):
        return {largest: arrays[largest]}
    return {name: array for name, array in arrays.items() if _rank(array) == rank} or arrays


def _channel_names(signals: Variables, scopes: dict[str, Variables], hints: Hints) -> list[str]:
    """The names of vectors that are the channels of one record. None if each is a record."""
    if not 1 < len(signals) <= MAX_CHANNELS or any(_rank(array) > 1 for array in signals.values()):
        return []
    names = []
    for path in signals:
        place = dirname(path) if _is_called(_SIGNAL, path) and basename(dirname(path)) else path
        own = _Settings({key: scopes[key] for key in (path, place) if key in scopes}, path)
        names += own.get(_NAMES, "US", [1]) or own.get(_MAYBE_NAMES, "US", [1]) or [basename(place)]
    if len(set(names)) < len(names):
        return []
    if any(canonical_lead(name) in STANDARD_LEADS or is_other_sensor(name) for name in names):
        return names
    is_list = any(map(str.isdecimal, names)) or any(_is_called(_SIGNAL, path) for path in signals)
    lengths = {array.size for array in signals.values()}
    if is_list or len(signals) > MOST_LEADS or len(set(map(dirname, signals))) > 1 or len(lengths) > 1:
        return []
    leads = np.array([whole(array).ravel() for array in signals.values()])
    return names if find_axes(leads, hints).records is None else []


def _side_by_side(format: str, names: list[str], leads: list[Floats], settings: list["_Settings"]) -> Source:
    """Each may have its own rate, unit and gain."""
    if all(each.shares_all(settings[0]) for each in settings):
        return _with_clock(format, settings[0], names, leads)
    parts = [
        _with_clock(format, own, [name], [lead])
        for own, name, lead in zip(settings, names, leads, strict=True)
    ]
    return Source(
        format,
        [part.channels[0] for part in parts],
        lambda rows, *span: np.concatenate([parts[row].load([0], *span) for row in rows]),
    )


def _scopes(variables: Variables, signals: Variables) -> dict[str, Variables]:
    """Every other variable, under the nearest path that leads to a signal."""
    owners = {owner for name in signals for owner in _lineage(name)}
    scopes: dict[str, Variables] = defaultdict(dict)
    for name, array in variables.items():
        if name not in signals:
            scopes[next(owner for owner in _lineage(name) if owner in owners)][name] = array
    return scopes


class _Settings:
    """The variables that describe a signal, nearest first."""

    def __init__(self, scopes: dict[str, Variables], signal: str, place: int = 0, n_signals: int = 1) -> None:
        self._place, self._n_signals = place, n_signals
        self._scopes = [scopes[owner] for owner in _lineage(signal) if owner in scopes]

    def shares_all(self, other: "_Settings") -> bool:
        return list(map(id, self._scopes)) == list(map(id, other._scopes))

    def items(self) -> Iterator[tuple[str, Any]]:
        return chain.from_iterable(scope.items() for scope in self._scopes)

    def get(self, pattern: re.Pattern[str], kinds: str = "iufUS", sizes: Sequence[int] = ()) -> list[Any]:
        for name, array in self.items():
            is_fitting = array.dtype.kind in kinds and (not sizes or array.size in sizes)
            if is_fitting and _is_called(pattern, name):
                values = whole(array).ravel().tolist()
                return list(values if array.dtype.kind in "iuf" else map(as_text, values))
        return []

    def each(self, pattern: re.Pattern[str], count: int, kinds: str = "iufUS") -> list[Any]:
        """A value for each of an array's records, perhaps from a list that has one for each array."""
        for name, array in self.items() if count == 1 < self._n_signals else ():
            if array.size == self._n_signals and array.dtype.kind in kinds and _is_called(pattern, name):
                return [array[np.unravel_index(self._place, array.shape)].item()]
        return self.get(pattern, kinds, [count])


class _Stack:
    """One array of signals: a record, or many."""

    def __init__(self, format: str, name: str, array: Any, settings: _Settings, hints: Hints) -> None:
        self.format, self.name, self.array, self.settings = format, name, array, settings
        self.leads = settings.get(_NAMES, "US")
        if len(self.leads) == 1 and 1 < self.leads[0].count(",") + 1 in array.shape:
            self.leads = [lead.strip() for lead in self.leads[0].split(",")]
        if not self.leads and any(map(is_lead, maybe := settings.get(_MAYBE_NAMES, "US", [*array.shape, 1]))):
            self.leads = maybe
        ids = settings.get(IDS, sizes=array.shape)
        is_counted = len(ids) > 1 and ids != self.leads and _rank(array) > 1
        hints = hints._replace(n_leads=len(self.leads) or hints.n_leads, n_records=len(ids) * is_counted)
        self.axes = find_axes(array, hints)
        self.count, self.n_leads, self.length = (1 if a is None else array.shape[a] for a in self.axes)
        check_channel_count(self.n_leads)
        if self.leads and len(self.leads) != self.n_leads:
            raise FewbeatError(f"has {self.n_leads} leads but names {len(self.leads)}. Name each once.")
        if not self.leads and self.n_leads == 1 and canonical_lead(basename(name)) in STANDARD_LEADS:
            self.leads = [basename(name)]
        self.ids = [] if ids and ids == self.leads else settings.each(IDS, self.count)
        self._patients = settings.each(PATIENTS, self.count)
        self._rates = settings.each(RATE, self.count, "iuf") or settings.get(RATE, "iuf")
        self._lock, self._block = threading.Lock(), lru_cache(2)(partial(_read, array, self.axes))

    def open(self, row: int) -> Source:
        fs = self._rates[row if len(self._rates) == self.count else 0] if self._rates else None
        patient = as_text(self._patients[row]) if self._patients else None
        names = self.leads or [""] * self.n_leads
        if self.n_leads * self.length <= _LOAD_AT_ONCE or any(_is_time(n) for n, _ in self.settings.items()):
            source = _with_clock(self.format, self.settings, names, self._record(row), fs)
            return replace(source, patient_id=patient)

        def stretch(start: int, stop: int) -> Floats:
            return np.asarray(_read(self.array, self.axes, row, row + 1, slice(start, stop))[0])

        units, zeros, gains = _calibration(self.settings, stretch(0, _LOAD_AT_ONCE // self.n_leads))
        channels = [Channel(name, unit, fs, self.length) for name, unit in zip(names, units, strict=True)]
        return Source(
            self.format, channels, lambda rows, *span: ((stretch(*span) - zeros) / gains)[[*rows]], patient
        )

    def _record(self, row: int) -> Floats:
        """Records on disk are read in blocks: of whole chunks, and enough to outweigh opening the file."""
        if self.axes.records is None or not (together := getattr(self.array, "together", None)):
            return np.asarray(_read(self.array, self.axes, row, row + 1)[0])
        record_bytes = self.n_leads * self.length * self.array.dtype.itemsize
        count = together[self.axes.records]
        count *= math.ceil(_LEAST_BLOCK_BYTES / (count * record_bytes))
        count = math.ceil(count / math.ceil(count * record_bytes / _MOST_BLOCK_BYTES))
        with self._lock:
            return np.array(self._block(row - row % count, row - row % count + count)[row % count])


def _read(array: Any, axes: Any, first: int, last: int, time: slice = slice(None)) -> Floats:
    """(records, leads, samples)"""
    index = [slice(None)] * len(array.shape)
    index[axes.time] = time
    if axes.records is not None:
        index[axes.records] = slice(first, last)
    values, present = array[tuple(index)], [axis for axis in axes if axis is not None]
    shape = [1 if axis is None else values.shape[axis] for axis in axes]
    return np.asarray(np.moveaxis(values, present, range(len(present))).reshape(shape))


def _with_clock(
    format: str, settings: _Settings, names: list[str], leads: Any, fs: float | None = None
) -> Source:
    fs = fs or next(iter(settings.get(RATE, "iuf")), None)
    units, zeros, gains = _calibration(settings, leads)
    if zeros.any() or (gains != 1).any():
        leads = [(lead - zero) / gain for lead, zero, gain in zip(leads, zeros, gains, strict=True)]
    clocks = [
        (parse_title(basename(name)), whole(array).ravel().astype(float))
        for name, array in settings.items()
        if array.size == len(leads[0]) and array.dtype.kind in "iuf" and _is_time(name)
    ]
    if not clocks:
        return from_arrays(format, leads, names, units, fs)
    titles = [Title("signal", name, unit) for name, unit in zip(names, units, strict=True)]
    return from_columns(format, [*clocks, *zip(titles, leads, strict=True)], fs)


def _calibration(settings: _Settings, leads: Any) -> tuple[list[str], Floats, Floats]:
    """Each lead's unit, zero and gain, as WFDB means them: (count - zero) / gain is in the unit, or in mV."""
    count = len(leads)
    units = settings.get(_UNIT, "US") or [""]
    if len(units) not in (1, count):
        raise FewbeatError(f"has {count} leads but {len(units)} units. Give one, or one for each.")
    gains = settings.get(_GAIN, "iuf", [1, count])
    zeros = settings.get(_BASELINE, "iuf", [1, count]) or settings.get(_ZERO, "iuf", [1, count]) or [0]
    # Tools that convert counts to millivolts keep the header, gain and all.
    if not gains or not all(gains) or any(map(_is_in_millivolts, leads)):
        gains, zeros = [1], [0]
    else:
        units = [unit or "mV" for unit in units]
    zero, gain = (np.resize(values, (count, 1)) * 1.0 for values in (zeros, gains))
    return units * (count // len(units)), zero, gain


def _is_in_millivolts(lead: np.ndarray) -> bool:
    values = lead[np.isfinite(lead)]
    return bool((values % 1).any() and np.ptp(values) < 30)


def _names(stacks: list[_Stack]) -> tuple[list[str], bool]:
    """Each record's id in the file, or its position. Several arrays go by what differs in their paths."""
    if all(stack.ids for stack in stacks) and len({as_text(stack.ids[0]) for stack in stacks}) == len(stacks):
        return [safe_name(as_text(each)) for stack in stacks for each in stack.ids], True
    paths = [stack.name.split("/") for stack in stacks]
    shared = set.intersection(*map(set, paths))
    names = []
    for stack, path in zip(stacks, paths, strict=True):
        own = [part for part in path if part not in shared]
        rows = [[]] if stack.axes.records is None else [[str(row)] for row in range(stack.count)]
        names += [safe_name("/".join(own + row)) for row in rows]
    are_positions = any(stack.axes.records is not None for stack in stacks) or "0" in names
    return names, not are_positions


def _unique(names: list[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        while seen[name]:
            seen[name] += 1
            name = f"{name}#{seen[name]}"
        seen[name] = 1
        yield name


def _rank(array: Any) -> int:
    return sum(size != 1 for size in array.shape)


def _is_called(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(plain(basename(name))))


def _is_time(name: str) -> bool:
    return parse_title(basename(name)).kind == "time"


def _lineage(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition("/")[0]
    yield ""
