"""The records among a file's variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import basename, dirname

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.channels import is_other_sensor
from fewbeat.io.containers.axes import LOOK_AT, Hints, find_axes
from fewbeat.io.containers.records import Records, check_record_count, rows_by_name
from fewbeat.io.containers.settings import IDS, LEAD_NAMES, MAYBE_LEAD_NAMES, TEXT, Settings, is_called
from fewbeat.io.containers.signals import (
    SIGNAL,
    choose_signals,
    is_other_quantity,
    is_setting,
    marked_as_ecg,
    may_be_signal,
)
from fewbeat.io.containers.stacks import Stack, rank
from fewbeat.io.containers.stores import Variables, whole
from fewbeat.io.source import MOST_LEADS, Source
from fewbeat.io.text import as_text, listed


def find_records(format: str, variables: Variables, hints: Hints) -> Records:
    signals = choose_signals(variables, hints)
    if format == "HDF5" and hints.version > 1:  # which lists 10 before 2, unlike a list of their ids
        signals = dict(sorted(signals.items(), key=lambda item: _in_natural_order(item[0])))
    others = {name: array for name, array in variables.items() if name not in signals}
    if hints.version > 1:
        others = {_under_its_split(name, signals): array for name, array in others.items()}
    settings, foreign = _settings_of(signals, others)
    leads = _channel_names(signals, settings, hints)
    stacks: list[Stack | FewbeatError]
    if leads:
        named = zip(signals.items(), leads, strict=True)
        stacks = [Stack(format, name, array, settings[name], hints, lead) for (name, array), lead in named]
    else:
        stacks = _stacks(format, signals, settings, hints)
    sound = [stack for stack in stacks if isinstance(stack, Stack)]
    used = set().union(*(stated.used for stated in settings.values()))
    unused = [name for name in others if name not in used]
    unread: list[str] = []
    if not hints.variables and not marked_as_ecg(signals, others):
        counts = {stack.count for stack in sound}
        unread = [name for name in unused if may_be_signal(name, others[name], counts)]
        unread = [name for name in unread if not is_other_quantity(name)]
    if leads or (len(stacks) == 1 and sound[0].axes.records is None):
        return _one_record(sound, tuple(map(basename, unused)), unread)
    _check_not_a_pair(list(signals), sound, hints)
    starts = np.cumsum([0, *(stack.count if isinstance(stack, Stack) else 1 for stack in stacks)])
    check_record_count(starts[-1])

    def open_row(row: int) -> Source:
        place = int(np.searchsorted(starts, row, "right")) - 1
        if isinstance(stack := stacks[place], FewbeatError):
            raise FewbeatError(stack.message)
        source = stack.open(row - int(starts[place]))
        return replace(source, left_out=tuple(dict.fromkeys([*source.left_out, *foreign])))

    names, has_ids = _record_names(dict(zip(signals, stacks, strict=True)), settings)
    if not has_ids:  # though some splits may have theirs
        foreign += [basename(name) for name in used if is_called(IDS, name)]
    return Records(rows_by_name(names), open_row, has_ids, tuple(unread))


def _stacks(
    format: str, signals: Variables, settings: dict[str, Settings], hints: Hints
) -> list[Stack | FewbeatError]:
    """One array's fault stops no other. The splits of one set have the axes of the largest."""
    stacks: dict[str, Stack | FewbeatError] = {}
    layouts: dict[tuple[int, ...], str] = {}  # by the shape of one record, and 0 on the axis of records
    for name in sorted(signals, key=lambda name: -signals[name].size):
        shape = signals[name].shape
        kinds = [(*shape[:axis], 0, *shape[axis + 1 :]) for axis in range(len(shape))]
        layout = hints.layout or next((layouts[kind] for kind in kinds if kind in layouts), None)
        try:
            stacks[name] = stack = Stack(
                format, name, signals[name], settings[name], hints._replace(layout=layout)
            )
        except FewbeatError as problem:
            if len(signals) == 1:
                raise
            stacks[name] = problem
        else:
            if stack.axes.records is not None and hints.version > 1:
                layouts.setdefault(kinds[stack.axes.records], stack.axes.layout)
    return [stacks[name] for name in signals]


def _under_its_split(name: str, signals: Variables) -> str:
    """`ids_test` becomes `X_test/ids`, as an attribute, if `X_test` is the one signal with that word."""
    words = _words(name)
    for word in words if 1 < len(signals) <= MOST_LEADS else ():
        owners = [path for path in signals if dirname(path) == dirname(name) and word in _words(path)]
        rest = "_".join(other for other in words if other != word)
        if len(owners) == 1 and is_setting(rest):
            return f"{owners[0]}/{rest}"
    return name


def _words(path: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", basename(path))]


def _settings_of(signals: Variables, others: Variables) -> tuple[dict[str, Settings], list[str]]:
    """Each other variable describes the signals under the nearest path that leads to one.

    Those that describe another signal, as `resp/fs` does, are only named.
    """
    signals_below = Counter(owner for name in signals for owner in _lineage(name))
    other_signals = {name for name, array in others.items() if may_be_signal(name, array)}
    other_groups = set(map(dirname, other_signals)) - signals_below.keys()
    scopes: dict[str, Variables] = defaultdict(dict)
    foreign = []
    for name, array in others.items():
        if dirname(name) in other_signals or dirname(name) in other_groups:
            foreign.append(basename(name))
        else:
            scopes[next(owner for owner in _lineage(name) if owner in signals_below)][name] = array
    settings = {}
    for place, name in enumerate(signals):
        private: Variables = {}
        shared: Variables = {}
        for owner in _lineage(name):
            is_shared = 1 < len(signals) == signals_below[owner]
            (shared if is_shared else private).update(scopes[owner])
        settings[name] = Settings(name, private, shared, place, len(signals))
    return settings, list(dict.fromkeys(foreign))


def _channel_names(signals: Variables, settings: dict[str, Settings], hints: Hints) -> list[str]:
    """The names of vectors that are the channels of one record. None if each is a record."""
    if not 1 < len(signals) <= MAX_CHANNELS or any(rank(array) > 1 for array in signals.values()):
        return []
    names = [_channel_name(path, settings[path]) for path in signals]
    if len(set(names)) < len(names):
        return []
    if any(canonical_lead(name) in STANDARD_LEADS or is_other_sensor(name) for name in names):
        return names
    if hints.layout in ("leads,time", "time,leads", "records,time", "time,records"):
        return names if "leads" in hints.layout else []
    is_list = any(map(str.isdecimal, names)) or len(signals) > MOST_LEADS
    is_list = is_list or any(is_called(SIGNAL, path) for path in signals)
    in_groups = len(set(map(dirname, signals))) > 1
    if is_list or in_groups or len({array.size for array in signals.values()}) > 1:
        return []
    first_samples = np.array([whole(array).ravel()[:LOOK_AT] for array in signals.values()])
    return names if find_axes(first_samples, hints).records is None else []


def _channel_name(path: str, settings: Settings) -> str:
    """What its attributes or its structure call it, or else the name of that structure or of the array."""
    holder = dirname(path) if is_called(SIGNAL, path) and "/" in path else path
    for pattern in (LEAD_NAMES, MAYBE_LEAD_NAMES):
        for name, text in settings.matching(pattern, TEXT):
            if text.size == 1 and name.startswith(f"{holder}/"):
                settings.used.add(name)
                return as_text(whole(text).item())
    return basename(holder)


def _one_record(channels: list[Stack], left_out: tuple[str, ...], unread: list[str]) -> Records:
    def open_record(_: int) -> Source:
        source = _side_by_side([stack.open(0) for stack in channels])
        notes = (f"arrays not read: {listed(unread)}",) if unread else ()
        all_left_out = tuple(dict.fromkeys([*left_out, *source.left_out]))
        return replace(source, notes=(*source.notes, *notes), left_out=all_left_out)

    return Records({"": 0}, open_record)


def _side_by_side(sources: list[Source]) -> Source:
    """Channels that each have their own rate, unit and gain. Shorter ones end in a gap."""
    if len(sources) == 1:
        return sources[0]
    channels = [source.channels[0] for source in sources]

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        stretch = np.full((len(rows), stop - start), np.nan, np.float32)
        for out, row in zip(stretch, rows, strict=True):
            if (end := min(stop, channels[row].n_samples)) > start:
                out[: end - start] = sources[row].load([0], start, end)[0]
        return stretch

    def longest(fs: float | None) -> int:
        return max(channel.n_samples for channel in channels if channel.fs == fs)

    padded = [channel._replace(n_samples=longest(channel.fs)) for channel in channels]
    notes = tuple(dict.fromkeys(note for source in sources for note in source.notes))
    return replace(sources[0], channels=padded, load=load, notes=notes, left_out=())


def _check_not_a_pair(paths: list[str], stacks: list[Stack], hints: Hints) -> None:
    """Two arrays side by side are as likely one signal, raw and filtered, as two records."""
    if len(paths) != 2 or hints.variables or "records" in (hints.layout or ""):
        return
    is_list = basename(min(paths)) == "0"
    if dirname(paths[0]) == dirname(paths[1]) and not is_list and any(stack.count == 1 for stack in stacks):
        first, second = map(basename, paths)
        raise FewbeatError(
            f"holds 2 arrays, {first} and {second}. Name the ECG with --variables. "
            f"If both are, pass --variables {first},{second}, and for two leads also --layout leads,time."
        )


def _record_names(
    stacks: dict[str, Stack | FewbeatError], settings: dict[str, Settings]
) -> tuple[list[str], bool]:
    """Each record's id in the file, or else its array's path and its position; and whether they are ids."""
    by_path, ids, first_ids, has_positions = [], [], set(), False
    for (path, stack), parts in zip(stacks.items(), _distinct_parts(list(stacks)), strict=True):
        stated = stack.ids if isinstance(stack, Stack) else settings[path].per_record(IDS, 1)
        ids += stated
        first_ids.update(stated[:1])
        if isinstance(stack, Stack) and stack.axes.records is not None:
            by_path += ["/".join([*parts, str(row)]) for row in range(stack.count)]
            has_positions = True
        else:
            by_path.append("/".join(parts))
    has_ids = len(ids) == len(by_path) and len(first_ids) == len(stacks)
    if has_ids and (has_positions or set(ids) != set(by_path)):  # a list of the groups may be in any order
        return ids, True
    return by_path, has_ids or not (has_positions or "0" in by_path)


def _distinct_parts(paths: list[str]) -> list[list[str]]:
    """Each path without the parts that all have in the same place, counted from either end."""
    split = [path.split("/") for path in paths]
    for _ in ("from the start", "from the end"):
        shared = {place for place, parts in enumerate(zip(*split, strict=False)) if len(set(parts)) == 1}
        split = [[part for place, part in enumerate(parts) if place not in shared][::-1] for parts in split]
    return split


def _in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _lineage(name: str) -> Iterator[str]:
    """The path itself, then each that it lies below, down to ""."""
    while name:
        yield name
        name = name.rpartition("/")[0]
    yield ""
