"""What was read from a file, and its quality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from fewbeat.core.parallel import chunked, map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.io.folder.scan import Skipped
from fewbeat.io.output import write_table
from fewbeat.signal.quality import assess_all, quality_text

COLUMNS = ("record", "format", "fs", "duration_s", "leads", "quality", "reason", "left_out")
_WINDOW_S = 10.0
_WINDOWS_AT_ONCE = 30


@dataclass(frozen=True)
class Summary:
    format: str
    fs: float
    duration_s: float
    leads: list[str]
    quality: str
    left_out: tuple[str, ...] = ()

    def as_text(self) -> tuple[str, str, str, str, str]:
        length = f"{self.duration_s:.1f} s" if self.duration_s < 7200 else f"{self.duration_s / 3600:.1f} h"
        return self.format, f"{self.fs:g} Hz", length, ", ".join(self.leads), self.quality


def summarise(recording: Recording) -> Summary:
    signals = (signal for _, signal in recording.stretches(_WINDOW_S))
    groups = (group for _, alike in groupby(signals, np.shape) for group in chunked(alike, _WINDOWS_AT_ONCE))
    judged = map_in_threads(lambda group: assess_all(np.stack(group), recording.fs, recording.leads), groups)
    flags = ((*recording.notes, *quality.flags) for group in judged for quality in group)
    about = (recording.format, recording.fs, recording.duration_s, recording.leads)
    return Summary(*about, quality_text(flags), recording.left_out)


def write_summaries(path: Path, summaries: Mapping[str, Summary], skipped: Sequence[Skipped]) -> None:
    rows: list[tuple[object, ...]] = []
    for record, read in summaries.items():
        leads, left_out = ",".join(read.leads), ",".join(read.left_out) or None
        rows.append((record, read.format, read.fs, read.duration_s, leads, read.quality, None, left_out))
    rows += [(item.record, None, None, None, None, None, item.reason, None) for item in skipped]
    write_table(path, COLUMNS, rows)
