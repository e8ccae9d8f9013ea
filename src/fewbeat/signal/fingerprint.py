"""Recognising a recording again without keeping it."""

from hashlib import blake2b

import numpy as np

from fewbeat.core.recording import Recording

_SECONDS = 60


def fingerprint(recording: Recording) -> str:
    """A hash of lead II (or the first lead by name) to the microvolt, whatever the format or lead order."""
    lead = "II" if "II" in recording.leads else min(recording.leads)
    values = recording.samples(0, round(_SECONDS * recording.fs))[recording.leads.index(lead)]
    microvolts = np.rint(values * np.float32(1000)) + np.float32(0)  # adding 0 turns -0 into 0
    return blake2b(microvolts.astype("<f4").tobytes(), digest_size=6).hexdigest()
