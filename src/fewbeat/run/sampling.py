"""An audit's statistics: a sample of the unread, stratified by score, joined with what has been read.

Labels that the model chose flatter it, and a plain random sample holds almost no rare cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import Interval

_SHARE_OF_FINDS = 0.3  # of the sample
_FEWEST_IN_STRATUM = 20
_GROWTH = 4  # each stratum below the threshold is this many times the one above
_MOST_BELOW = 4
_DRAWS = 4000
_DOUBT = 0.5  # Jeffreys' half a case, counted against the bound that is sought
_TINY = 1e-9  # keeps a beta distribution defined


class Stratum(NamedTuple):
    called: bool  # the model says yes to all of it, or to none
    size: int  # when the sample was drawn
    checked: int
    found: int


def stratify(scores: Floats, called: Bools) -> list[Ints]:
    """Positions in each stratum, best first: the finds in two halves, then ever larger shares of the rest."""
    order = np.argsort(-scores, kind="stable")
    finds, rest = order[called[order]], order[~called[order]]
    halves = 2 if len(finds) >= 2 * _FEWEST_IN_STRATUM else 1
    first_size = max(_FEWEST_IN_STRATUM, len(finds) // 2, len(rest) // 200)
    cuts = np.cumsum(first_size * _GROWTH ** np.arange(_MOST_BELOW - 1))
    strata = [*np.array_split(finds, halves), *np.split(rest, cuts[cuts <= len(rest) / 2])]
    return [stratum for stratum in strata if len(stratum)]


def draw_sample(strata: list[Ints], called: Bools, most: int, rng: np.random.Generator) -> Ints:
    """(position, stratum) pairs, mixed so that every beginning of the list is itself a stratified sample."""
    if not strata:
        return np.empty((0, 2), int)
    is_find = np.array([called[stratum[0]] for stratum in strata])
    shares = np.sqrt([len(stratum) for stratum in strata])
    for side, total in ((is_find, _SHARE_OF_FINDS), (~is_find, 1 - _SHARE_OF_FINDS)):
        shares[side] *= total / (shares[side].sum() or 1)
    pairs, turns = [], []
    for number, (stratum, share) in enumerate(zip(strata, shares, strict=True)):
        drawn = rng.choice(stratum, min(most, len(stratum)), replace=False)
        pairs.append(np.column_stack([drawn, np.full(len(drawn), number)]))
        turns.append((np.arange(len(drawn)) + rng.random(len(drawn))) / share)
    return np.concatenate(pairs)[np.argsort(np.concatenate(turns))[:most]]


def cohort_figures(
    strata: Sequence[Stratum], unread: Ints, cases_read: int, total: int
) -> dict[str, Interval]:
    """Precision, sensitivity and prevalence of a list that holds the cases read and the unread finds.

    `unread` counts what is left of each stratum, and `total` everything, read or not.
    """
    called = np.array([stratum.called for stratum in strata], bool)
    return _figures(strata, unread, cases_read, 0, cases_read + int(unread[called].sum()), total)


def model_figures(strata: Sequence[Stratum]) -> dict[str, Interval]:
    """The same for the model's own calls, among all that the sample was drawn from."""
    called, size, checked, found = np.array(strata, int).reshape(-1, 4).T
    is_find = called.astype(bool)
    listed = int(size[is_find].sum())
    return _figures(strata, size - checked, found[is_find].sum(), found[~is_find].sum(), listed, size.sum())


class _Cases(NamedTuple):
    """On the list and off it. Each is one number, or a number for each draw."""

    caught: Floats
    missed: Floats


def _figures(
    strata: Sequence[Stratum], unread: Ints, caught: int, missed: int, listed: int, total: int
) -> dict[str, Interval]:
    """`caught` and `missed` are the cases that are known. A metric with nothing to divide by is left out.

    The intervals draw each stratum's unread cases from a beta-binomial (after Webber 2013). The finds share
    one `_DOUBT` by their sizes, and so do the rest.
    """
    called, _, checked, found = np.array(strata, int).reshape(-1, 4).T
    is_find = called.astype(bool)
    unread_on_its_side = np.where(is_find, unread[is_find].sum(), unread[~is_find].sum())
    doubt = _DOUBT * unread / unread_on_its_side.clip(1)
    rng = np.random.default_rng(0)

    def cases(of_strata: Floats) -> _Cases:
        on_list, off_list = of_strata[..., is_find].sum(axis=-1), of_strata[..., ~is_find].sum(axis=-1)
        return _Cases(caught + on_list, missed + off_list)

    def drawn(hits: Floats | Ints, misses: Floats | Ints) -> _Cases:
        rates = rng.beta(hits + _TINY, misses + _TINY, (_DRAWS, len(strata)))
        return cases(rng.binomial(unread, rates).astype(float))

    likely = cases(unread * np.where(checked > 0, found / checked.clip(1), is_find))
    few = drawn(found, checked - found + doubt)
    pooled_found, pooled_checked = _pooled_with_higher(found, checked, ~is_find)
    many = drawn(pooled_found + doubt, pooled_checked - pooled_found)
    figures = {}
    if listed:
        figures["precision"] = _interval(likely.caught / listed, few.caught / listed, many.caught / listed)
    if likely.caught + likely.missed:
        figures["sensitivity"] = _interval(
            likely.caught / (likely.caught + likely.missed),
            few.caught / np.maximum(few.caught + many.missed, 1),
            many.caught / np.maximum(many.caught + few.missed, 1),
        )
    if total:
        figures["prevalence"] = _interval(
            *((side.caught + side.missed) / total for side in (likely, few, many))
        )
    return figures


def _pooled_with_higher(found: Ints, checked: Ints, is_rest: Bools) -> tuple[Ints, Ints]:
    """The answers from which each stratum's upper bound comes.

    Below the threshold, a stratum is taken to be no richer in cases than those that score higher. So one in
    which none was found may pool its answers with theirs, and takes the pool with the lowest bound.
    """
    from scipy.special import betaincinv

    pooled_found, pooled_checked = found.copy(), checked.copy()
    rest = np.flatnonzero(is_rest)
    for place, stratum in enumerate(rest):
        upward = rest[place::-1] if found[stratum] == 0 else [stratum]
        hits, answers = found[upward].cumsum(), checked[upward].cumsum()
        best = betaincinv(hits + _DOUBT, answers - hits + _DOUBT, 0.975).argmin()
        pooled_found[stratum], pooled_checked[stratum] = hits[best], answers[best]
    return pooled_found, pooled_checked


def _interval(value: Floats, gloomy: Floats, hopeful: Floats) -> Interval:
    low, high = float(np.quantile(gloomy, 0.025)), float(np.quantile(hopeful, 0.975))
    return Interval(float(value), min(low, float(value)), max(high, float(value)))
