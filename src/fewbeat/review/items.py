"""One ECG to answer, as JSON."""

import numpy as np

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.io.labels import NONE
from fewbeat.io.text import counted
from fewbeat.pipeline.targets import Target
from fewbeat.report.pages import percent
from fewbeat.review.asking import Candidate
from fewbeat.review.history import says
from fewbeat.review.ranking import Ranked, Ranking
from fewbeat.review.requests import Json
from fewbeat.review.session import Session
from fewbeat.run.exploration import statement_segments
from fewbeat.run.review.progress import Progress

_OVERVIEW_BINS = 600
_WORTH_SHOWING = 0.1  # the probability of a second class
_LONGEST_STRIP_S = 12.0


def item(session: Session, candidate: Candidate) -> Json:
    """In an audit nothing tells what the model thinks."""
    progress, ranking = session.progress, session.ranking
    target, label, _, audit, purpose = candidate
    row = progress.dataset.row_of[target.record]
    info = progress.dataset.records[row]
    part = ranking.part(label) if label else ranking.part_for(target)
    return {
        "target": target._asdict(),
        "label": label,
        "audit": audit,
        "purpose": purpose,
        "detail": _conflict(progress, target),
        "duration_s": info.duration_s,
        "long": is_long(ranking, row),
        "has_beats": is_long(ranking, row) or ranking.run.dataset.beats is not None,
        "fs": info.fs,
        "has_cart_layout": set(INDEPENDENT_LEADS) <= set(info.leads.split(",")),
        "quality": info.quality,
        "example_patient": bool(ranking.run.example_patient[row]),
        "overview": [] if audit else _overview(part, row, label),
        "episodes_text": "" if audit else _count_episodes(session, row, label),
        "nearest": _nearest(part, target, label),
        "seen": progress.saved.last_number,
    }


def is_long(ranking: Ranking, row: int) -> bool:
    """Whether an answer is about a page of the record, and not all of it."""
    dataset = ranking.run.dataset
    if dataset.windows:
        return bool(dataset.windows.is_tracked[row])
    return dataset.records[row].duration_s > _LONGEST_STRIP_S


def labelled_stretches(progress: Progress, record: str) -> list[Json]:
    entries = progress.whole_ledger.at(Target(record))
    stretches = (entry for entry in entries if not entry.verdict.target.is_whole)
    return [entry.verdict.target._asdict() | {"label": says(progress, entry)} for entry in stretches]


def episodes(session: Session, row: int, label: str | None) -> list[Json]:
    """Those of one class or of all, in order of time. Before there is a class, those that explore found."""
    run = session.ranking.run
    if run.model.classes:
        segments = [
            found for found in run.predictions.segments if found.row == row and label in (None, found.label)
        ]
    else:
        segments = statement_segments(run.dataset.units, session.findings, row)
    return [{"start_s": found.start_s, "end_s": found.end_s, "label": found.label} for found in segments]


def _count_episodes(session: Session, row: int, label: str | None) -> str:
    found, kinds = episodes(session, row, label), session.ranking.run.model.kinds
    nouns = {kinds.get(episode["label"], "window").replace("window", "episode") for episode in found}
    return f"{counted(len(found), nouns.pop() if len(nouns) == 1 else 'event')} found" if found else ""


def opinion(session: Session, target: Target) -> Json:
    """How the target is labelled; its likeliest class, and the next if that is not unlikely."""
    part, progress = session.ranking.part_for(target), session.progress
    labels = ", ".join(dict.fromkeys(says(progress, entry) for entry in progress.whole_ledger.at(target)))
    of_units = part.probabilities[part.under(target)]
    of_units = of_units[np.isfinite(of_units).all(axis=1)]
    is_of_beats = part.units is part.run.dataset.beats
    if is_of_beats and not target.is_brief:  # a strip has no class of beats. Its beats are marked instead
        return {"says": "", "opinion": []}
    if not of_units.size:
        return {"says": labels, "opinion": []}
    probabilities = of_units.max(axis=0) if is_of_beats else of_units.mean(axis=0)
    best, *others = np.argsort(-probabilities).tolist()
    shown = [best, *(column for column in others[:1] if probabilities[column] >= _WORTH_SHOWING)]
    return {
        "says": labels,
        "opinion": [(part.classes[at], percent(float(probabilities[at]))) for at in shown],
    }


def beats_in(ranking: Ranking, target: Target, is_blind: bool) -> list[Json]:
    """Each with the class that it has in the cohort, if any. None where the run has no beats."""
    part = ranking.parts[-1]
    if part.units is not ranking.run.dataset.beats:
        return []
    beats, classes = [], [] if is_blind else part.classes
    for beat in part.under(target).tolist():
        start_s, end_s = part.units.spans[beat].tolist()
        found = next((name for name in classes if part.has(name)[beat]), None)
        beats.append({"time_s": (start_s + end_s) / 2, "start_s": start_s, "end_s": end_s, "found": found})
    return beats


def _conflict(progress: Progress, target: Target) -> str:
    for conflict in progress.conflicts_to_ask:
        if conflict.target == target:
            return ", ".join(f"{label} in {reader}" for reader, label in conflict.readings.items())
    return ""


def _nearest(part: Ranked, target: Target, label: str | None) -> Json | None:
    place = part.nearest_example(target, label)
    if place is None:
        return None
    row, start_s, end_s = part.examples.stretches[place]
    record = part.run.dataset.records[row].record
    example = Target(record, start_s, end_s) if part.units.is_tracked[row] else Target(record)
    return {"target": example._asdict(), "labels": part.examples.verdicts[place].present or (NONE,)}


def _overview(part: Ranked, row: int, label: str | None) -> list[float]:
    """The highest probability of the class, or of any, in each of equal times along a long recording."""
    units = part.units.of(row)
    probabilities = np.nan_to_num(part.probabilities[units])
    if len(probabilities) < 2 or not part.classes:
        return []
    if label is not None and label in part.classes:
        probabilities = probabilities[:, [part.classes.index(label)]]
    highest = np.zeros(min(len(probabilities), _OVERVIEW_BINS))
    shares_of_time = part.units.middles_s[units] / part.run.dataset.records[row].duration_s
    bins = (shares_of_time * len(highest)).astype(int).clip(0, len(highest) - 1)
    np.maximum.at(highest, bins, probabilities.max(axis=1))
    return list(highest.round(2).tolist())
