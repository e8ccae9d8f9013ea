"""What an answer is about: a record, or a stretch of one."""

import math
from typing import NamedTuple

import numpy as np

from fewbeat.encoder.folder import EmbeddedFolder


class Target(NamedTuple):
    record: str
    start_s: float | None = None
    end_s: float | None = None

    def overlaps(self, other: "Target") -> bool:
        if self.record != other.record:
            return False
        return (self.start_s or 0) < (other.end_s or math.inf) and (other.start_s or 0) < (
            self.end_s or math.inf
        )


def target_of(folder: EmbeddedFolder, piece: int) -> Target:
    """All of a short record, or one window of a long one."""
    row = int(folder.owner[piece])
    own = folder.pieces(row)
    span = folder.spans[piece].round(3).tolist() if own.stop - own.start > 1 else ()
    return Target(folder.records[row].record, *span)


def pieces_of(folder: EmbeddedFolder, row: int, start_s: float | None, end_s: float | None) -> slice:
    """The pieces of a record whose middle lies in a stretch or, for a brief one, the piece that holds it."""
    own = folder.pieces(row)
    if start_s is None or end_s is None:
        return own
    first, stop = np.searchsorted(folder.spans[own].mean(axis=1), (start_s, end_s)).tolist()
    if first == stop:
        first = max(0, int(np.searchsorted(folder.spans[own, 0], (start_s + end_s) / 2)) - 1)
        stop = first + 1
    return slice(own.start + first, own.start + stop)
