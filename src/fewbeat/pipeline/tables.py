"""Predictions as tables: for records, for episodes and for patients."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.io.output import write_table
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.predictions import Predictions
from fewbeat.pipeline.segments import Segment

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, Sequence[object]]
_DIGITS = 5


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[Sequence[object]]

    def write(self, path: Path) -> None:
        write_table(path, self.header, self.rows)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=self.header)


def records_table(predictions: Predictions, about_labels: Mapping[str, Sequence[object]] = {}) -> Table:
    """predictions.csv. `about_labels` holds more columns, which come before those of the metadata."""
    dataset = predictions.dataset
    ids = [info.record for info in dataset.records]
    columns = _quantity_columns(predictions) if predictions.model.quantity else _class_columns(predictions)
    columns |= about_labels
    if dataset.patient_names:
        columns["patient"] = [dataset.patient_names.get(record, "") for record in ids]
    given = dict.fromkeys(name for cells in dataset.metadata.values() for name in cells if name != "patient")
    for name in given:
        title = f"metadata_{name}" if name in columns else name
        columns[title] = [dataset.metadata.get(record, {}).get(name, "") for record in ids]
    return Table(["record", *columns], zip(ids, *columns.values(), strict=True))


def segments_table(predictions: Predictions) -> Table:
    if predictions.model.quantity:
        return Table(["record", "start_s", "end_s", "label"], _window_values(predictions))
    header = ["record", "start_s", "end_s", "label", "confidence", "beats", "labelled_s"]
    return Table(header, (segment_row(predictions.dataset, segment) for segment in predictions.segments))


def segment_row(dataset: Dataset, segment: Segment) -> tuple[object, ...]:
    return (
        dataset.records[segment.row].record,
        round(segment.start_s, 3),
        round(segment.end_s, 3),
        segment.label,
        round(segment.confidence, _DIGITS),
        segment.beats or np.nan,
        round(segment.labelled_s, 3),
    )


def patients_table(predictions: Predictions) -> Table:
    """For each class, how many of a patient's records have it and their highest score."""
    dataset, calls = predictions.dataset, predictions.records
    rows_of = defaultdict(list)
    for row, info in enumerate(dataset.records):
        if info.record in dataset.patient_names:
            rows_of[dataset.patient_names[info.record]].append(row)

    def figures(rows: list[int]) -> list[float]:
        scores = np.ma.masked_invalid(calls.scores[rows])  # type: ignore[no-untyped-call, unused-ignore]
        summary = scores.max(axis=0) if predictions.classes else scores.mean(axis=0)
        return [*calls.present[rows].sum(axis=0).tolist(), *_rounded(summary.filled(np.nan))]

    names = [f"{kind}_{name}" for kind in ("records", "score") for name in predictions.classes] or ["mean"]
    rows = ([patient, len(rows), *figures(rows)] for patient, rows in sorted(rows_of.items()))
    return Table(["patient", "records", *names], rows)


def skipped_table(dataset: Dataset) -> Table:
    rows = ((item.record, item.path, item.reason) for item in dataset.skipped)
    return Table(["record", "path", "reason"], rows)


def side_tables(predictions: Predictions) -> dict[str, Table | None]:
    """Those that only some data sets call for, by name."""
    return {
        "segments": segments_table(predictions) if predictions.has_tracks else None,
        "patients": patients_table(predictions) if predictions.dataset.patient_names else None,
    }


def _class_columns(predictions: Predictions) -> Columns:
    calls = predictions.records
    columns: Columns = {
        "label": predictions.labels,
        "confidence": _rounded(calls.confidence),
        "quality": [info.quality for info in predictions.dataset.records],
    }
    by_class = {"score": calls.scores.round(_DIGITS), "is": calls.present.astype(int)}
    if predictions.has_tracks:
        counts = np.nan_to_num(calls.counts).astype(int).astype(object)
        counts[np.isnan(calls.counts)] = np.nan
        by_class |= {"count": counts, "burden": calls.burdens.round(_DIGITS)}
    for prefix, values in by_class.items():
        for name, column in zip(predictions.classes, values.T, strict=True):
            columns[f"{prefix}_{name}"] = column.tolist()
    return columns


def _quantity_columns(predictions: Predictions) -> Columns:
    quantity = predictions.model.quantity
    assert quantity is not None
    values = predictions.records.scores[:, 0]
    return {
        "label": _rounded(values),
        "confidence": _rounded(predictions.records.confidence),
        "quality": [info.quality for info in predictions.dataset.records],
        "low": _rounded(values - quantity.regressor.margin),
        "high": _rounded(values + quantity.regressor.margin),
    }


def _window_values(predictions: Predictions) -> Iterator[Sequence[object]]:
    [part] = predictions.parts
    for row in part.units.tracked_rows:
        windows = part.units.of(row)
        cells = np.column_stack([part.units.spans[windows].round(3), part.scores[windows].round(_DIGITS)])
        for values in cells.tolist():
            yield predictions.dataset.records[row].record, *values


def _rounded(values: Floats) -> list[float]:
    rounded: list[float] = values.round(_DIGITS).tolist()
    return rounded
