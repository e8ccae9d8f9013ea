"""Telling classes apart when every record belongs to one."""

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import fit_temperature, match_confidence, softmax
from fewbeat.heads.kernel import Basis, KernelFit, KernelMap, evenly, fit_kernel

ALONE = 0.5  # a new member's score, as a share of that of a class's only example
_IMPORTANCE = 1.5
_DOUBT = 1.0  # examples' worth of belief that a feature varies as much within classes as over all
_MOST_EMPHASIS = 3.0
_ROUNDS = 3
_GUESSED = 12.0  # what a class's records in the folder weigh together, in examples
_SHARPNESS = 8.0
_MOST_GUESSED = 1500
_PLENTY = 50  # from this many examples a class on, guesses about the folder add nothing
_FOLDER_IMPORTANCE = 40.0  # of all its records together
_NONE_IMPORTANCE = 0.2  # such examples tend to be look-alikes, which would pull a class apart


def fit_closed(examples: Floats, members: Bools) -> KernelFit:
    """`members` is (examples, classes). Each class weighs the same, however many examples it has."""
    basis = Basis.around(examples, examples, _emphasis(examples, members))
    return fit_kernel(basis, examples, members * 1.0, _IMPORTANCE * balance(members))


def _emphasis(examples: Floats, members: Bools) -> Floats:
    """A feature counts for more, the more it differs between the classes and the less within them."""
    classes = [examples[own] for own in members.T if own.any()]
    between = np.var([own.mean(axis=0) for own in classes], axis=0) * len(classes) / max(1, len(classes) - 1)
    scatter = sum(len(own) * own.var(axis=0) for own in classes) + _DOUBT * examples.var(axis=0)
    within = scatter / (members.sum() - len(classes) + _DOUBT)
    emphasis: Floats = np.sqrt(1 + between / (within + 1e-12)).clip(max=_MOST_EMPHASIS)
    return emphasis


def fit_against_folder(examples: Floats, members: Bools, folder: Floats) -> KernelFit:
    """Each class against the folder, whose records count lightly as examples of none."""
    rows = np.concatenate([examples, folder])
    targets = np.pad(members * 1.0, ((0, len(folder)), (0, 0)))
    has_class = members.any(axis=1)
    importance = np.full(len(rows), min(1.0, _FOLDER_IMPORTANCE / max(1, len(folder))))
    importance[: len(examples)] = np.maximum(importance[0], _NONE_IMPORTANCE)
    importance[np.flatnonzero(has_class)] = _IMPORTANCE * balance(members[has_class])
    return fit_kernel(Basis.around(examples, rows), rows, targets, importance)


def fit_logits(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> tuple[KernelMap, Floats]:
    """Calibrated logits of the classes, and those of each example when its patient is left out.

    The folder's records, labelled by the examples, then refine the classes.
    """
    fit = fit_closed(examples, members)
    held_out = fit.held_out(groups)
    judged = (members & can_leave_out(members, groups)).any(axis=1)
    temperature = fit_temperature(held_out[judged], members[judged], balance(members)[judged])
    logits = fit.map.scaled(temperature)
    if len(folder) > len(examples) and members.sum(axis=0).min() < _PLENTY:
        folder = folder[evenly(len(folder), _MOST_GUESSED)]
        refined = _with_guesses(fit, examples, folder)
        logits = refined.scaled(match_confidence(refined(folder), logits(folder)))
    return logits, temperature * held_out


def _with_guesses(fit: KernelFit, examples: Floats, folder: Floats) -> KernelMap:
    refined, rows = fit.map, np.concatenate([examples, folder])
    for _ in range(_ROUNDS):
        guesses = softmax(_SHARPNESS * refined(folder))
        weights = _IMPORTANCE * _GUESSED * guesses @ (1 / (guesses.sum(axis=0) + _GUESSED))
        refined = fit_kernel(
            refined.basis, rows, np.r_[fit.targets, guesses], np.r_[fit.importance, weights]
        ).map
    return refined


def can_leave_out(members: Bools, groups: Ints) -> Bools:
    """For each class, whether it still has an example when any one patient is left out."""
    return np.array([len(np.unique(groups[own])) > 1 for own in members.T])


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
        return fit_against_folder(support, members, queries).fitted[len(support) :]
    return fit_closed(support, members).map(queries)
