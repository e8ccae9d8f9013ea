"""The labels and answers so far, in words."""

from collections import Counter
from collections.abc import Iterator

from fewbeat.report.cohorts import KIND_WORDS
from fewbeat.report.pages import clock
from fewbeat.review.requests import Json
from fewbeat.run.review.changes import Answer, Change, Rename, SetFocus, SetKind
from fewbeat.run.review.ledger import Entry
from fewbeat.run.review.progress import Progress
from fewbeat.run.wording import focus_in_words


def says(progress: Progress, known: Entry | Answer) -> str:
    """Such as "AF and LBBB", "none" or "not AF"."""
    if isinstance(known, Answer) and known.action != "label":
        return "skipped" if known.action == "skip" else "unlabelled"
    return progress.in_words(known.verdict)


def describe(progress: Progress, step: list[Change]) -> Json:
    """With all that it takes to ask a single answer again, after it is undone."""
    first = step[0]
    answers = [change for change in step if isinstance(change, Answer)]
    described: Json = {"number": first.number, "text": _in_words(progress, first, answers)}
    if len(answers) == 1:
        [answer] = answers
        asked = {"audit": answer.audit, "purpose": answer.purpose, "label": answer.asked_about}
        described |= {"target": answer.target._asdict(), "asked": asked}
    return described


def _in_words(progress: Progress, first: Change, answers: list[Answer]) -> str:
    if isinstance(first, Rename):
        return f"{first.old} is now {first.new}" if first.new else f"{first.old} is deleted"
    if isinstance(first, SetKind):
        return f"{first.name} is a class of {KIND_WORDS[first.kind]}"
    if isinstance(first, SetFocus):
        return f"for {first.name}, the model looks at {focus_in_words(first.words) or 'the whole ECG'}"
    if len(answers) > 1:
        counts = Counter(says(progress, answer) for answer in answers)
        return ", ".join(f"{count} {name}" for name, count in counts.items())
    record, start_s, _ = first.target
    place = record if start_s is None else f"{record} at {clock(start_s)}"
    return f"{place} is {says(progress, first)}"


def rows(progress: Progress, text: str, count: int | None) -> Json:
    """What stands now, newest first, where each word of `text` is in the record, the label or the source."""
    words = text.casefold().split()
    found = []
    for known in sorted(_standing(progress), key=lambda known: -known.number):
        target, label = known.verdict.target, says(progress, known)
        audit = known.audit if isinstance(known, Answer) else None
        source = f"audit of {audit}" if audit else f"answer {known.number}" if known.number else "example"
        searched = f"{target.record} {label} {source}".casefold()
        if all(word in searched for word in words):
            found.append({"target": target._asdict(), "says": label, "source": source, "audit": audit})
    return {"rows": found[:count], "total": len(found)}


def _standing(progress: Progress) -> Iterator[Entry | Answer]:
    yield from progress.ledger
    latest = {(answer.audit, answer.target): answer for answer in progress.answers if answer.audit}
    yield from (answer for answer in latest.values() if answer.action != "clear")
