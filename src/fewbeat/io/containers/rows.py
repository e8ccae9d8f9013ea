"""Tables with a record in each row: text, Parquet and DataFrames."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.containers.axes import FEWEST_SAMPLES, Hints, beat_together
from fewbeat.io.containers.stores import Variables
from fewbeat.io.containers.variables import IDS, LABELS, PATIENTS, RATE
from fewbeat.io.source import MAX_TEXT_BYTES, MOST_LEADS, check_size, read_bytes
from fewbeat.io.text import encoding_of, plain

_HEAD_BYTES = 2**13
_MOST_CLASSES = 100
_NUMBERED = re.compile(r"([^\W\d].*?)(?<!\d\.)[ _]?(?<![\d-])(\d+)")  # not by a fraction, or from below 0
_LEAD = re.compile("lead|channel")
_USUAL_LEADS = (1, 2, 3, 8, 12)


def is_wide(head: bytes) -> bool:
    """Whether a text's first lines have enough cells for a record, and hold numbers."""
    if head.count(b"\n", 0, 512) > 12 or head.count(b"\r", 0, 512) > 12:
        return False
    lines = head.replace(b"\0", b"").splitlines()
    return any(len(re.findall(rb"\d\"?(?:[\t;,|]| +(?=[-\d]))", line)) >= FEWEST_SAMPLES for line in lines)


def text_variables(path: Path, hints: Hints) -> Variables | None:
    if not is_wide(head := read_bytes(path, 0, _HEAD_BYTES)):
        return None
    import pandas as pd

    check_size(path.stat().st_size, MAX_TEXT_BYTES, "Save it as .npy or HDF5.")
    encoding = encoding_of(head if b"\0" in head else head.rstrip(bytes(range(128, 256))))
    with path.open(encoding=encoding, errors="replace") as file:
        lines = [line.lstrip("\ufeff") for _, line in zip(range(2 * MOST_LEADS), file, strict=False)]
    mark = next((m for m in "\t;|," if max(line.count(m) for line in lines) >= FEWEST_SAMPLES), r"\s+")
    rows = [re.split(re.escape(mark) if len(mark) == 1 else mark, line.strip("\r\n ")) for line in lines]
    start = next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= FEWEST_SAMPLES), None)
    if start is None:
        return None
    first = [cell.strip('" ') for cell in rows[start]]
    has_header = _is_header(first)
    body = [row for row in rows[start + has_header :] if sum(map(bool, row)) >= FEWEST_SAMPLES]
    if not hints.layout and _are_leads(body, first[0] if has_header else None, hints):
        return None
    titles = first if has_header else []
    untitled = [""] * (max(map(len, rows)) - len(titles))  # R's names of rows, or a separator at the end
    titles = untitled + titles if max(rows, key=len)[-1] else titles + untitled
    frame = pd.read_csv(
        path,
        sep=mark,
        decimal="," if mark != "," and re.search(r"\d,\d", lines[-1]) else ".",
        skiprows=start + has_header,
        names=range(len(titles)),
        dtype={column: str for column, title in enumerate(titles) if has_header and _is_id(title, column)},
        encoding=encoding,
        encoding_errors="replace",
        skipinitialspace=True,
        low_memory=False,
    )
    is_total = frame[0].astype(str).str.fullmatch(r"(?i)total|sum|mean|average")
    has_samples = frame.iloc[:, 4:-4].notna().any(axis=1)  # so not a note, nor a blank row
    return frame_variables(frame[has_samples & ~is_total].set_axis(titles, axis=1))


def _are_leads(rows: list[list[str]], title: str | None, hints: Hints) -> bool:
    """Settles the usual cases without pandas, which is slow on thousands of columns."""
    starts = [row[0].strip('" ') for row in rows]
    if title is not None or not all(re.fullmatch(r"[-+\d.,eE]*", cell) for cell in starts):
        return len(set(starts)) == len(starts) and _may_name_leads(starts, title or "")
    if len(rows) not in (*_USUAL_LEADS, hints.n_leads):
        return False
    try:
        signals = np.array([[cell.replace(",", ".") or "0" for cell in row[:4000]] for row in rows], float)
    except ValueError:
        return True
    return len(rows) in (2, 3, hints.n_leads) or beat_together(np.nan_to_num(signals)) is not False


def _may_name_leads(names: Collection[str], title: str) -> bool:
    """An id such as `ecg_17` would pass for a lead's name too."""
    if len(names) > MOST_LEADS:
        return False
    if IDS.fullmatch(plain(title)):
        return all(canonical_lead(name) in STANDARD_LEADS for name in names)
    return any(map(is_lead, names))


def _is_header(cells: list[str]) -> bool:
    """Titles are words, or count up."""
    middle = [cell.replace(",", ".") for cell in cells[len(cells) // 4 : -len(cells) // 4]]
    try:
        steps = np.diff(np.array([cell or "nan" for cell in middle], float))
    except ValueError:
        return True
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.3))


def _is_id(title: str, column: int) -> bool:
    word = plain(title)
    return bool(IDS.fullmatch(word) or PATIENTS.fullmatch(word) or (not word and not column))


def frame_variables(frame: Any) -> Variables | None:
    """The samples as `signal`, with the ids, patients and rates. None if the rows are not records."""
    rate = {"fs": np.array(fs)} if (fs := frame.attrs.get("fs")) else {}
    if frame.index.name or frame.index.dtype.kind == "O":
        frame = frame.reset_index(names=frame.index.name or "id", allow_duplicates=True)
    if not len(frame):
        return None
    columns = [(str(title), series) for title, series in frame.items()]
    lists = {title: series for title, series in columns if np.ndim(series.iloc[0]) > 0}
    variables, leads = rate | _from_lists(lists), {} if lists else _columns_of_leads(columns)
    samples = [column for own in leads.values() for column in own]
    if not lists:
        if len(samples) < FEWEST_SAMPLES:
            return None
        variables["signal"] = signal = frame.iloc[:, samples].to_numpy(np.float32, na_value=np.nan)
        if len(leads) > 1 or any(map(is_lead, leads)):
            variables |= {"signal": signal.reshape(len(frame), len(leads), -1), "leads": np.array([*leads])}
    for column in sorted(set(range(len(columns))) - set(samples), key=lambda n: not columns[n][0]):
        title, series = columns[column]
        if RATE.fullmatch(plain(title)):
            variables["fs"] = series.to_numpy(float)
        elif title not in lists and (not column or _is_id(title, column) or _LEAD.fullmatch(plain(title))):
            texts = np.array(series.fillna("").astype(str).tolist())
            if all(map(is_lead, some := set(texts[:100].tolist()))) and _may_name_leads(some, title):
                if len(set(texts.tolist())) == len(texts):
                    return None  # a row for each lead
                raise FewbeatError("has a row for each lead of several records. Save them as one 3-D array.")
            if PATIENTS.fullmatch(plain(title)):
                variables["patient"] = texts
            elif IDS.fullmatch(plain(title)) or (len(set(texts.tolist())) == len(texts) and texts[0] != "0"):
                variables.setdefault("id", texts)
    return variables


def _from_lists(lists: dict[str, Any]) -> Variables:
    """A column of lists for each lead, or one that holds the records."""
    if not lists:
        return {}
    leads = [title for title in lists if is_lead(title) and plain(title) != "ecg"]
    longest = max(lists, key=lambda title: np.size(lists[title].iloc[0].tolist()))
    rows = zip(*(lists[title] for title in leads or [longest]), strict=True)
    records = [
        np.squeeze(np.array([np.stack(cell) if np.ndim(cell[0]) else cell for cell in row])) for row in rows
    ]
    names = {"leads": np.array(leads)} if leads else {}
    signal = np.full((len(records), *np.max([each.shape for each in records], axis=0)), np.nan, np.float32)
    for place, record in zip(signal, records, strict=True):
        place[tuple(map(slice, record.shape))] = record
    return names | {"signal": signal}


def _columns_of_leads(columns: list[tuple[str, Any]]) -> dict[str, list[int]]:
    """Titles such as `II_0`, `II_1` give each sample's lead and place, whatever the columns' order."""
    numbered: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column, (title, _) in enumerate(columns):
        parts = _NUMBERED.fullmatch(title)
        if parts and not (LABELS.fullmatch(parts[1]) or is_other_signal(parts[1])):
            numbered[parts[1]].append((int(parts[2]), column))
    leads = {key: [n for _, n in sorted(own)] for key, own in numbered.items() if len(own) >= FEWEST_SAMPLES}
    if len(leads) < 2:
        kept = _sample_columns(columns)
        name, own = next(iter(leads.items()), ("", []))
        is_named = canonical_lead(name) in STANDARD_LEADS
        return {name * is_named: own if set(own) == set(kept) else kept}
    if len(set(map(len, leads.values()))) > 1:
        raise FewbeatError("has a record in each row, but leads of different lengths. Make them equal.")
    _check_numbers(columns, [column for own in leads.values() for column in own])
    return leads


def _sample_columns(columns: list[tuple[str, Any]]) -> list[int]:
    """Those titled like the middle one but for a number, less the ids and classes at either end."""
    import pandas as pd

    kinds = [re.sub(r"[\d.,]+", "0", title) for title, _ in columns]
    usual = kinds[len(kinds) // 2]
    kept = [n for n, kind in enumerate(kinds) if kind == usual and not LABELS.fullmatch(kind)]
    if len(kept) < FEWEST_SAMPLES:
        return []
    middle = columns[kept[len(kept) // 2]][1]
    values = {n: pd.to_numeric(columns[n][1], errors="coerce") for n in (*kept[:4], *kept[-4:])}
    for end, inward in ((0, 1), (-1, -2)):
        while (n := kept[end]) in values and _is_other(values[n], values.get(kept[inward], middle), middle):
            kept.pop(end)
    _check_numbers(columns, kept)
    return kept


def _check_numbers(columns: list[tuple[str, Any]], samples: list[int]) -> None:
    import pandas as pd

    for number in samples:
        if (column := columns[number][1]).dtype.kind not in "iuf":
            row = int((pd.to_numeric(column, errors="coerce").isna() & column.notna()).argmax())
            raise FewbeatError(
                f"has a record in each row, but {str(column.iloc[row])[:20]!r} in column {number + 1} of "
                f"record {row + 1}. Write a plain number, or leave a gap empty."
            )


def _is_other(column: Any, neighbour: Any, middle: Any) -> bool:
    """Text, or whole numbers among fractions, or ids or a few classes that do not follow their neighbour."""
    if column.isna().all():
        return True
    if (column.dropna() % 1).any():
        return False
    if (middle.dropna() % 1).any():
        return bool(column.any() or (neighbour.dropna() % 1).any())
    is_id = column.is_unique and column.is_monotonic_increasing and len(column) > 5
    is_class = column.nunique() <= _MOST_CLASSES and column.std() < 0.2 * neighbour.std()
    return bool(is_id or is_class)
