"""Which records or stretches a queue asks about next."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.pipeline.targets import BRIEF_S, Target
from fewbeat.review.guide import guide
from fewbeat.review.ranking import Ranked, Ranking
from fewbeat.run.review import queues
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.search import Matches

QueueName = Literal["guided", "likeliest", "edge", "like", "unlike", "search", "audit"]
_FEWEST_IN_RUN = 3
_ROUNDING_S = 0.01


class Queue(NamedTuple):
    name: QueueName
    label: str | None = None
    anchor: Target | None = None  # of "like"
    matches: Matches | None = None  # of "search"


class Candidate(NamedTuple):
    """With the answer that a sheet starts from."""

    target: Target
    label: str | None
    is_likely: bool
    audit: str | None = None  # the class whose audit asks


def candidates(progress: Progress, ranking: Ranking, queue: Queue, count: int = 1) -> list[Candidate]:
    """The head of a queue. What was skipped comes last, in turn."""
    return list(islice(_without_overlaps(_queue(progress, ranking, queue)), count))


def _queue(progress: Progress, ranking: Ranking, queue: Queue) -> Iterator[Candidate]:
    name, label, anchor, matches = queue
    if name == "guided":
        return _guided(progress, ranking)
    if name == "audit":
        return _audit(progress, label or "")
    if name == "edge":
        return _class_by_class(progress, ranking, finds_first=False)
    if name == "likeliest":
        if label is None or label not in ranking.classes:
            return iter(())
        part = ranking.part(label)
        return _of_class(progress, part, label, part.likeliest(label), is_first=part.has(label))
    if matches:
        return _of_any_class(progress, ranking.parts[0], matches.priority, matches.holds, label)
    part = ranking.part_for(anchor) if anchor else ranking.part(label)
    priority = queues.like(part.units.embedded(), part.embedding(anchor)) if anchor else part.unlike
    return _of_any_class(progress, part, priority, part.units.usable, label=None)


def _guided(progress: Progress, ranking: Ranking) -> Iterator[Candidate]:
    """Until an audit begins there is always more to ask, though the guide may say that it is not needed."""
    step, label, _ = guide(progress, ranking)
    if step in ("audit", "done") and label and progress.audit_of(label, ranking.run.model):
        return _audit(progress, label)
    conflicts = (Candidate(conflict.target, None, False) for conflict in progress.conflicts_to_ask)
    return chain(conflicts, _class_by_class(progress, ranking, finds_first=step == "confirm"))


def _audit(progress: Progress, label: str) -> Iterator[Candidate]:
    standing = progress.audit_of(label)
    return (Candidate(target, label, False, label) for target in (standing.left if standing else ()))


def _class_by_class(progress: Progress, ranking: Ranking, finds_first: bool) -> Iterator[Candidate]:
    """What would teach each class most, with the classes taking turns."""
    labels = [(part, label) for part in ranking.parts for label in part.classes]
    first = len(progress.answers) % max(1, len(labels))
    by_class = []
    for part, label in labels[first:] + labels[:first]:
        is_first = part.has(label) if finds_first else part.units.usable
        by_class.append(
            _of_class(progress, part, label, part.priority[:, part.classes.index(label)], is_first)
        )
    leaders = (candidate for of_class in by_class for candidate in islice(of_class, 1))
    return chain(leaders, (candidate for turn in _turns(by_class) for candidate in turn if candidate))


def _turns(by_class: list[Iterator[Candidate]]) -> Iterator[tuple[Candidate | None, ...]]:
    yield from zip_longest(*by_class)


def _of_class(
    progress: Progress, part: Ranked, label: str, priority: Floats, is_first: Bools
) -> Iterator[Candidate]:
    """What is only known not to be another class is still open for this one."""
    is_run = part.run.model.kinds[label] == "run"
    for unit in _in_order(progress, part, priority, _unanswered(progress, part, [label]), is_first):
        target = (
            _run_around(part, unit, part.has(label)) if is_run else part.run.dataset.target(part.units, unit)
        )
        yield Candidate(target, label, bool(part.has(label)[unit]))


def _of_any_class(
    progress: Progress, part: Ranked, priority: Floats, is_wanted: Bools, label: str | None
) -> Iterator[Candidate]:
    """Each starts from `label`, as a search for it does, or else from the model's own answer."""
    is_open = is_wanted & _unanswered(progress, part, part.classes or progress.classes)
    for unit in _in_order(progress, part, priority, is_open, is_first=is_open):
        target = part.run.dataset.target(part.units, unit)
        if label or not part.classes:
            yield Candidate(target, label, True)
        else:
            likeliest = part.classes[int(part.probabilities[unit].argmax())]
            yield Candidate(target, likeliest, bool(part.has(likeliest)[unit]))


def _in_order(
    progress: Progress, part: Ranked, priority: Floats, is_open: Bools, is_first: Bools
) -> Iterator[int]:
    dataset = part.run.dataset
    units = dataset.in_signal_order(part.units, is_open)
    skipped_at, asked = _asked_so_far(progress, part)
    tiers = 2 * skipped_at[units] + ~is_first[units]
    order = queues.in_turn(priority[units], dataset.patients[part.units.owner[units]], asked, tiers)
    return map(int, units[order])


def _unanswered(progress: Progress, part: Ranked, classes: list[str]) -> Bools:
    """The usable units of which nothing is said about these classes. It is current even if the fit is not."""
    is_open = part.units.usable.copy()
    row_of = part.run.dataset.row_of
    for verdict in progress.decided.verdicts:
        row = row_of.get(verdict.target.record)
        if row is None or not any(map(verdict.speaks_of, classes)):
            continue
        is_somewhere_in = verdict.target.is_whole and verdict.present and part.units.is_tracked[row]
        if not is_somewhere_in:
            is_open[part.units.under(row, verdict.target)] = False
    return is_open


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
