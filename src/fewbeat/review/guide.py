"""The path through a review: teach the model, confirm its finds, audit the cohort."""

from itertools import accumulate
from typing import Literal, NamedTuple

from fewbeat.review.ranking import Ranking
from fewbeat.run.review.progress import Progress

Step = Literal["teach", "confirm", "audit", "done"]
# Teaching ends once the model has foreseen nearly all of a row of answers on the ECGs that it doubted most.
IN_A_ROW, FEW_SURPRISES = 20, 2


class Guide(NamedTuple):
    step: Step
    label: str | None = None  # of an audit
    left: int | None = None  # answers in this step, where that is known


def guide(progress: Progress, ranking: Ranking) -> Guide:
    model = ranking.run.model
    audits = [standing for standing in progress.audits if standing.result.describes(model)]
    if audits:
        latest = audits[-1]
        return Guide("audit" if latest.left else "done", latest.result.label, len(latest.left))
    if progress.conflicts_to_ask or not model.classes or not is_taught_enough(progress):
        return Guide("teach")
    unread_finds = sum(
        int((part.called & ~part.known).any(axis=1).sum()) for part in ranking.run.predictions.parts
    )
    return Guide("confirm", left=unread_finds) if unread_finds else Guide("audit", model.classes[0])


def is_taught_enough(progress: Progress) -> bool:
    """It follows from the saved answers alone, and later answers do not take it back."""
    surprises = [answer.surprise for answer in progress.answers if answer.surprise is not None]
    so_far = [0, *accumulate(surprises)]
    return any(so_far[end] - so_far[end - IN_A_ROW] <= FEW_SURPRISES for end in range(IN_A_ROW, len(so_far)))
