"""Parquet tables."""

from pathlib import Path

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
        notes = table.schema_arrow.metadata or {}
        fs = float(notes[b"fs"]) if b"fs" in notes else None
        return from_frame("Parquet", table.read(use_threads=False).to_pandas(), fs)
