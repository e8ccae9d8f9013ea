"""How many records have each class: the same numbers for the terminal and the report."""

from collections import Counter
from typing import NamedTuple

from fewbeat.io.labels import NONE
from fewbeat.pipeline.predictions import Predictions


class ClassCount(NamedTuple):
    """Of the rows of predictions.csv, examples included."""

    label: str
    labelled: int  # with this `label`. These add up to the folder
    present: int  # with `is_<class>` set. A record may count for several classes
    unit: str = ""  # "beat" or "run", for a class of beats
    segments: int = 0  # of those


def count_classes(predictions: Predictions) -> list[ClassCount]:
    """With `none` last, unless it is empty in a closed run. Nothing for a number."""
    labelled = Counter(predictions.labels)
    segments = Counter(segment.label for segment in predictions.segments)
    units = {name: kind for name, kind in predictions.model.kinds.items() if kind != "window"}
    present = predictions.records.present.sum(axis=0).tolist()
    counts = [
        ClassCount(label, labelled[label], count, units.get(label, ""), segments[label])
        for label, count in zip(predictions.classes, present, strict=True)
    ]
    if counts and (labelled[NONE] or not predictions.model.closed):
        counts.append(ClassCount(NONE, labelled[NONE], labelled[NONE]))
    return counts
