"""Recognising a recording again without keeping it."""

from hashlib import blake2b

import numpy as np

from fewbeat.core.recording import Recording

_SECONDS = 60


def telling_lead(recording: Recording) -> int:
    """The row of lead II, or of the first lead by name: the same whatever the order of the leads."""
    return recording.leads.index("II" if "II" in recording.leads else min(recording.leads))


def fingerprint(recording: Recording) -> str:
    """A hash of one lead's first minute to the microvolt, whatever the format."""
    values = recording.samples(0, round(_SECONDS * recording.fs))[telling_lead(recording)]
    microvolts = np.rint(values * np.float32(1000)) + np.float32(0)  # adding 0 turns -0 into 0
    return blake2b(microvolts.astype("<f4").tobytes(), digest_size=6).hexdigest()
