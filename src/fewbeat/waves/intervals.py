"""A record's heart rate and intervals: the first columns of its measurements."""

from dataclasses import dataclass, fields

from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.delineation import Waves
from fewbeat.waves.measurements import measure_recording


@dataclass(frozen=True)
class Intervals:
    """One that cannot be trusted is NaN."""

    heart_rate_bpm: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    qtc_fridericia_ms: float
    qtc_bazett_ms: float


def measure_intervals(recording: Readable | Waves) -> Intervals:
    """Of a recording or file, or of the one that `delineate` marked these waves in."""
    source = recording.recording if isinstance(recording, Waves) else recording
    assert source is not None, "These waves did not come from delineate."
    values = measure_recording(ReadOptions().read(source)).values
    return Intervals(*(values[item.name] for item in fields(Intervals)))
