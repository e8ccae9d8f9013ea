"""HAPT: a phone's accelerometer and gyroscope during six activities. Its licence allows evaluation only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.folders import dataset_folder

CREDIT = "Not for commercial use; Reyes-Ortiz et al. 2015"
RATE_HZ = 50
TEST_SUBJECTS = (2, 4, 9, 10, 12, 13, 18, 20, 24)
_LAST_ACTIVITY = 6  # the higher numbers are transitions
_WINDOW, _STEP = 128, 64


@dataclass(frozen=True)
class Activities:
    signals: Floats  # (windows, 6, 128): acceleration in g, then rotation in rad/s
    activity: Ints  # 1 to 6
    subject: Ints

    @property
    def is_test(self) -> Bools:
        return np.isin(self.subject, TEST_SUBJECTS)


def windows() -> Activities:
    """Half-overlapping windows of 2.56 s, each wholly inside one labelled segment."""
    folder = dataset_folder("hapt") / "RawData"
    segments = pd.read_csv(
        folder / "labels.txt", sep=r"\s+", names=["run", "subject", "activity", "first", "last"]
    )
    found = []
    for (run, subject), of_run in segments[segments["activity"] <= _LAST_ACTIVITY].groupby(
        ["run", "subject"]
    ):
        files = [folder / f"{sensor}_exp{run:02}_user{subject:02}.txt" for sensor in ("acc", "gyro")]
        axes = np.hstack([np.loadtxt(file, dtype=np.float32) for file in files]).T
        for activity, first, last in of_run[["activity", "first", "last"]].to_numpy():
            starts = range(first - 1, last - _WINDOW + 1, _STEP)  # the file counts from 1, both ends included
            found += [(axes[:, start : start + _WINDOW], activity, subject) for start in starts]
    return Activities(*(np.array(column) for column in zip(*found, strict=True)))
