"""Embeddings kept between commands, by the content of the recording and of the encoder."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from fewbeat.datasets.root import cache_folder
from fewbeat.encoder.embed import Embedded
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.recording import Recording

FORMAT_VERSION = 1
_MOST_BYTES = 2 << 30  # past this, the older half goes
_HASH_BLOCK = 1 << 18
_BYTES_USED = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


def content_key(recording: Recording, encoder: SavedEncoder) -> bytes:
    """Read options need no place here: they show in the samples, the rate and the leads."""
    digest = sha256(encoder.digest + _code_digest() + repr((recording.fs, recording.leads)).encode())
    for start in range(0, recording.n_samples, _HASH_BLOCK):
        digest.update(np.ascontiguousarray(recording.samples(start, start + _HASH_BLOCK)).data)
    return digest.digest()[:16]


def recall(keys: list[bytes]) -> dict[bytes, Embedded]:
    rows = []
    with _tolerant(), _database() as database:
        query = (
            f"SELECT key, spans, embeddings, quality FROM embedded WHERE key IN ({','.join('?' * len(keys))})"
        )
        rows = database.execute(query, keys).fetchall()
    return {key: _embedded(*row) for key, *row in rows}


def remember(found: Mapping[bytes, Embedded]) -> None:
    rows = [
        (key, each.spans.tobytes(), each.embeddings.tobytes(), each.quality) for key, each in found.items()
    ]
    with _tolerant(), _database() as database:
        database.executemany("INSERT OR REPLACE INTO embedded VALUES (?, ?, ?, ?)", rows)
        if database.execute(_BYTES_USED).fetchone()[0] > _MOST_BYTES:
            database.execute("DELETE FROM embedded WHERE rowid < (SELECT avg(rowid) FROM embedded)")


def _embedded(spans: bytes, embeddings: bytes, quality: str) -> Embedded:
    times = np.frombuffer(spans, np.float64).reshape(-1, 2)
    return Embedded(times, np.frombuffer(embeddings, np.float32).reshape(len(times), -1), quality)


def _tolerant() -> suppress:
    """A cache that is full, locked or read-only only costs time."""
    return suppress(sqlite3.Error, OSError)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder("embeddings") / f"version-{FORMAT_VERSION}.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS embedded (key BLOB UNIQUE, spans, embeddings, quality)")
        yield database


@cache
def _code_digest() -> bytes:
    """Of the code between a recording and its embedding, so that no upgrade meets stale results."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("signal/*.py"), *package.glob("encoder/*.py")])
    return sha256(b"".join(source.read_bytes() for source in sources)).digest()
