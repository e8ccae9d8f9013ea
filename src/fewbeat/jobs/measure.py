"""Measuring every record of a folder, and the tables that hold the result."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

from fewbeat.core.recording import Recording
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import Paths, scan
from fewbeat.io.labels import read_metadata
from fewbeat.waves.measurements import (
    COLUMNS,
    HOUR_COLUMNS,
    INTERVAL_COLUMNS,
    Measurements,
    measure_recording,
)
from fewbeat.waves.measurements.files import measure_folder

if TYPE_CHECKING:
    import pandas as pd

TABLE_COLUMNS = ("record", "quality", *COLUMNS)
INTERVAL_TABLE_COLUMNS = ("record", "heart_rate_bpm", *INTERVAL_COLUMNS)
HOUR_TABLE_COLUMNS = ("record", *HOUR_COLUMNS)
_DECIMALS = {"mv": 3, "s": 2, "percent": 2, "ms": 1, "bpm": 1, "deg": 1}  # by unit; the rest are counts


def measure(
    paths: Recording | Paths,
    *,
    metadata: Any = None,
    cluster: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> "pd.DataFrame | pd.Series":
    """Measure rate, intervals, axes, amplitudes and ectopy. Each column's name ends in its unit.

    Args:
        paths: One recording; files or folders; a mapping from ids to recordings; or an array of records.
        metadata: A table with the column record. Its other columns follow the measurements.
        cluster: The address of a Dask scheduler whose workers can see the files.
        **reading: The keywords of `read`, such as ``fs`` in Hz.

    Returns:
        A row for each record, with NaN for what cannot be trusted; for one recording, its row as a Series.
        ``attrs["hours"]`` holds the rows by the hour of long recordings, and ``attrs["skipped"]`` the files
        that could not be read.

    Example:
        >>> import fewbeat
        >>> fewbeat.measure(fewbeat.simulate("sinus", "lbbb").recording)["qrs_ms"] > 120
        True
    """
    import pandas as pd

    options = ReadOptions(**reading)
    if isinstance(paths, Recording):
        found = measure_recording(options.read(paths))
        row = pd.Series(table_row("", found), TABLE_COLUMNS).drop("record")
        row.attrs["hours"] = [dict(zip(HOUR_COLUMNS, hour[1:], strict=True)) for hour in hour_rows("", found)]
        return row
    scanned = scan(paths, exclude=[metadata], options=options)
    about = {} if metadata is None else read_metadata(metadata, scanned.files)
    skipped, rows, hours = list(scanned.skipped), [], []
    for record, found in measure_folder(scanned.files, options, skipped, cluster):
        rows.append(table_row(record, found))
        hours += [dict(zip(HOUR_TABLE_COLUMNS, hour, strict=True)) for hour in hour_rows(record, found)]
    header, rows = with_metadata(rows, about)
    table = pd.DataFrame(rows, columns=header)
    table.attrs = {"hours": hours, "skipped": {item.record: item.reason for item in skipped}}
    return table


def table_row(record: str, found: Measurements) -> tuple[object, ...]:
    return (record, found.quality, *rounded(found.values, COLUMNS))


def with_metadata(
    rows: Sequence[tuple[object, ...]], metadata: Mapping[str, Mapping[str, str]]
) -> tuple[list[str], list[tuple[object, ...]]]:
    """The header and the rows of the table, with the user's columns after the measurements."""
    names = list(dict.fromkeys(name for cells in metadata.values() for name in cells))
    titles = [f"metadata_{name}" if name in TABLE_COLUMNS else name for name in names]
    joined = []
    for row in rows:
        cells = metadata.get(str(row[0]), {})
        joined.append((*row, *(cells.get(name, "") for name in names)))
    return [*TABLE_COLUMNS, *titles], joined


def interval_row(record: str, found: Measurements) -> tuple[object, ...]:
    return (record, *rounded(found.values, INTERVAL_TABLE_COLUMNS[1:]))


def hour_rows(record: str, found: Measurements) -> list[tuple[object, ...]]:
    return [(record, *rounded(hour, HOUR_COLUMNS)) for hour in found.hours]


def rounded(values: Mapping[str, float], columns: Sequence[str]) -> list[float]:
    """As many digits as mean something. Counts become whole numbers."""
    cells = []
    for name, decimals in zip(columns, _decimals(tuple(columns)), strict=True):
        value = values[name]
        cells.append(
            value if math.isnan(value) else round(value, decimals) + 0
        )  # adding 0 turns -0.0 into 0.0
    return cells


@cache
def _decimals(columns: tuple[str, ...]) -> list[int | None]:
    return [_DECIMALS.get(name.rpartition("_")[2]) for name in columns]
