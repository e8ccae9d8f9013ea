"""The head of a taught model: the log-odds of each class, and the decision that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import against_rivals, fit_caution, log_sum_exp, softmax
from fewbeat.heads.closed import ALONE, can_leave_out, fit_logits
from fewbeat.heads.evidence import gather_evidence
from fewbeat.heads.kernel import KernelMap
from fewbeat.heads.novelty import Novelty, fit_novelty
from fewbeat.heads.weighing import shipped_layers, weigh

NO_CLASS = -1
FEWEST_IN_FOLDER = 30  # fewer unlabelled records say too little about what else there is
_LOWEST_BAR = 0.18  # below this chance, finds would mostly be false


@dataclass(frozen=True)
class Classifier:
    """`among` tells the classes apart, and `against` tells each from the folder. Either may be absent."""

    closed: bool
    among: KernelMap | None = None
    against: KernelMap | None = None
    novelty: Novelty | None = None
    rivals: Bools | None = None
    rivalry: float = 0.0  # how much a class's log-odds fall with the log of its chance among its rivals
    coverage: float = 0.0
    bar: Floats | float = 0.5  # for each class: the chance of any class from which it is given

    def log_odds(self, embeddings: Floats) -> Floats:
        """(records, classes): of each class against everything else."""
        if self.against is None:
            assert self.among is not None
            log_odds = self.among(embeddings)
        else:
            log_odds = self.against(embeddings)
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
    has_class, several = members.any(axis=1), members.shape[1] > 1
    if several and closed:
        logits, held_out = fit_logits(examples, members, groups, folder)
        return Classifier(True, among=logits.shifted(-_midway(held_out, logits(examples), members, groups)))
    novelty = None if closed else fit_novelty(examples[has_class], groups[has_class], folder)
    if len(folder) < FEWEST_IN_FOLDER:
        return Classifier(closed, among=_without_folder(examples, members, groups), novelty=novelty)
    return replace(_with_folder(examples, members, groups, folder), closed=closed, novelty=novelty)


def _with_folder(examples: Floats, members: Bools, groups: Ints, folder: Floats) -> Classifier:
    evidence = gather_evidence(examples, members, groups, folder)
    slope, rivalry, offset, coverage = weigh(evidence.figures, shipped_layers())
    is_none = ~members.any(axis=1)
    if is_none.any():
        held_out = slope * evidence.held_out.against + rivalry * evidence.held_out.among + offset
        judged = (members | is_none[:, None]).T
        offset = offset - [
            fit_caution(*pair)
            for pair in zip(
                map(np.extract, judged, held_out.T), map(np.extract, judged, members.T), strict=True
            )
        ]
        coverage = min(coverage, max(0.0, -float(np.quantile(log_sum_exp(held_out[is_none]), 0.9))))
    against = evidence.against.scaled(slope).shifted(offset)
    head = Classifier(
        False,
        evidence.among,
        against,
        rivals=evidence.rivals,
        rivalry=rivalry.item(),
        coverage=float(coverage),
    )
    chances = head.probabilities(slope * evidence.folder.against + rivalry * evidence.folder.among + offset)
    return replace(head, bar=np.array([_best_bar(own) for own in chances[:, :-1].T]))


def _best_bar(chances: Floats) -> float:
    """Half the best F1 that the folder promises is the bar that reaches it (Lipton et al. 2014).

    A fixed half would never name a class that is both rare and subtle.
    """
    expected = np.sort(chances)[::-1].cumsum()
    return max(_LOWEST_BAR, float((expected / (np.arange(1, len(chances) + 1) + expected[-1])).max()))


def _without_folder(examples: Floats, members: Bools, groups: Ints) -> KernelMap:
    """Examples of none, if there are any, are one more class to set the others against."""
    logits, _ = fit_logits(examples, np.c_[members, ~members.any(axis=1)], groups, examples[:0])
    return replace(logits, weights=logits.weights[:, :-1] - logits.weights[:, -1:])


def _midway(held_out: Floats, taught: Floats, members: Bools, groups: Ints) -> float:
    """The logit at which one class alone is as likely present as not: midway from no to a typical yes."""
    typical = np.where(can_leave_out(members, groups), held_out, ALONE * taught)
    others = typical[~members]
    return float(0.5 * typical[members].mean() + 0.5 * (np.quantile(others, 0.9) if len(others) else 0))


def probabilities(log_odds: Floats, closed: bool) -> Floats:
    return Classifier(closed).probabilities(log_odds)
