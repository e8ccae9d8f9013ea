"""Predictions as tables: for records, for episodes and for patients."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.regressor import Regressor
from fewbeat.io.output import write_table
from fewbeat.run.model import Model
from fewbeat.run.patients import Metadata
from fewbeat.run.predictions import Predictions

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 5


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[Sequence[object]]

    def write(self, path: Path) -> None:
        write_table(path, self.header, self.rows)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=self.header)


@dataclass(frozen=True)
class Findings:
    """A model's predictions for a folder, with what is known about its records."""

    model: Model
    folder: EmbeddedFolder
    predictions: Predictions
    metadata: Metadata
    patients: Mapping[str, str]  # record: the user's name for its patient
    taught: Mapping[str, str] = field(default_factory=dict)  # record: its labels
    same_patient: Bools | None = None  # for each record: it, or another of its patient, is an example

    def records(self) -> Table:
        columns = self._numbers() if isinstance(self.model.head, Regressor) else self._classes()
        ids = [info.record for info in self.folder.records]
        if self.same_patient is not None:
            columns["taught_as"] = (self.taught.get(record, "") for record in ids)
            columns["example_patient"] = map(int, self.same_patient)
        if self.patients:
            columns["patient"] = (self.patients.get(record, "") for record in ids)
        for name in dict.fromkeys(
            name for cells in self.metadata.values() for name in cells if name != "patient"
        ):
            own = f"metadata_{name}" if name in columns else name
            columns[own] = [self.metadata.get(record, {}).get(name, "") for record in ids]
        return Table(["record", *columns], zip(ids, *columns.values(), strict=True))

    def segments(self) -> Table:
        records = self.folder.records
        if self.model.classes:
            rows = (
                (
                    *(records[each.row].record, round(each.start_s, 3), round(each.end_s, 3), each.label),
                    *(round(each.confidence, _DIGITS), each.beats or np.nan, round(each.labelled_s, 3)),
                )
                for each in self.predictions.episodes
            )
            return Table(["record", "start_s", "end_s", "label", "confidence", "beats", "labelled_s"], rows)
        return Table(["record", "start_s", "end_s", "label"], self._window_values())

    def by_patient(self) -> Table:
        """For each class, how many of a patient's records have it and their highest score."""
        rows_of = defaultdict(list)
        for row, info in enumerate(self.folder.records):
            if info.record in self.patients:
                rows_of[self.patients[info.record]].append(row)
        classes = self.predictions.classes
        names = [f"{kind}_{name}" for kind in ("records", "score") for name in classes] or ["mean"]
        rows = ([patient, len(own), *self._patient_figures(own)] for patient, own in sorted(rows_of.items()))
        return Table(["patient", "records", *names], rows)

    def skipped(self) -> Table:
        return Table(
            ["record", "path", "reason"], ((s.record, s.path, s.reason) for s in self.folder.skipped)
        )

    def extras(self) -> dict[str, Table]:
        """The tables that only some folders call for."""
        wanted = {
            "segments": (len(self.folder.long_rows) or self.model.beats, self.segments),
            "patients": (self.patients, self.by_patient),
        }
        return {name: make() for name, (is_wanted, make) in wanted.items() if is_wanted}

    def _classes(self) -> dict[str, Iterable[object]]:
        found = self.predictions
        columns: dict[str, Iterable[object]] = {
            "label": found.labels,
            "confidence": found.confidence.round(_DIGITS).tolist(),
            "quality": (info.quality for info in self.folder.records),
        }
        kinds = {"score": found.scores.round(_DIGITS), "is": found.present.astype(int)}
        if np.isfinite(found.counts).any():
            counts = np.nan_to_num(found.counts).astype(int).astype(object)
            counts[np.isnan(found.counts)] = np.nan
            kinds |= {"count": counts, "burden": found.burdens.round(_DIGITS)}
        for kind, values in kinds.items():
            columns |= {
                f"{kind}_{name}": own.tolist() for name, own in zip(found.classes, values.T, strict=True)
            }
        return columns

    def _numbers(self) -> dict[str, Iterable[object]]:
        assert isinstance(self.model.head, Regressor)
        values, margin = self.predictions.scores[:, 0], self.model.head.margin
        return {
            "label": values.round(_DIGITS).tolist(),
            "confidence": self.predictions.confidence.tolist(),
            "quality": (info.quality for info in self.folder.records),
            "low": (values - margin).round(_DIGITS).tolist(),
            "high": (values + margin).round(_DIGITS).tolist(),
        }

    def _window_values(self) -> Iterator[Sequence[object]]:
        folder = self.folder
        for row in folder.long_rows:
            values = self.predictions.piece_scores[folder.pieces(row)].round(_DIGITS)
            for cells in np.c_[folder.spans[folder.pieces(row)].round(3), values].tolist():
                yield folder.records[row].record, *cells

    def _patient_figures(self, rows: list[int]) -> list[float]:
        scores = np.ma.masked_invalid(self.predictions.scores[rows])  # type: ignore[no-untyped-call, unused-ignore]
        summary = scores.max(axis=0) if self.model.classes else scores.mean(axis=0)
        return [
            *self.predictions.present[rows].sum(axis=0).tolist(),
            *summary.filled(np.nan).round(_DIGITS).tolist(),
        ]
