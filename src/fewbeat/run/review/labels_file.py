"""A review's labels as a table. Its column `ruled_out` names a class that a record does not have."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import COLUMNS, Label, read_labels
from fewbeat.io.labels.sheet import read_sheet
from fewbeat.io.output import state_file, stream_csv

RULED_OUT = "ruled_out"


class LabelTable(NamedTuple):
    labels: list[Label]
    rejections: list[Label]  # each names a class that its record or stretch does not have

    def write(self, path: Path) -> None:
        """A rejection's `label` is empty, so that no reader takes it for an example."""
        rows: list[tuple[object, ...]] = [
            (own.record, own.label, own.patient, own.start_s, own.end_s, None) for own in self.labels
        ]
        rows += [
            (own.record, None, own.patient, own.start_s, own.end_s, own.label) for own in self.rejections
        ]
        columns = [*COLUMNS, RULED_OUT] if self.rejections else COLUMNS
        with state_file(path) as draft:
            stream_csv(draft, columns, (row[: len(columns)] for row in rows))


def read_rejections(source: Any, files: Mapping[str, Path], classes: Sequence[str]) -> list[Label]:
    """Those of `classes`, from what `read_labels` has read without fault."""
    rows = []
    if hasattr(source, "columns") or (isinstance(source, str | Path) and (source := Path(source)).is_file()):
        with suppress(FewbeatError):  # there is no such column
            rows = [cells for _, cells in read_sheet(source, ("record", RULED_OUT)) if cells[RULED_OUT]]
    as_labels = [tuple((cells | {"label": cells[RULED_OUT]}).get(name) for name in COLUMNS) for cells in rows]
    return [own for own in read_labels(as_labels, files, classes) if own.label in classes] if rows else []
