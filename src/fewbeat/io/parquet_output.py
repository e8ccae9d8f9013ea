"""Results as Parquet files, written a group of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.parallel import chunked
from fewbeat.io.source import read_bytes

FORMAT_VERSION = 1
_MARK = "fewbeat.format_version"
_GROUP = 50_000  # rows


def is_parquet(path: Path) -> bool:
    return path.name.lower().endswith((".parquet", ".pq"))


def is_our_parquet(path: Path) -> bool:
    """Whether a file is one of our results. The footer ends with its notes, so pyarrow is not needed."""
    if not (is_parquet(path) and path.is_file()):
        return False
    return _MARK.encode() in read_bytes(path, max(0, path.stat().st_size - (1 << 18)), 1 << 18)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None and NaN become nulls. The first rows settle each column's type."""
    import pyarrow as pa

    groups = (list(zip(*group, strict=True)) for group in chunked(rows, _GROUP))
    first = next(groups, [() for _ in header])
    types = [pa.string() if pa.types.is_null(kind) else kind for kind in map(pa.infer_type, first)]

    def table(columns: Sequence[Sequence[object]]) -> Any:
        pairs = zip(columns, types, strict=True)
        return pa.table([pa.array(cells, kind, from_pandas=True) for cells, kind in pairs], list(header))

    _write(path, map(table, chain([first], groups)))


def write_vectors(path: Path, records: Sequence[str], name: str, vectors: Floats) -> None:
    """The column `record`, and one of lists of float32."""
    import pyarrow as pa

    def table(rows: slice) -> Any:
        lists = pa.FixedSizeListArray.from_arrays(np.ravel(vectors[rows]), vectors.shape[1])
        return pa.table({"record": records[rows], name: lists})

    _write(path, (table(slice(start, start + _GROUP)) for start in range(0, len(records), _GROUP)))


def _write(path: Path, tables: Iterator[Any]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    schema = first.schema.with_metadata({_MARK: str(FORMAT_VERSION)})
    # Given a name, pyarrow would take it for a URL if it could.
    with path.open("wb") as file, ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
