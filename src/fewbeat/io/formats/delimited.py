"""CSV, TSV and other tables in text that hold one recording, among them the exports of devices."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_CHANNELS
from fewbeat.io.formats import exports
from fewbeat.io.formats.parts import JOINED
from fewbeat.io.source import MAX_DOCUMENT_BYTES, MOST_LEADS, Source, check_size
from fewbeat.io.tables.cells import cell_kind, split_line
from fewbeat.io.tables.columns import from_frame
from fewbeat.io.tables.layout import find_layout
from fewbeat.io.tables.titles import is_unit_row, noted_rate, noted_unit, with_notes
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import lines_of_text, open_text

_HEAD = 2**16
_FEWEST_SAMPLES = 64  # in a row that is a lead
# A spreadsheet that did not know the separator saves each row as one cell.
_QUOTED_ROW = re.compile(r'"[^";,]*(?:;|\.\d+,|,-?\d+[.,])[^"]*"')


def open_file(path: Path) -> Source:
    with open_text(path) as file:
        return _read(file)


def _read(file: TextIO) -> Source:
    text = file.read(_HEAD)
    head = text.split("\n")
    delimiter = _separator_of_lead_rows(head, is_whole=len(text) < _HEAD)
    if len(text) == _HEAD:
        head.pop()  # which may be part of a line
    if delimiter:
        source = _read(io.StringIO(_turned(text + file.read(MAX_DOCUMENT_BYTES), delimiter)))
        return replace(source, may_stack_records=False)  # its rows were compared before
    if '"' in text and all(map(_QUOTED_ROW.fullmatch, filter(None, head[len(head) // 2 :]))):
        return _read(io.StringIO((text + file.read()).replace('"', "")))
    if device := head and exports.read_export(file, head):
        return device
    return _read_table(file, head)


def _read_table(file: TextIO, head: list[str]) -> Source:
    layout = find_layout(head)
    frame, other_lines, repeats_header = read_values(file, layout)
    polar_titles = exports.polar_titles(layout.titles, frame)
    titles = polar_titles or with_notes(layout.titles, layout.above)
    source = from_frame("Polar" if polar_titles else "CSV", frame, noted_rate(layout.above), titles)
    above = [line for index, line in enumerate(layout.above) if index != layout.header]
    other_lines += sum(_is_unused(line, layout.delimiter) for line in above)
    has_clock = any(title.kind in ("time", "numbering") for title in titles)
    notes = (JOINED,) if repeats_header and not has_clock else ()
    left_out = (*source.left_out, *lines_of_text(other_lines))
    return replace(source, notes=(*source.notes, *notes), left_out=left_out)


def _is_unused(line: str, delimiter: str) -> bool:
    is_read = noted_rate([line]) or noted_unit([line]) or is_unit_row(split_line(line, delimiter))
    return bool(re.search(r"\w", line)) and not is_read


def _separator_of_lead_rows(head: list[str], is_whole: bool) -> str | None:
    """None unless the rows are too long, or too few, to be moments."""
    longest = max(head[:MOST_LEADS], key=len)
    most_columns = _FEWEST_SAMPLES if is_whole and len(head) <= MOST_LEADS else MAX_CHANNELS
    for delimiter in "\t;,| ":
        if longest.count(delimiter) > most_columns:
            cells = split_line(longest, delimiter)
            return None if cell_kind(cells[len(cells) // 2]) == "text" else delimiter
    return None


def _turned(text: str, delimiter: str) -> str:
    """A table with a row for each lead, as one with a column for each, below any other lines as comments."""
    check_size(len(text), MAX_DOCUMENT_BYTES, "Give each lead a column, not a row.")
    rows, comments = [], []
    for line in text.split("\n"):
        if line.count(delimiter) > _FEWEST_SAMPLES:
            rows.append(split_line(line.strip("[] "), delimiter))
        elif line.strip():
            comments.append(f"# {line}\n")
    if len(rows) > MOST_LEADS:
        raise FewbeatError(
            f"has {len(rows):,} rows of more than {MAX_CHANNELS} columns, past the limit on channels. "
            "Save one recording in each file, with a column for each lead."
        )
    if len(set(map(len, rows))) > 1:
        raise FewbeatError("has a row for each lead, but of different lengths. Give each lead a column.")
    # A tab ends each line, so that a comma in a single column is a decimal mark.
    return "".join(comments) + "\t\n".join(map("\t".join, zip(*rows, strict=True))) + "\t"
