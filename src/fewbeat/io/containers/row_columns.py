"""Which columns hold the samples, in a table with a record in each row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.containers.axes import FEWEST_SAMPLES
from fewbeat.io.containers.settings import LABELS, is_called
from fewbeat.io.containers.stores import Variables
from fewbeat.io.tables.cells import cell_kind, clean, numbers
from fewbeat.io.tables.columns import rises

ROWS_LOOKED_AT = 600  # more than any ECG has leads
NO_SAMPLES = "holds no samples: it is blank."
_NUMBERED = re.compile(r"([^\W\d].*?)(?<!\d\.)[ _]?(?<![\d-])(\d+)")  # not by a fraction, or from below 0
_MOST_AT_AN_END = 32  # columns that are no samples, though their titles do not say so
_CORE_SAMPLES = 1000
_MOST_CLASSES = 100
_ENOUGH_ROWS = 6  # for one sign to tell ids and classes from samples that are whole numbers too

Row = Sequence[str]
Record = Floats | str  # (leads, samples), or what is wrong with its row


class TextColumn(NamedTuple):
    title: str
    place: int  # in the table. A DataFrame's index of plain numbers is at -1
    cells: list[str]


class Table(NamedTuple):
    records: list[Record]
    leads: list[str]  # "" where the titles name none
    columns: list[TextColumn]  # those beside the samples
    has_header: bool
    stated: Variables  # what stands outside the rows, such as the rate
    left_out: tuple[str, ...] = ()
    header: Sequence[str] = ()  # which may be a row of times

    def has_samples(self, row: int) -> bool:
        record = self.records[row]
        return record != NO_SAMPLES if isinstance(record, str) else bool(np.isfinite(record).any())


class Columns(NamedTuple):
    leads: dict[str, list[int]]  # each lead's columns, in order of time
    others: list[int]
    left_out: tuple[str, ...]  # whole series of columns, such as another sensor's


def sort_columns(titles: Row, rows: Sequence[Row]) -> Columns | None:
    """Titles such as `II_0`, `II_1` give each sample's lead and place. None if too few titles are alike."""
    kinds = [re.sub(r"-?[\d.,]+([eE][-+]?\d+)?", "0", title) for title in titles]
    leads = _numbered_series(titles)
    if len(leads) < 2:
        name, series = next(iter(leads.items()), ("", []))
        usual = kinds[series[0] if series else len(kinds) // 2]
        alike = [column for column, kind in enumerate(kinds) if kind == usual and not is_called(LABELS, kind)]
        if len(alike) < FEWEST_SAMPLES:
            return None
        in_order = series if len(series) == len(alike) else alike
        cells = [[row[column] if column < len(row) else "" for column in in_order] for row in rows]
        leading, trailing = count_other_ends(cells)
        lead = name if canonical_lead(name) in STANDARD_LEADS else ""
        leads = {lead: in_order[leading : len(in_order) - trailing]}
    if len(set(map(len, leads.values()))) > 1:
        raise FewbeatError("has a record in each row, but leads of different lengths. Make them equal.")
    rest = sorted(set(range(len(titles))).difference(*leads.values()))
    counts = Counter(kinds[column] for column in rest)
    first_of_kind = {kinds[column]: column for column in reversed(rest)}
    long_series = [kind for kind, count in counts.items() if count >= FEWEST_SAMPLES]
    left_out = [f"{counts[kind]:,} columns from {titles[first_of_kind[kind]]}" for kind in long_series]
    return Columns(leads, [column for column in rest if kinds[column] not in long_series], tuple(left_out))


def count_other_ends(rows: Sequence[Row]) -> tuple[int, int]:
    """How many cells at the start of these rows, and at the end, are ids, classes and the like."""
    rows = [row for row in rows if sum(map(bool, row)) >= FEWEST_SAMPLES]
    if not rows:
        return 0, 0
    cores = [as_numbers(_core(row)) for row in rows]
    starts = [row[:_MOST_AT_AN_END] for row in rows]
    ends = [row[::-1][:_MOST_AT_AN_END] for row in rows]
    return _count_others(starts, cores), _count_others(ends, cores)


def as_samples(cells: Row, cells_before: int = 0) -> Record:
    """(1, samples), or what is wrong with the cells."""
    try:
        return _compact(np.array([cell or "nan" for cell in cells], float))
    except ValueError:
        cells = list(map(clean, cells))
    for place, cell in enumerate(cells):
        if cell_kind(cell) in ("text", "clock"):
            number = cells_before + place + 1
            return f"has text in its cell {number}. Write a plain number, or leave a gap empty."
    try:
        return _compact(numbers(cells, "\n".join(cells)))
    except ValueError:
        return "has values such as 1,234, whose mark may be a decimal one or a thousands separator."


def choose_lists(titles: Sequence[str], sizes: Sequence[int], wanted: Sequence[str]) -> list[int]:
    """Of the columns whose cells are lists, one for each lead, or the one that holds the records."""
    asked = [place for place, title in enumerate(titles) if title in wanted]
    leads = [place for place, title in enumerate(titles) if is_lead(title) and title.lower() != "ecg"]
    return asked or leads or [int(np.argmax(sizes))]


def join_leads(leads: Sequence[Record]) -> Record:
    """Shorter ones end in a gap."""
    if len(leads) == 1:
        return leads[0]
    arrays = []
    for lead in leads:
        if isinstance(lead, str):
            return lead
        arrays += list(lead)
    record = np.full((len(arrays), max(map(len, arrays))), np.nan, np.float32)
    for out, values in zip(record, arrays, strict=True):
        out[: len(values)] = values
    return record


def _compact(values: Floats) -> Floats:
    """(1, samples) in single precision, unless they may be a clock, which needs more."""
    return values[None] if rises(values) else values[None].astype(np.float32)


def _numbered_series(titles: Row) -> dict[str, list[int]]:
    numbered: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column, title in enumerate(titles):
        if parts := _NUMBERED.fullmatch(title):
            numbered[parts[1]].append((int(parts[2]), column))
    return {
        name: [column for _, column in sorted(series)]
        for name, series in numbered.items()
        if len(series) >= FEWEST_SAMPLES and not (is_called(LABELS, name) or is_other_signal(name))
    }


def _core(row: Row) -> Row:
    """Cells that are samples, whatever stands at the ends."""
    margin = min(_MOST_AT_AN_END, len(row) // 4)
    return [cell for cell in row[margin:-margin][:_CORE_SAMPLES] if cell]


def _count_others(ends: list[Row], cores: list[Floats]) -> int:
    """`ends` are the outermost cells of each row, from the outside in."""
    values = np.array([as_numbers(row) for row in ends])
    has_fractions = any((core % 1 > 0).any() for core in cores)
    count = 0
    for place in range(values.shape[1] - 2):
        cells = [clean(row[place]) for row in ends]
        n_words = sum(_is_word(cell, core) for cell, core in zip(cells, cores, strict=True))
        known = values[np.isfinite(values[:, place]), place]
        if not n_words and not len(known):  # a gap, unless another column follows
            continue
        is_text = n_words > len(known) or (n_words and has_fractions and not (known % 1).any())
        if not (is_text or _is_foreign(values[:, place : place + 3], cores, has_fractions)):
            break
        count = place + 1
    return count


def _is_word(cell: str, core: Floats) -> bool:
    """NA and null are ids, in a row that has no gaps."""
    if cell_kind(cell) == "missing":
        return cell.lower() not in ("", "nan") and bool(np.isfinite(core).all())
    return cell_kind(cell) != "number"


def _is_foreign(outermost: Floats, cores: list[Floats], has_fractions: bool) -> bool:
    """Whether the first of (rows, 3) values is unlike the samples beside it."""
    known = np.isfinite(outermost[:, 0])
    if 2 * known.sum() <= len(known):  # where only the longest records reach
        return False
    column, neighbour, next_in = outermost[known].T
    cores = [core[np.isfinite(core)] for core, is_known in zip(cores, known, strict=True) if is_known]
    is_far = [
        len(core) and abs(value - np.median(core)) > 20 * np.ptp(core) > 0
        for value, core in zip(column, cores, strict=True)
    ]
    if 2 * sum(is_far) > len(is_far):
        return True
    if (column % 1).any() or not column.any():
        return False
    if has_fractions:
        return True
    counts_up = (np.diff(column) > 0).all()
    is_class = len(set(column)) <= _MOST_CLASSES and column.std() < 0.2 * neighbour.std()
    jumps = np.median(np.abs(column - neighbour)) > 4 * (np.median(np.abs(neighbour - next_in)) + 1)
    signs = [counts_up, is_class, jumps]
    return any(signs) if len(column) >= _ENOUGH_ROWS else len(column) > 2 and all(signs)


def as_numbers(cells: Row) -> Floats:
    """NaN for any cell that is no number."""

    def number(cell: str) -> float:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return np.nan

    return np.array(list(map(number, cells)))
