"""How many records have each class: the same numbers for the terminal and the report."""

from collections import Counter
from typing import NamedTuple

from fewbeat.io.labels import NONE
from fewbeat.run.tables import Findings


class ClassCount(NamedTuple):
    """Of the rows of predictions.csv, examples included."""

    label: str
    labelled: int  # with this `label`. These add up to the folder
    present: int  # with `is_<class>` set. A record may count for several classes
    unit: str = ""  # "beat" or "run", for a class of beats
    segments: int = 0  # of those


def count_classes(findings: Findings) -> list[ClassCount]:
    """With `none` last, unless it is empty in a closed run. Nothing for a number."""
    found = findings.predictions
    labelled, segments = Counter(found.labels), Counter(each.label for each in found.episodes)
    min_beats = (findings.model.beats or findings.model).min_beats
    units = {name: "beat" if count == 1 else "run" for name, count in min_beats.items()}
    counts = [
        ClassCount(label, labelled[label], present, units.get(label, ""), segments[label])
        for label, present in zip(found.classes, found.present.sum(axis=0).tolist(), strict=True)
    ]
    if counts and (labelled[NONE] or not findings.model.closed):
        counts.append(ClassCount(NONE, labelled[NONE], labelled[NONE]))
    return counts
