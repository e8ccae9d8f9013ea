"""Tables of labels, as `teach` reads them and a review writes them.

Three optional columns let a review's answers be taught again without loss. `ruled_out` names a class that
the row's target does not have, `not_asked` one of which nothing is known, and `class_kind` fixes the kind of
the row's class.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import COLUMNS, NONE, Label, match_class, read_labels, read_qualified_nones
from fewbeat.io.labels.annotation_file import is_annotation_file
from fewbeat.io.labels.sheet import read_sheet
from fewbeat.pipeline.labels import Kind, LabelRows, LabelSet, Verdict
from fewbeat.pipeline.tables import Table

RULED_OUT, NOT_ASKED, CLASS_KIND = "ruled_out", "not_asked", "class_kind"


def label_sources(labels: Any) -> dict[str, Any]:
    """Each table of labels, by a name for its reader. `labels` is one table, or a list of them."""
    is_list = isinstance(labels, list | tuple) and not any(isinstance(row, Label | tuple) for row in labels)
    sources = labels if is_list and labels else [labels]
    names = [
        Path(source).resolve().name if isinstance(source, str | os.PathLike) else "labels"
        for source in sources
    ]
    return {
        f"{name} ({number})" if names.count(name) > 1 else name: source
        for number, (name, source) in enumerate(zip(names, sources, strict=True), 1)
    }


def read_label_rows(source: Any, files: Mapping[str, Path], classes: Sequence[str] = ()) -> LabelRows:
    """Labels take the spelling of `classes`."""
    labels = read_labels(source, files, classes)
    named = sorted({*classes, *(label.label for label in labels)} - {NONE})

    def as_labels(column: str) -> list[Label]:
        rows = [cells | {"label": cells[column]} for cells in _rows_with(source, column)]
        return read_labels([tuple(map(cells.get, COLUMNS)) for cells in rows], files, named) if rows else []

    kinds = {match_class(cells["label"], named): _kind(cells) for cells in _rows_with(source, CLASS_KIND)}
    nones, left_open = read_qualified_nones(source, files)
    not_asked = [replace(row, label=match_class(row.label, named)) for row in left_open]
    return LabelRows(labels + nones, as_labels(RULED_OUT), as_labels(NOT_ASKED) + not_asked, kinds)


def label_table(
    verdicts: Sequence[Verdict], among: LabelSet, patients: Mapping[str, str], closed: bool
) -> Table:
    """What `read_label_rows` takes back as these verdicts. `among` has the classes that there are."""
    rows = [row for verdict in verdicts for row in _rows_of(verdict, among, patients, closed)]
    used = {column for row in rows for column in row}
    header = [*COLUMNS, *(column for column in (RULED_OUT, NOT_ASKED, CLASS_KIND) if column in used)]
    return Table(header, [[row.get(column) for column in header] for row in rows])


def _rows_of(
    verdict: Verdict, among: LabelSet, patients: Mapping[str, str], closed: bool
) -> Iterator[dict[str, object]]:
    """Only a row that names what its target has gets a `label`, so that no reader takes another for one."""
    target, present, absent = verdict
    place = target._asdict() | {"patient": patients.get(target.record)}
    is_none = not closed and among.is_none(verdict)
    for name in present:
        kind = among.kinds.get(name)
        is_plain = kind is None or (kind == "window" and not target.is_brief)
        yield place | {"label": name} | ({} if is_plain else {CLASS_KIND: kind})
    if is_none:
        yield place | {"label": NONE}
    implied = among.rivals(target, present) if present or is_none else ()
    yield from (place | {RULED_OUT: name} for name in absent if name not in implied)
    yield from (place | {NOT_ASKED: name} for name in implied if name not in absent)


def _rows_with(source: Any, column: str) -> list[dict[str, str]]:
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    if hasattr(source, "columns") or (
        isinstance(source, Path) and source.is_file() and not is_annotation_file(source)
    ):
        with suppress(FewbeatError):  # there is no such column
            return [cells for _, cells in read_sheet(source, ("record", column)) if cells[column]]
    return []


def _kind(cells: dict[str, str]) -> Kind:
    kinds: tuple[Kind, ...] = get_args(Kind)
    for kind in kinds:
        if cells[CLASS_KIND].casefold() == kind:
            return kind
    raise FewbeatError(
        f"The labels give {cells['record']} the {CLASS_KIND} {cells[CLASS_KIND]!r}. "
        f"Choose from: {', '.join(kinds)}."
    )
