"""What the page is told of the review as a whole, as JSON."""

import shlex
from typing import Any

from fewbeat.core.metrics import Interval
from fewbeat.report.pages import colours, percent
from fewbeat.review.drawing import draw_beats
from fewbeat.review.guide import guide, is_taught_enough
from fewbeat.review.ranking import Ranking
from fewbeat.review.session import Session
from fewbeat.run.differences import Explanation, explain_classes
from fewbeat.run.judging import Judged
from fewbeat.run.review.progress import AuditProgress

Json = dict[str, Any]
_MOST_LEADS = 3


def state(session: Session) -> Json:
    version, progress, ranking = session.journal.version, session.progress, session.ranking
    colour = colours(progress.classes)
    waiting = " and ".join(name for name in progress.labels.classes if name not in progress.to_learn.counts)
    latest_audits = {standing.result.label: standing for standing in progress.audits}
    return {
        "version": version,
        "guide": guide(progress, ranking)._asdict(),
        "classes": [
            {
                "name": name,
                "colour": colour[name],
                "kind": ranking.run.model.kinds.get(name),
                "labelled": progress.labels.counts[name],
                "found": ranking.found.get(name),
                "ranges": ranking.ranges.get(name, []),
                "settled": is_taught_enough(progress),
            }
            for name in progress.classes
        ],
        "none": sum(map(progress.labels.is_none, progress.labels.verdicts)),
        "closed": progress.taught.model.closed,
        "answers": sum(answer.action != "skip" for answer in progress.answers),
        "last": progress.changes[-1].number if progress.changes else None,
        "can_redo": bool(session.journal.undone),
        "fitting": session.is_fitting,
        "problem": session.problem or session.unsaved,
        "unusable": waiting and f"{waiting} is saved, but is not learned: no ECG of it has a usable signal.",
        "notice": session.journal.notice,
        "audits": [_audit(ranking, standing) for standing in latest_audits.values()],
    }


def analysis(ranking: Ranking, label: str | None) -> Json:
    """What takes too long to be worked out after every answer."""
    run = ranking.run
    explanation = explain_classes(run).get(label or "")
    judged = next((judged for judged in run.judged if label is None or label in judged.classes), None)
    return {
        "estimate": _estimate(judged) if judged else None,
        "why": _why(label, explanation) if label and explanation else None,
    }


def _why(label: str, explanation: Explanation) -> Json:
    own, usual, leads = explanation.examples_beat, explanation.folder_beat, explanation.leads[:_MOST_LEADS]
    svg = draw_beats([own, usual], leads) if own and usual else ""
    focus = shlex.quote(f"{label}: {explanation.focus}")
    advice = ["Their median beat, over the folder’s in grey."] if svg else []
    return {
        "label": label,
        "lines": [each.text for each in explanation.differences] or ["No measurement does."],
        "svg": svg,
        "advice": " ".join(
            [*advice, f"To look there, teach with --focus {focus}."] if explanation.focus else advice
        ),
    }


def _estimate(judged: Judged) -> Json | None:
    if judged.separation:
        found = judged.separation
        return _metric("Balanced accuracy", found.accuracy) | {"baseline": percent(found.baseline)}
    if judged.standing:
        return _metric("Share of the folder outranked", judged.standing.mean) | {"baseline": "50%"}
    return None


def _audit(ranking: Ranking, standing: AuditProgress) -> Json:
    audit, result, left = standing
    is_current = result.describes(ranking.run.model)
    estimate = ranking.run.cohort_estimates.get(result.label) if is_current else None
    # Watching the estimates move would give the strata away, and invite stopping at a good moment.
    metrics = estimate.figures if estimate and not left and estimate.audit == result else {}
    return {
        "label": result.label,
        "planned": audit.planned,
        "left": len(left),
        "has_more": audit.planned < len(audit.sample),
        "is_current": is_current,
        "is_reported": bool(metrics),
        "metrics": [_metric(name.capitalize(), interval) for name, interval in metrics.items()],
    }


def _metric(name: str, interval: Interval) -> Json:
    return {
        "name": name,
        "value": percent(interval.value),
        "range": f"{percent(interval.low)} to {percent(interval.high)}",
    }
