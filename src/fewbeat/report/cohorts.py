"""How much of each class a run holds, in words. Every count has its unit, and a burden comes first."""

from typing import NamedTuple

import numpy as np

from fewbeat.io.text import counted
from fewbeat.pipeline.labels import Kind
from fewbeat.report.pages import percent
from fewbeat.report.timelines import overall_burden
from fewbeat.run.run import Run

KIND_WORDS: dict[Kind, str] = {
    "window": "whole ECGs or strips",
    "beat": "single beats",
    "run": "runs of beats",
}


class Cohort(NamedTuple):
    label: str
    is_burden: bool  # most of its units lie in long recordings, so that a share of records would say little
    headline: str  # such as "19 ECGs" or "31% of beats"
    details: list[str]
    likely: str  # the model's 90% range of the true amount, if it has one


def describe_cohorts(run: Run) -> dict[str, Cohort]:
    return {label: _describe(run, label) for label in run.model.classes}


def _describe(run: Run, label: str) -> Cohort:
    part, column = run.predictions.of_class(label)
    units, kind = part.units, run.model.kinds[label]
    is_burden = bool(units.is_tracked[units.owner].mean() > 0.5)
    records, present = len(run.dataset.records), part.records.present[:, column]
    segments = [segment for segment in part.segments if segment.label == label]
    events = counted(len(segments), "episode" if kind == "window" else kind)
    share_of = "of beats" if kind == "beat" else "of the time"

    if is_burden:
        burden = overall_burden(run.dataset, units, kind, part.records.burdens[:, column])
        headline = f"{percent(burden)} {share_of}"
        details = [events]
        if records > 1:
            details = [f"{events} in {present.sum():,} of {counted(records, 'recording')}"]
    else:
        headline = counted(int(present.sum()), "ECG")
        details = [f"{percent(float(present.mean()))} of the folder"]
        if segments:
            details.append(f"{events} in long recordings")
    if unjudged := len(run.predictions.unjudged(label)):
        details.append(f"{counted(unjudged, 'recording')} cannot be judged yet")
    if missed := len(run.predictions.may_be_missed(label)):
        details.append(
            f"may be missed in {counted(missed, 'recording')}, since it was taught in under three patients"
        )

    likely = ""
    if shares := run.model.prevalence.get(label):
        low, _, high = shares
        fewest, most = np.round(np.array([low, high]) * units.usable.sum()).astype(int).tolist()
        counts = f"{fewest:,} to {counted(most, units.noun.replace('record', 'ECG'))}"
        likely = f"likely {percent(low)} to {percent(high)} {share_of}" if is_burden else f"likely {counts}"
    return Cohort(label, is_burden, headline, details, likely)
