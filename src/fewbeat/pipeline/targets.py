"""Places in a data set: a record, or a stretch of one."""

import math
from typing import NamedTuple

BRIEF_S = 5.0  # a shorter stretch would be mostly diluted in a window
_ROUNDING_S = 0.002  # by which neighbours may seem to overlap


class Target(NamedTuple):
    """What a label is about. Without times, it is the whole record."""

    record: str
    start_s: float | None = None
    end_s: float | None = None

    @property
    def is_whole(self) -> bool:
        return self.end_s is None

    @property
    def bounds_s(self) -> tuple[float, float]:
        """Start and end. A whole record ends at infinity."""
        return self.start_s or 0.0, self.end_s or math.inf

    @property
    def is_brief(self) -> bool:
        """Whether it is about a beat or a few."""
        start_s, end_s = self.bounds_s
        return end_s - start_s < BRIEF_S

    def shared_with(self, other: "Target") -> "Target":
        """The part that two overlapping targets have in common."""
        start_s = max(self.bounds_s[0], other.bounds_s[0])
        end_s = min(self.bounds_s[1], other.bounds_s[1])
        return self if math.isinf(end_s) else Target(self.record, start_s, end_s)

    def overlaps(self, other: "Target") -> bool:
        start_s, end_s = self.shared_with(other).bounds_s
        return self.record == other.record and start_s + _ROUNDING_S < end_s


class Stretch(NamedTuple):
    """Some seconds of the record in one row of a data set."""

    row: int
    start_s: float
    end_s: float
