"""The ECGs of a report: cards, each with a drawing on ECG paper."""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import map_in_threads
from fewbeat.encoder.folder import RecordInfo
from fewbeat.paper import ecg_paper
from fewbeat.run.events.beat_classes import BRIEF_S
from fewbeat.run.review.targets import read_as_taught
from fewbeat.run.run import Run
from fewbeat.run.saliency import driving_stretch

_PAGE_S, _LONGEST_PAGE_S = 10.0, 12.0
_MOST_BYTES = 3_000_000  # of all drawings together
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
    verdict: str = ""  # what the model says of it
    example_patient: bool = False


def piece_card(run: Run, piece: int, remark: str = "", verdict: str = "", column: int | None = None) -> Card:
    row, (start_s, end_s) = int(run.folder.owner[piece]), run.folder.spans[piece].tolist()
    strip = Strip(row, (start_s, end_s), None if run.folder.of_beats else column)
    return Card(run.folder.records[row], strip, remark, verdict, bool(run.example_patient[row]))


def draw_cards(run: Run, cards: Iterable[Card], earlier_page: str = "") -> dict[Strip, str]:
    """In order, until the page is full. A drawing is empty if its file has gone or holds another signal.

    Drawings are taken from the earlier report where it has them, for the files may have moved since.
    """
    earlier = {match[1]: match[0] for match in _DRAWING.finditer(earlier_page)}

    def drawing(strip: Strip) -> tuple[Strip, str]:
        score = None if strip.column is None else run.predictions.scores[strip.row, strip.column]
        drawn = (run.folder.records[strip.row].fingerprint, strip, score)
        key = sha256(repr(drawn).encode()).hexdigest()[:16]
        if key in earlier:
            return strip, earlier[key]
        try:
            return strip, f"<!--ecg {key}-->{_draw(run, strip)}<!--/ecg-->"
        except FewbeatError:
            return strip, ""

    drawings, size = {}, 0
    for strip, svg in map_in_threads(drawing, dict.fromkeys(card.strip for card in cards)):
        if (size := size + len(svg)) > _MOST_BYTES:
            break
        drawings[strip] = svg
    return drawings


def _draw(run: Run, strip: Strip) -> str:
    recording = read_as_taught(run, strip.row)
    start_s, end_s = strip.span
    is_brief = end_s - start_s < BRIEF_S  # a beat or a run: it is shaded among its neighbours
    marked = strip.span
    if strip.column is not None and not is_brief:
        marked = driving_stretch(run, recording, strip.span, strip.column)
    if is_brief:
        start_s, end_s = 0, recording.duration_s
    if end_s - start_s > _LONGEST_PAGE_S:
        middle_s = np.mean(marked) if is_brief or marked != strip.span else start_s
        start_s = float(np.clip(middle_s - _PAGE_S / 2, start_s, end_s - _PAGE_S))
        end_s = start_s + _PAGE_S
    is_whole = marked[0] <= start_s and marked[1] >= end_s
    return ecg_paper(recording, start_s, end_s - start_s, highlight_s=None if is_whole else marked)
