"""Many records in one place: arrays, tables of rows, archives and memory.

A record's path may lead into a file, as in `exams.h5/590673`, `x.npy/17` or `ecgs.zip/ward/a.edf`.
"""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers import memory, row_text
from fewbeat.io.containers.archives import Gzip, Zip, is_archive
from fewbeat.io.containers.axes import FEWEST_SAMPLES, Hints
from fewbeat.io.containers.records import Records
from fewbeat.io.containers.rows import frame_records, table_records
from fewbeat.io.containers.stores import open_variables
from fewbeat.io.containers.variables import find_records
from fewbeat.io.formats import READERS, open_source, parquet, recognise, record_file

MOST_NESTED = 2  # archives: a .gz in a .zip
_MAY_HOLD_MANY = (None, "array", "delimited", "parquet")  # by their readers
_OPENING = threading.RLock()  # so that threads wait for one copy of a large file


def open_record(path: Path, hints: Hints) -> Any:
    """A Source or, for what is or was in memory, anything that can be read."""
    if memory.is_held(path):
        held = memory.held_record(path)
        return open_record(Path(held), hints) if isinstance(held, str | os.PathLike) else held
    if path.parent.name == memory.SIGNALS_FILE:
        return memory.stored_record(path)
    file, inner, archives = _unpacked(path)
    records = _cached(_records_in, file, hints) if inner else _records_in(file, hints)
    if records is None and inner:
        raise FileNotFoundError(path)
    source = open_source(file) if records is None else records.open(_row_of(records, inner, path))
    if not archives:
        return source

    def load(channels: Sequence[int], start: int, stop: int, _archives: object = archives) -> Floats:
        """Refers to the archives, since their unpacked files last only as long as they do."""
        return source.load(channels, start, stop)

    return replace(source, load=load)


def records_inside(path: Path, hints: Hints) -> Records | None:
    """None for a file that another reader takes, or that cannot be read: reading it will say why."""
    if READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix) not in _MAY_HOLD_MANY:
        return None
    try:
        with np.errstate(all="ignore"):
            file, _, _archives = _unpacked(path)
            records: Records | None = _cached(_records_in, file, hints)
    except Exception:
        return None
    return records


def open_archive(path: Path) -> Any:
    return _cached(Gzip if path.suffix.lower() == ".gz" else Zip, path)


def outer_file(path: Path) -> tuple[Path, str]:
    """The file that a path names or leads into, and the rest of the path."""
    if not os.path.exists(path):  # noqa: PTH110
        nearest = next(filter(os.path.exists, path.parents), path)
        if nearest.is_file():
            return nearest, path.relative_to(nearest).as_posix()
    return path, ""


def _row_of(records: Records, name: str, path: Path) -> int:
    if name in records.rows:
        return records.rows[name]
    if name:
        raise FileNotFoundError(path)
    first = next(iter(records.rows))
    if len(records.rows) > 1:
        raise FewbeatError(
            f"holds {len(records.rows):,} records, not one recording. "
            f"Name one of them, such as {path.name}/{first}."
        )
    return records.rows[first]


def _unpacked(path: Path) -> tuple[Path, str, list[object]]:
    """The plain file that a path leads to, the rest of the path, and the archives on the way."""
    archives: list[object] = []
    file, inner = outer_file(path)
    while is_archive(file) and file.is_file():
        if len(archives) == MOST_NESTED:
            raise FewbeatError("is packed in too many archives. Unpack it.")
        archives.append(archive := open_archive(file))
        file, inner = outer_file(archive.place(inner))
    return file, inner, archives


def _records_in(path: Path, hints: Hints) -> Records | None:
    """None for a file that the readers of single records take."""
    reader = READERS.get(path.suffix.lower())
    is_plain = reader in _MAY_HOLD_MANY and record_file(path) == path and path.is_file()
    if not is_plain or not path.stat().st_size:
        return None
    match recognise(path) or reader:
        case "array":
            return find_records(*open_variables(path, hints.variables), hints)
        case "delimited":
            by_rows = partial(row_text.read_rows, path, hints.variables)
            return table_records("CSV", by_rows, partial(row_text.read_columns, path), hints)
        case "parquet" if hints.layout == "time,records" or parquet.may_hold_rows(path, FEWEST_SAMPLES):
            return frame_records("Parquet", parquet.read_frame(path), hints)
    return None


def _cached(make: Any, path: Path, *arguments: Any) -> Any:
    """`make(path, *arguments)`, made again once the file has changed."""
    status = path.stat()
    stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
    with _OPENING:
        cache = _recent_archive if make in (Gzip, Zip) else _recent_file
        return cache(make, path.absolute(), stamp, arguments)


def _made(make: Any, path: Path, _stamp: object, arguments: tuple[Any, ...]) -> Any:
    return make(path, *arguments)


_recent_file, _recent_archive = lru_cache(2)(_made), lru_cache(32)(_made)
