"""The noise records of the MIT-BIH Noise Stress Test Database."""

from typing import Literal

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.folders import dataset_folder
from fewbeat.io import read
from fewbeat.signal.conditioning import condition

CREDIT = "ODC-By 1.0; Moody, Muldrow and Mark 1984"
KINDS = {"bw": "baseline wander", "em": "electrode motion", "ma": "muscle noise"}
_TRAINING_S = 1200


def noise(rate_hz: float, part: Literal["train", "test"] = "train") -> Floats:
    """Two channels of each kind in KINDS, (6, samples), uncalibrated and about zero.

    Models train on the first 20 minutes, and are tested with the last 10.
    """
    recordings = [read(dataset_folder("nstdb") / f"{kind}.hea") for kind in KINDS]
    signal = np.concatenate([recording.signal for recording in recordings])
    resampled = condition(signal, recordings[0].fs, Conditioning(rate_hz, highpass_hz=0.02, lowpass_hz=None))
    split = round(_TRAINING_S * rate_hz)
    return resampled[:, :split] if part == "train" else resampled[:, split:]
