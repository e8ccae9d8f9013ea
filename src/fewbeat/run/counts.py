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


def count_classes(findings: Findings) -> list[ClassCount]:
    """With `none` last, unless it is empty in a closed run. Nothing for a number."""
    found = findings.predictions
    labelled = Counter(found.labels)
    counts = [
        ClassCount(label, labelled[label], present)
        for label, present in zip(found.classes, found.present.sum(axis=0).tolist(), strict=True)
    ]
    if counts and (labelled[NONE] or not findings.model.closed):
        counts.append(ClassCount(NONE, labelled[NONE], labelled[NONE]))
    return counts
