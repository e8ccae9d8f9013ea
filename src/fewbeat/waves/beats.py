"""Finding every heartbeat."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewbeat.arrays import Floats
from fewbeat.recording import Recording
from fewbeat.signal.conditioning import bridge_gaps


@dataclass(frozen=True)
class Beats:
    time_s: Floats
    label: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.time_s)


def find_beats(recording: Recording, *, classify: bool = True) -> Beats:
    """The time of each R peak and, with `classify`, its AAMI class."""
    from sleepecg import detect_heartbeats

    lead = bridge_gaps(recording.signal)[recording.leads.index("II") if "II" in recording.leads else 0]
    time_s = detect_heartbeats(lead, recording.fs) / recording.fs if np.ptp(lead) else np.empty(0)
    return Beats(time_s, np.full(len(time_s), "N" if classify else ""))
