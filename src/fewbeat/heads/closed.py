"""Telling classes apart when every record belongs to one."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import fit_temperature, match_confidence, softmax
from fewbeat.heads.kernel import Basis, KernelFit, KernelMap, above_and_below, evenly, fit_kernel
from fewbeat.heads.ranking import count_patients, fit_ranking

ALONE = 0.5  # a new member's score, as a share of that of a class's only example
_IMPORTANCE = 1.5
_DOUBT = 1.0  # examples' worth of belief that a feature varies as much within classes as over all
_MOST_EMPHASIS = 4.0
_EVENING = 0.15  # a feature is divided by this power of its variance, so that small ones are heard
_MOST_TWO_SIDED = 100  # examples; with more, the kernel finds what the two sides would show
_ROUNDS = 3
_GUESSED = 12.0  # what a class's records in the folder weigh together, in examples
_SHARPNESS = 8.0
_MOST_GUESSED = 1500
_PLENTY = 50  # from this many examples a class on, guesses about the folder add nothing
_FOCUS_PRIOR = {0.0: 0.2, 0.6: 0.6, 1.8: 0.2}  # the focus's spread, as a share of the embedding's


def fit_closed(examples: Floats, members: Bools, attention: Floats | float = 1.0) -> KernelFit:
    """`members` is (examples, classes). Each class weighs the same, however many examples it has."""
    features = above_and_below(examples) if len(examples) <= _MOST_TWO_SIDED else examples
    emphasis = np.resize(attention, features.shape[1]) * _emphasis(features, members)
    basis = Basis.around(examples, features, emphasis)
    return fit_kernel(basis, examples, members * 1.0, _IMPORTANCE * balance(members))


def _emphasis(examples: Floats, members: Bools) -> Floats:
    """A feature counts for more, the more it differs between the classes and the less within them."""
    classes, variances = [examples[own] for own in members.T if own.any()], examples.var(axis=0)
    between = np.var([own.mean(axis=0) for own in classes], axis=0) * len(classes) / max(1, len(classes) - 1)
    scatter = sum(len(own) * own.var(axis=0) for own in classes) + _DOUBT * variances
    within = scatter / (members.sum() - len(classes) + _DOUBT)
    evening = (variances + 0.02 * variances.mean() + 1e-12) ** -_EVENING
    emphasis: Floats = evening * (1 + between / (within + 1e-12)).clip(max=_MOST_EMPHASIS)
    return emphasis


def fit_logits(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, extra: int = 0
) -> tuple[KernelMap, Floats]:
    """Calibrated logits of the classes, and those of each example when its patient is left out.

    The last `extra` columns are a focus, whose weight is chosen by a prior and the held-out examples.
    The folder's records, labelled by the examples, then refine the classes.
    """
    judged = (members & (count_patients(members, groups) > 1)).any(axis=1)
    truth, weights = members[judged], balance(members)[judged]

    def attempt(attention: Floats | float, log_prior: float) -> tuple[float, KernelFit, float, Floats]:
        fit = fit_closed(examples, members, attention)
        held_out = fit.held_out(groups)
        temperature = fit_temperature(held_out[judged], truth, weights)
        right = (softmax(temperature * held_out[judged]) * truth).sum(axis=1)
        return log_prior + np.log(right + 1e-3) @ weights, fit, temperature, temperature * held_out

    attempts = (attempt(*choice) for choice in _attentions(examples, extra))
    _, fit, temperature, held_out = max(attempts, key=lambda each: each[0])
    logits = fit.map.scaled(temperature)
    if len(folder) > len(examples) and members.sum(axis=0).min() < _PLENTY:
        folder = folder[evenly(len(folder), _MOST_GUESSED)]
        refined = _with_guesses(fit, examples, folder)
        logits = refined.map.scaled(match_confidence(refined.fitted[len(examples) :], logits(folder)))
    return logits, held_out


def _attentions(examples: Floats, extra: int) -> list[tuple[Floats | float, float]]:
    """Factors for the columns, each with its log prior."""
    if not extra:
        return [(1.0, 0.0)]
    variances, is_extra = examples.var(axis=0), np.arange(examples.shape[1])[::-1] < extra
    even = np.sqrt(variances[~is_extra].sum() / (variances[is_extra].sum() + 1e-12))
    return [(np.where(is_extra, size * even, 1.0), np.log(prior)) for size, prior in _FOCUS_PRIOR.items()]


def _with_guesses(fit: KernelFit, examples: Floats, folder: Floats) -> KernelFit:
    guesses = softmax(_SHARPNESS * fit.map(folder))
    weights = _IMPORTANCE * _GUESSED * guesses @ (1 / (guesses.sum(axis=0) + _GUESSED))
    rows, importance = np.concatenate([examples, folder]), np.r_[fit.importance, weights]
    refined = fit_kernel(fit.basis, rows, np.r_[fit.targets, guesses], importance)
    for _ in range(_ROUNDS - 1):
        guesses = softmax(_SHARPNESS * refined.fitted[len(examples) :])
        refined = replace(refined, targets=np.r_[fit.targets, guesses])
    return refined


def balance(members: Bools) -> Floats:
    """Weights that even out the classes, and are 1 where they are even. Examples of none form one more."""
    members = np.c_[members, ~members.any(axis=1)]
    counts = members.sum(axis=0)
    weights: Floats = (members / np.maximum(counts, 1)).max(axis=1) * np.exp(
        np.log(counts[counts > 0]).mean()
    )
    return weights


def closed_scores(support: Floats, labels: ArrayLike, queries: Floats) -> Floats:
    """(queries, classes in sorted order); higher is likelier. No query bears on another, with one
    exception: a lone class can only be told from something, so it is set against the queries."""
    members = np.asarray(labels)[:, None] == np.unique(labels)
    if members.shape[1] == 1:
        return fit_ranking(support, members, np.arange(len(support)), queries)[0](queries)
    return fit_closed(support, members).map(queries)
