"""Records that a program holds in memory, under paths of their own, and how a saved run keeps them."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io.containers.axes import Hints
from fewbeat.io.containers.rows import frame_records
from fewbeat.io.containers.stores import Variables
from fewbeat.io.containers.variables import find_records
from fewbeat.io.source import Channel, Source
from fewbeat.io.tables.columns import from_frame

FORMAT_VERSION = 1
SIGNALS_FILE = "fewbeat-signals.h5"
_PREFIX = "<memory-"
_SAMPLES_AT_ONCE = 2**20
_HELD: WeakValueDictionary[str, "Held"] = WeakValueDictionary()


class Held:
    """A mapping of ids to recordings, a list of them, or an array. Its paths work while it is referred to."""

    def __init__(self, records: Any, hints: Hints) -> None:
        keys, self._get = _index(records, hints._replace(expects_many=True))
        root = Path(f"{_PREFIX}{secrets.token_hex(4)}>")
        self.files = {record: root / _file_name(record) for record in keys}
        self._keys = {self.files[record].name: key for record, key in keys.items()}
        _HELD[root.name] = self

    def __getitem__(self, name: str) -> Any:
        return self._get(self._keys[name])


def _index(records: Any, hints: Hints) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    """A key for each id, and the function that gives a key's record."""
    found = None
    if hasattr(records, "columns"):
        found = frame_records("array", records, hints)
    elif hasattr(records, "shape") and not hasattr(records, "items") and records.dtype != object:
        found = find_records("array", _as_variables(records), hints)
    if found:
        return {name or "0": row for name, row in found.rows.items()}, found.open
    if isinstance(records, Recording) or hasattr(records, "columns"):
        records = [records]
    items = dict(records.items() if hasattr(records, "items") else enumerate(records))
    keys = {str(key): key for key in items}
    if len(keys) < len(items) or "" in keys:
        raise FewbeatError("needs ids that are not empty and that differ as text.")
    return keys, items.__getitem__


def from_memory(signal: Any, hints: Hints) -> Source:
    """One record: a Recording, a DataFrame or an array."""
    if isinstance(signal, Recording):
        channels = [Channel(name, "mV", signal.fs, signal.n_samples) for name in signal.leads]
        return Source(signal.format, channels, lambda rows, start, stop: signal.samples(start, stop)[[*rows]])
    if isinstance(signal, Mapping):
        raise FewbeatError("is a mapping, not one recording. Give one of its values at a time.")
    if hasattr(signal, "to_frame") or hasattr(signal, "columns"):
        return from_frame("array", signal.to_frame() if hasattr(signal, "to_frame") else signal)
    records = find_records("array", _as_variables(signal), hints)
    if len(records.rows) > 1:
        raise FewbeatError(f"holds {len(records.rows):,} records, not one recording. Give one at a time.")
    return records.open(0)


def _as_variables(signal: Any) -> Variables:
    try:
        signal = signal.astype(float).filled(np.nan) if np.ma.is_masked(signal) else signal
        return {"signal": np.asarray(signal)}
    except ValueError:
        raise FewbeatError("has leads of different lengths. Give it as (leads, samples).") from None


def is_held(path: Path | str) -> bool:
    return _PREFIX in str(path) and Path(path).parent.name.startswith(_PREFIX)


def held_record(path: Path) -> Any:
    if (held := _HELD.get(path.parent.name)) is None:
        raise FewbeatError("was in the memory of another process. Save the records to a file first.")
    return held[path.name]


def store_signals(folder: Path, paths: Iterable[str], read: Callable[[str], Recording]) -> Mapping[str, str]:
    """Save those of the records that are in memory. Each one's new path, relative to the folder."""
    if not (held := [path for path in paths if is_held(path)]):
        return {}
    import h5py

    with h5py.File(folder / SIGNALS_FILE, "w") as file:
        file.attrs.update(format_version=FORMAT_VERSION, unit="mV")
        for path in held:
            ecg = read(path)
            stored = file.create_dataset(Path(path).name, (len(ecg.leads), ecg.n_samples), np.float32)
            stored.attrs.update(fs=ecg.fs, leads=ecg.leads)
            for start in range(0, ecg.n_samples, _SAMPLES_AT_ONCE):
                stored[:, start : start + _SAMPLES_AT_ONCE] = ecg.samples(start, start + _SAMPLES_AT_ONCE)
    return {path: f"{SIGNALS_FILE}/{Path(path).name}" for path in held}


def stored_record(path: Path) -> Recording:
    import h5py

    def load(start: int, stop: int) -> Floats:
        with h5py.File(path.parent) as file:
            return np.asarray(file[path.name][:, start:stop])

    with h5py.File(path.parent) as file:
        stored = file[path.name]
        return Recording.lazy(load, stored.shape[1], stored.attrs["fs"], list(stored.attrs["leads"]))


def _file_name(record: str) -> str:
    return quote(record, safe=" ").replace(".", "%2E")
