"""Parquet tables."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewbeat.core.errors import require
from fewbeat.io.source import MAX_LOADED_BYTES, Source, check_size
from fewbeat.io.tables.columns import from_frame


def open_file(path: Path) -> Source:
    return from_frame("Parquet", read_frame(path))


def may_hold_rows(path: Path, fewest_columns: int) -> bool:
    """Whether it has so many columns, or one of lists."""
    with _opened(path) as table:
        schema = table.schema_arrow
    return len(schema) >= fewest_columns or any(hasattr(column.type, "value_type") for column in schema)


def read_frame(path: Path) -> Any:
    """A DataFrame with any stated rate in its `attrs`."""
    with _opened(path) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        n_values = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
        check_size(8 * n_values, MAX_LOADED_BYTES, "Save it as .npy or HDF5.")
        frame = table.read(use_threads=False).to_pandas()
        metadata = table.schema_arrow.metadata or {}
    # Older releases of pyarrow do not restore the attributes.
    fs = metadata.get(b"fs") or json.loads(metadata.get(b"PANDAS_ATTRS", "{}")).get("fs")
    frame.attrs["fs"] = float(fs) if fs else None
    return frame


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    require("pyarrow", extra="parquet")
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:  # given a name, pyarrow would take it for a URL if it could
        yield ParquetFile(file)
