"""The head of a taught model: the log-odds of each class, and the decision that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import log_sum_exp, softmax
from fewbeat.heads.closed import ALONE, can_leave_out, fit_logits
from fewbeat.heads.evidence import Scorer, gather_evidence
from fewbeat.heads.kernel import KernelMap, by_blocks
from fewbeat.heads.novelty import Novelty, fit_novelty
from fewbeat.heads.odds import OddsCurves, shipped_layers, weigh

NO_CLASS = -1
FEWEST_IN_FOLDER = 30  # fewer unlabelled records say too little about what else there is
_TRUSTING = 3.0  # the coverage where nothing shows that there are other records
_LOWEST_BAR = 0.2  # below this chance, finds would mostly be false


@dataclass(frozen=True)
class Classifier:
    """With a folder to set the classes against, it has `scorer` and `weighing`. Without, it has `among`."""

    among: KernelMap | None = None
    scorer: Scorer | None = None
    weighing: OddsCurves | None = None
    coverage: float = 0.0  # added to the log-odds of any class at all
    bar: Floats | float = 0.5  # for each class: its chance against none from which it is given
    novelty: Novelty | None = None
    closed: bool = False

    def log_odds(self, embeddings: Floats) -> Floats:
        """(records, classes): of each class against everything else."""
        if (scorer := self.scorer) and (weighing := self.weighing):
            log_odds = by_blocks(lambda block: np.log(weighing.odds(scorer(block))), embeddings)
        else:
            assert self.among is not None
            log_odds = self.among(embeddings)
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
        own, none = chances[np.arange(len(best)), best], chances[:, -1]
        best[own <= (own + none) * np.broadcast_to(self.bar, log_odds.shape[1])[best]] = NO_CLASS
        return best, chances[np.arange(len(best)), best]


def fit_classifier(
    examples: Floats, members: Bools, groups: Ints, folder: Floats, closed: bool
) -> Classifier:
    """`members` is (examples, classes), `groups` names their patients, and `folder` is unlabelled."""
    has_class, is_lone = members.any(axis=1), members.shape[1] == 1
    found = folder[:0]
    if len(folder) >= FEWEST_IN_FOLDER and (is_lone or not closed):
        head, found = _against_folder(examples, members, groups, folder)
    elif has_class.all() and not is_lone:
        head = _among_classes(examples, members, groups, folder if closed else folder[:0])
    else:
        head = _against_none(examples, members, groups)
    if is_lone or not closed:
        head = replace(head, novelty=fit_novelty(examples[has_class], groups[has_class]).admitting(found))
    return replace(head, closed=closed)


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


def _against_folder(
    examples: Floats, members: Bools, groups: Ints, folder: Floats
) -> tuple[Classifier, Floats]:
    """The head, and the records of the folder that more likely have a class than not."""
    evidence = gather_evidence(examples, members, groups, folder)
    weighing, coverage = weigh(evidence.figures, shipped_layers())
    head = Classifier(scorer=evidence.scorer, weighing=weighing, coverage=float(coverage))
    chances = head.probabilities(np.log(weighing.odds(evidence.folder)))
    bar = np.array([_best_bar(own) for own in chances.T[:-1]])
    return replace(head, bar=bar), folder[chances[:, -1] < 0.5]


def _best_bar(chances: Floats) -> float:
    """Half the best F1 that the folder promises is the bar that reaches it (Lipton et al. 2014).

    A fixed half would never name a class that is both rare and subtle.
    """
    expected = np.sort(chances)[::-1].cumsum()
    return max(_LOWEST_BAR, float((expected / (np.arange(1, len(chances) + 1) + expected[-1])).max()))
