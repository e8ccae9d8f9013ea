"""The ECGs of a report: cards, each with a drawing on ECG paper.

A run keeps its report's drawings, so that a later report has them even if the ECG files have moved.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import embed_stretches
from fewbeat.paper import ecg_paper
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.targets import BRIEF_S, Stretch
from fewbeat.run.run import Run

FORMAT_VERSION = 1
_DRAWINGS_FILE = "drawings.json"
_PAGE_S, _LONGEST_PAGE_S = 10.0, 12.0
_MOST_BYTES = 3_000_000  # of all drawings together
_DRIVING_S = 4.0  # the least that still shows a rhythm
_FEWEST_TRIES = 3

Span = tuple[float, float]


class Strip(NamedTuple):
    """What one drawing shows. For a find, `label` is the class whose driving stretch is shaded."""

    stretch: Stretch
    label: str | None = None


class Card(NamedTuple):
    info: RecordInfo
    strip: Strip
    remark: str = ""
    verdict: str = ""  # what the model says of it
    example_patient: bool = False


class Drawing(NamedTuple):
    key: str  # a hash of all that it depends on
    svg: str  # empty if its file has gone or holds another signal


def stretch_card(
    run: Run, stretch: Stretch, remark: str = "", verdict: str = "", label: str | None = None
) -> Card:
    info, is_taught = run.dataset.records[stretch.row], bool(run.example_patient[stretch.row])
    return Card(info, Strip(stretch, label), remark, verdict, is_taught)


def draw_cards(run: Run, cards: Iterable[Card], earlier: Mapping[str, str]) -> dict[Strip, Drawing]:
    """In order, until the page is full. `earlier` holds drawings by their keys."""

    def drawing(strip: Strip) -> tuple[Strip, Drawing]:
        key = _key(run, strip)
        try:
            return strip, Drawing(key, earlier.get(key) or _draw(run, strip))
        except FewbeatError:
            return strip, Drawing(key, "")

    drawings, size = {}, 0
    for strip, drawn in map_in_threads(drawing, dict.fromkeys(card.strip for card in cards)):
        size += len(drawn.svg)
        if size > _MOST_BYTES:
            break
        drawings[strip] = drawn
    return drawings


def read_drawings(folder: Path | None) -> dict[str, str]:
    """Those of a saved run. Any that cannot be read are drawn again."""
    with suppress(FewbeatError, KeyError):
        if folder:
            return dict(read_versioned(folder / _DRAWINGS_FILE, FORMAT_VERSION)["drawings"])
    return {}


def write_drawings(folder: Path, drawings: Mapping[Strip, Drawing]) -> None:
    fields = {"format_version": FORMAT_VERSION, "drawings": dict(drawings.values())}
    (folder / _DRAWINGS_FILE).write_text(json.dumps(fields), encoding="utf-8")


def _key(run: Run, strip: Strip) -> str:
    """A fingerprint covers one lead's first minute, and the embeddings stand for the rest."""
    row, start_s, end_s = strip.stretch
    info, units = run.dataset.records[row], run.dataset.units
    shading = strip.label and (strip.label, run.model.identity)
    about = repr((info.fingerprint, info.leads, start_s, end_s, shading)).encode()
    return sha256(about + units.embeddings[units.of(row)].tobytes()).hexdigest()[:16]


def _draw(run: Run, strip: Strip) -> str:
    row, start_s, end_s = strip.stretch
    recording = run.read(row)
    marked = span = (start_s, end_s)
    if end_s - start_s < BRIEF_S:  # a beat or a run is shaded among its neighbours
        start_s, end_s = 0, recording.duration_s
    elif strip.label is not None:
        marked = _driving_stretch(run, recording, span, strip.label)
    if end_s - start_s > _LONGEST_PAGE_S:
        middle_s = start_s if marked == (start_s, end_s) else np.mean(marked)
        start_s = float(np.clip(middle_s - _PAGE_S / 2, start_s, end_s - _PAGE_S))
        end_s = start_s + _PAGE_S
    is_whole = marked[0] <= start_s and marked[1] >= end_s
    return ecg_paper(recording, start_s, end_s - start_s, highlight_s=None if is_whole else marked)


def _driving_stretch(run: Run, recording: Recording, span: Span, label: str) -> Span:
    """The few seconds of `span` that score highest on their own.

    Cutting a stretch out is fairer than blanking one, which would itself look like a pause.
    """
    start_s, end_s = span
    tries = max(_FEWEST_TRIES, round((end_s - start_s) / _DRIVING_S))
    spans = [
        (first_s, first_s + _DRIVING_S)
        for first_s in np.linspace(start_s, end_s - _DRIVING_S, tries).tolist()
    ]
    judged, column = run.predictions.of_class(label)
    scores = judged.part.score_embeddings(embed_stretches(recording, spans, run.model.encoder))[:, column]
    return spans[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
