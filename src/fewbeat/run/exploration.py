"""An exploration: a run with no classes, and what was read from its records without a label."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.readout import IS_EPISODIC, LIKELY, Readout, over_time
from fewbeat.heads.statements import STATEMENTS
from fewbeat.pipeline.segments import Segment, Track, window_track
from fewbeat.pipeline.tables import Table, segment_row, skipped_table
from fewbeat.pipeline.units import Units, Windows
from fewbeat.run.run import Run
from fewbeat.run.storage import save_run

if TYPE_CHECKING:
    import pandas as pd

_WINDOWS_FILE = "findings.safetensors"
_SINGLE_BEATS = ("PAC", "PVC", "PRC(S)")  # their windows would overstate the burden, which is measured
_STATEMENT_COLUMNS = [f"p_{code}" for code in STATEMENTS]
_SEGMENT_COLUMNS = ["record", "start_s", "end_s", "label", "confidence"]


@dataclass(frozen=True)
class Exploration:
    """The arrays have a row for each window of the run, and NaN where nothing can be said."""

    run: Run
    window_probabilities: Floats  # (windows, statements)
    groups: Floats  # numbered from 1, the largest
    oddness: Floats
    measured: Table  # the list of rows of `fewbeat measure`, one for each record

    @property
    def windows(self) -> Units:
        return self.run.dataset.units

    @cached_property
    def probabilities(self) -> Floats:
        """(records, statements)"""
        probabilities = self.window_probabilities[self.windows.first[:-1]]
        for row in self.windows.tracked_rows:
            probabilities[row] = over_time(self.window_probabilities[self.windows.of(row)])
        return probabilities

    @cached_property
    def measurements(self) -> dict[str, Floats]:
        """Each has a value for each record."""
        values = np.array([row[2:] for row in self.measured.rows], np.float32)
        return dict(zip(self.measured.header[2:], values.T, strict=True))

    @cached_property
    def likely(self) -> dict[str, int]:
        """The number of records in which a statement is likelier than not, the commonest first."""
        counts = Counter(
            dict(zip(STATEMENTS, (self.probabilities >= LIKELY).sum(axis=0).tolist(), strict=True))
        )
        return {code: count for code, count in counts.most_common() if count}

    @cached_property
    def tracks(self) -> dict[tuple[int, str], Track]:
        """By row and code: where a statement that comes and goes is in a long recording."""
        tracks: dict[tuple[int, str], Track] = {}
        for row in self.windows.tracked_rows.tolist():
            of_windows = dict(zip(STATEMENTS, self.window_probabilities.T, strict=True))
            tracks |= {(row, code): track for code, track in _tracks(self.windows, of_windows, row)}
        return tracks

    @cached_property
    def segments(self) -> list[Segment]:
        return [segment for place, track in self.tracks.items() for segment in track.segments(*place)]

    def table(self) -> "pd.DataFrame":
        """findings.csv as a DataFrame."""
        return self._records().frame()

    def write(self, folder: Path) -> None:
        """Write the run and its tables into an empty folder."""
        dataset = self.run.dataset
        save_run(self.run, folder)
        self._records().write(folder / "findings.csv")
        skipped_table(dataset).write(folder / "skipped.csv")
        if len(self.windows.tracked_rows):
            rows = (segment_row(dataset, segment)[: len(_SEGMENT_COLUMNS)] for segment in self.segments)
            Table(_SEGMENT_COLUMNS, rows).write(folder / "segments.csv")
        columns = dict(zip(_STATEMENT_COLUMNS, self.window_probabilities.T, strict=True))
        columns |= {name: values[self.windows.owner] for name, values in self.measurements.items()}
        columns |= {"group": self.groups, "oddness": self.oddness}
        arrays = {name: np.ascontiguousarray(values, np.float32) for name, values in columns.items()}
        (folder / _WINDOWS_FILE).write_bytes(save(arrays))

    def _records(self) -> Table:
        metadata = self.run.dataset.metadata
        header = ["record", *_STATEMENT_COLUMNS, *self.measured.header[1:], "group", "oddness"]
        given = list(dict.fromkeys(name for cells in metadata.values() for name in cells))
        oddness = np.fmax.reduceat(self.oddness, self.windows.first[:-1]).round(2).tolist()

        def rows() -> Iterator[Sequence[object]]:
            for row, (record, *measured) in enumerate(self.measured.rows):
                groups = self.groups[self.windows.of(row)]
                counts = np.bincount(groups[np.isfinite(groups)].astype(int))
                yield (
                    record,
                    *self.probabilities[row].astype(float).round(5).tolist(),
                    *measured,
                    int(counts.argmax()) if len(counts) else None,
                    oddness[row],
                    *(metadata.get(str(record), {}).get(name, "") for name in given),
                )

        titles = [f"metadata_{name}" if name in header else name for name in given]
        return Table([*header, *titles], rows())

    def __repr__(self) -> str:
        return f"<Exploration of {len(self.run.dataset.records)} records>"


def statement_segments(windows: Units, findings: Mapping[str, Floats], row: int) -> list[Segment]:
    """The episodes of one record, in words and in order of time, from what `read_findings` gives."""
    if not findings or not windows.is_tracked[row]:
        return []
    tracks = _tracks(windows, {code: findings[f"p_{code}"] for code in STATEMENTS}, row)
    segments = [segment for code, track in tracks for segment in track.segments(row, STATEMENTS[code].words)]
    return sorted(segments, key=lambda segment: segment.start_s)


def _tracks(windows: Units, probabilities: Mapping[str, Floats], row: int) -> Iterator[tuple[str, Track]]:
    """`probabilities` has, for each code, a value for each window."""
    for code, statement in STATEMENTS.items():
        probability = probabilities[code][windows.of(row)].clip(1e-6, 1 - 1e-6)
        if statement.is_episodic and code not in _SINGLE_BEATS and (probability >= LIKELY).any():
            yield code, window_track(windows.spans[windows.of(row)], np.log(probability / (1 - probability)))


def read_out(windows: Windows, readout: Readout) -> Floats:
    """(windows, statements) of windows just embedded. What comes and goes may show in part of a clip."""
    assert windows.leads is not None
    probabilities = readout.probabilities(windows.embeddings, windows.leads)
    if len(windows.clip_of):
        of_parts = readout.probabilities(windows.clip_parts, windows.leads[windows.clip_of])
        clips, firsts = np.unique(windows.clip_of, return_index=True)
        at_any_time = np.array([over_time(of_clip) for of_clip in np.split(of_parts, firsts[1:])])
        probabilities[clips] = np.fmax(probabilities[clips], np.where(IS_EPISODIC, at_any_time, np.nan))
    return probabilities


def read_findings(folder: Path) -> dict[str, Floats]:
    """The numeric columns of an explored run's findings.csv, with a value for each window. Else nothing."""
    path = folder / _WINDOWS_FILE
    if not path.exists():
        return {}
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Explore the folder again.") from error
