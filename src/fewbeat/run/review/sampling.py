"""An audit's statistics: a sample stratified by score, and the weighted estimates that follow from it.

Labels that the model chose flatter it, and a plain random sample holds almost no rare cases.
"""

from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import Interval

_SHARE_OF_FINDS = 0.4  # of the sample
_FEWEST_IN_STRATUM = 20
_GROWTH = 4  # each stratum below the threshold is this many times the one above
_MOST_BELOW = 4
_DRAWS = 4000
_DOUBT = 0.5  # of one more case in each stratum, counted against the bound that is sought


class Stratum(NamedTuple):
    called: bool  # the model says yes to all of it, or to none
    size: int
    checked: int
    found: int


def stratify(scores: Floats, called: Bools) -> list[Ints]:
    """Positions in each stratum, best first: the finds in two halves, then ever larger shares of the rest."""
    order = np.argsort(-scores, kind="stable")
    finds, rest = order[called[order]], order[~called[order]]
    first = max(_FEWEST_IN_STRATUM, len(finds) // 2, len(rest) // 200)
    cuts = np.cumsum(first * _GROWTH ** np.arange(_MOST_BELOW - 1))
    halves = 2 if len(finds) >= 2 * _FEWEST_IN_STRATUM else 1
    strata = [*np.array_split(finds, halves), *np.split(rest, cuts[cuts <= len(rest) / 2])]
    return [stratum for stratum in strata if len(stratum)]


def draw_sample(strata: list[Ints], called: Bools, most: int, rng: np.random.Generator) -> Ints:
    """(position, stratum) pairs, mixed so that every beginning of the list is itself a stratified sample."""
    is_find = np.array([called[stratum[0]] for stratum in strata])
    shares = np.array([len(stratum) for stratum in strata]) ** 0.25
    for side, total in ((is_find, _SHARE_OF_FINDS), (~is_find, 1 - _SHARE_OF_FINDS)):
        shares[side] *= total / (shares[side].sum() or 1)
    pairs, turns = [], []
    for number, (stratum, share) in enumerate(zip(strata, shares, strict=True)):
        drawn = rng.choice(stratum, min(most, len(stratum)), replace=False)
        pairs.append(np.c_[drawn, np.full(len(drawn), number)])
        turns.append((np.arange(len(drawn)) + rng.random(len(drawn))) / share)
    return np.concatenate(pairs)[np.argsort(np.concatenate(turns))[:most]]


def estimate(strata: list[Stratum]) -> dict[str, Interval]:
    """Precision, sensitivity and prevalence; none until every stratum has an answer.

    A metric with nothing to divide by is left out. The intervals draw each stratum's unchecked cases from a
    beta-binomial (after Webber 2013), so finding none in a large stratum leaves much room for misses.
    """
    called, size, checked, found = np.array(strata).T
    if not checked.all():
        return {}
    called, rng = called.astype(bool), np.random.default_rng(0)

    def cases(hits: float, misses: float) -> tuple[Floats, Floats]:
        rates = rng.beta(found + hits + 1e-9, checked - found + misses + 1e-9, (_DRAWS, len(size)))
        return _sides(found + rng.binomial(size - checked, rates), called)

    caught, missed = _sides(size * found / checked, called)
    (few_caught, few_missed), (many_caught, many_missed) = cases(0, _DOUBT), cases(_DOUBT, 0)
    metrics = {}
    if finds := size[called].sum():
        metrics["precision"] = _interval(caught / finds, few_caught / finds, many_caught / finds)
    if caught + missed:
        metrics["sensitivity"] = _interval(
            caught / (caught + missed),
            few_caught / np.maximum(few_caught + many_missed, 1),
            many_caught / np.maximum(many_caught + few_missed, 1),
        )
    totals = (caught + missed, few_caught + few_missed, many_caught + many_missed)
    return metrics | {"prevalence": _interval(*(total / size.sum() for total in totals))}


def _sides(cases: Floats, called: Bools) -> tuple[Floats, Floats]:
    return cases[..., called].sum(axis=-1), cases[..., ~called].sum(axis=-1)


def _interval(value: Floats, gloomy: Floats, hopeful: Floats) -> Interval:
    low, high = float(np.quantile(gloomy, 0.025)), float(np.quantile(hopeful, 0.975))
    return Interval(float(value), min(low, float(value)), max(high, float(value)))
