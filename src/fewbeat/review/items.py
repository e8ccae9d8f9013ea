"""One ECG to answer, as JSON."""

from bisect import bisect_left

import numpy as np

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.report.pages import percent
from fewbeat.review.history import says
from fewbeat.review.ranking import Part
from fewbeat.review.session import Session
from fewbeat.review.views import Json
from fewbeat.run.review.targets import Target

_OVERVIEW_BINS = 600
_EPISODES_EACH_SIDE = 200  # of the target, since a Holter may have ten thousand
_WORTH_SHOWING = 0.1  # the probability of a second class


def item(session: Session, target: Target, label: str | None, audit: str | None = None) -> Json:
    """`label` is the class that is asked about. In an audit nothing tells what the model thinks."""
    row, progress, ranking = session.row(target.record), session.progress, session.ranking
    part, info = ranking.part(label) if label else ranking.part_for(target), ranking.run.folder.records[row]
    episodes = sorted(
        (own.start_s, own.end_s, own.label)
        for each in ranking.parts
        for own in each.run.predictions.episodes
        if own.row == row and label in (None, own.label) and not audit
    )
    at = bisect_left(episodes, (target.start_s or 0,))
    return {
        "target": target._asdict(),
        "label": label,
        "audit": audit,
        "duration_s": info.duration_s,
        "long": row in session.taught.folder.long_rows,
        "fs": info.fs,
        "has_cart_layout": set(INDEPENDENT_LEADS) <= set(info.leads.split(",")),
        "quality": info.quality,
        "labelled": [
            entry.target._asdict() | {"label": says(progress, entry)}
            for entry in progress.ledger.at(Target(target.record))
            if entry.target.end_s
        ],
        "example_patient": bool(part.run.example_patient[row]),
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
    own = part.probabilities[part.pieces(target)]
    own = own[np.isfinite(own).all(axis=1)]
    probabilities = (own.max(axis=0) if part.is_of_beats else own.mean(axis=0)) if len(own) else np.empty(0)
    return {
        "says": ", ".join(dict.fromkeys(says(progress, entry) for entry in progress.ledger.at(target))),
        "opinion": [
            (part.classes[column], percent(float(probabilities[column])))
            for place, column in enumerate(np.argsort(-probabilities)[:2])
            if not place or probabilities[column] >= _WORTH_SHOWING
        ],
    }


def _nearest(part: Part, target: Target, label: str | None) -> Json | None:
    if (example := part.nearest_example(target, label)) is None:
        return None
    span = example[1:3] if example.row in part.folder.long_rows else ()
    return {
        "target": Target(part.folder.records[example.row].record, *span)._asdict(),
        "labels": example.labels,
    }


def _overview(part: Part, row: int, label: str | None) -> list[float]:
    """The highest probability of the class, or of any, in each of equal times along a long recording."""
    pieces = part.folder.pieces(row)
    probabilities = np.nan_to_num(part.probabilities[pieces])
    if len(probabilities) < 2 or not part.classes:
        return []
    own = (
        probabilities[:, part.classes.index(label)]
        if label and label in part.classes
        else probabilities.max(axis=1)
    )
    highest = np.zeros(min(len(own), _OVERVIEW_BINS))
    places = part.folder.spans[pieces].mean(axis=1) / part.folder.records[row].duration_s * len(highest)
    np.maximum.at(highest, places.astype(int).clip(0, len(highest) - 1), own)
    return list(highest.round(2).tolist())
