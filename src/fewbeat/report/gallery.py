"""Which ECGs the report draws, and their drawings."""

import re
from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import map_in_threads
from fewbeat.encoder.folder import RecordInfo
from fewbeat.heads.kernel import evenly
from fewbeat.io.labels import NONE
from fewbeat.paper import ecg_paper
from fewbeat.report.examples import Doubt
from fewbeat.run.review import queues
from fewbeat.run.review.targets import called_pieces, found_besides, read_as_taught, unanswered
from fewbeat.run.run import Run
from fewbeat.run.saliency import driving_stretch

_FINDS_IN_ALL, _FEWEST_FINDS, _MOST_FINDS = 32, 2, 8  # and so many for each class
_EXAMPLES_IN_ALL, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 48, 2, 10
_MOST_DOUBTS, _NEXT = 6, 6
_PAGE_S, _LONGEST_PAGE_S = 10.0, 12.0
_DRAWING = re.compile(r"<!--ecg (\w+)-->.*?<!--/ecg-->", re.DOTALL)


class Strip(NamedTuple):
    """One drawing. For a find, `column` is the class whose driving stretch is shaded."""

    row: int
    span: tuple[float, float]
    column: int | None = None


class Card(NamedTuple):
    info: RecordInfo
    strip: Strip
    remark: str = ""
    value: float | None = None  # the probability of the class, or the predicted number
    is_called: bool = True
    example_patient: bool = False


class Section(NamedTuple):
    label: str
    examples: list[Card]
    finds: list[Card]
    labelled: int = 0
    found: int = 0  # records


@dataclass(frozen=True)
class Gallery:
    sections: list[Section]  # one for each class; for a number, the highest and the lowest
    none: list[Card]
    doubts: list[Card]
    next: list[Card]

    @property
    def strips(self) -> list[Strip]:
        cards = [card for section in self.sections for card in (*section.examples, *section.finds)]
        return list(dict.fromkeys(card.strip for card in (*cards, *self.none, *self.doubts, *self.next)))


def choose_gallery(run: Run, doubts: list[Doubt]) -> Gallery:
    is_open, found = unanswered(run.folder, run.labels), found_besides(run).values()
    sections = [_class_section(run, column, is_open, count) for column, count in enumerate(found)]
    doubted = [_example_card(run, *doubt) for doubt in doubts[:_MOST_DOUBTS]]
    sections = sections or _number_sections(run, is_open)
    return Gallery(sections, _examples_of(run, NONE, 4), doubted, _label_next(run, is_open))


def draw_gallery(run: Run, gallery: Gallery, earlier_page: str) -> dict[Strip, str]:
    """Drawings are taken from the earlier report where it has them, for the files may have moved since."""
    earlier = {match[1]: match[0] for match in _DRAWING.finditer(earlier_page)}

    def drawing(strip: Strip) -> str:
        score = None if strip.column is None else run.predictions.scores[strip.row, strip.column]
        drawn = (run.folder.records[strip.row].fingerprint, strip, score)
        key = sha256(repr(drawn).encode()).hexdigest()[:16]
        if key in earlier:
            return earlier[key]
        return (svg := _draw(run, strip)) and f"<!--ecg {key}-->{svg}<!--/ecg-->"

    return dict(zip(gallery.strips, map_in_threads(drawing, gallery.strips), strict=True))


def _draw(run: Run, strip: Strip) -> str:
    """Nothing, if the file has gone or now holds another signal."""
    try:
        recording = read_as_taught(run, strip.row)
        driving = None if strip.column is None else driving_stretch(run, recording, strip.span, strip.column)
        start_s, end_s = strip.span
        if end_s - start_s > _LONGEST_PAGE_S:
            start_s = float(np.clip(np.mean(driving or start_s) - _PAGE_S / 2, start_s, end_s - _PAGE_S))
            end_s = start_s + _PAGE_S
        shaded = None if driving == strip.span else driving
        return ecg_paper(recording, start_s, end_s - start_s, highlight_s=shaded)
    except FewbeatError:
        return ""


def _class_section(run: Run, column: int, is_open: Bools, found: int) -> Section:
    label, classes, closed = run.model.classes[column], len(run.model.classes), run.model.closed
    scores, is_called = run.predictions.piece_scores, called_pieces(run, label)
    pieces = np.flatnonzero(is_open)
    pieces = pieces[np.lexsort((-queues.likeliest(scores[pieces], column, closed), ~is_called[pieces]))]
    # A long recording shows the best window of each episode, or of each stretch between them.
    episode = np.cumsum((np.diff(run.folder.owner, prepend=0) | np.diff(is_called, prepend=False)) > 0)
    best = pieces[np.sort(np.unique(episode[pieces], return_index=True)[1])]
    finds = [
        _card(run, piece, column)._replace(
            value=float(run.model.probabilities(scores[[piece]])[0, column]), is_called=bool(is_called[piece])
        )
        for piece in best[: _even(_FINDS_IN_ALL // classes, _FEWEST_FINDS, _MOST_FINDS)]
    ]
    examples = _examples_of(run, label, _even(_EXAMPLES_IN_ALL // classes, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    return Section(label, examples, finds, sum(own.label == label for own in run.labels), found)


def _number_sections(run: Run, is_open: Bools) -> list[Section]:
    values, pieces = run.predictions.piece_scores[:, 0], np.flatnonzero(is_open)
    rising = pieces[np.argsort(values[pieces])]
    return [
        Section(label, [], [_card(run, piece)._replace(value=float(values[piece])) for piece in own[:4]])
        for label, own in (("Highest", rising[::-1]), ("Lowest", rising))
        if len(own)
    ]


def _card(run: Run, piece: int, column: int | None = None) -> Card:
    row, (start_s, end_s) = int(run.folder.owner[piece]), run.folder.spans[piece].tolist()
    strip = Strip(row, (start_s, end_s), column)
    return Card(run.folder.records[row], strip, example_patient=bool(run.example_patient[row]))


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
        cards.setdefault(piece, _card(run, piece)._replace(remark=remark))
    return list(cards.values())[:_NEXT]


def _close_call(run: Run, log_odds: Floats) -> str:
    second, first = np.argsort(run.model.probabilities(log_odds[None])[0])[-2:]
    names = [*run.model.classes, NONE]
    return f"{names[first]} or {names[second]}?"


def _even(wanted: int, fewest: int, most: int) -> int:
    """Cards stand in pairs."""
    return min(max(wanted // 2 * 2, fewest), most)
