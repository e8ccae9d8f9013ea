"""CSV, TSV and other tables in text with a column for each lead, among them the exports of devices."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from fewbeat.io.formats import exports
from fewbeat.io.formats.parts import JOINED
from fewbeat.io.source import Source
from fewbeat.io.tables.cells import split_line
from fewbeat.io.tables.columns import from_frame
from fewbeat.io.tables.layout import find_layout
from fewbeat.io.tables.titles import is_unit_row, noted_rate, noted_unit, with_notes
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import lines_of_text, open_text

_HEAD = 2**16
# A spreadsheet that did not know the separator saves each row as one cell.
_QUOTED_ROW = re.compile(r'"[^";,]*(?:;|\.\d+,|,-?\d+[.,])[^"]*"')


def open_file(path: Path) -> Source:
    with open_text(path) as file:
        return _read(file)


def _read(file: TextIO) -> Source:
    text = file.read(_HEAD)
    head = text.split("\n")
    if len(text) == _HEAD:
        head.pop()  # which may be part of a line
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
