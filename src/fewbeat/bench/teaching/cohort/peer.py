"""What screening tools do: logistic regression that asks about the records nearest its boundary."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from fewbeat.bench.teaching.cohort.findings import Finding
from fewbeat.bench.teaching.cohort.scores import SHEET, Scores, score_cohort
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.recipes.head.findings import standardised

PEERS: dict[str, Callable[[Finding], Floats]] = {
    "logistic": lambda finding: standardised(finding.embeddings),
    "glue": lambda finding: finding.records.glue_features[finding.rows],
}
_STAND_INS, _ENOUGH_NOES = 30, 10
_INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)


def screen(
    features: Floats,
    truth: Bools,
    said: Bools,
    examples: Ints,
    budgets: Collection[int],
    inverse_penalty: float,
) -> Iterator[tuple[int, Scores]]:
    """The scores after each budget of answers. `said` is what a reader answers on each record."""
    labels, read = said.copy(), examples
    labels[examples] = True
    at_random = np.random.default_rng(examples).permutation(len(truth))
    for answers in range(0, max(budgets) + 1, SHEET):
        lacks_noes = np.count_nonzero(~labels[read]) < _ENOUGH_NOES
        stand_ins = at_random[~np.isin(at_random, read)][: _STAND_INS * lacks_noes]
        model = LogisticRegression(C=inverse_penalty, max_iter=1000)
        model.fit(features[np.r_[read, stand_ins]], np.pad(labels[read], (0, len(stand_ins))))
        log_odds = model.decision_function(features)
        if answers in budgets:
            listed = log_odds > 0
            listed[read] = labels[read]
            yield answers, score_cohort(listed, log_odds, truth, examples, read)
        from_boundary = np.abs(log_odds)
        from_boundary[read] = np.inf
        read = np.r_[read, np.argsort(from_boundary)[:SHEET]]


def choose_inverse_penalty(peer: str, validation: Sequence[Finding]) -> float:
    """By the F1 after 40 and 100 answers."""
    f1s: dict[float, list[float]] = {candidate: [] for candidate in _INVERSE_PENALTIES}
    for finding in validation:
        features, truth, examples = PEERS[peer](finding), finding.truth, finding.examples("random", 5, 0)
        for candidate, of_candidate in f1s.items():
            reviews = screen(features, truth, truth, examples, (40, 100), candidate)
            of_candidate += [scores["f1"] for _, scores in reviews]
    return max(f1s, key=lambda candidate: sum(f1s[candidate]))
