"""When a step of a review has asked enough. The rule reads only the answers, so later ones cannot undo it."""

from collections.abc import Sequence
from typing import NamedTuple

# A step asks first about what the model doubts most. Once the model foresees nearly all of those answers,
# more would change little. Where the edge of a class is blurred that never happens, so there is a limit too.
IN_A_ROW, FEW_SURPRISES = 20, 2
MOST_ANSWERS = 100


class Effort(NamedTuple):
    """What one step has had for one class."""

    answers: int = 0
    agreed_after: int | None = None  # the number of answers after which the model had foreseen enough
    fewest_left: int = IN_A_ROW  # until the rule can be met

    @property
    def is_enough(self) -> bool:
        return self.agreed_after is not None or self.answers >= MOST_ANSWERS

    @property
    def most_left(self) -> int:
        return max(0, MOST_ANSWERS - self.answers)


def effort(surprises: Sequence[bool]) -> Effort:
    """`surprises` says of each answer, in order, whether the model had said otherwise.

    >>> effort([True] * 5 + [False] * 30).agreed_after
    23
    >>> effort([False] * 10 + [True] * 3).fewest_left
    18
    """
    count = len(surprises)
    at_best = [*surprises, *[False] * IN_A_ROW]
    ends = range(IN_A_ROW, len(at_best) + 1)
    first_end = next(end for end in ends if sum(at_best[end - IN_A_ROW : end]) <= FEW_SURPRISES)
    if first_end <= count:
        return Effort(count, first_end, 0)
    return Effort(count, None, max(0, min(first_end, MOST_ANSWERS) - count))
