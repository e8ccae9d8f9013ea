"""Clips of a few windows, as watches record. The mean shows a lasting finding, and a part shows an event."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints

_EXTRA_FINDS = 0.1  # that parts may add in the folder, as a share of the clips whose mean has the class


def event_cost(of_means: Floats, of_parts: Floats, clip_of_part: Ints, in_example: Bools) -> float:
    """The evidence that a part must have to give its clip a class that was taught by whole clips.

    A part is noisier than a mean. It must beat nearly all parts of the folder's other clips, or else match a
    typical part of the examples. `of_means` is the class's evidence in each clip; the rest are by part.
    """
    best_part = np.full(len(of_means), -np.inf)
    np.fmax.at(best_part, clip_of_part, of_parts)
    of_other_clips = np.append(np.sort(best_part[of_means <= 0])[::-1], 0)
    allowed = min(int(_EXTRA_FINDS * (of_means > 0).sum()), len(of_other_clips) - 1)
    typical = np.nanmedian(np.append(of_parts[in_example], 0))
    return float(max(0, min(of_other_clips[allowed], typical)))
