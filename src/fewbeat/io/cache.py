"""Results kept between commands, by the content of a record's files, the settings and the code."""

import json
import math
import os
import sqlite3
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import cache_folder
from fewbeat.io.containers import outer_file
from fewbeat.io.containers.archives import gzip_files
from fewbeat.io.formats import record_files
from fewbeat.io.source import read_bytes

FORMAT_VERSION = 1
_MOST_BYTES = 2 << 30  # past this, the older half goes
_MOST_HASHED = 128 << 20
_BYTES_AT_ONCE = 1 << 20
_CODE_AND_NETWORKS = (".py", ".onnx", ".json")
_TOLERANT = suppress(sqlite3.Error, OSError)  # a cache that is full, locked or read-only only costs time
_SET_UP = """
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = PERSIST;
    PRAGMA journal_size_limit = 1000000;
    CREATE TABLE IF NOT EXISTS results (key BLOB UNIQUE, about, arrays);
"""
_BYTES_USED = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class _Stamp(NamedTuple):
    file: str
    size: int
    inode_and_times: tuple[int, ...]  # no write leaves them as they were


class Key(NamedTuple):
    digest: bytes
    stamps: tuple[_Stamp, ...]

    def part(self, number: int) -> "Key":
        return Key(self.digest + number.to_bytes(8), self.stamps)


class Entry(NamedTuple):
    about: Any  # what JSON can hold
    arrays: Sequence[np.ndarray]
    left_out: Sequence[str] = ()  # of its file, so that a command names it without opening the file


def content_key(path: Path, settings: bytes) -> Key | None:
    """The key of what `settings` make of a record, wherever it lies. None if it cannot be read.

    A very large record goes by its files' places and times: hashing it could take minutes.
    """
    try:
        file, inner = outer_file(path)
        names = map(str, gzip_files(file)) if file.suffix.lower() == ".gz" else record_files(file)
        stamps, kind = tuple(map(_stamp, names)), Path(file.name.removesuffix(".gz")).suffix
        content = (_content_digest if inner else _content_digest.__wrapped__)(stamps)
    except (FewbeatError, OSError, ValueError):  # reading the record will report it
        return None
    return Key(sha256(settings + content + os.fsencode(f"{kind}/{inner}")).digest()[:16], stamps)


@lru_cache(maxsize=16)  # for a file of many records
def _content_digest(stamps: tuple[_Stamp, ...]) -> bytes:
    digest = sha256(repr([stamp.size for stamp in stamps]).encode())
    if sum(stamp.size for stamp in stamps) > _MOST_HASHED:
        digest.update(repr((os.path.realpath(stamps[0].file), stamps)).encode())
    else:
        for file, size, _ in stamps:
            for offset in range(0, size, _BYTES_AT_ONCE):
                digest.update(read_bytes(file, offset, min(_BYTES_AT_ONCE, size - offset)))
    return digest.digest()


@cache
def code_digest(*packages: str) -> bytes:
    """Of the code that reads a record and of `packages`, so that no upgrade meets stale results."""
    root = Path(__file__).parents[1]
    files: list[Path] = []
    for name in ("core", "io", "signal", *packages):
        files += sorted(file for file in (root / name).rglob("*") if file.suffix in _CODE_AND_NETWORKS)
    return sha256(b"".join(sha256(file.read_bytes()).digest() for file in files)).digest()


def recall(keys: Iterable[Key | None]) -> dict[Key, Entry]:
    """Those of a few hundred keys at most that are known."""
    wanted, rows = [key for key in keys if key], {}
    with _TOLERANT, _connection_of(os.getpid()).transaction() as database:
        query = f"SELECT key, about, arrays FROM results WHERE key IN ({','.join('?' * len(wanted))})"
        rows = {row[0]: row[1:] for row in database.execute(query, [key.digest for key in wanted])}
    return {key: _decoded(*rows[key.digest]) for key in wanted if key.digest in rows}


def remember(entries: Mapping[Key | None, Entry]) -> None:
    """What was made from a file that has changed meanwhile is not kept."""
    with _TOLERANT:
        rows = [(key.digest, *_encoded(entry)) for key, entry in entries.items() if key and _is_current(key)]
        with _connection_of(os.getpid()).transaction() as database:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
            if database.execute(_BYTES_USED).fetchone()[0] > _MOST_BYTES:
                database.execute("DELETE FROM results WHERE rowid < (SELECT avg(rowid) FROM results)")


def recall_or_make(key: Key | None, make: Callable[[], Entry]) -> Entry:
    """One result, of a record or of a part of one."""
    for entry in recall([key]).values():
        return entry
    entry = make()
    remember({key: entry})
    return entry


def _stamp(file: str) -> _Stamp:
    status = os.stat(file)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{file} is not a plain file")
    return _Stamp(file, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))


def _is_current(key: Key) -> bool:
    return all(_stamp(stamp.file) == stamp for stamp in key.stamps)


def _encoded(entry: Entry) -> tuple[str, bytes]:
    layout = [(array.dtype.str, array.shape) for array in entry.arrays]
    return json.dumps([entry.about, layout, entry.left_out]), b"".join(
        array.tobytes() for array in entry.arrays
    )


def _decoded(text: str, data: bytes) -> Entry:
    about, layout, left_out = json.loads(text)
    arrays, offset = [], 0
    for dtype, shape in layout:
        arrays.append(np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape))
        offset += arrays[-1].nbytes
    return Entry(about, arrays, left_out)


class _Connection:
    """One for all threads, kept open: opening it would cost a third as much as finding a strip's beats."""

    def __init__(self) -> None:
        self._lock, self._inode = threading.Lock(), 0
        self._database: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        path = cache_folder("results") / f"version-{FORMAT_VERSION}.sqlite"
        with self._lock:
            try:
                with self._open(path) as database:
                    yield database
            except sqlite3.DatabaseError as error:
                self._close()
                if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    path.unlink()
                raise

    def _open(self, path: Path) -> sqlite3.Connection:
        if self._database is None or not path.exists() or path.stat().st_ino != self._inode:
            self._close()
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._database.executescript(_SET_UP)
            self._inode = path.stat().st_ino
        return self._database

    def _close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None


@cache
def _connection_of(process: int) -> _Connection:
    """A forked process may not use its parent's."""
    return _Connection()
