"""The path through a review: teach the model, confirm its finds, audit the cohort."""

from typing import Literal, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.review.ranking import Ranked, Ranking
from fewbeat.run.review.progress import AuditProgress, Progress
from fewbeat.run.stopping import Effort

Step = Literal["teach", "confirm", "audit", "done"]


class Left(NamedTuple):
    """The answers that a step still needs."""

    fewest: int = 0
    most: int = 0


class Guide(NamedTuple):
    """What is left of each step. A class that needs no more of a step is not listed under it."""

    step: Step
    conflicts: int  # between readers
    to_teach: dict[str, Left]
    to_confirm: dict[str, Left]
    to_audit: list[str]  # whose audit has not begun
    audit: AuditProgress | None  # the latest of this model, finished or not

    @property
    def teaching_left(self) -> Left:
        return _total([Left(self.conflicts, self.conflicts), *self.to_teach.values()])

    @property
    def confirming_left(self) -> Left:
        return _total(list(self.to_confirm.values()))

    @property
    def auditing(self) -> str | None:
        """The class whose audit is under way."""
        return self.audit.result.label if self.audit and self.audit.left else None


def guide(progress: Progress, ranking: Ranking) -> Guide:
    model = ranking.run.model
    classes = [name for name in progress.classes if name in model.classes]
    to_teach, to_confirm = {}, {}
    for name in classes:
        part = ranking.part(name)
        is_open = unanswered(progress, part, [name]) & ~_skipped(progress, part)
        teaching = _left_by_rule(progress.effort_on(name, "teach"), int(is_open.sum()))
        confirming = _left_to_confirm(
            progress.effort_on(name, "confirm"), int((is_open & part.has(name)).sum())
        )
        if teaching.most:
            to_teach[name] = teaching
        if confirming.most:
            to_confirm[name] = confirming

    audits = [standing for standing in progress.audits if standing.result.describes(model)]
    audited = {standing.result.label for standing in audits}
    to_audit = [name for name in classes if name not in audited]
    under_way = [standing for standing in audits if standing.left]
    latest = (under_way or audits)[-1] if audits else None
    conflicts = len(progress.conflicts_to_ask)

    step: Step
    if audits:
        step = "audit" if under_way or to_audit else "done"
    elif conflicts or to_teach or not classes:
        step = "teach"
    else:
        step = "confirm" if to_confirm else "audit"
    return Guide(step, conflicts, to_teach, to_confirm, to_audit, latest)


def _total(lefts: list[Left]) -> Left:
    return Left(sum(left.fewest for left in lefts), sum(left.most for left in lefts))


def _left_by_rule(effort: Effort, unread: int) -> Left:
    return (
        Left() if effort.is_enough else Left(min(unread, effort.fewest_left), min(unread, effort.most_left))
    )


def _left_to_confirm(effort: Effort, unread_finds: int) -> Left:
    """All of them, unless they are too many to read."""
    if unread_finds <= effort.most_left:
        return Left(unread_finds, unread_finds)
    return _left_by_rule(effort, unread_finds)


def unanswered(progress: Progress, part: Ranked, classes: list[str]) -> Bools:
    """The usable units of which nothing is said about these classes. It is current even if the fit is not."""
    is_open = part.units.usable
    for name in classes:
        is_open = is_open & ~progress.answered(part.units, name)
    return is_open


def _skipped(progress: Progress, part: Ranked) -> Bools:
    is_skipped = np.zeros(len(part.units), bool)
    for answer in progress.answers:
        if answer.action == "skip":
            is_skipped[part.under(answer.target)] = True
    return is_skipped
