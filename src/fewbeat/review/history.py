"""The labels and answers so far, in words."""

from collections import Counter
from collections.abc import Iterator

from fewbeat.report.pages import clock
from fewbeat.review.views import Json
from fewbeat.run.review.changes import Answer, Change, Rename, SetKind
from fewbeat.run.review.ledger import Entry
from fewbeat.run.review.progress import Progress


def says(progress: Progress, known: Entry | Answer) -> str:
    """Such as "AF and LBBB", "none" or "not AF"."""
    if isinstance(known, Answer) and known.action != "label":
        return "skipped" if known.action == "skip" else "unlabelled"
    return progress.in_words(known.verdict)


def describe(progress: Progress, step: list[Change]) -> Json:
    first = step[0]
    if isinstance(first, Rename):
        text = f"{first.old} is now {first.new}" if first.new else f"{first.old} is deleted"
        return {"number": first.number, "text": text}
    if isinstance(first, SetKind):
        return {"number": first.number, "text": f"{first.name} is a class of {first.kind}s"}
    answers = [change for change in step if isinstance(change, Answer)]
    if len(answers) > 1:
        counts = Counter(says(progress, answer) for answer in answers)
        return {
            "number": first.number,
            "text": ", ".join(f"{count} {name}" for name, count in counts.items()),
        }
    record, start_s, _ = first.target
    text = f"{record if start_s is None else f'{record} at {clock(start_s)}'} is {says(progress, first)}"
    return {"number": first.number, "text": text, "target": first.target._asdict(), "audit": first.audit}


def rows(progress: Progress, text: str, count: int | None) -> Json:
    """What stands now, newest first, where each word of `text` is in the record, the label or the source."""
    words = text.casefold().split()
    found = [
        {"target": known.verdict.target._asdict(), "says": said, "source": source, "audit": audit}
        for known, source, audit in sorted(_standing(progress), key=lambda own: -own[0].number)
        for said in [says(progress, known)]
        if all(word in f"{known.verdict.target.record} {said} {source}".casefold() for word in words)
    ]
    return {"rows": found[:count], "total": len(found)}


def _standing(progress: Progress) -> Iterator[tuple[Entry | Answer, str, str | None]]:
    for entry in progress.ledger:
        yield entry, f"answer {entry.number}" if entry.number else "example", None
    for answer in {(own.audit, own.target): own for own in progress.answers if own.audit}.values():
        if answer.action != "clear":
            yield answer, f"audit of {answer.audit}", answer.audit
