"""What `teach` says of how far its result can be trusted."""

from collections.abc import Iterator

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.classifier import Classifier
from fewbeat.report.examples import Judged, judge_examples
from fewbeat.run.run import Run

_MOST_LISTED = 8
_WIDE = 2.0  # the high end of a range over its low end
_REMEDY = (
    "Do not rely on these predictions. Check the labels, add examples, or say where to look with --focus."
)


def describe_outlook(run: Run) -> Iterator[str]:
    yield from _cross_validation(judge_examples(run))
    head = run.model.head
    if isinstance(head, Classifier) and head.search and head.prevalence is None:
        yield (
            "The folder has too few unlabelled records, so the classes were set against ordinary ECGs. "
            "Teach on the folder that you want to search for truer confidences."
        )
    if isinstance(head, Classifier) and head.prevalence is not None:
        ranges = list(zip(run.model.classes, head.prevalence, strict=True))[:_MOST_LISTED]
        listed = ", ".join(f"{name} {_percents(own)}" for name, own in ranges)
        yield f"Likely share of the folder (90% range): {listed}."
        if (head.prevalence[:, 2] > _WIDE * head.prevalence[:, 0]).any():
            yield "To narrow a range, answer the queue Find the edge in fewbeat review."


def _cross_validation(judged: Judged) -> Iterator[str]:
    if found := judged.separation:
        value, guess = found.accuracy.value, found.baseline
        result = f"{value:.0%} of the examples get their own class, and guessing gives {guess:.0%}"
    elif standing := judged.standing:
        value = standing.mean.value
        result = f"an example outranks {value:.0%} of the folder, and guessing gives 50%"
    elif numbers := judged.numbers:
        result = f"the mean error is {numbers.mae.value:.3g}, and guessing gives {numbers.baseline_mae:.3g}"
    else:
        return
    yield f"Cross-validation: with its patient left out, {result}."
    if judged.is_like_guessing:
        yield f"Warning: that is no better than guessing, within luck. {_REMEDY}"
    elif found:
        right, tested = np.diagonal(found.confusion), found.confusion.sum(axis=1)
        lost = [
            name
            for name, hits, count in zip(judged.classes, right, tested, strict=True)
            if hits < guess * count
        ]
        if lost:
            yield f"Warning: no better than guessing for {', '.join(lost[:_MOST_LISTED])}. Add examples."


def _percents(shares: Floats) -> str:
    low, _, high = (np.format_float_positional(100 * each, 2, fractional=False, trim="-") for each in shares)
    return f"{low}% to {high}%"
