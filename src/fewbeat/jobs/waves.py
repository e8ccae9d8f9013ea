"""What `fewbeat beats` and `fewbeat delineate` do with one file, and the rows that they write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from heapq import merge
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.cache import Entry, code_digest, content_key, recall_or_make
from fewbeat.io.labels.annotation_file import Annotation
from fewbeat.io.output import whole_file
from fewbeat.paper import ecg_paper
from fewbeat.waves.annotations import beat_annotations, wave_annotations, write_annotations
from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.delineation import Waves, delineate
from fewbeat.waves.intervals import mark_intervals
from fewbeat.waves.measurements.record import ALL_STRIPS_S

BEAT_COLUMNS = ("record", "time_s", "label", "confidence", "end_s", "artefact")
FIBRILLATION = "VF"
WAVE_COLUMNS = ("record", "wave", "onset_s", "peak_s", "offset_s")
ALL_LEADS = "all"
_PLOT_S = 10.0
_ROWS_AT_ONCE = 10_000

Found = TypeVar("Found", Beats, Waves)
LeftOut = Sequence[str]  # of a file. The command names it, since a cluster's worker has no terminal


@dataclass(frozen=True)
class Job:
    """How to read the files, and the folders, if any, for each record's annotation file and plot."""

    options: ReadOptions
    annotations: Path | None = None
    plots: Path | None = None
    plot_start_s: float = 0.0

    def __post_init__(self) -> None:
        for name in ("annotations", "plots"):
            if folder := getattr(self, name):
                if folder.exists() and not folder.is_dir():
                    raise FewbeatError(f"{folder} is a file. --annotations and --plots each take a folder.")
                object.__setattr__(self, name, folder.absolute())  # a cluster's workers start elsewhere

    def beats(self, record: str, path: Path) -> tuple[Beats, LeftOut]:
        recording = cache(partial(self.options.read, path))  # not read at all if the result is known
        beats, left_out = self._remembered(Beats, path, recording, find_beats)
        if self.annotations:
            _annotate(self.annotations / f"{record}.beats", beat_annotations(beats), recording())
        if self.plots:
            self._plot(self.plots / f"{record}.beats.svg", record, recording(), beats=beats)
        return beats, left_out

    def waves(self, record: str, path: Path, per_lead: bool = False) -> tuple[dict[str, Waves], LeftOut]:
        """The waves of all leads together and, if asked, of each."""
        recording = cache(partial(self.options.read, path))

        def waves_in(lead: str | None) -> tuple[Waves, LeftOut]:
            return self._remembered(Waves, path, recording, lambda ecg: delineate(ecg, lead), lead)

        fused, left_out = waves_in(None)
        apart = {lead: waves_in(lead)[0] for lead in recording().leads} if per_lead else {}
        if self.annotations:
            channels = dict(enumerate(apart.values())) or {0: fused}
            _annotate(self.annotations / f"{record}.waves", wave_annotations(channels), recording())
        if self.plots:
            self._plot(self.plots / f"{record}.waves.svg", record, recording(), waves=fused)
            self._plot_intervals(self.plots / f"{record}.intervals.svg", record, recording())
        return {ALL_LEADS: fused} | apart, left_out

    def _remembered(
        self,
        kind: type[Found],
        path: Path,
        recording: Callable[[], Recording],
        find: Callable[[Recording], Found],
        lead: str | None = None,
    ) -> tuple[Found, LeftOut]:
        """So that an interrupted folder resumes where it stopped."""

        def make() -> Entry:
            found = find(recording())
            arrays = [getattr(found, item.name) for item in fields(found) if item.compare]
            return Entry(None, arrays, recording().left_out)

        settings = code_digest("waves", "weights") + repr((kind, self.options, lead)).encode()
        entry = recall_or_make(content_key(path, settings), make)
        columns: Any = entry.arrays
        return kind(*columns), entry.left_out

    def _plot_intervals(self, path: Path, record: str, recording: Recording) -> None:
        """The marks behind the printed intervals or, in a long recording, behind those of the plot."""
        start_s = self._start_s(recording)
        stretch_s = (start_s, start_s + _PLOT_S) if recording.duration_s > ALL_STRIPS_S else (0.0, None)
        intervals, waves = mark_intervals(recording, *stretch_s)
        self._plot(path, f"{record} · {intervals.caption()}", recording, waves=waves)

    def _start_s(self, recording: Recording) -> float:
        return max(0.0, min(self.plot_start_s, recording.duration_s - _PLOT_S))

    def _plot(
        self,
        path: Path,
        title: str,
        recording: Recording,
        beats: Beats | None = None,
        waves: Waves | None = None,
    ) -> None:
        start_s = self._start_s(recording)
        svg = ecg_paper(recording, start_s, _PLOT_S, layout="rows", beats=beats, waves=waves, title=title)
        with whole_file(path) as draft:
            draft.write_text(svg, encoding="utf-8")


def _annotate(path: Path, annotations: list[Annotation], recording: Recording) -> None:
    write_annotations(path, annotations, recording.fs, recording.n_samples)


def beat_rows(record: str, beats: Beats) -> Iterator[tuple[object, ...]]:
    """A stretch of flutter or fibrillation is one row, and the only kind that has an end."""
    ends_s = np.full(len(beats), np.nan)
    single = _rows(
        record,
        beats.time_s.round(3),
        beats.label,
        beats.confidence.round(3),
        ends_s,
        beats.artefact.astype(int),
    )
    stretches = (
        (record, start_s, FIBRILLATION, np.nan, end_s, 0)
        for start_s, end_s in beats.fibrillation_s.round(3).tolist()
    )
    return merge(single, stretches, key=itemgetter(1))


def wave_rows(record: str, waves: Waves) -> Iterator[tuple[object, ...]]:
    times = (column.round(3) for column in (waves.onset_s, waves.peak_s, waves.offset_s))
    return _rows(record, waves.wave, *times)


def _rows(record: str, *columns: np.ndarray) -> Iterator[tuple[object, ...]]:
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        yield from zip(
            repeat(record), *(column[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
        )
