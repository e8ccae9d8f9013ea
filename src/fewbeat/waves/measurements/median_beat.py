"""A record's typical beat, as it is kept and drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, median_of_known

if TYPE_CHECKING:
    import pandas as pd

OTHER = "other"  # stands for the first lead of unknown position
BEAT_LEADS = (*STANDARD_LEADS, OTHER)
ONSET = round(0.4 * BEAT_RATE_HZ)  # the sample at which the QRS complex begins
TIME_S: Floats = np.arange(-ONSET, round(0.7 * BEAT_RATE_HZ)) / BEAT_RATE_HZ


@dataclass(frozen=True)
class MedianBeat:
    """`signal` is (leads, samples) in mV from the level at QRS onset, at the times of TIME_S."""

    signal: Floats
    leads: tuple[str, ...]
    fs = BEAT_RATE_HZ

    @classmethod
    def typical(cls, beats: Sequence["MedianBeat"]) -> "MedianBeat | None":
        """The median of several, in each lead that any has."""
        if not beats:
            return None
        signal = median_of_known(np.stack([beat.in_leads() for beat in beats]))
        shown = np.flatnonzero(np.isfinite(signal[:, 0]))
        return cls(signal[shown], tuple(BEAT_LEADS[row] for row in shown))

    def in_leads(self, leads: Sequence[str] = BEAT_LEADS) -> Floats:
        """With those rows, and NaN for a lead that it lacks."""
        return in_leads(self.signal, self.leads, leads)

    def table(self) -> "pd.DataFrame":
        """A row for each sample: time_s from QRS onset, and each lead in mV."""
        import pandas as pd

        return pd.DataFrame({"time_s": TIME_S, **dict(zip(self.leads, self.signal, strict=True))})


def in_leads(signal: Floats, leads: Sequence[str], wanted: Sequence[str] = BEAT_LEADS) -> Floats:
    """The rows of (leads, samples) in the order of `wanted`, with NaN for a lead that is not there."""
    rows: dict[str, int] = {}
    for row, name in enumerate(leads):
        rows.setdefault(name if name in STANDARD_LEADS else OTHER, row)
    absent = np.full((1, signal.shape[1]), np.nan, signal.dtype)
    chosen: Floats = np.concatenate([signal, absent])[[rows.get(name, -1) for name in wanted]]
    return chosen
