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
    sections: dict[int, Section]  # by the class's place; for a number, the highest and the lowest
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
    classes = [(part, column) for part in run.parts for column in range(len(part.model.classes))]
    shown = sorted(sorted(range(len(classes)), key=lambda place: -counts[place].present)[:_MOST_SECTIONS])
    sections = {place: _class_section(*classes[place], len(shown)) for place in shown}
    doubted = [_doubt_card(run, *doubt) for doubt in doubts[:_MOST_DOUBTS]]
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


def _class_section(run: Run, column: int, classes: int) -> Section:
    label, closed = run.model.classes[column], run.model.closed
    scores, is_called = run.predictions.piece_scores, called_pieces(run, label)
    pieces = np.flatnonzero(unanswered(run.folder, run.labels))
    pieces = pieces[np.lexsort((-queues.likeliest(scores[pieces], column, closed), ~is_called[pieces]))]
    # A long recording shows the best window of each episode, or of each stretch between them.
    episode = np.cumsum((np.diff(run.folder.owner, prepend=0) | np.diff(is_called, prepend=False)) > 0)
    best = pieces[np.sort(np.unique(episode[pieces], return_index=True)[1])]
    is_repeat = np.ones(len(best), bool)  # each record's best comes before any record's second
    is_repeat[np.unique(run.folder.owner[best], return_index=True)[1]] = False
    best, finds = best[np.lexsort((is_repeat, ~is_called[best]))], []
    for piece in best[: _even(_FINDS_IN_ALL // classes, _FEWEST_FINDS, _MOST_FINDS)]:
        probability = percent(run.model.probabilities(scores[[piece]])[0, column])
        verdict = f"{'' if is_called[piece] else 'below the threshold · '}confidence {probability}"
        card = piece_card(run, piece, verdict=verdict, column=column)
        finds.append(_whole_run(run, label, card) if run.model.min_beats.get(label, 1) > 1 else card)
    examples = _examples_of(run, label, _even(_EXAMPLES_IN_ALL // classes, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    return Section(label, examples, finds)


def _whole_run(run: Run, label: str, beat: Card) -> Card:
    """From the card of a beat, that of the run which holds it."""
    for each in run.predictions.episodes:
        if (each.row, each.label) == (beat.strip.row, label) and each.start_s < np.mean(
            beat.strip.span
        ) < each.end_s:
            return beat._replace(
                strip=Strip(each.row, (each.start_s, each.end_s)), remark=f"{each.beats} beats"
            )
    return beat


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
    places = [item[:3] for item in run.examples.items if label in item.labels]
    if run.model.min_beats.get(label, 1) > 1:  # a run's examples are its beats, but it is shown whole
        rows = run.folder.row_of
        own = (each for each in run.labels if each.label == label and each.record in rows and each.end_s)
        places = [(rows[each.record], each.start_s or 0, each.end_s or 0) for each in own]
    by_row = defaultdict(list)
    for row, *span in places:
        by_row[row].append(Card(run.folder.records[row], Strip(row, (span[0], span[1]))))
    share = max(1, most // max(1, len(by_row)))
    return [cards[index] for cards in by_row.values() for index in evenly(len(cards), share)][:most]


def _doubt_card(run: Run, position: int, doubt: str) -> Card:
    item = run.examples.items[position]
    remark = f"Labelled {' and '.join(item.labels)}, but {doubt}"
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
    farthest = np.lexsort(
        (queues.unlike(folder.embeddings[sample].astype(np.float32), run.examples.embeddings), is_clean)
    )[::-1]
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
