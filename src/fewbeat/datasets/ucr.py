"""ECG200 and ECG5000 of the UCR archive: single, standardised beats with no stated rate."""

from typing import Literal

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import dataset_folder

CREDIT = "free for research with citation; Dau et al. 2019"


def load(name: str, split: Literal["TRAIN", "TEST"]) -> tuple[Floats, Ints]:
    """The (beats, samples) and the classes of one official split of a set such as "ECG200"."""
    path = dataset_folder("ucr") / name / f"{name}_{split}.tsv"
    if not path.is_file():
        raise FewbeatError(f"{path} does not exist. Run: fewbeat data get ucr")
    table = np.loadtxt(path, dtype=np.float32, ndmin=2)
    return table[:, 1:], table[:, 0].astype(int)
