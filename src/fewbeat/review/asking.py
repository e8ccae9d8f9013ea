"""Which records or stretches a queue asks about next."""

from typing import Literal, NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.review.ranking import Part
from fewbeat.review.session import Session
from fewbeat.run.events.beat_classes import BRIEF_S
from fewbeat.run.review import queues
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.search import Matches
from fewbeat.run.review.targets import Target, target_of, unanswered

QueueName = Literal["likeliest", "edge", "like", "unlike", "search", "audit"]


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


def candidates(session: Session, queue: Queue, count: int = 1) -> list[Candidate]:
    """The head of a queue. What was skipped comes last, in turn."""
    name, label = queue[:2]
    if name == "audit":
        return [Candidate(target, label, False) for target in session.progress.unaudited(label or "")[:count]]
    # Each question at the edge rests on the last answer. The other queues wait only for a new class.
    is_behind = name == "edge" or (name == "likeliest" and label not in session.ranking.classes)
    ranking, progress = session.settle() if is_behind else session.ranking, session.progress
    if (name == "likeliest" and label not in ranking.classes) or (name == "edge" and not ranking.classes):
        return []
    part = ranking.part_for(queue.anchor) if queue.anchor else ranking.part(label)
    if queue.matches and part.is_of_beats:
        part = Part(session.taught)
    priority, is_wanted, is_first = _order(part, queue)
    is_open = is_wanted & _open_pieces(progress, part, label if name == "likeliest" else None)
    pieces = np.flatnonzero(is_open)
    skipped_at, asked = _asked_so_far(progress, part)
    patients = part.run.patients[part.folder.owner[pieces]]
    order = queues.in_turn(priority[pieces], patients, asked, (2 * skipped_at + ~is_first)[pieces])
    found: list[Candidate] = []
    for piece in pieces[order]:
        if is_open[piece]:
            found.append(_candidate(part, queue, int(piece)))
            is_open[part.pieces(found[-1].target)] = False
        if len(found) == count:
            break
    return found


def _order(part: Part, queue: Queue) -> tuple[Floats, Bools, Bools]:
    """For each piece its priority, whether it is in the queue, and whether it goes before all that do not."""
    every = np.ones(len(part.scores), bool)
    if queue.name == "likeliest" and queue.label:
        return part.likeliest(queue.label), every, part.called[queue.label]
    if queue.matches:
        return queue.matches.priority, queue.matches.holds, every
    if queue.anchor:
        return queues.like(part.folder.embedded(), part.embedding(queue.anchor)), every, every
    return part.edge if queue.name == "edge" else part.unlike, every, every


def _open_pieces(progress: Progress, part: Part, label: str | None) -> Bools:
    """What is only known not to be another class is still open for `label`."""
    classes = set(part.classes or progress.classes)
    ruling = {label} if label else classes
    known = [
        own.target
        for own in progress.ledger
        if classes.intersection(own.labels) or ruling.intersection(own.ruled_out)
    ]
    audited = [answer.target for answer in progress.answers if answer.audit and answer.kind == "label"]
    return unanswered(part.folder, [*known, *audited])


def _asked_so_far(progress: Progress, part: Part) -> tuple[Ints, Ints]:
    """For each piece the number of its last skip, and for each patient how many answers they have had."""
    skipped_at, asked = np.zeros(len(part.scores), int), np.zeros(len(part.folder.records), int)
    for answer in progress.answers:
        asked[part.run.patients[part.folder.row_of[answer.target.record]]] += 1
        if answer.kind == "skip":
            skipped_at[part.pieces(answer.target)] = answer.number
    return skipped_at, asked


def _candidate(part: Part, queue: Queue, piece: int) -> Candidate:
    label = queue.label
    if queue.name in ("edge", "unlike") and part.classes:
        label = part.classes[int(part.probabilities[piece].argmax())]
    is_likely = queue.name in ("like", "search") or (label in part.called and bool(part.called[label][piece]))
    beats = part.run.model.min_beats.get(label or "", 1)
    target = _run_around(part, piece, part.called[label], beats) if label and beats > 1 else None
    return Candidate(target or target_of(part.folder, piece), label, is_likely)


def _run_around(part: Part, piece: int, called: Bools, fewest: int) -> Target:
    """The run that a beat is in, as far as it stays brief; or the fewest beats that would make one."""
    row = part.folder.owner[piece]
    own, spans, first, last = part.folder.pieces(row), part.folder.spans, piece, piece
    while beside := [
        each
        for each in (first - 1, last + 1)
        if own.start <= each < own.stop
        and (called[each] or last - first + 1 < fewest)
        and spans[max(each, last), 1] - spans[min(each, first), 0] < BRIEF_S - 0.01
    ]:
        best = max(beside, key=lambda each: (called[each], -abs(each - piece)))
        first, last = min(first, best), max(last, best)
    return Target(part.folder.records[row].record, *spans[[first, last], [0, 1]].round(3).tolist())
