"""How well the examples tell their classes apart when each patient is left out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import Interval
from fewbeat.heads.closed import closed_scores
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import fit_ranking
from fewbeat.heads.regressor import fit_regressor

MOST_EXAMPLES = 1000
_MOST_FOLDS, _FEWEST_FOLDS, _FITTED_IN_ALL = 10, 5, 1600
# Folds share most of their examples, so their results vary more than independent ones would.
_INDEPENDENCE = 0.6
_DRAWS = 20_000  # quantiles are sampled, because importing SciPy's would slow teach by 0.15 s


@dataclass(frozen=True)
class Separation:
    """Of the examples that could be tested: those whose class has another patient."""

    tested: Ints  # positions among the examples
    truth: Bools  # (tested, classes)
    scores: Floats  # (tested, classes), from fits that did not see the patient
    accuracy: Interval  # balanced
    baseline: float
    patients: int

    @property
    def margins(self) -> Floats:
        """By how much an example's own class beats the best other; negative for a mistake."""
        own, other = (np.where(side, self.scores, -np.inf).max(axis=1) for side in (self.truth, ~self.truth))
        margins: Floats = own - other
        return margins

    @property
    def confusion(self) -> Ints:
        """(labelled, taken for). An example with two labels is right in both rows if it gets either."""
        counts = np.zeros((self.truth.shape[1],) * 2, int)
        rows, labelled = np.nonzero(self.truth)
        np.add.at(
            counts,
            (labelled, np.where(self.margins[rows] > 0, labelled, self.scores.argmax(axis=1)[rows])),
            1,
        )
        return counts


@dataclass(frozen=True)
class Standing:
    """For a lone class: the share of the folder that a left-out example outranks."""

    tested: Ints
    shares: Floats
    mean: Interval
    patients: int


@dataclass(frozen=True)
class NumberFit:
    values: Floats
    guesses: Floats  # from fits that did not see the patient
    mae: Interval
    r2: Interval
    baseline_mae: float  # of always saying the mean
    patients: int


def separate(embeddings: Floats, members: Bools, groups: Ints) -> Separation | None:
    """`members` is (examples, classes), with `none` as a class. None if there is nothing to tell apart."""
    kept = np.unique(
        np.concatenate([_some(own, max(2, MOST_EXAMPLES // len(members.T))) for own in members.T])
    )
    embeddings, members, groups = embeddings[kept], members[kept], groups[kept]
    patients = np.array([len(np.unique(groups[own])) for own in members.T])
    testable = patients > 1
    tested = np.flatnonzero(members[:, testable].any(axis=1) & ~members.all(axis=1))
    if testable.sum() < 2 or not members[tested][:, testable].any(axis=0).all():
        return None
    scores = np.full(members.shape, -np.inf)
    for held in _folds(groups, members.argmax(axis=1)):
        rows, classes = np.nonzero(members & ~held[:, None])
        scores[np.ix_(held, np.unique(classes))] = closed_scores(embeddings[rows], classes, embeddings[held])
    truth, scores, groups = members[tested], scores[tested], groups[tested]
    right = truth[np.arange(len(tested)), scores.argmax(axis=1)]
    recalls = [_by_patient(right[own], groups[own]) for own in truth.T[testable]]
    # A small class sways a balanced accuracy as much as a large one, so it sets the effective count.
    count = len(recalls) ** 2 / sum(1 / len(recall) for recall in recalls)
    people = len(np.unique(groups))
    accuracy = _proportion(float(np.mean([recall.mean() for recall in recalls])), min(count, people))
    chance = float(np.mean([truth[own].mean(axis=0) for own in truth.T[testable]], axis=0).max())
    return Separation(kept[tested], truth, scores, accuracy, chance, people)


def stand_out(embeddings: Floats, groups: Ints, folder: Floats) -> Standing | None:
    tested, folder = evenly(len(groups), MOST_EXAMPLES), folder[evenly(len(folder), MOST_EXAMPLES)]
    embeddings, groups = embeddings[tested], groups[tested]
    if len(np.unique(groups)) < 2 or not len(folder):
        return None
    ranking, held_out = fit_ranking(embeddings, np.ones((len(groups), 1), bool), groups, folder)
    shares = np.searchsorted(np.sort(ranking(folder)[:, 0]), held_out[:, 0]) / len(folder)
    means = _by_patient(shares, groups)
    return Standing(tested, shares, _proportion(float(means.mean()), len(means)), len(means))


def fit_numbers(embeddings: Floats, values: Floats, groups: Ints) -> NumberFit | None:
    tested = evenly(len(groups), MOST_EXAMPLES)
    values, groups = values[tested], groups[tested]
    centres = _by_patient(values, groups)
    if len(centres) < 4 or not np.ptp(centres):
        return None
    guesses = fit_regressor(embeddings[tested], values, groups)[1]
    spread, errors = values - centres.mean(), guesses - values
    mae = _ratio(_by_patient(np.abs(errors), groups), np.ones(len(centres)))
    left = _ratio(_by_patient(errors**2, groups), _by_patient(spread**2, groups))
    r2 = Interval(1 - left.value, 1 - left.high, 1 - left.low)
    return NumberFit(
        values, guesses, mae, r2, float(_by_patient(np.abs(spread), groups).mean()), len(centres)
    )


def _some(among: Bools, most: int) -> Ints:
    return np.flatnonzero(among)[evenly(int(among.sum()), most)]


def _folds(groups: Ints, classes: Ints) -> Iterator[Bools]:
    """Patients are dealt out class by class, so that every fold leaves each class something to learn from."""
    _, first, patient = np.unique(groups, return_index=True, return_inverse=True)
    count = min(len(first), int(np.clip(_FITTED_IN_ALL // len(groups), _FEWEST_FOLDS, _MOST_FOLDS)))
    fold = np.argsort(np.argsort(classes[first], kind="stable"))[patient] % count
    return (fold == number for number in range(count))


def _by_patient(values: Floats | Bools, groups: Ints) -> Floats:
    """Each patient counts once, however many records or windows they gave."""
    patient = np.unique(groups, return_inverse=True)[1]
    return np.bincount(patient, values) / np.bincount(patient)


def _proportion(value: float, count: float) -> Interval:
    """Clopper and Pearson's interval."""
    hits, misses = value * count * _INDEPENDENCE, (1 - value) * count * _INDEPENDENCE
    rng = np.random.default_rng(0)
    low = np.quantile(rng.beta(hits, misses + 1, _DRAWS), 0.025) if hits else 0.0
    high = np.quantile(rng.beta(hits + 1, misses, _DRAWS), 0.975) if misses else 1.0
    return Interval(value, float(low), float(high))


def _ratio(above: Floats, below: Floats) -> Interval:
    """Of two means, with Student's interval on its logarithm. Their errors are not trusted to cancel."""
    value, count = float(above.mean() / below.mean()), len(above)
    variance = sum(np.var(terms / (terms.mean() or 1), ddof=1) for terms in (above, below))
    student = np.quantile(np.abs(np.random.default_rng(0).standard_t(count - 1, _DRAWS)), 0.95)
    half = student * np.sqrt(variance / (count * _INDEPENDENCE))
    return Interval(value, value * float(np.exp(-half)), value * float(np.exp(half)))
