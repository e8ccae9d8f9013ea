"""DataFrames, from memory or from Parquet, with a record in each row or in each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewbeat.io.containers.axes import FEWEST_SAMPLES
from fewbeat.io.containers.row_columns import (
    NO_SAMPLES,
    Record,
    Table,
    TextColumn,
    as_samples,
    choose_lists,
    join_leads,
    sort_columns,
)
from fewbeat.io.containers.stores import Variables
from fewbeat.io.tables.columns import with_index_as_column
from fewbeat.io.text import as_text

_ROWS_LOOKED_AT = 100


def frame_rows(frame: Any, wanted: Sequence[str] = ()) -> Table | None:
    """None if the rows cannot be records. The index is a column like any other."""
    titles = list(map(as_text, frame.columns))
    index = [
        TextColumn(as_text(name), level, _texts(frame.index.get_level_values(level)))
        for level, name in enumerate(frame.index.names)
    ]
    if frame.index.names == [None] and frame.index.dtype.kind != "O":
        index = [index[0]._replace(place=-1)]
    sizes = {place: size for place in range(len(titles)) if (size := _list_size(frame, place))}
    if sizes and max(sizes.values()) >= FEWEST_SAMPLES:
        places = list(sizes)
        chosen = [
            places[n] for n in choose_lists([titles[place] for place in places], [*sizes.values()], wanted)
        ]
        cells = frame.iloc[:, chosen].itertuples(index=False)
        records = [join_leads(list(map(_list_samples, row))) for row in cells]
        leads = [titles[place] for place in chosen]
        others = [place for place in range(len(titles)) if place not in sizes]
        left_out = tuple(titles[place] for place in places if place not in chosen)
    else:
        head = [_texts(row) for row in frame.iloc[:_ROWS_LOOKED_AT].to_numpy(object)]
        if not head or (columns := sort_columns(titles, head)) is None:
            return None
        by_lead = [_rows_of_numbers(frame.iloc[:, lead]) for lead in columns.leads.values()]
        records = list(map(join_leads, zip(*by_lead, strict=True)))
        leads, others, left_out = list(columns.leads), columns.others, columns.left_out
    first_place = index[-1].place + 1
    texts = [TextColumn(titles[place], first_place + place, _texts(frame.iloc[:, place])) for place in others]
    return Table(records, leads, [*index, *texts], True, _stated(frame), left_out)


def frame_columns(frame: Any) -> Table:
    """As a table with a record in each row. An index that has a name or holds times is a column."""
    frame = with_index_as_column(frame)
    records: list[Record] = []
    for _, column in frame.items():
        if column.dtype.kind in "mM":
            column = (column - column.min()).dt.total_seconds()
        is_numeric = column.dtype.kind in "iuf"
        records.append(
            column.to_numpy(float, na_value=np.nan)[None] if is_numeric else as_samples(_texts(column))
        )
    return Table(records, [""], [TextColumn("", 0, _texts(frame.columns))], True, _stated(frame))


def _stated(frame: Any) -> Variables:
    return {str(name): np.array(value) for name, value in frame.attrs.items() if np.isscalar(value)}


def _texts(cells: Any) -> list[str]:
    import pandas as pd

    return ["" if cell is pd.NA or cell is pd.NaT else as_text(cell) for cell in cells.tolist()]


def _list_size(frame: Any, place: int) -> int:
    if frame.dtypes.iloc[place].kind != "O":
        return 0
    lists = [
        cell for cell in frame.iloc[:_ROWS_LOOKED_AT, place] if isinstance(cell, list | tuple | np.ndarray)
    ]
    return max((sum(map(np.size, cell)) for cell in lists), default=0)


def _list_samples(cell: Any) -> Record:
    if not isinstance(cell, list | tuple | np.ndarray) or not len(cell):
        return NO_SAMPLES
    try:
        return join_leads([np.array([part], np.float32) for part in (cell if np.ndim(cell[0]) else [cell])])
    except (TypeError, ValueError):
        return "has a list that holds more than numbers. Give it as (leads, samples)."


def _rows_of_numbers(frame: Any) -> list[Record]:
    if all(dtype.kind in "iuf" for dtype in frame.dtypes):
        return list(frame.to_numpy(np.float32, na_value=np.nan)[:, None])
    return [as_samples(_texts(row)) for row in frame.to_numpy(object)]
