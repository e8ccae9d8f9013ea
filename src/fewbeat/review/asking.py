"""Which records or stretches a queue asks about next."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.pipeline.targets import BRIEF_S, Target
from fewbeat.review.guide import guide, unanswered
from fewbeat.review.ranking import Ranked, Ranking
from fewbeat.run.review import queues
from fewbeat.run.review.changes import Purpose
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.search import Matches

QueueName = Literal["guided", "edge", "finds", "audit", "likeliest", "like", "unlike", "search"]
_FEWEST_IN_RUN = 3
_ROUNDING_S = 0.01


class Queue(NamedTuple):
    """The guided queue takes "edge", "finds" and "audit" in turn."""

    name: QueueName
    label: str | None = None
    anchor: Target | None = None  # of "like"
    matches: Matches | None = None  # of "search"


class Candidate(NamedTuple):
    target: Target
    label: str | None  # the class that is asked about
    is_likely: bool  # whether a sheet starts with a yes
    audit: str | None = None  # the class whose audit asks
    purpose: Purpose | None = None


def candidates(progress: Progress, ranking: Ranking, queue: Queue, count: int = 1) -> list[Candidate]:
    """The head of a queue. What was skipped comes last, in turn."""
    return list(islice(_without_overlaps(_queue(progress, ranking, queue)), count))


def _queue(progress: Progress, ranking: Ranking, queue: Queue) -> Iterator[Candidate]:
    name, label, anchor, matches = queue
    if name == "guided":
        return _guided(progress, ranking)
    if name == "edge":
        return _edge(progress, ranking, ranking.classes)
    if name == "finds":
        return _finds(progress, ranking, ranking.classes)
    if name == "audit":
        return _audit(progress, ranking, label or "")
    if name == "likeliest":
        if label is None or label not in ranking.classes:
            return iter(())
        part = ranking.part(label)
        return _of_class(progress, part, label, part.likeliest(label), is_first=part.has(label))
    if matches:
        return _of_any_class(progress, ranking.parts[0], matches.priority, matches.holds)
    part = ranking.part_for(anchor) if anchor else ranking.part(label)
    priority = queues.like(part.units.embedded(), part.embedding(anchor)) if anchor else part.unlike
    return _of_any_class(progress, part, priority, part.units.usable)


def _guided(progress: Progress, ranking: Ranking) -> Iterator[Candidate]:
    """Until an audit begins there is always more to ask, though the guide may say that it is not needed."""
    path = guide(progress, ranking)
    if path.audit:
        return _audit(progress, ranking, path.audit.result.label)
    if not ranking.classes:
        return _queue(progress, ranking, Queue("unlike"))
    conflicts = (Candidate(conflict.target, None, False) for conflict in progress.conflicts_to_ask)
    edge = _edge(progress, ranking, list(path.to_teach) or ranking.classes)
    if path.step == "confirm":
        return chain(_finds(progress, ranking, list(path.to_confirm)), edge)
    return chain(conflicts, edge)


def _edge(progress: Progress, ranking: Ranking, classes: Sequence[str]) -> Iterator[Candidate]:
    """What would teach each class most."""
    by_class = [_by_doubt(progress, ranking, label, "teach") for label in classes]
    return _taking_turns(progress, by_class)


def _finds(progress: Progress, ranking: Ranking, classes: Sequence[str]) -> Iterator[Candidate]:
    """What is in the cohort and has not been read."""
    by_class = [_by_doubt(progress, ranking, label, "confirm") for label in classes]
    return _taking_turns(progress, by_class)


def _by_doubt(progress: Progress, ranking: Ranking, label: str, purpose: Purpose) -> Iterator[Candidate]:
    part = ranking.part(label)
    priority = part.priority[:, part.classes.index(label)]
    is_wanted = part.has(label) if purpose == "confirm" else part.units.usable
    is_open = is_wanted & unanswered(progress, part, [label])
    for unit in _in_order(progress, part, priority, is_open, is_first=is_open):
        yield _candidate(part, unit, label)._replace(purpose=purpose)


def _taking_turns(progress: Progress, by_class: list[Iterator[Candidate]]) -> Iterator[Candidate]:
    first = len(progress.answers) % max(1, len(by_class))
    for turn in zip_longest(*by_class[first:], *by_class[:first]):
        yield from filter(None, turn)


def _audit(progress: Progress, ranking: Ranking, label: str) -> Iterator[Candidate]:
    standing = progress.audit_of(label, ranking.run.model)
    return (Candidate(target, label, False, label) for target in (standing.left if standing else ()))


def _of_class(
    progress: Progress, part: Ranked, label: str, priority: Floats, is_first: Bools
) -> Iterator[Candidate]:
    """What is only known not to be another class is still open for this one."""
    for unit in _in_order(progress, part, priority, unanswered(progress, part, [label]), is_first):
        yield _candidate(part, unit, label)


def _of_any_class(
    progress: Progress, part: Ranked, priority: Floats, is_wanted: Bools
) -> Iterator[Candidate]:
    """Each with the model's own answer or, before there is a model, for the class to be named."""
    is_open = is_wanted & unanswered(progress, part, part.classes or progress.classes)
    for unit in _in_order(progress, part, priority, is_open, is_first=is_open):
        if part.classes:
            yield _candidate(part, unit, part.classes[int(part.probabilities[unit].argmax())])
        else:
            yield Candidate(part.run.dataset.target(part.units, unit), None, True)


def _candidate(part: Ranked, unit: int, label: str) -> Candidate:
    called = part.has(label)
    if part.run.model.kinds[label] == "run":
        return Candidate(_run_around(part, unit, called), label, bool(called[unit]))
    return Candidate(part.run.dataset.target(part.units, unit), label, bool(called[unit]))


def _in_order(
    progress: Progress, part: Ranked, priority: Floats, is_open: Bools, is_first: Bools
) -> Iterator[int]:
    dataset = part.run.dataset
    units = dataset.in_signal_order(part.units, is_open)
    skipped_at, asked = _asked_so_far(progress, part)
    tiers = 2 * skipped_at[units] + ~is_first[units]
    order = queues.in_turn(priority[units], dataset.patients[part.units.owner[units]], asked, tiers)
    return map(int, units[order])


def _asked_so_far(progress: Progress, part: Ranked) -> tuple[Ints, Ints]:
    """For each unit the number of its last skip, and for each patient how many answers they have had."""
    dataset = part.run.dataset
    skipped_at, asked = np.zeros(len(part.units), int), np.zeros(len(dataset.records), int)
    for answer in progress.answers:
        asked[dataset.patients[dataset.row_of[answer.target.record]]] += 1
        if answer.action == "skip":
            skipped_at[part.under(answer.target)] = answer.number
    return skipped_at, asked


def _without_overlaps(queue: Iterable[Candidate]) -> Iterator[Candidate]:
    taken: dict[str, list[Target]] = {}
    for candidate in queue:
        in_record = taken.setdefault(candidate.target.record, [])
        if not any(map(candidate.target.overlaps, in_record)):
            in_record.append(candidate.target)
            yield candidate


def _run_around(part: Ranked, beat: int, called: Bools) -> Target:
    """The run that a beat is in, as far as it stays brief; or the fewest beats that would make one."""
    row = int(part.units.owner[beat])
    of_record, spans = part.units.of(row), part.units.spans
    first = last = beat

    def can_join(neighbour: int) -> bool:
        if not of_record.start <= neighbour < of_record.stop:
            return False
        length_s = spans[max(neighbour, last), 1] - spans[min(neighbour, first), 0]
        is_wanted = called[neighbour] or last - first + 1 < _FEWEST_IN_RUN
        return bool(is_wanted and length_s < BRIEF_S - _ROUNDING_S)

    while neighbours := list(filter(can_join, (first - 1, last + 1))):
        best = max(neighbours, key=lambda neighbour: (called[neighbour], -abs(neighbour - beat)))
        first, last = min(first, best), max(last, best)
    return Target(
        part.run.dataset.records[row].record, round(spans.item(first, 0), 3), round(spans.item(last, 1), 3)
    )
