"""Which ECGs the report draws, and their drawings."""

import re
from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from fewbeat.arrays import Floats
from fewbeat.encoder.folder import RecordInfo
from fewbeat.errors import FewbeatError
from fewbeat.heads.classifier import probabilities
from fewbeat.heads.kernel import evenly
from fewbeat.io.labels import NONE
from fewbeat.paper import ecg_paper
from fewbeat.parallel import map_in_threads
from fewbeat.report.examples import Doubt
from fewbeat.review import queues
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.teaching.run import Run
from fewbeat.teaching.saliency import best_span, driving_stretch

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
    value: float | None = None  # the chance of the class, or the predicted number
    is_called: bool = True
    example_patient: bool = False


class Section(NamedTuple):
    label: str
    examples: list[Card]
    finds: list[Card]
    labelled: int  # records
    found: int  # records that are not labelled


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
    classes = run.model.classes
    sections = [_class_section(run, column) for column in range(len(classes))] or _number_sections(run)
    doubted = [
        _example_card(
            run, example, f"Labelled {' and '.join(run.examples.items[example].labels)}, but {reason}"
        )
        for example, reason in doubts[:_MOST_DOUBTS]
    ]
    return Gallery(sections, _examples_of(run, NONE, 4), doubted, _label_next(run))


def draw_gallery(run: Run, gallery: Gallery, earlier_page: str) -> dict[Strip, str]:
    """Drawings are taken from the earlier report where it has them, for the files may have moved since."""
    earlier = {match[1]: match[0] for match in _DRAWING.finditer(earlier_page)}

    def drawing(strip: Strip) -> str:
        score = None if strip.column is None else run.predictions.scores[strip.row, strip.column]
        key = sha256(repr((run.folder.records[strip.row].fingerprint, strip, score)).encode()).hexdigest()[
            :16
        ]
        if key in earlier:
            return earlier[key]
        return (svg := _draw(run, strip)) and f"<!--ecg {key}-->{svg}<!--/ecg-->"

    return dict(zip(gallery.strips, map_in_threads(drawing, gallery.strips), strict=True))


def _draw(run: Run, strip: Strip) -> str:
    """Nothing, if the file has gone or now holds another signal."""
    try:
        recording = run.read(strip.row)
        if fingerprint(recording) != run.folder.records[strip.row].fingerprint:
            return ""
        driving = None if strip.column is None else driving_stretch(run, recording, strip.span, strip.column)
        start_s, end_s = strip.span
        if end_s - start_s > _LONGEST_PAGE_S:
            start_s = float(np.clip(np.mean(driving or start_s) - _PAGE_S / 2, start_s, end_s - _PAGE_S))
            end_s = start_s + _PAGE_S
        shaded = None if driving == strip.span else driving
        return ecg_paper(recording, start_s, end_s - start_s, highlight_s=shaded)
    except FewbeatError:
        return ""


def _class_section(run: Run, column: int) -> Section:
    found, label, classes = run.predictions, run.model.classes[column], len(run.model.classes)
    rows = _unlabelled(run)
    is_called = found.present[rows, column]
    order = np.lexsort((-queues.likeliest(found.scores[rows], column, run.model.closed), ~is_called))
    finds = [
        Card(
            run.folder.records[row],
            Strip(row, best_span(run, row, column), column),
            value=float(queues.chances(found.scores[[row]], run.model.closed)[0, column]),
            is_called=bool(found.present[row, column]),
            example_patient=bool(run.example_patient[row]),
        )
        for row in rows[order[: _even(_FINDS_IN_ALL // classes, _FEWEST_FINDS, _MOST_FINDS)]].tolist()
    ]
    examples = _examples_of(run, label, _even(_EXAMPLES_IN_ALL // classes, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    labelled = len({item.row for item in run.examples.items if label in item.labels})
    return Section(label, examples, finds, labelled, int(is_called.sum()))


def _number_sections(run: Run) -> list[Section]:
    rows, values = _unlabelled(run), run.predictions.scores[:, 0]
    rising = rows[np.argsort(values[rows])].tolist()
    cards = {
        label: [
            Card(run.folder.records[row], Strip(row, best_span(run, row, 0)), value=float(values[row]))
            for row in own[:4]
        ]
        for label, own in (("Highest", rising[::-1]), ("Lowest", rising))
    }
    return [Section(label, [], finds, 0, 0) for label, finds in cards.items() if finds]


def _examples_of(run: Run, label: str, most: int) -> list[Card]:
    """A long stretch gives many windows, so the places are shared out among the records."""
    by_row = defaultdict(list)
    for position, item in enumerate(run.examples.items):
        if label in item.labels:
            by_row[item.row].append(position)
    each = max(1, most // max(1, len(by_row)))
    positions = [own[index] for own in by_row.values() for index in evenly(len(own), each)]
    return [_example_card(run, position) for position in positions[:most]]


def _example_card(run: Run, position: int, remark: str = "") -> Card:
    item = run.examples.items[position]
    return Card(run.folder.records[item.row], Strip(item.row, (item.start_s, item.end_s)), remark)


def _label_next(run: Run) -> list[Card]:
    """The closest call for each class in turn, then what is least like any example."""
    folder, classes = run.folder, run.model.classes
    pieces = np.flatnonzero(folder.usable & ~run.example_patient[folder.owner])
    if not len(pieces):
        return []
    suggestions = []
    if classes:
        scores = run.predictions.piece_scores[pieces]
        order = np.argsort(-queues.informative(scores, run.model.closed), kind="stable")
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
        row, (start_s, end_s) = int(folder.owner[piece]), folder.spans[piece].tolist()
        cards.setdefault(piece, Card(folder.records[row], Strip(row, (start_s, end_s)), remark))
    return list(cards.values())[:_NEXT]


def _close_call(run: Run, log_odds: Floats) -> str:
    second, first = np.argsort(probabilities(log_odds[None], run.model.closed)[0])[-2:]
    names = [*run.model.classes, NONE]
    return f"{names[first]} or {names[second]}?"


def _unlabelled(run: Run) -> np.ndarray:
    """The rows with a usable signal and no label for the whole record."""
    is_open = np.isfinite(run.predictions.scores[:, 0])
    whole = {label.record for label in run.labels if label.start_s is None} & run.folder.row_of.keys()
    is_open[[run.folder.row_of[record] for record in whole]] = False
    return np.flatnonzero(is_open)


def _even(wanted: int, fewest: int, most: int) -> int:
    """Cards stand in pairs."""
    return min(max(wanted // 2 * 2, fewest), most)
