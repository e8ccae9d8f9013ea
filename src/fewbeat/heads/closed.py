"""Telling classes apart when every unit belongs to one: calibrated kernel ridge regression."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.calibration import softmax
from fewbeat.heads.exclusive import ExclusiveClasses
from fewbeat.heads.folds import count_patients
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.kernel import Basis, KernelFit, KernelMap, above_and_below, evenly, fit_kernel
from fewbeat.heads.settings import Settings, shipped_settings

_MOST_TWO_SIDED = 100  # examples; with more, the kernel finds what the two sides would show
_MOST_GUESSED = 1500
_PLENTY = 50  # examples a class, beside which the guesses are not worth their time
_ALONE = 0.5  # a class's only example cannot be left out: a new member is expected halfway to its score
_ROUNDS = 3
_FOCUS_SHARES = (0.5, 0.0, 2.0)  # a grid for the focus's spread over the embedding's; the first wins a tie
_DEVIATES = np.linspace(-3, 5, 25)  # a grid for the log of the temperature


@dataclass(frozen=True, kw_only=True)
class ClosedHead(ExclusiveClasses):
    logits: KernelMap
    focus_weight: float
    closed: bool = True

    def log_odds(self, features: Features) -> Floats:
        return self.logits(_kernel_input(features, self.focus_weight))


class _Attempt(NamedTuple):
    log_likelihood: float  # of the held-out examples
    focus_weight: float
    fit: KernelFit
    temperature: float
    held_out: Floats  # logits


def fit_closed_head(
    labelled: Labelled, unlabelled: Features, settings: Settings
) -> tuple[ClosedHead, Floats]:
    """The head, and the logits of each labelled unit with its patient left out.

    Every labelled unit has a class. The unlabelled ones, as the examples class them, refine the classes.
    """
    _, focus_weight, fit, temperature, held_out = _best_attempt(labelled, settings)
    examples, members = _kernel_input(labelled.features, focus_weight), labelled.members
    logits = fit.map.scaled(temperature)
    if len(unlabelled) > len(labelled) and members.sum(axis=0).min() < _PLENTY:
        unclassed = _kernel_input(unlabelled.take(evenly(len(unlabelled), _MOST_GUESSED)), focus_weight)
        refined = _with_guesses(fit, examples, unclassed, settings)
        logits = refined.map.scaled(
            _equally_sure(refined.fitted[len(examples) :], logits(unclassed), temperature)
        )
    # A class alone is as likely present as not midway between a typical yes and a high no.
    is_alone = members[:, count_patients(members, labelled.groups) == 1].any(axis=1, keepdims=True)
    typical = np.where(is_alone, _ALONE * logits(examples), held_out)
    high_no = 0.0 if members.all() else np.quantile(typical[~members], 0.9)
    midway = (typical[members].mean() + high_no) / 2
    return ClosedHead(logits=logits.shifted(-midway), focus_weight=focus_weight), typical - midway


def closed_scores(support: Floats, labels: ArrayLike, queries: Floats) -> Floats:
    """(queries, classes in sorted order); higher is likelier. No query bears on another."""
    members = np.asarray(labels)[:, None] == np.unique(labels)
    return _fit_scores(support, members, shipped_settings()).map(queries)


def _kernel_input(features: Features, focus_weight: float) -> Floats:
    """The kernel measures one distance, over the embedding and the focus together."""
    if not focus_weight:
        return features.embedding
    return np.hstack([features.embedding, focus_weight * np.nan_to_num(features.focus)])


def _best_attempt(labelled: Labelled, settings: Settings) -> _Attempt:
    """The held-out examples choose the focus's weight."""
    embedding_variance = labelled.features.embedding.var(axis=0).sum()
    focus_variance = np.nan_to_num(labelled.features.focus).var(axis=0).sum()
    if not focus_variance:
        return _attempt(labelled, 0.0, settings)
    even = float(np.sqrt(embedding_variance / focus_variance))
    attempts = (_attempt(labelled, share * even, settings) for share in _FOCUS_SHARES)
    return max(attempts, key=lambda attempt: attempt.log_likelihood)


def _attempt(labelled: Labelled, focus_weight: float, settings: Settings) -> _Attempt:
    """The temperature is a posterior mean in logs. Its prior carries it where examples are few."""
    members = labelled.members
    fit = _fit_scores(_kernel_input(labelled.features, focus_weight), members, settings)
    held_out = fit.held_out(labelled.groups)
    is_judged = (members & (count_patients(members, labelled.groups) > 1)).any(axis=1)
    grid = settings.temperature * np.exp(settings.temperature_sd * _DEVIATES)
    right = (softmax(grid[:, None, None] * held_out[is_judged]) * members[is_judged]).sum(axis=2)
    log_posterior = np.log(right + 1e-9) @ _balance(members)[is_judged] - _DEVIATES**2 / 2
    temperature = float(np.exp(softmax(log_posterior) @ np.log(grid)))
    return _Attempt(log_posterior.max(), focus_weight, fit, temperature, temperature * held_out)


def _fit_scores(examples: Floats, members: Bools, settings: Settings) -> KernelFit:
    """`members` is (examples, classes). Each class weighs the same, however many examples it has."""
    features = above_and_below(examples) if len(examples) <= _MOST_TWO_SIDED else examples
    basis = Basis.around(examples, features, _emphasis(features, members, settings))
    return fit_kernel(basis, examples, members * 1.0, settings.importance * _balance(members))


def _emphasis(features: Floats, members: Bools, settings: Settings) -> Floats:
    """A feature counts for more, the more it differs between the classes and the less within them."""
    classes = [features[is_member] for is_member in members.T if is_member.any()]
    variances = features.var(axis=0)
    means = [examples.mean(axis=0) for examples in classes]
    between = np.var(means, axis=0) * len(classes) / max(1, len(classes) - 1)
    # One more example is imagined that varies as all do, since a class of one shows no variance.
    scatter = sum(len(examples) * examples.var(axis=0) for examples in classes) + variances
    within = scatter / (members.sum() - len(classes) + 1)
    contrast = (1 + between / (within + 1e-12)).clip(max=settings.most_emphasis)
    emphasis: Floats = contrast * (variances + 0.02 * variances.mean() + 1e-12) ** -settings.evening
    return emphasis


def _balance(members: Bools) -> Floats:
    """Weights of the examples that even out the classes, and are 1 where they are even."""
    counts = members.sum(axis=0)
    geometric_mean = np.exp(np.log(counts[counts > 0]).mean())
    weights: Floats = geometric_mean * (members / np.maximum(counts, 1)).max(axis=1)
    return weights


def _with_guesses(fit: KernelFit, examples: Floats, unclassed: Floats, settings: Settings) -> KernelFit:
    """Self-training: the folder's units join the examples, with their probabilities as targets."""
    guesses = softmax(settings.temperature * fit.map(unclassed))
    of_one_guess = settings.guesses / (guesses.sum(axis=0) + settings.guesses)
    importance = np.r_[fit.importance, settings.importance * guesses @ of_one_guess]
    refined = fit_kernel(fit.basis, np.r_[examples, unclassed], np.r_[fit.targets, guesses], importance)
    for _ in range(_ROUNDS - 1):
        guesses = softmax(settings.temperature * refined.fitted[len(examples) :])
        refined = replace(refined, targets=np.r_[fit.targets, guesses])
    return refined


def _equally_sure(scores: Floats, logits: Floats, temperature: float) -> float:
    """The factor, near `temperature`, that makes `scores` as sure of themselves on average as `logits`."""
    grid = temperature * np.geomspace(0.05, 20, 24)
    sureness = [softmax(factor * scores).max(axis=1).mean() for factor in grid]
    wanted = softmax(logits).max(axis=1).mean()
    return float(np.exp(np.interp(wanted, sureness, np.log(grid))))
