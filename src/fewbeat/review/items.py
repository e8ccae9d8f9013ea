"""One ECG to answer, as JSON."""

from bisect import bisect_left

import numpy as np

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.io.labels import NONE
from fewbeat.pipeline.targets import Target
from fewbeat.report.pages import percent
from fewbeat.review.history import says
from fewbeat.review.ranking import Ranked
from fewbeat.review.session import Session
from fewbeat.review.views import Json

_OVERVIEW_BINS = 600
_EPISODES_EACH_SIDE = 200  # of the target, since a Holter may have ten thousand
_WORTH_SHOWING = 0.1  # the probability of a second class


def item(session: Session, target: Target, label: str | None, audit: str | None = None) -> Json:
    """`label` is the class that is asked about. In an audit nothing tells what the model thinks."""
    progress, ranking = session.progress, session.ranking
    run, row = ranking.run, progress.dataset.row_of[target.record]
    part, info = ranking.part(label) if label else ranking.part_for(target), run.dataset.records[row]
    episodes = sorted(
        (segment.start_s, segment.end_s, segment.label)
        for segment in run.predictions.segments
        if segment.row == row and label in (None, segment.label) and not audit
    )
    at = bisect_left(episodes, (target.start_s or 0,))
    return {
        "target": target._asdict(),
        "label": label,
        "audit": audit,
        "duration_s": info.duration_s,
        "long": bool(run.dataset.units.is_tracked[row]),
        "fs": info.fs,
        "has_cart_layout": set(INDEPENDENT_LEADS) <= set(info.leads.split(",")),
        "quality": info.quality,
        "labelled": [
            entry.verdict.target._asdict() | {"label": says(progress, entry)}
            for entry in progress.whole_ledger.at(Target(target.record))
            if entry.verdict.target.end_s
        ],
        "example_patient": bool(run.example_patient[row]),
        "overview": [] if audit else _overview(part, row, label),
        "episodes": [
            dict(zip(("start_s", "end_s", "label"), own, strict=True))
            for own in episodes[max(0, at - _EPISODES_EACH_SIDE) : at + _EPISODES_EACH_SIDE]
        ],
        "episode_count": len(episodes),
        "nearest": _nearest(part, target, label),
        "seen": progress.saved.last_number,
    }


def opinion(session: Session, target: Target) -> Json:
    """How the target is labelled; its likeliest class, and the next if that is not unlikely."""
    part, progress = session.ranking.part_for(target), session.progress
    own = part.probabilities[part.under(target)]
    own = own[np.isfinite(own).all(axis=1)]
    probabilities = (
        (own.max(axis=0) if part.units is part.run.dataset.beats else own.mean(axis=0))
        if len(own)
        else np.empty(0)
    )
    return {
        "says": ", ".join(dict.fromkeys(says(progress, entry) for entry in progress.whole_ledger.at(target))),
        "opinion": [
            (part.classes[column], percent(float(probabilities[column])))
            for place, column in enumerate(np.argsort(-probabilities)[:2])
            if not place or probabilities[column] >= _WORTH_SHOWING
        ],
    }


def _nearest(part: Ranked, target: Target, label: str | None) -> Json | None:
    place = part.nearest_example(target, label)
    if place is None:
        return None
    row, *span = part.examples.stretches[place]
    record = part.run.dataset.records[row].record
    return {
        "target": (Target(record, *span) if part.units.is_tracked[row] else Target(record))._asdict(),
        "labels": part.examples.verdicts[place].present or (NONE,),
    }


def _overview(part: Ranked, row: int, label: str | None) -> list[float]:
    """The highest probability of the class, or of any, in each of equal times along a long recording."""
    pieces = part.units.of(row)
    probabilities = np.nan_to_num(part.probabilities[pieces])
    if len(probabilities) < 2 or not part.classes:
        return []
    own = (
        probabilities[:, part.classes.index(label)]
        if label and label in part.classes
        else probabilities.max(axis=1)
    )
    highest = np.zeros(min(len(own), _OVERVIEW_BINS))
    places = part.units.spans[pieces].mean(axis=1) / part.run.dataset.records[row].duration_s * len(highest)
    np.maximum.at(highest, places.astype(int).clip(0, len(highest) - 1), own)
    return list(highest.round(2).tolist())
