"""The guided path in words: what to do now, how much is left, and why it stops."""

from fewbeat.io.text import counted
from fewbeat.review.asking import Queue
from fewbeat.review.guide import Guide, Left, guide
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json
from fewbeat.run.audit import ROUND
from fewbeat.run.review.progress import Progress
from fewbeat.run.stopping import FEW_SURPRISES, IN_A_ROW, MOST_ANSWERS

_NO_CLASS = (
    "These are the oddest ECGs. F searches by a finding or a rule. A names a class, and teaching begins."
)


def steps(path: Guide, noun: str | None) -> Json:
    """`noun` is what is asked about, such as "beats". There is none before there is a class."""
    summaries = {
        "teach": "Teaching is not finished, so the cohort will still change.",
        "confirm": "Some finds have not been confirmed, so the cohort may still change.",
        "audit": "The cohort has its figures once it is audited.",
        "done": "The review is finished. Stop the command with Ctrl+C.",
    }
    return {
        "step": path.step,
        "auditing": path.auditing,
        "summary": summaries[path.step],
        "steps": {"teach": _teach(path, noun), "confirm": _confirm(path), "audit": _audit(path)},
    }


def _step(is_done: bool, left: str, advice: str) -> Json:
    return {"is_done": is_done, "left": "done" if is_done else left, "advice": advice}


def _teach(path: Guide, noun: str | None) -> Json:
    if noun is None:
        return _step(False, "", _NO_CLASS)
    left = path.teaching_left
    if not left.most:
        return _step(True, "", "The model has been taught enough. More answers do no harm.")
    if path.conflicts:
        advice = f"First settle {counted(path.conflicts, 'label')} on which your readers disagree."
    else:
        advice = f"Answer the {noun} that the model is least sure of. {_rule(len(path.to_teach))}"
    return _step(False, "ended early" if path.audit else _in_words(left), advice)


def _confirm(path: Guide) -> Json:
    left = path.confirming_left
    advice = "Check the model’s unread finds, the least certain first. "
    advice += "No takes one out of the cohort." if left.fewest == left.most else _rule(len(path.to_confirm))
    if path.step == "teach":
        return _step(False, "", advice)
    return _step(not left.most, "ended early" if path.audit else _in_words(left), advice)


def _rule(classes: int) -> str:
    foreseen = f"{IN_A_ROW - FEW_SURPRISES} of your last {IN_A_ROW} answers"
    rule = f"it has foreseen {foreseen}, or after {MOST_ANSWERS}"
    return f"For each class, this ends when {rule}." if classes > 1 else f"This ends when {rule}."


def _in_words(left: Left) -> str:
    return f"{left.most} left" if left.fewest == left.most else f"{left.fewest} to {left.most} left"


def _audit(path: Guide) -> Json:
    if path.audit and path.auditing:
        advice = f"A random sample, without the model’s opinion. Say of each whether it is {path.auditing}."
        return _step(False, f"{len(path.audit.left)} left", advice)
    left = f"{counted(len(path.to_audit), 'class', 'classes')} left" if path.audit else ""
    return _step(path.step == "done", left, "An audit measures how good the cohort is.")


def pause(progress: Progress, ranking: Ranking, queue: Queue) -> Json | None:
    """What to say when a queue has nothing to offer. None, if it is time for the cohort."""
    path = guide(progress, ranking)
    if queue.name == "guided" and path.step == "done":
        return None
    if queue.name == "guided" and path.to_audit:
        return _before_audit(progress, path, path.to_audit[0])
    if queue.name == "audit" and queue.label in ranking.classes:
        return _before_audit(progress, path, queue.label) if queue.label in path.to_audit else None
    title = "You have read every find" if queue.name == "finds" else "Nothing is left here"
    return {"title": title, "text": "", "action": "Go on"}


def _before_audit(progress: Progress, path: Guide, label: str) -> Json:
    if progress.audit_of(label):
        why_now = "The model has changed since the last audit, whose figures no longer describe the cohort."
    elif label in path.to_teach or label in path.to_confirm:
        why_now = "The first two steps are not finished, and teaching more afterwards means auditing again."
    else:
        why_now = "Teaching and confirming are done."
    text = (
        f"{why_now} Now answer a random sample of up to {ROUND} that nobody has read, without seeing "
        "the model’s opinion. That gives the cohort’s precision, sensitivity and prevalence, "
        "which are the figures to publish."
    )
    return {"title": f"Audit {label}", "text": text, "action": "Start the audit", "audit": label}
