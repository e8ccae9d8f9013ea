"""What the page is told of the review as a whole, as JSON."""

from pathlib import Path

from fewbeat.core.metrics import Interval
from fewbeat.report.cohorts import KIND_WORDS, Cohort
from fewbeat.report.methods import methods_paragraph
from fewbeat.report.pages import colours, percent
from fewbeat.report.results import PREDICTIONS_FILE
from fewbeat.review import advice
from fewbeat.review.guide import guide
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json
from fewbeat.review.session import Session
from fewbeat.run.review.progress import Progress
from fewbeat.run.wording import focus_in_words


def state(session: Session) -> Json:
    version, progress, ranking = session.journal.version, session.progress, session.ranking
    waiting = " and ".join(name for name in progress.labels.classes if name not in progress.to_learn.counts)
    path = guide(progress, ranking)
    noun = "ECGs" if ranking.run.model.needs.windows else "beats"
    return {
        "version": version,
        "guide": advice.steps(path, noun if progress.classes else None),
        "classes": [
            _class(progress, ranking, name, is_blind=bool(path.auditing)) for name in progress.classes
        ],
        "closed": progress.taught.model.closed,
        "answers": sum(answer.action != "skip" for answer in progress.answers),
        "last": progress.changes[-1].number if progress.changes else None,
        "can_redo": bool(session.journal.undone),
        "fitting": session.is_fitting,
        "problem": session.problem or session.unsaved,
        "unusable": waiting and f"{waiting} is saved, but is not learned: no ECG of it has a usable signal.",
        "notice": session.journal.notice,
    }


def _class(progress: Progress, ranking: Ranking, name: str, is_blind: bool) -> Json:
    """In an audit, a count that moved would tell what the model had said of the last ECG."""
    model, found = ranking.run.model, ranking.cohorts.get(name)
    kind = model.kinds.get(name)
    details = [*found.details, found.likely] if found and not is_blind else []
    return {
        "name": name,
        "colour": colours(progress.classes)[name],
        "kind": kind,
        "kind_text": KIND_WORDS[kind] if kind else "",
        "headline": found.headline if found and not is_blind else "",
        "details": [*filter(None, details), f"{progress.decided.counts[name]:,} labelled by you"],
        "focus_text": focus_in_words(model.focus.words(name)),
    }


def cohort(session: Session) -> Json:
    """The result as it stands, with its figures."""
    ranking = session.settle()
    if not ranking.classes:
        return {"classes": [], "predictions": "", "methods": ""}
    names = [name for name in session.progress.classes if name in ranking.cohorts]
    return {
        "classes": [_cohort_of(session.progress, ranking, ranking.cohorts[name]) for name in names],
        "predictions": str(Path(session.path.name, PREDICTIONS_FILE)),
        "methods": methods_paragraph(ranking.run),
    }


def _cohort_of(progress: Progress, ranking: Ranking, found: Cohort) -> Json:
    run, name = ranking.run, found.label
    standing, estimate = progress.audit_of(name, run.model), run.cohort_estimates.get(name)
    figures = {}
    if standing is None or estimate is None:
        note, action = "It has no figures until it is audited.", "Audit it"
    elif standing.left:  # watching the figures move would invite stopping at a good moment
        note, action = f"Its audit has {len(standing.left)} left.", "Go on with the audit"
    else:
        figures = estimate.figures
        read = f"{estimate.total_read:,} of {estimate.total:,} {estimate.audit.unit}"
        note = f"With 95% intervals. You have read {read}."
        has_more = standing.audit.planned < len(standing.audit.sample)
        action = "Audit more, for narrower intervals" if has_more else ""
    return {
        "name": name,
        "headline": ", ".join([found.headline, *found.details]),
        "column": f"burden_{name}" if found.is_burden else f"is_{name} = 1",
        "metrics": [_metric(metric, interval, found.is_burden) for metric, interval in figures.items()],
        "note": note,
        "action": action,
    }


def _metric(name: str, interval: Interval, is_burden: bool) -> Json:
    title = "True burden" if is_burden and name == "prevalence" else name.capitalize()
    is_exact = interval.low == interval.high
    bounds = "all were read" if is_exact else f"{percent(interval.low)} to {percent(interval.high)}"
    return {"name": title, "value": percent(interval.value), "range": bounds}
