"""Which ECGs the report of a taught run shows."""

from collections import defaultdict
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.kernel import evenly
from fewbeat.heads.regressor import Regressor
from fewbeat.io.labels import NONE
from fewbeat.report.drawings import Card, Strip, piece_card
from fewbeat.report.examples import Doubt
from fewbeat.report.pages import number, percent
from fewbeat.run.counts import ClassCount
from fewbeat.run.review import queues
from fewbeat.run.review.targets import called_pieces, unanswered
from fewbeat.run.run import Run

_MOST_SECTIONS = 24
_FINDS_IN_ALL, _FEWEST_FINDS, _MOST_FINDS = 32, 2, 8  # and so many for each class
_EXAMPLES_IN_ALL, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 48, 2, 10
_MOST_DOUBTS, _NEXT = 6, 6


class Section(NamedTuple):
    label: str
    examples: list[Card]
    finds: list[Card]


class Gallery(NamedTuple):
    sections: dict[int, Section]  # by the class's column; for a number, the highest and the lowest
    none: list[Card]
    doubts: list[Card]
    next: list[Card]

    @property
    def cards(self) -> list[Card]:
        """The first of each kind first, in case there is no room for all."""
        kinds = [own for section in self.sections.values() for own in (section.finds, section.examples)]
        return list(filter(None, chain(*zip_longest(self.doubts, *kinds, self.next, self.none))))


def choose_gallery(run: Run, doubts: list[Doubt], counts: list[ClassCount]) -> Gallery:
    is_open = unanswered(run.folder, run.labels)
    columns = sorted(range(len(run.model.classes)), key=lambda column: -counts[column].present)
    columns = sorted(columns[:_MOST_SECTIONS])
    sections = {column: _class_section(run, column, is_open, len(columns)) for column in columns}
    doubted = [_example_card(run, *doubt) for doubt in doubts[:_MOST_DOUBTS]]
    sections = sections or dict(enumerate(_number_sections(run, is_open)))
    return Gallery(sections, _examples_of(run, NONE, 4), doubted, _label_next(run, is_open))


def piece_labels(run: Run) -> np.ndarray:
    """The best class that the model finds in each piece, or its number."""
    scores, classes = run.predictions.piece_scores, run.model.classes
    if not classes:
        return np.char.mod("%.4g", scores[:, 0])
    called = np.transpose([called_pieces(run, label) for label in classes])
    best = np.where(called.any(axis=1), np.where(called, scores, -np.inf).argmax(axis=1), -1)
    return np.asarray(np.array([*classes, NONE], object)[best])


def _class_section(run: Run, column: int, is_open: Bools, classes: int) -> Section:
    label, closed = run.model.classes[column], run.model.closed
    scores, is_called = run.predictions.piece_scores, called_pieces(run, label)
    pieces = np.flatnonzero(is_open)
    pieces = pieces[np.lexsort((-queues.likeliest(scores[pieces], column, closed), ~is_called[pieces]))]
    # A long recording shows the best window of each episode, or of each stretch between them.
    episode = np.cumsum((np.diff(run.folder.owner, prepend=0) | np.diff(is_called, prepend=False)) > 0)
    best = pieces[np.sort(np.unique(episode[pieces], return_index=True)[1])]
    finds = []
    for piece in best[: _even(_FINDS_IN_ALL // classes, _FEWEST_FINDS, _MOST_FINDS)]:
        probability = percent(run.model.probabilities(scores[[piece]])[0, column])
        verdict = f"{'' if is_called[piece] else 'below the threshold · '}confidence {probability}"
        finds.append(piece_card(run, piece, verdict=verdict, column=column))
    examples = _examples_of(run, label, _even(_EXAMPLES_IN_ALL // classes, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    return Section(label, examples, finds)


def _number_sections(run: Run, is_open: Bools) -> list[Section]:
    values, pieces = run.predictions.piece_scores[:, 0], np.flatnonzero(is_open)
    rising, head = pieces[np.argsort(values[pieces])], run.model.head
    assert isinstance(head, Regressor)

    def card(piece: int) -> Card:
        value, low, high = (number(values[piece] + side * float(head.margin)) for side in (0, -1, 1))
        return piece_card(run, piece, verdict=f"predicted {value} ({low} to {high})")

    ends = {"Highest": rising[::-1][:4], "Lowest": rising[:4]}
    return [Section(label, [], list(map(card, own))) for label, own in ends.items() if len(own)]


def _examples_of(run: Run, label: str, most: int) -> list[Card]:
    """A long stretch gives many windows, so the places are shared out among the records."""
    by_row = defaultdict(list)
    for position, item in enumerate(run.examples.items):
        if label in item.labels:
            by_row[item.row].append(position)
    each = max(1, most // max(1, len(by_row)))
    positions = [own[index] for own in by_row.values() for index in evenly(len(own), each)]
    return [_example_card(run, position) for position in positions[:most]]


def _example_card(run: Run, position: int, doubt: str = "") -> Card:
    item = run.examples.items[position]
    remark = doubt and f"Labelled {' and '.join(item.labels)}, but {doubt}"
    return Card(run.folder.records[item.row], Strip(item.row, (item.start_s, item.end_s)), remark)


def _label_next(run: Run, is_open: Bools) -> list[Card]:
    """The closest call for each class in turn, then what is least like any example."""
    folder, classes = run.folder, run.model.classes
    is_new = is_open & ~run.example_patient[folder.owner]
    pieces = np.flatnonzero(is_new if is_new.any() else is_open)
    if not len(pieces):
        return []
    suggestions = []
    if classes:
        scores = run.predictions.piece_scores[pieces]
        order = np.argsort(-queues.informative(run.model.probabilities(scores)), kind="stable")
        best = scores.argmax(axis=1)[order]
        turns = zip_longest(*(order[best == column][:_NEXT] for column in dict.fromkeys(best.tolist())))
        close = [position for turn in turns for position in turn if position is not None][: _NEXT - 2]
        suggestions = [(int(pieces[position]), _close_call(run, scores[position])) for position in close]
    sample = pieces[evenly(len(pieces), 5000)]
    is_clean = [folder.records[row].quality == "ok" for row in folder.owner[sample]]
    farthest = np.lexsort((queues.unlike(folder.embeddings[sample], run.examples.embeddings), is_clean))[::-1]
    suggestions += [(piece, "Unlike any example") for piece in sample[farthest[:_NEXT]].tolist()]
    cards: dict[int, Card] = {}
    for piece, remark in suggestions:
        cards.setdefault(piece, piece_card(run, piece, remark))
    return list(cards.values())[:_NEXT]


def _close_call(run: Run, log_odds: Floats) -> str:
    second, first = np.argsort(run.model.probabilities(log_odds[None])[0])[-2:]
    names = [*run.model.classes, NONE]
    return f"{names[first]} or {names[second]}?"


def _even(wanted: int, fewest: int, most: int) -> int:
    """Cards stand in pairs."""
    return min(max(wanted // 2 * 2, fewest), most)
