"""When a review has asked enough. The rule reads only the answers, so nothing later takes it back."""

from collections.abc import Sequence
from typing import NamedTuple

# Teaching asks about the ECGs that the model doubts most. Once it foresees nearly all of those answers, more
# would change little. Where the edge of a class is blurred that never happens, so there is a limit too.
IN_A_ROW, FEW_SURPRISES = 20, 2
MOST_ANSWERS = 100  # for each class, in teaching and again in confirming


class Effort(NamedTuple):
    """What the guided path has had for one class."""

    teaching: int = 0  # answers
    agreed_after: int | None = None  # the number of those after which the model had foreseen enough
    fewest_left: int = IN_A_ROW  # until it can have
    confirming: int = 0  # answers

    @property
    def is_taught(self) -> bool:
        return self.agreed_after is not None or self.teaching >= MOST_ANSWERS

    @property
    def most_left(self) -> int:
        return MOST_ANSWERS - self.teaching


def effort(surprises: Sequence[bool], confirming: int) -> Effort:
    """`surprises` says of each teaching answer, in order, whether the model had said otherwise.

    >>> effort([True] * 5 + [False] * 30, 0).agreed_after
    23
    >>> effort([False] * 10 + [True] * 3, 0).fewest_left
    18
    """
    count = len(surprises)
    hoped = [*surprises, *[False] * IN_A_ROW]
    ends = range(IN_A_ROW, len(hoped) + 1)
    first_end = next(end for end in ends if sum(hoped[end - IN_A_ROW : end]) <= FEW_SURPRISES)
    if first_end <= count:
        return Effort(count, first_end, 0, confirming)
    return Effort(count, None, min(first_end, MOST_ANSWERS) - count, confirming)
