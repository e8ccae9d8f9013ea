"""A record's heart rate and intervals, which are the first columns of its measurements, and their marks."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Self

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.delineation import WAVES, Waves
from fewbeat.waves.measurements import Measurements, measure_recording
from fewbeat.waves.measurements.averaging import median_of_known
from fewbeat.waves.measurements.record import Shapes, measure_with_shapes

if TYPE_CHECKING:
    import pandas as pd

_INTERVAL_OF_WAVE = {"P": "pr_ms", "QRS": "qrs_ms", "T": "qt_ms"}


@dataclass(frozen=True)
class Intervals:
    """One that cannot be trusted is NaN."""

    heart_rate_bpm: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    qtc_fridericia_ms: float
    qtc_bazett_ms: float

    @classmethod
    def of(cls, measurements: Measurements) -> Self:
        return cls(*(measurements.values[item.name] for item in fields(cls)))

    def table(self) -> "pd.DataFrame":
        """One row."""
        import pandas as pd

        return pd.DataFrame([vars(self)])

    def caption(self) -> str:
        """The known values in one line, as a cart prints them."""
        values = {
            "{} bpm": self.heart_rate_bpm,
            "PR {} ms": self.pr_ms,
            "QRS {} ms": self.qrs_ms,
            "QT {} ms": self.qt_ms,
            "QTcF {} ms": self.qtc_fridericia_ms,
        }
        return " · ".join(text.format(round(value)) for text, value in values.items() if math.isfinite(value))


def measure_intervals(recording: Readable | Waves) -> Intervals:
    """The heart rate, PR, QRS, QT and QTc of `measure`.

    Args:
        recording: A recording, a file, or the waves that `delineate` marked in one.

    Example:
        >>> import fewbeat
        >>> round(measure_intervals(fewbeat.simulate(bpm=60).recording).heart_rate_bpm, -1)
        60.0
    """
    source = recording.recording if isinstance(recording, Waves) else recording
    if source is None:
        raise FewbeatError("These waves do not hold their recording. Pass the recording itself.")
    return Intervals.of(measure_recording(ReadOptions().read(source)))


def mark_intervals(
    recording: Readable, start_s: float = 0.0, end_s: float | None = None
) -> tuple[Intervals, Waves]:
    """The intervals of `measure`, and the marks that they were read from, for `ecg_paper` to draw.

    The marks are those of the median beat, placed on each beat that went into it. Ectopic beats have none,
    and nor has a wave whose interval is empty. `delineate` marks every beat on its own.

    Args:
        recording: A recording or a file.
        start_s: The start of the stretch to measure, in seconds. The marks count from the recording's start.
        end_s: Its end. By default, the recording's.

    Example:
        >>> import fewbeat
        >>> intervals, waves = mark_intervals(fewbeat.simulate().recording, 2, 10)
        >>> qt_s = waves.spans("T")[0, 1] - waves.spans("QRS")[0, 0]
        >>> round(1000 * qt_s) == round(intervals.qt_ms)
        True
    """
    ecg = ReadOptions().read(recording)
    first = max(round(start_s * ecg.fs), 0)
    last = ecg.n_samples if end_s is None else min(round(end_s * ecg.fs), ecg.n_samples)
    if first >= last:
        raise FewbeatError(f"start_s and end_s enclose none of the recording's {ecg.duration_s:g} s.")
    is_whole = last - first == ecg.n_samples
    stretch = ecg if is_whole else Recording(ecg.samples(first, last), ecg.fs, ecg.leads)
    measurements, shapes = measure_with_shapes(stretch)
    if not shapes:
        return Intervals.of(measurements), Waves.join([])
    onsets_s = np.concatenate([strip_s + shape.onsets_s for strip_s, shape in shapes.items()])
    marks_s = _typical_marks_s(shapes, measurements)
    return Intervals.of(measurements), _placed(marks_s, first / ecg.fs + onsets_s, ecg)


def _typical_marks_s(shapes: Shapes, measurements: Measurements) -> Floats:
    """The median of the strips' marks, as each interval is the median of theirs."""
    marks_s = median_of_known(np.stack([shape.marks_s for shape in shapes.values()]))
    for row, wave in enumerate(WAVES):
        if math.isnan(measurements.values[_INTERVAL_OF_WAVE[wave]]):
            marks_s[row] = np.nan
    return marks_s


def _placed(marks_s: Floats, onsets_s: Floats, recording: Recording) -> Waves:
    """The (WAVES, 3) marks at each QRS onset, without waves that an end of the recording cuts short."""
    names = np.tile(WAVES, len(onsets_s))
    onset_s, peak_s, offset_s = (onsets_s[:, None, None] + marks_s).reshape(-1, 3).T
    kept = np.flatnonzero((onset_s >= 0) & (offset_s <= recording.duration_s))
    kept = kept[np.argsort(onset_s[kept])]
    return Waves(names[kept], onset_s[kept], peak_s[kept], offset_s[kept], np.empty((0, 2)), recording)
