"""Where each class ends: Bayesian presence-only logistic regression.

A hypothesis is a logistic curve in one score, with an edge, a slope and a ceiling. It fixes the class's share
of the folder. An example that was sought out is a sample of its class, so its likelihood is the curve's
height at the example over that share: of the curves that hold the examples, the tightest are likeliest. An
answer on a record that a queue picked has the height alone, whichever way the queue picked.
Every hypothesis on a grid is weighed, and a record's probability is their weighted mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import log_sum_exp, sigmoid, softmax


class FolderKind(NamedTuple):
    prior: float
    share: tuple[float, float]  # mean and spread of the log-odds of a class's share
    scores: tuple[float, ...]  # the prior of each of scores.SCORES
    is_filled: bool = False  # then the share is of the records that lean to the class


FOLDER_KINDS = (
    FolderKind(2.2, (-6.0, 0.8), (1, 0, 0)),  # the classes are rare
    FolderKind(1.5, (-3.3, 1.5), (0.05, 0.6, 0.35)),  # they are some of its common classes
    FolderKind(0.5, (1.5, 1.5), (0.05, 0.6, 0.35), is_filled=True),  # they fill it
)
_RIVALRY = (0.25, 1.0)  # the power of a class's probability among the classes: unfilled, filled
_CLARITY = 11.5  # a prior for edges that split the folder cleanly: this power of d'
_SLOPE = (-0.25, 1.45)  # the log of the likeliest slope, as a line in log d'
_CEILING = (-4.65, 4.5)  # the log-odds of a high ceiling, likewise
_TRUST, _JOINT_TRUST = 0.55, 0.33  # powers of the examples' likelihood, and of a class's word on the kind
_DISSENT = 0.1  # the prior that a class is not of the kind that the others vote for
_STRAY = 0.03  # the share of labels that say nothing
_RANGE, _TAIL, _SKEW = 2.2, 0.55, 0.15  # see share_range

_BINS, _EDGE_EVERY = 96, 3
_SLOPES, _SLOPE_SPREAD = np.array([-0.5, 0.0, 0.5, 1.1]), 0.45  # in logs
_CEILINGS = np.array([0.15, 0.4, 0.7, 0.98])


class Observed(NamedTuple):
    """Of one class. The rows are its folder and the labelled records, whose scores are held out."""

    scores: Floats  # (rows, scores)
    leaning: Floats  # the class's probability among the classes
    records: Floats  # how many of the folder's records the row stands for
    yes: Floats  # how much of an observation it is that the row has the class
    no: Floats
    sought: Floats  # 1 for a label that is a sample of its class or of none, 0 for an answer


@dataclass(frozen=True)
class Edges:
    """The weighted mean of the curves, as tables over each score."""

    lowest: Floats  # (classes, scores): the middle of the first bin
    step: Floats
    heights: Floats  # (classes, unfilled or filled, scores, bins)
    covariances: Floats  # the same, of the height with the log-odds of the class's share
    score_weights: Floats  # (classes, scores)

    def probabilities(self, scores: Floats, leaning: Floats) -> Floats:
        """From (records, classes, scores), and each class's probability among the classes."""
        return self._look_up(self.heights, scores, leaning)

    def information(self, scores: Floats, leaning: Floats) -> Floats:
        """By how much an answer would lower the variance of the log-odds of the class's share."""
        heights = self.probabilities(scores, leaning)
        gain: Floats = self._look_up(self.covariances, scores, leaning) ** 2 / (
            heights * (1 - heights) + 0.02
        )
        return gain

    def _look_up(self, tables: Floats, scores: Floats, leaning: Floats) -> Floats:
        place = ((scores - self.lowest) / self.step).clip(0, _BINS - 1.001)
        below = np.nan_to_num(place).astype(np.intp)
        beyond, total = place - below, np.zeros(leaning.shape)
        below += _BINS * np.arange(self.step.size).reshape(self.step.shape)
        for table, power in zip(tables.swapaxes(0, 1).reshape(2, -1), _RIVALRY, strict=True):
            heights = table[below] + beyond * np.diff(table)[below]
            total += leaning**power * np.einsum("rcs->rc", heights)
        return total


class _Posterior(NamedTuple):
    """Of one class, with a row for each kind of folder."""

    lowest: Floats
    step: Floats
    log_evidence: Floats
    heights: Floats  # (kinds, scores, bins)
    moments: Floats  # (kinds, 2): of the log-odds of the share
    products: Floats  # (kinds, scores, bins): the mean of those log-odds times the height
    score_weights: Floats


def fit_edges(classes: list[Observed]) -> tuple[Edges, Floats, Floats]:
    """The curves; and the mean and variance of the log-odds of each class's share of unlabelled records."""
    fits = _Posterior(*map(np.array, zip(*map(_posterior, classes), strict=True)))
    is_filled = np.array([kind.is_filled for kind in FOLDER_KINDS])
    kinds = _vote(fits.log_evidence, is_filled)
    mean, square = np.einsum("ck,ckm->mc", kinds, fits.moments)
    by_filling = kinds[:, None] * np.array([~is_filled, is_filled])
    heights, products = (
        np.einsum("cfk,cksb->cfsb", by_filling, own) for own in (fits.heights, fits.products)
    )
    covariances = products - mean[:, None, None, None] * heights
    edges = Edges(
        fits.lowest, fits.step, heights, covariances, np.einsum("ck,cks->cs", kinds, fits.score_weights)
    )
    return edges, mean, (square - mean**2).clip(min=0)


def share_range(mean: Floats, variance: Floats, records: float) -> Floats:
    """(classes, 3): low, estimate and high, for so many records. Their count varies by chance too.

    A wide posterior owes its spread to a long tail of tiny shares, so its range is drawn in and moved up.
    """
    share = sigmoid(mean)
    spread = np.sqrt(variance + 1 / (1 + records * share * (1 - share)))
    half = (_RANGE * spread / (1 + _TAIL * spread))[:, None]
    return sigmoid(mean[:, None] + _SKEW * half**2 + half * (-1, 0, 1))


def _vote(log_evidence: Floats, is_filled: Bools) -> Floats:
    """(classes, kinds) probabilities. The more classes are taught, the likelier that they fill the folder."""
    priors = np.array([kind.prior for kind in FOLDER_KINDS]) * np.where(is_filled, len(log_evidence) - 0.6, 1)
    votes = _JOINT_TRUST * log_evidence
    others = softmax(np.log(priors) + votes.sum(axis=0) - votes)
    return softmax(np.log((1 - _DISSENT) * others + _DISSENT * priors / priors.sum()) + votes)


def _posterior(seen: Observed) -> _Posterior:
    """The axes of a hypothesis are (scores, edges, slopes, ceilings)."""
    lowest, step = seen.scores.min(axis=0), np.ptp(seen.scores, axis=0) / (_BINS - 1) + 1e-9
    bins = np.rint((seen.scores - lowest) / step).astype(np.intp).T

    def count(weights: Floats) -> Floats:
        return np.array([np.bincount(own, weights, _BINS) for own in bins])

    def total(values: Floats, counts: Floats) -> Floats:
        return np.asarray(np.einsum("se...b,sb->se...", values, counts))

    curves, clarity = _curves(count(seen.records))
    records, trust = seen.records.sum(), 1 - (1 - _TRUST) * seen.sought
    sought_yes, sought_no = (_TRUST * seen.sought @ side for side in (seen.yes, seen.no))
    yes, no, answered_yes = trust * seen.yes, trust * seen.no, (1 - seen.sought) @ seen.yes
    unlabelled = seen.records * (yes + no == 0)
    log_curves = np.log(curves + _STRAY * 0.03)
    log_misses = np.log1p(-(1 - _STRAY) * curves[..., None, :] * _CEILINGS[:, None].astype(np.float32))
    of_yes, rows = total(log_curves, count(yes))[..., None], []
    for kind in FOLDER_KINDS:
        gate = seen.leaning ** _RIVALRY[kind.is_filled]
        reach = (total(curves, count(seen.records * gate)) / records).clip(1e-6, 0.995)[..., None]
        share, rivalry = reach * _CEILINGS, np.log(gate + _STRAY) @ yes
        log_likelihood = (
            of_yes
            + rivalry
            - sought_yes * np.log(reach)
            + answered_yes * np.log(_CEILINGS)
            + total(log_misses, count(no * gate))
            - sought_no * np.log1p(-share)
        )
        whole = seen.records @ gate / records if kind.is_filled else 1.0
        log_prior = _log_prior(kind, reach / (whole + 1e-9), clarity)
        log_weights = log_prior + _CLARITY * clarity[..., None, None] + log_likelihood
        weights = softmax(log_weights.ravel()).reshape(share.shape)
        left = total(curves, count(unlabelled * gate))[..., None] * _CEILINGS
        log_odds = _logit((left + 0.3) / (unlabelled.sum() + 0.6))
        heights, products = (
            np.einsum("sel,selb->sb", own @ _CEILINGS, curves) for own in (weights, weights * log_odds)
        )
        moments = [np.vdot(weights, log_odds), np.vdot(weights, log_odds**2)]
        rows.append(
            (log_sum_exp(log_weights.ravel()), heights, moments, products, weights.sum(axis=(1, 2, 3)))
        )
    return _Posterior(lowest, step, *map(np.array, zip(*rows, strict=True)))


def _curves(counts: Floats) -> tuple[Floats, Floats]:
    """From the folder's (scores, bins) counts: curves, and the log of d' between each edge's two sides."""
    places, shares = np.arange(_BINS), counts / counts[0].sum()
    offsets = places - (places[1::_EDGE_EVERY, None] - 0.5)
    centred = places - (shares @ places)[:, None]
    inside = (shares @ (offsets > 0).T).clip(1e-9, 1 - 1e-9)
    gap = ((shares * centred) @ (offsets > 0).T / inside / (1 - inside)).clip(min=1)
    variance = (shares * centred**2).sum(axis=1, keepdims=True)
    within = np.maximum(variance - inside * (1 - inside) * gap**2, 0.01 * variance + 0.1)
    clarity = np.log(gap / np.sqrt(within))
    distances = offsets / gap[..., None]
    slopes = np.exp((_SLOPE[0] + _SLOPE[1] * clarity)[..., None] + _SLOPES)
    return sigmoid((slopes[..., None] * distances[:, :, None]).astype(np.float32)), clarity


def _log_prior(kind: FolderKind, share: Floats, clarity: Floats) -> Floats:
    log_prior = (
        np.log(np.add(kind.scores, 1e-300))[:, None, None, None]
        - 0.5 * ((_logit(share) - kind.share[0]) / kind.share[1]) ** 2
        - 0.5 * (_SLOPES[:, None] / _SLOPE_SPREAD) ** 2
    )
    high = sigmoid(_CEILING[0] + _CEILING[1] * clarity[..., None, None])
    high = np.maximum(high, kind.is_filled).clip(0.02, 0.995)
    steps = np.arange(len(_CEILINGS))
    ceilings = (1, 3, 3, 1) * high**steps * (1 - high) ** steps[::-1]  # binomial
    normalised: Floats = log_prior - log_sum_exp(log_prior.ravel()) + np.log(ceilings)
    return normalised


def _logit(shares: Floats) -> Floats:
    shares = shares.clip(1e-6, 0.995)
    return np.log(shares / (1 - shares))
