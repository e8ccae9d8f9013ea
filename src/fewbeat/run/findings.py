"""An exploration: a run with no classes, and what was read from its records without a label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.readout import IS_EPISODIC, LIKELY, Readout, over_time
from fewbeat.heads.statements import STATEMENTS
from fewbeat.run.events.segments import Segment, Track, window_track
from fewbeat.run.run import Run
from fewbeat.run.tables import Table

if TYPE_CHECKING:
    import pandas as pd

_PIECES_FILE = "findings.safetensors"
_SINGLE_BEATS = ("PAC", "PVC", "PRC(S)")  # their windows would overstate the burden, which is measured
_STATEMENT_COLUMNS = [f"p_{code}" for code in STATEMENTS]


@dataclass(frozen=True)
class Exploration:
    """The arrays have a row for each piece of the run's folder, and NaN where nothing can be said."""

    run: Run
    piece_probabilities: Floats  # (pieces, statements)
    groups: Floats  # numbered from 1, the largest
    oddness: Floats
    measured: Table  # the list of rows of `fewbeat measure`, one for each record

    @cached_property
    def probabilities(self) -> Floats:
        """(records, statements)"""
        folder = self.run.folder
        probabilities = self.piece_probabilities[folder.first_piece[:-1]]
        for row in folder.long_rows:
            probabilities[row] = over_time(self.piece_probabilities[folder.pieces(row)])
        return probabilities

    @cached_property
    def measurements(self) -> dict[str, Floats]:
        """Each has a value for each record."""
        values = np.array([row[2:] for row in self.measured.rows], np.float32)
        return dict(zip(self.measured.header[2:], values.T, strict=True))

    @cached_property
    def likely(self) -> dict[str, int]:
        """The number of records in which a statement is likelier than not, the commonest first."""
        counts = (self.probabilities >= LIKELY).sum(axis=0).tolist()
        return dict((+Counter(dict(zip(STATEMENTS, counts, strict=True)))).most_common())

    @cached_property
    def tracks(self) -> dict[tuple[int, str], Track]:
        """By row and code: where a statement that comes and goes is in a long recording."""
        folder, tracks = self.run.folder, {}
        for row in folder.long_rows.tolist():
            pieces = folder.pieces(row)
            windows = self.piece_probabilities[pieces].clip(1e-6, 1 - 1e-6)
            for (code, statement), own in zip(STATEMENTS.items(), windows.T, strict=True):
                if statement.is_episodic and code not in _SINGLE_BEATS and (own >= LIKELY).any():
                    tracks[row, code] = window_track(folder.spans[pieces], np.log(own / (1 - own)), (), ())
        return tracks

    @cached_property
    def segments(self) -> list[Segment]:
        return [segment for place, track in self.tracks.items() for segment in track.segments(*place)]

    def table(self) -> "pd.DataFrame":
        """findings.csv as a DataFrame."""
        return self._records().frame()

    def write(self, path: Path) -> None:
        """Write the run and its tables into an empty folder."""
        run, folder = self.run, self.run.folder
        run.model.save(path / "model")
        run.write_state(path)
        self._records().write(path / "findings.csv")
        run.findings.skipped().write(path / "skipped.csv")
        if len(folder.long_rows):
            rows = (
                (
                    folder.records[each.row].record,
                    round(each.start_s, 3),
                    round(each.end_s, 3),
                    each.label,
                    round(each.confidence, 4),
                )
                for each in self.segments
            )
            Table(["record", "start_s", "end_s", "label", "confidence"], rows).write(path / "segments.csv")
        columns = dict(zip(_STATEMENT_COLUMNS, self.piece_probabilities.T, strict=True))
        columns |= {name: values[folder.owner] for name, values in self.measurements.items()}
        columns |= {"group": self.groups, "oddness": self.oddness}
        (path / _PIECES_FILE).write_bytes(
            save({name: np.ascontiguousarray(values, np.float32) for name, values in columns.items()})
        )

    def _records(self) -> Table:
        folder, about = self.run.folder, self.run.metadata
        header = ["record", *_STATEMENT_COLUMNS, *self.measured.header[1:], "group", "oddness"]
        given = list(dict.fromkeys(name for cells in about.values() for name in cells))
        oddness = np.fmax.reduceat(self.oddness, folder.first_piece[:-1]).round(2).tolist()

        def rows() -> Iterator[Sequence[object]]:
            for row, (record, *measured) in enumerate(self.measured.rows):
                groups = self.groups[folder.pieces(row)]
                counts = np.bincount(groups[np.isfinite(groups)].astype(int))
                yield (
                    record,
                    *self.probabilities[row].astype(float).round(5).tolist(),
                    *measured,
                    int(counts.argmax()) if len(counts) else None,
                    oddness[row],
                    *(about.get(str(record), {}).get(name, "") for name in given),
                )

        return Table([*header, *(f"metadata_{name}" if name in header else name for name in given)], rows())

    def __repr__(self) -> str:
        return f"<Exploration of {len(self.run.folder.records)} records>"


def read_out(folder: EmbeddedFolder, readout: Readout) -> Floats:
    """(pieces, statements) of a folder just embedded. What comes and goes may show in part of a clip."""
    assert folder.leads is not None
    probabilities = readout.probabilities(folder.embeddings, folder.leads)
    if len(folder.clip_of):
        windows = readout.probabilities(folder.clip_windows, folder.leads[folder.clip_of])
        clips, firsts = np.unique(folder.clip_of, return_index=True)
        in_parts = np.array([over_time(own) for own in np.split(windows, firsts[1:])])
        probabilities[clips] = np.fmax(probabilities[clips], np.where(IS_EPISODIC, in_parts, np.nan))
    return probabilities


def read_findings(folder: Path) -> dict[str, Floats]:
    """The numeric columns of an explored run's findings.csv, with a value for each piece. Else nothing."""
    if not (path := folder / _PIECES_FILE).exists():
        return {}
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Explore the folder again.") from error
