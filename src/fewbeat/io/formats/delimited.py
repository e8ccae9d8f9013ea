"""CSV, TSV and other tables in text, among them the exports of devices."""

import io
import re
from pathlib import Path
from typing import TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.formats import UNKNOWN_FORMAT, exports
from fewbeat.io.source import MAX_DOCUMENT_BYTES, MOST_LEADS, Source, check_size, read_bytes
from fewbeat.io.tables.cells import cell_kind, split_line
from fewbeat.io.tables.columns import from_frame
from fewbeat.io.tables.layout import find_layout
from fewbeat.io.tables.titles import noted_rate, with_notes
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import encoding_of

_HEAD = 2**16
# A spreadsheet that did not know the separator saves each row as one cell.
_QUOTED_ROW = re.compile(r'"[^";,]*(?:;|\.\d+,|,-?\d+[.,])[^"]*"')


def open_file(path: Path) -> Source:
    start = read_bytes(path, 0, _HEAD)
    if not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        if b"\0" in start.rstrip(b"\0"):
            raise FewbeatError(UNKNOWN_FORMAT)
        start = start.rpartition(b"\n")[0] or start  # whole characters
    encoding = encoding_of(start)
    with path.open(encoding="utf_8_sig" if encoding == "utf_8" else encoding, errors="replace") as file:
        return _read(file)


def _read(file: TextIO) -> Source:
    text = file.read(_HEAD)
    head = text.split("\n")[: -1 if len(text) == _HEAD else None]
    longest = max(text.split("\n", 20)[:20], key=len)
    delimiter = next((mark for mark in "\t;,| " if longest.count(mark) > MAX_CHANNELS), None)
    if delimiter and cell_kind(split_line(longest, delimiter)[MAX_CHANNELS // 2]) != "text":
        return _read(io.StringIO(_turned(text + file.read(MAX_DOCUMENT_BYTES), delimiter)))
    if '"' in text and all(map(_QUOTED_ROW.fullmatch, filter(None, head[len(head) // 2 :]))):
        return _read(io.StringIO((text + file.read()).replace('"', "")))
    if device := head and exports.read_export(file, head):
        return device
    layout = find_layout(head)
    frame = read_values(file, layout)
    polar = exports.polar_titles(layout.titles, frame)
    titles = polar or with_notes(layout.titles, layout.above)
    return from_frame("Polar" if polar else "CSV", frame, noted_rate(layout.above), titles)


def _turned(text: str, delimiter: str) -> str:
    """A table with a row for each lead, as one with a column for each."""
    check_size(len(text), MAX_DOCUMENT_BYTES, "Give each lead a column, not a row.")
    lines = [line.strip("[] ") for line in text.split("\n") if line.count(delimiter) > MAX_CHANNELS // 8]
    if len(lines) > MOST_LEADS:
        raise FewbeatError(
            f"has {len(lines):,} rows of more than {MAX_CHANNELS} columns, past the limit on channels. "
            "Save one recording in each file, with a column for each lead."
        )
    rows = [split_line(line, delimiter) for line in lines]
    if len(set(map(len, rows))) > 1:
        raise FewbeatError("has a row for each lead, but of different lengths. Give each lead a column.")
    return "\t\n".join(map("\t".join, zip(*rows, strict=True))) + "\t"
