"""The records of a table that has one in each row or in each column, and their ids."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import leads_first
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.containers import released
from fewbeat.io.containers.axes import LOOK_AT, Hints, beat_together, find_axes
from fewbeat.io.containers.description import Description
from fewbeat.io.containers.records import Records, check_record_count, rows_by_name
from fewbeat.io.containers.row_columns import (
    ROWS_LOOKED_AT,
    Record,
    Table,
    TextColumn,
    as_samples,
    join_leads,
)
from fewbeat.io.containers.row_frames import frame_columns, frame_rows
from fewbeat.io.containers.settings import IDS, LABELS, PATIENTS, Settings, is_called, is_time
from fewbeat.io.containers.stores import Variables
from fewbeat.io.scale import RECORDS_POOLED, are_standardised_together
from fewbeat.io.source import MOST_LEADS, Source
from fewbeat.io.tables.columns import rises
from fewbeat.io.tables.timing import Column
from fewbeat.io.tables.titles import Title, parse_title
from fewbeat.signal.heartbeats import BLOCK_S

_INDEX = re.compile(r"|index|idx|unnamed0|level0")  # pandas' titles for one
_LEAD = re.compile("lead|channel")
_NO_ID = re.compile(f"{LABELS.pattern}|{PATIENTS.pattern}|age|sex|fs|gain")


def table_records(
    format: str, by_rows: Callable[[], Table | None], by_columns: Callable[[], Table], hints: Hints
) -> Records | None:
    """None for a table that is one recording. It is read only in the way that is needed."""
    roles = hints.layout.split(",") if hints.layout else ["records"]
    if roles == ["time", "records"]:
        return _column_records(format, by_columns(), hints)
    if "records" not in roles or (table := by_rows()) is None:
        return None
    match _records_run(table, hints):
        case "rows":
            return _row_records(format, table, hints)
        case "columns":
            return _column_records(format, by_columns(), hints)
    return None


def frame_records(format: str, frame: Any, hints: Hints) -> Records | None:
    by_rows = partial(frame_rows, frame, hints.variables)
    return table_records(format, by_rows, partial(frame_columns, frame), hints)


def _records_run(table: Table, hints: Hints) -> str | None:
    """Whether the records are the table's "rows" or its "columns". None if it is one recording."""
    filled = [record[:, :LOOK_AT] for record in table.records[:ROWS_LOOKED_AT] if not isinstance(record, str)]
    if not filled or any(table.leads) or any(len(record) > 1 for record in filled):
        return "rows"
    signals = np.asarray(join_leads(filled))
    if _names_leads(table, may_be_ids=bool(hints.layout) or beat_together(signals[:MOST_LEADS]) is False):
        return None
    if hints.layout:
        return "rows"
    ids = _id_column(table)
    is_indexed = ids is not None and _is_index(ids)
    is_timed = ids is None and any(parse_title(column.title).kind == "time" for column in table.columns)
    has_own_ids = ids is not None and not is_indexed
    describes_records = any(is_called(_NO_ID, column.title) for column in table.columns)
    lengths = {_recorded_length(record) for record in table.records[:ROWS_LOOKED_AT]}
    if has_own_ids or (not is_timed and (describes_records or len(lengths - {0}) > 1)):
        return "rows"
    has_lost_rows = ids is not None and ids.cells != [str(row) for row in range(len(ids.cells))]
    hints = hints._replace(expects_many=hints.expects_many or has_lost_rows)
    axes = find_axes(signals, hints)
    return {0: "rows", 1: "columns", None: None}[axes.records]


def _row_records(format: str, table: Table, hints: Hints, clocks: list[Column] | None = None) -> Records:
    check_record_count(count := len(table.records))
    ids = _id_column(table)
    stated = table.stated | _as_variables([column for column in table.columns if column is not ids])
    named = all(map(is_lead, table.leads)) or len(table.leads) > 1

    @cache
    def description(n_leads: int) -> Description:
        leads = table.leads if named and len(table.leads) == n_leads else [""] * n_leads
        described = Description(format, Settings("", stated), hints, count, leads, length=0)
        described.clocks = clocks or []
        return described

    @cache
    def is_standardised() -> bool:
        arrays = [record for record in table.records[:RECORDS_POOLED] if not isinstance(record, str)]
        return are_standardised_together([record[:, :LOOK_AT] for record in arrays])

    def open_row(row: int) -> Source:
        if isinstance(record := table.records[row], str):
            raise FewbeatError(record)
        samples = leads_first(record)
        if clocks:  # which goes on to the end of the longest record
            n_times = len(clocks[0][1])
            missing = max(0, n_times - samples.shape[1])
            samples = np.pad(samples[:, :n_times], [(0, 0), (0, missing)], constant_values=np.nan)
        source = description(len(samples)).source(row, samples)
        return replace(
            source, left_out=(*source.left_out, *table.left_out), is_standardised=is_standardised()
        )

    usual = description(len(table.leads))
    if not hints.layout:
        _check_not_beats(table, usual.rate(0) or hints.fs)
    if hints.version == 1:
        rows = released.row_names(table, is_text=format == "CSV")
    elif ids is None:
        rows = {str(row): row for row in range(count)}
    else:
        listed = [row for row in range(count) if ids.cells[row] or table.has_samples(row)]
        names = rows_by_name(ids.cells[row] or f"row-{row}" for row in listed)
        rows = {name: listed[place] for name, place in names.items()}
    has_ids = ids is not None and not _is_index(ids)
    return Records(rows, open_row, has_ids, (*usual.left_out, *table.left_out))


def _column_records(format: str, turned: Table, hints: Hints) -> Records:
    """`turned` has a row for each of the table's columns, of which some may be clocks."""
    titles = turned.columns[0].cells if turned.columns else [""] * len(turned.records)
    clocks: list[Column] = []
    kept, left_out = [], list(turned.left_out)
    for row, (text, record) in enumerate(zip(titles, turned.records, strict=True)):
        title = parse_title(text)
        if isinstance(record, str) and title.kind == "time":
            left_out.append(text)
        elif not isinstance(record, str) and rises(record[0]):
            clock = title if title.kind in ("time", "numbering") else Title("time", None, None)
            clocks.append((clock, record[0].astype(float)))
        else:
            kept.append(row)
    columns = [column._replace(cells=[column.cells[row] for row in kept]) for column in turned.columns]
    records = [turned.records[row] for row in kept]
    table = turned._replace(records=records, columns=columns, left_out=tuple(left_out))
    if hints.version == 1:  # which numbered them
        table = table._replace(columns=[])
    return _row_records(format, table, hints, clocks)


def _id_column(table: Table) -> TextColumn | None:
    """One that is called so, or an index, or a first column whose texts or whole numbers mostly differ."""
    for column in table.columns:
        if is_called(IDS, column.title):
            return column
    index = next((column for column in table.columns if column.place == -1), None)
    is_plain_index = index and index.cells == [str(row) for row in range(len(index.cells))]
    first = next((column for column in table.columns if column.place == 0), None)
    if index and not is_plain_index and not (first and is_called(_INDEX, first.title)):
        return index
    if first is None or is_called(_NO_ID, first.title) or parse_title(first.title).kind == "time":
        return index
    if table.has_header and is_called(_INDEX, first.title):
        return first
    cells = [cell for row, cell in enumerate(first.cells) if table.has_samples(row)]
    are_fractions = all(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)
    return first if 2 * len(set(cells)) > len(cells) and not are_fractions else index


def _is_index(column: TextColumn) -> bool:
    """Numbers under no title of their own, which name a row only within its file."""
    return is_called(_INDEX, column.title) and all(cell.isdecimal() for cell in column.cells if cell)


def _names_leads(table: Table, may_be_ids: bool) -> bool:
    """Whether each row is a lead. `may_be_ids` says that a name such as `ecg_17` is likelier a record's."""
    for column in table.columns:
        is_candidate = column.place == 0 or is_called(_LEAD, column.title)
        names = set(column.cells) - {""}
        if not is_candidate or is_called(_NO_ID, column.title) or not 0 < len(names) <= MOST_LEADS:
            continue
        standard = [canonical_lead(name) in STANDARD_LEADS for name in names]
        if is_called(IDS, column.title):
            are_leads = len(names) > 1 and all(standard)
        else:
            are_channels = all(is_lead(name) or is_other_signal(name) or is_time(name) for name in names)
            are_leads = any(standard) or (are_channels and any(map(is_lead, names)) and not may_be_ids)
        if are_leads and len(names) == len(column.cells) - column.cells.count(""):
            return True
        if are_leads and len(names) > 1 and all(map(is_lead, names)):
            raise FewbeatError("has a row for each lead of several records. Save them as one 3-D array.")
    return False


def _recorded_length(record: Record) -> int:
    return 0 if isinstance(record, str) else len(np.trim_zeros(np.isfinite(record[0]), "b"))


def _as_variables(columns: list[TextColumn]) -> Variables:
    variables: Variables = {}
    for column in columns:
        if column.place < 0 or not any(column.cells):
            continue
        title = column.title.replace("/", " per ") or f"column {column.place + 1}"
        values: Floats | str = "" if is_called(PATIENTS, title) else as_samples(column.cells)
        variables[title] = np.array(column.cells) if isinstance(values, str) else values[0].astype(float)
    return variables


def _check_not_beats(table: Table, fs: float | None) -> None:
    count = len(table.records)
    longest = max((max(record.shape) for record in table.records if not isinstance(record, str)), default=0)
    if fs and count > MOST_LEADS and 0 < longest < BLOCK_S * fs:
        raise FewbeatError(
            f"has {count:,} rows of {longest} samples ({longest / fs:.1f} s): single beats "
            f"or packets, whereas a record must last {BLOCK_S} s. Give the recordings that they were cut "
            "from, or pass --layout records,time to read them as they are."
        )
