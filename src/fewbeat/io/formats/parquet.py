"""Parquet tables."""

import json
from pathlib import Path
from typing import Any

from fewbeat.core.errors import require
from fewbeat.io.source import MAX_LOADED_BYTES, Source, check_channel_count, check_size
from fewbeat.io.tables.columns import from_frame


def open_file(path: Path) -> Source:
    require("pyarrow", extra="parquet")
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:  # given a name, pyarrow would take it for a URL if it could
        table = ParquetFile(file)
        check_channel_count(table.metadata.num_columns)
        check_size(8 * table.metadata.num_rows * table.metadata.num_columns, MAX_LOADED_BYTES)
        return from_frame(
            "Parquet", table.read(use_threads=False).to_pandas(), stated_rate(table.schema_arrow)
        )


def stated_rate(schema: Any) -> float | None:
    """From the metadata, or from a DataFrame's `attrs`, which older releases of pyarrow do not restore."""
    notes = schema.metadata or {}
    fs = notes.get(b"fs") or json.loads(notes.get(b"PANDAS_ATTRS", "{}")).get("fs")
    return float(fs) if fs else None
