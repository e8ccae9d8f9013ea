"""A user's labels as episodes need them: one class for each example."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io.labels import NONE, Label


def one_label_each(labels: Sequence[Label]) -> tuple[list[Label], list[str]]:
    """The labels of the examples that have exactly one class, and a sentence on each kind of the others."""
    patients = {label.record: label.patient for label in labels if label.patient}
    by_example: dict[tuple[object, ...], list[Label]] = defaultdict(list)
    for label in labels:
        by_example[label.record, label.start_s, label.end_s].append(label)
    single = [given[0] for given in by_example.values() if len({label.label for label in given}) == 1]
    usable = [replace(label, patient=patients.get(label.record)) for label in single if label.label != NONE]

    left_out = []
    if mixed := len(by_example) - len(single):
        left_out.append(f"Left out {mixed:,} examples with several labels, since an episode needs one each.")
    if unclassed := len(single) - len(usable):
        left_out.append(f"Left out {unclassed:,} examples labelled {NONE}, which is not a class.")
    return usable, left_out


def labelled_stretch(recording: Recording, label: Label) -> Recording:
    """The part of a recording between a label's `start_s` and `end_s`."""
    first = round((label.start_s or 0) * recording.fs)
    last = round((label.end_s or 0) * recording.fs)
    if first >= recording.n_samples or last > recording.n_samples + recording.fs:
        raise FewbeatError(
            f"The stretch of {label.record} that ends at {label.end_s:g} s lies outside its "
            f"{recording.duration_s:g} s. Correct start_s and end_s."
        )
    return recording.part(first, last)
