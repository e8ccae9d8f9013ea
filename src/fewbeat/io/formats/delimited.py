"""CSV, TSV and other tables in text, among them the exports of wearables."""

import io
import re
from pathlib import Path
from typing import TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.formats import UNKNOWN_FORMAT, wearables
from fewbeat.io.source import (
    MAX_DOCUMENT_BYTES,
    MAX_TEXT_BYTES,
    Source,
    check_size,
    read_bytes,
)
from fewbeat.io.tables.cells import split_line
from fewbeat.io.tables.columns import from_columns
from fewbeat.io.tables.layout import find_layout
from fewbeat.io.tables.titles import Title
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import encoding_of

_HEAD_BYTES = 2**16
# A spreadsheet that did not know the separator saves each row as one cell.
_QUOTED_ROW = re.compile(r'"[^";,]*(?:;|\.\d+,|,-?\d+[.,])[^"]*"')
_MOST_LEADS_IN_ROWS = 20


def open_file(path: Path) -> Source:
    size, head = path.stat().st_size, read_bytes(path, 0, _HEAD_BYTES)
    check_size(size, MAX_TEXT_BYTES)
    is_wide_text = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_wide_text and b"\0" in head.rstrip(b"\0"):
        raise FewbeatError(UNKNOWN_FORMAT)
    whole_characters = (
        head if is_wide_text or size == len(head) else re.sub(rb"[\x80-\xff]{1,3}\Z", b"", head)
    )
    encoding = encoding_of(whole_characters)
    with path.open(encoding="utf_8_sig" if encoding == "utf_8" else encoding, errors="replace") as file:
        if max(map(file.read(_HEAD_BYTES).split("\n")[0].count, "\t;,| ")) > MAX_CHANNELS:
            check_size(size, MAX_DOCUMENT_BYTES, "Give each lead a column, not a row.")
            return _read(_turned(file))
        return _read(file)


def _read(file: TextIO) -> Source:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    lines = head.split("\n")[: -1 if len(head) == _HEAD_BYTES else None]
    file.seek(0)
    if all(map(_QUOTED_ROW.fullmatch, filter(None, lines[len(lines) // 2 :]))) and '"' in head:
        return _read(io.StringIO(file.read().replace('"', "")))
    if device := wearables.read_export(file, lines):
        return device
    layout = find_layout(lines)
    columns = []
    for column, values in read_values(file, layout).items():
        title = layout.titles[column]
        # Without a name, a clock in text ranks below one in numbers, which is usually the sensor's own.
        columns.append((Title("time", None, "s") if layout.kinds[column] == "clock" else title, values))
    if polar := wearables.as_polar(layout.titles, columns):
        return from_columns("Polar", polar)
    return from_columns("CSV", columns, layout.fs)


def _turned(file: TextIO) -> TextIO:
    """A table with a row for each lead, as one with a column for each."""
    file.seek(0)
    lines = [line for line in file if line.strip()]
    delimiter = next(mark for mark in "\t;,| " if lines[0].count(mark) > MAX_CHANNELS)
    if len(lines) > _MOST_LEADS_IN_ROWS:
        raise FewbeatError(
            f"has {len(lines):,} rows of more than {MAX_CHANNELS} columns, past the limit on channels. "
            "Save one recording in each file, with a column for each lead."
        )
    rows = [split_line(line, delimiter) for line in lines]
    if len(set(map(len, rows))) > 1:
        raise FewbeatError("has a row for each lead, but of different lengths. Give each lead a column.")
    return io.StringIO("".join("\t".join(column) + "\t\n" for column in zip(*rows, strict=True)))
