"""Measuring every record of a folder, and the tables that hold the result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from fewbeat.core.recording import Recording
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.cache import Entry, code_digest, content_key, recall, remember
from fewbeat.io.folder import attempt, map_batches
from fewbeat.io.folder.scan import Batch, Paths, Skipped, scan
from fewbeat.waves.measurements import COLUMNS, HOUR_COLUMNS, Measurements, MedianBeat, measure_recording
from fewbeat.waves.measurements.strip import INTERVAL_COLUMNS

if TYPE_CHECKING:
    import pandas as pd

TABLE_COLUMNS = ("record", "quality", *COLUMNS)
INTERVAL_TABLE_COLUMNS = ("record", "heart_rate_bpm", *INTERVAL_COLUMNS)
HOUR_TABLE_COLUMNS = ("record", *HOUR_COLUMNS)
_BATCH = 32
_DECIMALS = {"mv": 3, "s": 2, "percent": 2, "ms": 1, "bpm": 1, "deg": 1}  # by unit; the rest are counts


def measure(
    paths: Recording | Paths, *, cluster: str | None = None, **reading: Unpack[ReadKeywords]
) -> "pd.DataFrame | pd.Series":
    """The table of `fewbeat measure`, a row a record; or, for one Recording, its row as a Series.

    The table's `attrs` hold `hours`, the rows by the hour of long recordings, and `skipped`.
    """
    import pandas as pd

    options = ReadOptions(**reading)
    if isinstance(paths, Recording):
        found = measure_recording(options.read(paths))
        row = pd.Series(table_row("", found), TABLE_COLUMNS).drop("record")
        row.attrs["hours"] = [dict(zip(HOUR_COLUMNS, each[1:], strict=True)) for each in hour_rows("", found)]
        return row
    scanned = scan(paths, options=options)
    skipped, rows, hours = list(scanned.skipped), [], []
    for record, found in measure_folder(scanned.files, options, skipped, cluster):
        rows.append(table_row(record, found))
        hours += [dict(zip(HOUR_TABLE_COLUMNS, each, strict=True)) for each in hour_rows(record, found)]
    table = pd.DataFrame(rows, columns=TABLE_COLUMNS)
    table.attrs = {"hours": hours, "skipped": {item.record: item.reason for item in skipped}}
    return table


def measure_folder(
    files: Mapping[str, Path], options: ReadOptions, skipped: list[Skipped], cluster: str | None = None
) -> Iterator[tuple[str, Measurements]]:
    """Yield each record's measurements in order, and add the files that fail to `skipped`."""
    for record, entry in map_batches(
        partial(_measure_batch, options), files, skipped, "Measuring", _BATCH, cluster
    ):
        yield record, _unpacked(entry)


def table_row(record: str, found: Measurements) -> tuple[object, ...]:
    return (record, found.quality, *rounded(found.values, COLUMNS))


def interval_row(record: str, found: Measurements) -> tuple[object, ...]:
    return (record, *rounded(found.values, INTERVAL_TABLE_COLUMNS[1:]))


def hour_rows(record: str, found: Measurements) -> list[tuple[object, ...]]:
    return [(record, *rounded(hour, HOUR_COLUMNS)) for hour in found.hours]


def rounded(values: Mapping[str, float], columns: Sequence[str]) -> list[float]:
    """As many digits as mean something. Counts become whole numbers."""
    pairs = zip(map(values.__getitem__, columns), _decimals(tuple(columns)), strict=True)
    return [value if math.isnan(value) else round(value, decimals) + 0 for value, decimals in pairs]


@cache
def _decimals(columns: tuple[str, ...]) -> list[int | None]:
    return [_DECIMALS.get(name.rpartition("_")[2]) for name in columns]


def _measure_batch(options: ReadOptions, batch: Batch) -> list[tuple[str, Entry] | Skipped]:
    """What an earlier command measured is not done again."""
    settings = code_digest("waves", "weights") + repr(("measure", options)).encode()
    keys = [content_key(path, settings) for _, path in batch]
    known, made = recall(keys), {}
    outcomes: list[tuple[str, Entry] | Skipped] = []
    for (record, path), key in zip(batch, keys, strict=True):
        if key in known:
            outcomes.append((record, known[key]))
            continue
        outcomes.append(attempt(lambda path: _packed(measure_recording(options.read(path))), record, path))
        if not isinstance(outcomes[-1], Skipped):
            made[key] = outcomes[-1][1]
    remember(made)
    return outcomes


def _packed(found: Measurements) -> Entry:
    beat = [found.beat.signal.astype(np.float16)] if found.beat else []
    about = (found.quality, found.beat and found.beat.leads, found.hours)
    return Entry(about, [np.array(list(found.values.values())), *beat])


def _unpacked(entry: Entry) -> Measurements:
    (quality, leads, hours), (values, *signal) = entry
    beat = MedianBeat(signal[0].astype(np.float32), tuple(leads)) if signal else None
    return Measurements(dict(zip(COLUMNS, values.tolist(), strict=True)), quality, beat, hours)
