"""Parquet tables."""

import json
from pathlib import Path
from typing import Any

from fewbeat.core.errors import require
from fewbeat.io.source import MAX_LOADED_BYTES, Source, check_size
from fewbeat.io.tables.columns import from_frame


def open_file(path: Path) -> Source:
    return from_frame("Parquet", read_frame(path))


def read_frame(path: Path, fewest_columns: int = 0) -> Any:
    """A DataFrame with any stated rate in its `attrs`. None if it has too few columns, and none of lists."""
    require("pyarrow", extra="parquet")
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:  # given a name, pyarrow would take it for a URL if it could
        table = ParquetFile(file)
        schema, groups = table.schema_arrow, map(table.metadata.row_group, range(table.num_row_groups))
        if len(schema) < fewest_columns and not any(hasattr(column.type, "value_type") for column in schema):
            return None
        values = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
        check_size(8 * values, MAX_LOADED_BYTES, "Save it as .npy or HDF5.")
        frame, notes = table.read(use_threads=False).to_pandas(), schema.metadata or {}
    # Older releases of pyarrow do not restore the attributes.
    fs = notes.get(b"fs") or json.loads(notes.get(b"PANDAS_ATTRS", "{}")).get("fs")
    frame.attrs["fs"] = float(fs) if fs else None
    return frame
