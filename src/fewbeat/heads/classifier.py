"""The head of a taught model: the log-odds of each class, and the decision that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import against_rivals, fit_caution, log_sum_exp, softmax
from fewbeat.heads.closed import ALONE, can_leave_out, fit_logits
from fewbeat.heads.evidence import gather_evidence
from fewbeat.heads.kernel import KernelMap
from fewbeat.heads.nearness import Nearness
from fewbeat.heads.novelty import Novelty, fit_novelty
from fewbeat.heads.weighing import shipped_layers, weigh

NO_CLASS = -1
FEWEST_IN_FOLDER = 30  # fewer unlabelled records say too little about what else there is
_TRUSTING = 3.0  # the coverage where nothing shows that there are other records
_LOWEST_BAR = 0.18  # below this chance, finds would mostly be false


@dataclass(frozen=True)
class Classifier:
    """`among` tells the classes apart, and `against` tells each from the folder. Either may be absent."""

    among: KernelMap | None = None
    against: KernelMap | None = None
    nearness: Nearness | None = None
    rivals: Bools | None = None
    rivalry: float = 0.0  # how much a class's log-odds fall with the log of its chance among its rivals
    coverage: float = 0.0  # added to the log-odds of any class at all
    bar: Floats | float = 0.5  # for each class: the chance of any class from which it is given
    novelty: Novelty | None = None
    closed: bool = False

    def log_odds(self, embeddings: Floats) -> Floats:
        """(records, classes): of each class against everything else."""
        if self.against is None or self.nearness is None:
            assert self.among is not None
            log_odds = self.among(embeddings)
        else:
            log_odds = self.against(embeddings) + self.nearness(embeddings)
            if self.among is not None and self.rivals is not None:
                log_odds += self.rivalry * against_rivals(self.among(embeddings), self.rivals)
        if self.novelty is not None:
            excess = log_sum_exp(log_odds) + self.coverage - self.novelty.log_odds(embeddings)
            log_odds -= excess.clip(min=0)[:, None]
        return log_odds

    def probabilities(self, log_odds: Floats) -> Floats:
        """(records, classes + 1), adding up to 1: the last column is for none of the classes."""
        return softmax(np.c_[log_odds, np.full(len(log_odds), -np.inf if self.closed else -self.coverage)])

    def decide(self, log_odds: Floats) -> tuple[Ints, Floats]:
        """Each record's class, or NO_CLASS, and the chance that this is right."""
        chances = self.probabilities(log_odds)
        best = chances[:, :-1].argmax(axis=1)
        best[1 - chances[:, -1] <= np.broadcast_to(self.bar, log_odds.shape[1])[best]] = NO_CLASS
        return best, chances[np.arange(len(best)), best]


def fit_classifier(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, closed: bool
) -> Classifier:
    """`members` is (examples, classes), `groups` names their patients, and `folder` is unlabelled."""
    has_class, is_lone = members.any(axis=1), members.shape[1] == 1
    if len(folder) >= FEWEST_IN_FOLDER and (is_lone or not closed):
        head = _against_folder(examples, members, groups, folder)
    elif has_class.all() and not is_lone:
        head = _among_classes(examples, members, groups, folder if closed else folder[:0])
    else:
        head = _against_none(examples, members, groups)
    novelty = fit_novelty(examples[has_class], groups[has_class]) if is_lone or not closed else None
    return replace(head, closed=closed, novelty=novelty)


def _among_classes(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> Classifier:
    """One class alone is as likely present as not midway between a typical yes and a high no."""
    logits, held_out = fit_logits(examples, members, groups, folder)
    typical = np.where(can_leave_out(members, groups), held_out, ALONE * logits(examples))
    high_no = 0.0 if members.all() else np.quantile(typical[~members], 0.9)
    return Classifier(among=logits.shifted(-(typical[members].mean() + high_no) / 2), coverage=_TRUSTING)


def _against_none(examples: Floats, members: Bools, groups: Ints) -> Classifier:
    """Examples of none are one more class. Without any, only the distance to the examples speaks."""
    logits, _ = fit_logits(examples, np.c_[members, ~members.any(axis=1)], groups, examples[:0])
    return Classifier(among=replace(logits, weights=logits.weights[:, :-1] - logits.weights[:, -1:]))


def _against_folder(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> Classifier:
    evidence = gather_evidence(examples, members, groups, folder)
    slope, rivalry, closeness, offset, coverage = weighing = weigh(evidence.figures, shipped_layers())
    held_out, in_folder = weighing.log_odds(*evidence.held_out), weighing.log_odds(*evidence.folder)
    caution, is_none = np.zeros(len(slope)), ~members.any(axis=1)
    if is_none.any():
        pairs = zip(held_out.T, members.T, strict=True)
        caution[:] = [fit_caution(own[inside], own[is_none]) for own, inside in pairs]
        coverage = np.clip(-np.quantile(log_sum_exp(held_out[is_none]), 0.9), 0, coverage)
    against = evidence.against.scaled(slope).shifted(offset - caution)
    nearness = replace(evidence.nearness, scale=closeness * evidence.nearness.scale)
    head = Classifier(evidence.among, against, nearness, evidence.rivals, rivalry.item(), float(coverage))
    return replace(
        head, bar=np.array([_best_bar(own) for own in head.probabilities(in_folder - caution).T[:-1]])
    )


def _best_bar(chances: Floats) -> float:
    """Half the best F1 that the folder promises is the bar that reaches it (Lipton et al. 2014).

    A fixed half would never name a class that is both rare and subtle.
    """
    expected = np.sort(chances)[::-1].cumsum()
    return max(_LOWEST_BAR, float((expected / (np.arange(1, len(chances) + 1) + expected[-1])).max()))
