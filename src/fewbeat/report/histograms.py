"""The spread of a number over the folder."""

from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.pipeline.parts.quantity import numbers
from fewbeat.run.run import Run

_MOST_BINS = 40
_ROUND_STEPS = (1, 2, 5, 10)


class Histogram(NamedTuple):
    """The first and last bins also count what lies beyond them."""

    edges: list[float]
    counts: list[int]
    percentiles: list[float]  # 0, 5, 50, 95 and 100


class Values(NamedTuple):
    """A numeric label: as taught and as predicted, on the same bins."""

    taught: Histogram
    predicted: Histogram
    outside: int  # predictions beyond the range that was taught


def histogram(values: Floats, edges: list[float] | None = None) -> Histogram | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    edges = edges or _round_edges(*np.percentile(values, (0.5, 99.5)).tolist())
    counts = np.histogram(values.astype(float).clip(edges[0], edges[-1]), edges)[0]
    return Histogram(edges, counts.tolist(), np.percentile(values, (0, 5, 50, 95, 100)).tolist())


def predicted_values(run: Run) -> Values | None:
    if not run.model.quantity:
        return None
    taught, predicted = numbers(run.judged[0].examples), run.predictions.records.scores[:, 0]
    both = np.r_[taught, predicted]
    edges = _round_edges(np.nanmin(both), np.nanmax(both))
    first, second = histogram(taught, edges), histogram(predicted, edges)
    outside = int(np.sum((predicted < taught.min()) | (predicted > taught.max())))
    return Values(first, second, outside) if first and second else None


def _round_edges(low: float, high: float) -> list[float]:
    """
    >>> _round_edges(41, 178)[:3], _round_edges(7, 7)
    ([40.0, 45.0, 50.0], [7.0, 8.0])
    """
    least = (high - low) / _MOST_BINS or 1.0
    power = 10.0 ** np.floor(np.log10(least))
    step = next(digit * power for digit in _ROUND_STEPS if digit * power >= least * 0.999)
    edges: list[float] = (step * np.arange(np.floor(low / step), np.floor(high / step) + 2)).tolist()
    return edges
