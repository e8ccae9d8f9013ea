"""What `fewbeat beats` and `fewbeat delineate` do with one file, and the rows that they write."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from fewbeat.errors import FewbeatError
from fewbeat.io import ReadOptions
from fewbeat.io.output import whole_file
from fewbeat.paper import ecg_paper
from fewbeat.recording import Recording
from fewbeat.waves.annotations import write_beat_annotations, write_wave_annotations
from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.delineation import Waves, delineate
from fewbeat.waves.intervals import Intervals, measure_intervals

BEAT_COLUMNS = ("record", "time_s", "label")
WAVE_COLUMNS = ("record", "wave", "onset_s", "peak_s", "offset_s")
INTERVAL_COLUMNS = ("record", *(item.name for item in fields(Intervals)))
ALL_LEADS = "all"
_PLOT_S = 10.0


@dataclass(frozen=True)
class Job:
    """How to read the files, and the folders, if any, for each record's annotation file and plot."""

    options: ReadOptions
    annotations: Path | None = None
    plots: Path | None = None
    plot_start_s: float = 0.0

    def __post_init__(self) -> None:
        for folder in (self.annotations, self.plots):
            if folder and folder.exists() and not folder.is_dir():
                raise FewbeatError(f"{folder} is a file. --annotations and --plots each take a folder.")

    def beats(self, record: str, path: Path) -> Beats:
        recording = self.options.read(path)
        beats = find_beats(recording)
        if self.annotations:
            write_beat_annotations(self.annotations / f"{record}.beats", beats, recording)
        self._plot(f"{record}.beats.svg", record, recording, beats=beats)
        return beats

    def waves(self, record: str, path: Path, per_lead: bool = False) -> dict[str, Waves]:
        """The waves of all leads together and, if asked, of each."""
        recording = self.options.read(path)
        fused = delineate(recording)
        apart = {lead: delineate(recording, lead) for lead in recording.leads if per_lead}
        if self.annotations:
            channels = dict(enumerate(apart.values())) or {0: fused}
            write_wave_annotations(self.annotations / f"{record}.waves", channels, recording)
        self._plot(f"{record}.waves.svg", record, recording, waves=fused)
        return {ALL_LEADS: fused} | apart

    def _plot(
        self,
        name: str,
        title: str,
        recording: Recording,
        beats: Beats | None = None,
        waves: Waves | None = None,
    ) -> None:
        if self.plots:
            start_s = max(0.0, min(self.plot_start_s, recording.duration_s - _PLOT_S))
            svg = ecg_paper(recording, start_s, _PLOT_S, layout="rows", beats=beats, waves=waves, title=title)
            with whole_file(self.plots / name) as draft:
                draft.write_text(svg, encoding="utf-8")


def beat_rows(record: str, beats: Beats) -> Iterator[tuple[object, ...]]:
    return (
        (record, round(float(time_s), 3), str(label))
        for time_s, label in zip(beats.time_s, beats.label, strict=True)
    )


def wave_rows(record: str, waves: Waves) -> Iterator[tuple[object, ...]]:
    times = (column.round(3) for column in (waves.onset_s, waves.peak_s, waves.offset_s))
    return ((record, str(wave), *map(float, rest)) for wave, *rest in zip(waves.wave, *times, strict=True))


def interval_row(record: str, waves: Waves) -> tuple[object, ...]:
    return (record, *(round(value, 1) for value in astuple(measure_intervals(waves))))
