"""The head of a taught model: the log-odds of each class, and the decision that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import log_sum_exp, sigmoid, softmax
from fewbeat.heads.closed import ALONE, fit_logits
from fewbeat.heads.interface import NO_CLASS as NO_CLASS
from fewbeat.heads.interface import Features
from fewbeat.heads.kernel import KernelMap, by_blocks, evenly
from fewbeat.heads.novelty import Novelty, fit_novelty
from fewbeat.heads.ranking import count_patients
from fewbeat.heads.released import ReleasedOdds
from fewbeat.heads.search import Labelled, Search, fit_search

FEWEST_IN_FOLDER = 30  # fewer unlabelled records say too little about what else there is
_TRUSTING = 3.0  # the coverage where nothing shows that there are other records
_LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 0.23, 0.5  # below the first, nearly all finds would be false
_CAUTION = 1.2  # averaged probabilities promise a lower F1 than they reach
_MOST = (0.65, 0.4, 0.04)  # of a folder: this share, plus this over the count of classes, give or take this
_BLIND = 0.3  # the lowest threshold against a background, whose F1 says little of the records to come
_UNSEEN = 0.8  # a factor on its probabilities, for the look-alikes that the background lacks
_NEGLIGIBLE = -2.0  # log-odds so low that it is not worth asking whether the record is far from all examples
_BLOCK = 4096


@dataclass(frozen=True)
class Classifier:
    """With a folder to set the classes against, it has `search`. Without, it has `among`."""

    among: KernelMap | None = None
    search: Search | None = None
    released: ReleasedOdds | None = None
    coverage: float = 0.0  # added to the log-odds of any class at all
    threshold: Floats | float = 0.5  # for each class: its probability against none from which it is given
    novelty: Novelty | None = None
    closed: bool = False
    usual_focus: Floats | None = None  # stands in for what is missing in the columns beyond the embedding
    prevalence: Floats | None = None  # (classes, 3): low, estimate and high, as shares of the folder
    settled: Bools | None = None  # for each class: more answers would hardly narrow its prevalence

    def log_odds(self, features: Features | Floats) -> Floats:
        """(records, classes): of each class against everything else."""
        odds, embeddings = (
            self.search or self.released or self.among,
            _filled(glued(features), self.usual_focus),
        )
        assert odds is not None
        log_odds = by_blocks(odds, embeddings, _BLOCK)
        if self.novelty is not None:
            any_class = log_sum_exp(log_odds) + self.coverage
            rows = np.flatnonzero(any_class > (_NEGLIGIBLE if self.search else -np.inf))
            excess = any_class[rows] - self.novelty.log_odds(embeddings[rows])
            log_odds[rows] -= excess.clip(min=0)[:, None]
        return log_odds

    def probabilities(self, log_odds: Floats) -> Floats:
        """(records, classes + 1), adding up to 1: the last column is for none of the classes."""
        if self.search is None or self.closed:
            return softmax(
                np.c_[log_odds, np.full(len(log_odds), -np.inf if self.closed else -self.coverage)]
            )
        own = sigmoid(log_odds)
        whole = np.c_[own, (1 - own.sum(axis=1)).clip(min=1e-12) * np.exp(-self.coverage)]
        shares: Floats = whole / whole.sum(axis=1, keepdims=True)
        return shares

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        """Each record's class, or NO_CLASS, and the probability that this is right."""
        shares, rows, best = self.probabilities(log_odds), np.arange(len(log_odds)), log_odds.argmax(axis=1)
        own, none = shares[rows, best], shares[:, -1]
        is_none = own <= (own + none) * np.broadcast_to(self.threshold, log_odds.shape[1])[best]
        if self.search and not self.closed:  # a record that has two classes is rightly given either
            own = np.maximum(own, sigmoid(log_odds[rows, best]))
        return np.where(is_none, NO_CLASS, best), np.where(is_none, none, own)

    def present(self, log_odds: Floats) -> Bools:
        choice, _ = self.decide(log_odds)
        present: Bools = (log_odds > 0) | (choice[:, None] == np.arange(log_odds.shape[1]))
        return present

    def evidence(self, log_odds: Floats) -> Floats:
        """(records, classes): log-odds that are above 0 where a record has the class."""
        odds = 1 / (1 / self.probabilities(log_odds)[:, :-1].clip(1e-9, 1 - 1e-9) - 1)
        evidence: Floats = np.maximum(np.log(odds * (1 / np.asarray(self.threshold) - 1)), log_odds)
        return evidence

    def priority(self, features: Features) -> Floats:
        return -np.abs(self.evidence(self.log_odds(features)))

    def edge_information(self, embeddings: Floats) -> Floats:
        """(records, classes): how much an answer on each record would narrow `prevalence`."""
        if self.search is None:
            return np.zeros_like(self.log_odds(embeddings))
        return by_blocks(self.search.information, _filled(embeddings, self.usual_focus), _BLOCK)


def fit_classifier(
    examples: Floats,
    members: Bools,
    groups: Ints,
    folder: Floats,
    closed: bool,
    *,
    asked: Bools | None = None,
    known: Bools | None = None,
    focus: Bools | None = None,
    folder_size: int | None = None,
    population: Floats | None = None,
    background: Callable[[], Floats] | None = None,
) -> Classifier:
    """`members` is (examples, classes), `groups` names their patients, and `folder` is unlabelled.

    asked: the examples that are answers on records picked from the folder, and so no sample of their class.
    known: (examples, classes), False where an example says nothing of a class.
    focus: (classes, extra), which of the last columns, beyond the embedding, each class attends to.
    folder_size: how many unlabelled records there are, if `folder` is a sample of them.
    population: a sample of the embeddings, labelled or not, that stays the same from fit to fit, for speed.
    background: gives embeddings of ordinary ECGs, which stand in for a folder that is too small.
    """
    known = np.ones_like(members) if known is None else known
    asked = np.zeros(len(members), bool) if asked is None else asked
    focus = members.T[:, :0] if focus is None else focus
    width, usual = examples.shape[1] - focus.shape[1], None
    if focus.size:
        extra = np.r_[examples[:, width:], folder[:, width:]]
        usual = np.nanmedian(np.where(np.isnan(extra).all(axis=0), 0, extra), axis=0)
        examples, folder = _filled(examples, usual), _filled(folder, usual)
    labelled, found = Labelled(examples, members, groups, asked, known), folder[:0]
    has_class, is_open = members.sum(axis=1) > 0, members.shape[1] == 1 or not closed
    is_none = ~has_class & known.all(axis=1)
    if is_open and len(folder) >= FEWEST_IN_FOLDER:
        head, found = _against_folder(labelled, folder, focus, folder_size or len(folder), population)
    elif is_open and background is not None and is_none.sum() < FEWEST_IN_FOLDER:
        ordinary = np.pad(background(), ((0, 0), (0, focus.shape[1])), constant_values=np.nan)
        folder = np.concatenate([folder, _filled(ordinary, usual)])
        head, found = _against_folder(labelled, folder, np.zeros_like(focus), len(folder))
        assert head.search
        search, threshold = head.search.discounted(_UNSEEN), _UNSEEN * np.maximum(head.threshold, _BLIND)
        head = replace(head, search=search, threshold=threshold, prevalence=None, settled=None)
    elif members.shape[1] > 1 and not is_none.any():
        head = _among_classes(labelled.only(has_class), folder if closed else folder[:0], focus.shape[1])
    else:
        head = _against_none(labelled.only(has_class | is_none), focus.shape[1])
    if is_open:
        novelty = fit_novelty(examples[has_class, :width], groups[has_class])
        head = replace(head, novelty=novelty.admitting(found))
    return replace(head, closed=closed, usual_focus=usual)


def glued(features: Features | Floats) -> Floats:
    if not isinstance(features, Features):
        return features
    return np.hstack([features.embedding, features.focus]) if features.focus.shape[1] else features.embedding


def _filled(rows: Floats, usual: Floats | None) -> Floats:
    if usual is None or not np.isnan(extra := rows[:, -len(usual) :]).any():
        return rows
    return np.hstack([rows[:, : -len(usual)], np.where(np.isnan(extra), usual.astype(rows.dtype), extra)])


def _among_classes(labelled: Labelled, folder: Floats, extra: int) -> Classifier:
    """One class alone is as likely present as not midway between a typical yes and a high no."""
    examples, members, groups, *_ = labelled
    logits, held_out = fit_logits(examples, members, groups, folder, extra)
    typical = np.where(count_patients(members, groups) > 1, held_out, ALONE * logits(examples))
    high_no = 0.0 if members.all() else np.quantile(typical[~members], 0.9)
    return Classifier(among=logits.shifted(-(typical[members].mean() + high_no) / 2), coverage=_TRUSTING)


def _against_none(labelled: Labelled, extra: int) -> Classifier:
    """Examples of none are one more class. Without any, only the distance to the examples speaks."""
    examples, members, groups, *_ = labelled
    logits, _ = fit_logits(examples, np.c_[members, ~members.any(axis=1)], groups, examples[:0], extra)
    return Classifier(among=replace(logits, weights=logits.weights[:, :-1] - logits.weights[:, -1:]))


def _against_folder(
    labelled: Labelled, folder: Floats, focus: Bools, size: int, population: Floats | None = None
) -> tuple[Classifier, Floats]:
    """The head, and some records of the folder that more likely have a class than not."""
    fit = fit_search(labelled, folder, focus, size, population)
    head = Classifier(
        search=fit.search,
        coverage=_coverage(fit.probabilities),
        threshold=np.array([_best_threshold(own) for own in fit.probabilities.T]),
        prevalence=fit.prevalence,
        settled=fit.settled,
    )
    found = np.flatnonzero(fit.probabilities.sum(axis=1) > 0.5)
    return head, folder[found[evenly(len(found), 500)]]


def _coverage(probabilities: Floats) -> float:
    """If several classes account for most of the folder, the rest is more likely their fringe than none."""
    needed = _MOST[0] + _MOST[1] / probabilities.shape[1]
    beyond = (probabilities.sum(axis=1).clip(max=1).mean() - needed) / _MOST[2]
    return float(min(_TRUSTING, np.logaddexp(0, beyond)))


def _best_threshold(probabilities: Floats) -> float:
    """Half the best F1 that the folder promises is the threshold that reaches it (Lipton et al. 2014).

    A fixed half would never name a class that is both rare and subtle.
    """
    expected = np.sort(probabilities)[::-1].cumsum()
    half_f1 = (expected / (np.arange(1, len(expected) + 1) + expected[-1])).max()
    return float(np.clip(_CAUTION * half_f1, _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD))
