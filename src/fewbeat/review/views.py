"""What the page is told, as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.metrics import Interval
from fewbeat.encoder.embed import mean_embedding
from fewbeat.report.examples import Judged
from fewbeat.report.pages import colours, percent
from fewbeat.review.session import Session
from fewbeat.run.review import queues
from fewbeat.run.review.answers import Answer, labels_on
from fewbeat.run.review.audit import AuditResult
from fewbeat.run.review.targets import Target

Json = dict[str, Any]
QUEUES = ("likeliest", "informative", "like", "unlike", "audit")
_OVERVIEW_BINS = 600


def state(session: Session) -> Json:
    progress, ranking = session.progress, session.ranking
    labelled, colour = Counter(label.label for label in progress.labels), colours(progress.classes)
    return {
        "classes": [
            {
                "name": name,
                "colour": colour[name],
                "labelled": labelled[name],
                "found": ranking.found.get(name),
            }
            for name in progress.classes
        ],
        "none": labelled["none"],
        "closed": session.taught.model.closed,
        "answers": sum(answer.kind != "skip" for answer in progress.answers),
        "last": answer_view(progress.answers[-1]) if progress.answers else None,
        "last_number": progress.saved.last_number,
        "fitting": session.is_fitting,
        "problem": session.problem,
        "estimate": _estimate(ranking.judged),
        "audits": [_audit(session, result) for result in progress.audits],
    }


def answer_view(answer: Answer) -> Json:
    return answer._asdict() | {"target": answer.target._asdict()}


def next_target(session: Session, queue: str, label: str | None, anchor: Target | None) -> Target | None:
    ranking = session.ranking
    if queue == "audit":
        return next(iter(session.progress.unaudited(label or "")), None)
    if queue == "like" and anchor:
        return session.progress.first(queues.like(ranking.run.folder.embeddings, _embedding(session, anchor)))
    if queue in ("informative", "unlike"):
        return session.progress.first(ranking.informative if queue == "informative" else ranking.unlike)
    if label not in ranking.run.model.classes:  # a new class
        ranking = session.settle()
    if label is None or label not in ranking.run.model.classes:
        return None
    return session.progress.first(ranking.likeliest(label), label)


def item(session: Session, target: Target, label: str | None, blind: bool) -> Json:
    """One ECG to answer. For an audit it is `blind`: nothing tells what the model thinks."""
    row, ranking = session.row(target.record), session.ranking
    run, info = ranking.run, ranking.run.folder.records[row]
    nearest = ranking.nearest_example(_embedding(session, target), label, row)
    return {
        "target": target._asdict(),
        "duration_s": info.duration_s,
        "long": row in run.folder.long_rows,
        "fs": info.fs,
        "has_cart_layout": set(INDEPENDENT_LEADS) <= set(info.leads.split(",")),
        "quality": info.quality,
        "labels": labels_on(session.progress.labels, target),
        "labelled": [
            vars(own) for own in session.progress.labels if own.record == target.record and own.end_s
        ],
        "example_patient": bool(run.example_patient[row]),
        "opinion": [] if blind else list(_opinion(session, target)),
        "overview": [] if blind else _overview(session, row, label),
        "nearest": nearest and nearest._asdict() | {"record": run.folder.records[nearest.row].record},
        "seen": session.progress.saved.last_number,
    }


def _embedding(session: Session, target: Target) -> np.ndarray:
    return mean_embedding(session.taught.folder.embeddings[session.progress.pieces(target)])


def _opinion(session: Session, target: Target) -> Iterator[tuple[str, str]]:
    """The likeliest class, and the next if it is not unlikely."""
    ranking = session.ranking
    probabilities = mean_embedding(ranking.probabilities(session.progress.pieces(target)))
    for place, column in enumerate(np.argsort(-probabilities)[:2]):
        if probabilities[column] >= (0.1 if place else 0):
            yield ranking.run.model.classes[column], percent(float(probabilities[column]))


def _overview(session: Session, row: int, label: str | None) -> list[float]:
    """The probability of the class, or of any, along a long recording."""
    ranking = session.ranking
    probabilities, classes = (
        np.nan_to_num(ranking.probabilities(ranking.run.folder.pieces(row))),
        ranking.run.model.classes,
    )
    own = probabilities[:, classes.index(label)] if label and label in classes else probabilities.max(axis=1)
    firsts = np.unique(np.arange(_OVERVIEW_BINS) * len(own) // _OVERVIEW_BINS)
    return list(np.maximum.reduceat(own, firsts).round(2).tolist()) if len(own) > 1 else []


def _estimate(judged: Judged) -> Json | None:
    if judged.separation:
        found = judged.separation
        return _metric("Balanced accuracy", found.accuracy) | {"baseline": percent(found.baseline)}
    if judged.standing:
        return _metric("Share of the folder outranked", judged.standing.mean) | {"baseline": "50%"}
    return None


def _audit(session: Session, result: AuditResult) -> Json:
    audit = session.progress.saved.audits[result.label]
    left = len(session.progress.unaudited(result.label))
    return {
        "label": result.label,
        "planned": audit.planned,
        "left": left,
        "has_more": audit.planned < len(audit.sample),
        "is_current": result.model == session.ranking.mark,
        # Watching the estimates move would give the strata away, and invite stopping at a good moment.
        "metrics": [] if left else [_metric(name.capitalize(), own) for name, own in result.figures.items()],
    }


def _metric(name: str, interval: Interval) -> Json:
    return {
        "name": name,
        "value": percent(interval.value),
        "range": f"{percent(interval.low)} to {percent(interval.high)}",
    }
