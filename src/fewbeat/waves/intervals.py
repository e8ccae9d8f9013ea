"""A record's heart rate and intervals: the first columns of its measurements."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.delineation import Waves
from fewbeat.waves.measurements import measure_recording

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Intervals:
    """One that cannot be trusted is NaN."""

    heart_rate_bpm: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    qtc_fridericia_ms: float
    qtc_bazett_ms: float

    def table(self) -> "pd.DataFrame":
        """One row."""
        import pandas as pd

        return pd.DataFrame([vars(self)])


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
    assert source is not None, "These waves did not come from delineate."
    values = measure_recording(ReadOptions().read(source)).values
    return Intervals(*(values[item.name] for item in fields(Intervals)))
