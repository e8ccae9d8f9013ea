"""What `teach` says of how far its result can be trusted."""

from collections.abc import Iterator

import numpy as np

from fewbeat.run.crossvalidation import Separation
from fewbeat.run.judging import Judged
from fewbeat.run.run import Run

_MOST_LISTED = 8
_WIDE = 2.0  # the high end of a range over its low end
_REMEDY = (
    "Do not rely on these predictions. Check the labels, add examples, or say where to look with --focus."
)


def describe_outlook(run: Run) -> Iterator[str]:
    yield from _cross_validation(run.judged[0])
    model = run.model
    ranges = {name: model.prevalence[name] for name in model.classes if name in model.prevalence}
    if ranges:
        listed = [f"{name} {_percent(low)} to {_percent(high)}" for name, (low, _, high) in ranges.items()]
        yield f"Likely share of the folder (90% range): {', '.join(listed[:_MOST_LISTED])}."
        if any(high > _WIDE * low for low, _, high in ranges.values()):
            yield (
                "These labels do not show where a class ends, so its list is a first guess and may be far "
                "too short or too long. Answer in fewbeat review before you count on it."
            )
    elif (
        "window" in model.kinds.values() and not model.closed and model.class_parts[0].head.prevalence is None
    ):
        yield (
            "The folder has too few unlabelled records, so the classes were set against ordinary ECGs. "
            "Teach on the folder that you want to search for truer confidences."
        )


def _cross_validation(judged: Judged) -> Iterator[str]:
    if not (estimate := judged.estimate):
        return
    yield f"Cross-validation: with its patient left out, {estimate.in_words()}."
    if estimate.is_like_guessing:
        yield f"Warning: that is no better than guessing, within luck. {_REMEDY}"
    elif isinstance(estimate, Separation):
        is_lost = np.diagonal(estimate.confusion) < estimate.baseline * estimate.confusion.sum(axis=1)
        if lost := [name for name, flag in zip(judged.classes, is_lost, strict=True) if flag]:
            yield f"Warning: no better than guessing for {', '.join(lost[:_MOST_LISTED])}. Add examples."


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"
