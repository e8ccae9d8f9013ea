"""The columns that Find can search, each with a value for every unit of the run."""

from collections.abc import Iterator, Mapping
from threading import Lock

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.pipeline.dataset import Dataset
from fewbeat.run.differences import measure
from fewbeat.run.review.search import as_number
from fewbeat.waves.measurements import COLUMNS


class Columns(Mapping[str, np.ndarray]):
    """What explore found, the measurements, and the metadata.

    A long recording is measured window by window, or a rule would miss its episodes. That is slow, so it
    waits until a measurement is asked for.
    """

    def __init__(self, dataset: Dataset, findings: Mapping[str, Floats]) -> None:
        self.dataset, self._findings = dataset, findings
        self._measurable = COLUMNS if dataset.windows else ()
        self._measured: dict[str, Floats] = {}
        self._lock = Lock()
        given = dict.fromkeys(name for cells in dataset.metadata.values() for name in cells)
        taken = {*findings, *self._measurable}
        self.metadata = {f"metadata_{name}" if name in taken else name: name for name in given}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.metadata, *self._measurable, *self._findings]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.metadata:
            return self._of_metadata(self.metadata[name])[self.dataset.units.owner]
        if name in self._measurable:
            with self._lock:
                self._measured = self._measured or self._measure()
            return self._measured[name]
        return self._findings[name]

    def _of_metadata(self, name: str) -> np.ndarray:
        """For each record. It is a column of numbers if most of its cells are."""
        metadata = self.dataset.metadata
        cells = [metadata.get(info.record, {}).get(name, "").strip() for info in self.dataset.records]
        numbers = np.array([as_number(cell) for cell in cells], float)
        return numbers if 2 * np.isfinite(numbers).sum() > sum(map(bool, cells)) else np.array(cells)

    def _measure(self) -> dict[str, Floats]:
        """Explore has measured each short record already."""
        windows = self.dataset.units
        unknown = np.full(len(windows), np.nan)
        values = np.column_stack([self._findings.get(name, unknown) for name in COLUMNS])
        is_wanted = windows.is_tracked[windows.owner] if self._findings else np.ones(len(windows), bool)
        values[is_wanted] = np.nan
        units = {windows.stretch(unit): unit for unit in np.flatnonzero(is_wanted & windows.usable).tolist()}
        for stretch, measured in measure(self.dataset, list(units)).items():
            values[units[stretch]] = [measured.values[name] for name in COLUMNS]
        return dict(zip(COLUMNS, values.T, strict=True))
