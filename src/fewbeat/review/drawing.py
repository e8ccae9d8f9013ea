"""A record on ECG paper, as the page asks for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from fewbeat.core.leads import complete_limb_leads
from fewbeat.core.recording import Recording
from fewbeat.paper import beat_paper, ecg_paper
from fewbeat.pipeline.targets import Target
from fewbeat.waves import find_beats, mark_intervals
from fewbeat.waves.measurements import measure_recording

SPEEDS, GAINS = (12.5, 25, 50), (5, 10, 20)
_PAGE_MM = 250
_LONGEST_PAGE_S = 12.0  # a recording no longer than this is drawn whole
_MOST_STRIPS, _MOST_ROWS = 3, 4
_SLIVER = 0.02  # of a strip: not worth a new one
_MOST_BEAT_LEADS, _MOST_STRIP_LEADS = 4, 2
_BEAT_TILE_S, _LONGEST_TILE_S = 3.0, 65.0


@dataclass(frozen=True)
class View:
    start_s: float = 0.0
    layout: Literal["3x4", "rows"] = "3x4"
    mm_per_s: float = 25
    mm_per_mv: float = 10
    waves: bool = False
    marked_s: tuple[float, float] | None = None


def draw(recording: Recording, view: View, is_long: bool) -> dict[str, Any]:
    """One page of paper, on which a few leads run on from strip to strip, as a watch prints them.

    The page of a long recording is its first strip: the others only show what follows.
    """
    total_s = recording.duration_s
    strip_s = total_s if total_s <= _LONGEST_PAGE_S else min(total_s, _PAGE_MM / view.mm_per_s)
    most = max(1, min(_MOST_STRIPS, _MOST_ROWS // len(recording.leads)))
    page_s = strip_s if is_long else min(total_s, most * strip_s)
    start_s = max(0.0, min(view.start_s, total_s - page_s))
    count = min(most, math.ceil((total_s - start_s) / strip_s - _SLIVER))
    firsts_s = [start_s + strip_s * row for row in range(count)]
    caption, waves = "", None
    if view.waves:
        intervals, waves = mark_intervals(recording, start_s, firsts_s[-1] + strip_s)
        caption = intervals.caption()
    paper = partial(
        ecg_paper,
        recording,
        layout=view.layout,
        waves=waves,
        highlight_s=view.marked_s,
        mm_per_s=view.mm_per_s,
        mm_per_mv=view.mm_per_mv,
    )
    return {
        "start_s": start_s,
        "end_s": start_s + page_s,
        "drawn_to_s": firsts_s[-1] + strip_s,
        "strips": [{"start_s": first_s, "svg": paper(first_s, strip_s)} for first_s in firsts_s],
        "intervals": caption,
    }


def draw_tile(recording: Recording, target: Target, leads: Sequence[str], is_median: bool) -> str:
    """A target in small, for a sheet: in those of `leads` that it has, or else in the usual ones."""
    start_s, end_s = _tile_span(recording, target)
    at_hand = complete_limb_leads(recording.samples(0, 1), recording.leads)[1]
    if target.is_brief:
        length_s = max(_BEAT_TILE_S, end_s - start_s + 1)
        first_s = (start_s + end_s - length_s) / 2
        shown = _leads_to_show(at_hand, leads, ("II",))[:_MOST_STRIP_LEADS]
        return ecg_paper(recording, first_s, length_s, leads=shown, highlight_s=(start_s, end_s))
    if is_median and (beat := measure_recording(recording.cut(start_s, end_s)).beat):
        shown = _leads_to_show(beat.leads, leads, ("II", "V1", "V5"))[:_MOST_BEAT_LEADS]
        return beat_paper([Recording(beat.signal, beat.fs, beat.leads)], shown)
    shown = _leads_to_show(at_hand, leads, ("II",))[:_MOST_STRIP_LEADS]
    return ecg_paper(recording, start_s, end_s - start_s, leads=shown)


def rate_of(recording: Recording, target: Target) -> str:
    """The mean rate on a tile, such as "72 bpm"."""
    cycles_s = np.diff(find_beats(recording.cut(*_tile_span(recording, target)), classify=False).time_s)
    return f"{60 / cycles_s.mean():.0f} bpm" if len(cycles_s) else ""


def _tile_span(recording: Recording, target: Target) -> tuple[float, float]:
    start_s, end_s = target.bounds_s
    return start_s, min(end_s, recording.duration_s, start_s + _LONGEST_TILE_S)


def _leads_to_show(at_hand: Sequence[str], wanted: Sequence[str], usual: Sequence[str]) -> list[str]:
    for leads in (wanted, usual):
        if present := [lead for lead in leads if lead in at_hand]:
            return present
    return [at_hand[0]]
