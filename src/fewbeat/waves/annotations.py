"""Beats and waves as WFDB annotation files."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewbeat.core.recording import Recording
from fewbeat.io.output import whole_file
from fewbeat.waves.beats import Beats
from fewbeat.waves.delineation import WAVES, Waves

_PEAK_SYMBOLS = dict(zip(WAVES, "pNt", strict=True))


def write_beat_annotations(path: Path, beats: Beats, recording: Recording) -> None:
    """One annotation a beat, whose symbol is its AAMI class, and [ and ] around flutter or fibrillation."""
    marks = [(time_s, 0, 0, label or "N") for time_s, label in zip(beats.time_s, beats.label, strict=True)]
    for start_s, end_s in beats.fibrillation_s:
        marks += [(start_s, 0, 0, "["), (end_s, 0, 0, "]")]
    _write(path, marks, recording)


def write_wave_annotations(path: Path, channels: Mapping[int, Waves], recording: Recording) -> None:
    """As ecgpuwave does: p, N or t at each peak, between ( and ) whose `num` is 0, 1 or 2 for the wave."""
    marks = []
    for channel, waves in channels.items():
        for wave, onset, peak, offset in zip(
            waves.wave, waves.onset_s, waves.peak_s, waves.offset_s, strict=True
        ):
            number = WAVES.index(wave)
            marks += [(onset, channel, number, "("), (peak, channel, 0, _PEAK_SYMBOLS[wave])]
            marks.append((offset, channel, number, ")"))
    _write(path, marks, recording)


def _write(path: Path, marks: list[tuple[float, int, int, str]], recording: Recording) -> None:
    """Each mark is a time, a channel, a number and a symbol."""
    import wfdb

    last = recording.n_samples - 1
    rows = [
        (min(round(time_s * recording.fs), last), channel, number) for time_s, channel, number, _ in marks
    ]
    table = np.array(rows, np.int64).reshape(-1, 3)
    order = np.argsort(table[:, 0], kind="stable")
    samples, channels, numbers = table[order].T
    symbols = [str(marks[row][3]) for row in order]
    annotation = wfdb.Annotation(
        "record", "ann", samples, symbols, chan=channels, num=numbers, fs=recording.fs
    )
    with TemporaryDirectory() as folder, whole_file(path) as draft:
        plain = Path(folder) / "record.ann"  # wfdb refuses most of the names that users' files have
        wfdb.write_annotations(plain, annotation)
        draft.write_bytes(plain.read_bytes())
