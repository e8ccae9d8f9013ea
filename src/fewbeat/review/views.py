"""What the page is told of the review as a whole, as JSON."""

import shlex
from collections import Counter
from typing import Any

from fewbeat.core.metrics import Interval
from fewbeat.io.labels import NONE
from fewbeat.report.examples import Judged, judge_examples
from fewbeat.report.pages import colours, percent
from fewbeat.review.drawing import draw_beats
from fewbeat.review.ranking import Ranking
from fewbeat.review.session import Session
from fewbeat.run.measured.differences import Explanation, explain_classes
from fewbeat.run.review.audit import AuditResult

Json = dict[str, Any]
_MOST_LEADS = 3


def state(session: Session) -> Json:
    version, progress, ranking = session.version, session.progress, session.ranking
    labelled, colour = Counter(label.label for label in progress.table.labels), colours(progress.classes)
    learned = {label.label for label in progress.lesson.labels}
    waiting = " and ".join(name for name in labelled if name not in learned)
    return {
        "version": version,
        "classes": [
            {
                "name": name,
                "colour": colour[name],
                "labelled": labelled[name],
                "found": ranking.found.get(name),
                "ranges": ranking.ranges.get(name, []),
                "settled": name in ranking.settled,
            }
            for name in progress.classes
        ],
        "none": labelled[NONE],
        "closed": session.taught.model.closed,
        "answers": sum(answer.kind != "skip" for answer in progress.answers),
        "last": progress.changes[-1].number if progress.changes else None,
        "can_redo": bool(session.undone),
        "fitting": session.is_fitting,
        "problem": session.problem,
        "unusable": waiting and f"{waiting} is saved, but is not learned: no ECG of it has a usable signal.",
        "notice": session.notice,
        "audits": [_audit(session, result) for result in progress.audits.values()],
    }


def analysis(ranking: Ranking, label: str | None) -> Json:
    """What takes too long to be worked out after every answer."""
    part = ranking.part(label)
    explanation = explain_classes(part.run).get(label or "") if part.classes else None
    return {
        "estimate": _estimate(judge_examples(part.run)) if part.classes else None,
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


def _audit(session: Session, result: AuditResult) -> Json:
    audit = session.progress.saved.audits[result.label]
    left = len(session.progress.unaudited(result.label))
    # Watching the estimates move would give the strata away, and invite stopping at a good moment.
    metrics = {} if left else result.figures
    return {
        "label": result.label,
        "planned": audit.planned,
        "left": left,
        "has_more": audit.planned < len(audit.sample),
        "is_current": result.model == session.ranking.mark,
        "is_reported": bool(metrics) and result in session.reported,
        "metrics": [_metric(name.capitalize(), own) for name, own in metrics.items()],
    }


def _metric(name: str, interval: Interval) -> Json:
    return {
        "name": name,
        "value": percent(interval.value),
        "range": f"{percent(interval.low)} to {percent(interval.high)}",
    }
