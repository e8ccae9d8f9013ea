"""How well a head does on its own examples, from its scores when each patient is left out."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import Interval

# Folds share most of their examples, so their results vary more than independent ones would.
_INDEPENDENCE = 0.6
_FEWEST_PATIENTS_FOR_NUMBERS = 4
_SHARED = 0.003  # variance of a mean rank that comes from the folds sharing their examples
_BEYOND_CHANCE = 2.0  # standard errors
_NEARLY_AS_BAD = 0.95  # of the error of guessing the mean


@dataclass(frozen=True)
class Separation:
    """How well the classes are told apart. Of the examples whose class has another patient."""

    kind: ClassVar[str] = "separation"
    metric: ClassVar[str] = "balanced accuracy"
    tested: Ints  # positions among the examples
    truth: Bools  # (tested, classes)
    scores: Floats  # (tested, classes), from fits that did not see the patient
    accuracy: Interval  # balanced
    baseline: float
    patients: int

    @property
    def merit(self) -> Interval:
        return self.accuracy

    @property
    def is_like_guessing(self) -> bool:
        variance = self.baseline * (1 - self.baseline) / self.patients
        return bool(self.accuracy.value - self.baseline <= _BEYOND_CHANCE * np.sqrt(variance))

    def in_words(self) -> str:
        accuracy, guess = self.accuracy.value, self.baseline
        return f"{accuracy:.0%} of the examples get their own class, and guessing gives {guess:.0%}"

    @property
    def margins(self) -> Floats:
        """By how much an example's own class beats the best other; negative for a mistake."""
        best_true = np.where(self.truth, self.scores, -np.inf).max(axis=1)
        best_other = np.where(self.truth, -np.inf, self.scores).max(axis=1)
        margins: Floats = best_true - best_other
        return margins

    @property
    def confusion(self) -> Ints:
        """(labelled, taken for). An example with two labels is right in both rows if it gets either."""
        rows, labelled = np.nonzero(self.truth)
        taken_for = np.where(self.margins[rows] > 0, labelled, self.scores.argmax(axis=1)[rows])
        counts = np.zeros((self.truth.shape[1], self.truth.shape[1]), int)
        np.add.at(counts, (labelled, taken_for), 1)
        return counts


@dataclass(frozen=True)
class Standing:
    """For a lone class: the share of the other records that a left-out example outranks."""

    kind: ClassVar[str] = "standing"
    metric: ClassVar[str] = "share of the folder outranked"
    tested: Ints
    shares: Floats
    mean: Interval
    patients: int

    @property
    def merit(self) -> Interval:
        return self.mean

    @property
    def is_like_guessing(self) -> bool:
        variance = 1 / (12 * self.patients) + _SHARED
        return bool(self.mean.value - 0.5 <= _BEYOND_CHANCE * np.sqrt(variance))

    def in_words(self) -> str:
        return f"an example outranks {self.mean.value:.0%} of the folder, and guessing gives 50%"


@dataclass(frozen=True)
class NumberFit:
    kind: ClassVar[str] = "numbers"
    metric: ClassVar[str] = "R²"
    values: Floats
    guesses: Floats  # from fits that did not see the patient
    mae: Interval
    r2: Interval
    baseline_mae: float  # of always saying the mean
    patients: int

    @property
    def merit(self) -> Interval:
        return self.r2

    @property
    def is_like_guessing(self) -> bool:
        return self.mae.value >= _NEARLY_AS_BAD * self.baseline_mae

    def in_words(self) -> str:
        return f"the mean error is {self.mae.value:.3g}, and guessing gives {self.baseline_mae:.3g}"


# Each has a `merit`, which its `metric` names and of which more is better.
CrossValidation = Separation | Standing | NumberFit


def separate(held_out: Floats, members: Bools, patients: Ints) -> Separation | None:
    """Both tables are (examples, classes). None if there is nothing to tell apart."""
    testable = np.array([len(np.unique(patients[is_member])) > 1 for is_member in members.T])
    has_score = (np.isfinite(held_out) & members)[:, testable].any(axis=1)
    tested = np.flatnonzero(has_score & ~members.all(axis=1))
    truth, patients = members[tested], patients[tested]
    if testable.sum() < 2 or not truth[:, testable].any(axis=0).all():
        return None
    scores = np.nan_to_num(held_out[tested], nan=-np.inf)
    right = truth[np.arange(len(tested)), scores.argmax(axis=1)]
    recalls = [_by_patient(right[is_member], patients[is_member]) for is_member in truth.T[testable]]
    balanced = float(np.mean([recall.mean() for recall in recalls]))
    # A small class sways a balanced accuracy as much as a large one, so it sets the effective count.
    effective = len(recalls) ** 2 / sum(1 / len(recall) for recall in recalls)
    people = len(np.unique(patients))
    of_constant_guesses = np.mean([truth[is_member].mean(axis=0) for is_member in truth.T[testable]], axis=0)
    accuracy = _clopper_pearson(balanced, min(effective, people))
    return Separation(tested, truth, scores, accuracy, float(of_constant_guesses.max()), people)


def stand_out(held_out: Floats, is_member: Bools, patients: Ints, others: Floats) -> Standing | None:
    """`held_out` scores the examples, and `others` the records that they are ranked among."""
    tested = np.flatnonzero(is_member & np.isfinite(held_out))
    if len(np.unique(patients[tested])) < 2 or not len(others):
        return None
    ordered = np.sort(others)
    below, not_above = (np.searchsorted(ordered, held_out[tested], side) for side in ("left", "right"))
    shares = (below + not_above) / (2 * len(others))
    of_patients = _by_patient(shares, patients[tested])
    mean = _clopper_pearson(float(of_patients.mean()), len(of_patients))
    return Standing(tested, shares, mean, len(of_patients))


def fit_numbers(held_out: Floats, values: Floats, patients: Ints) -> NumberFit | None:
    of_patients = _by_patient(values, patients)
    if len(of_patients) < _FEWEST_PATIENTS_FOR_NUMBERS or not np.ptp(of_patients):
        return None
    deviations, errors = values - of_patients.mean(), held_out - values
    mae = _ratio_of_means(_by_patient(np.abs(errors), patients), np.ones(len(of_patients)))
    unexplained = _ratio_of_means(_by_patient(errors**2, patients), _by_patient(deviations**2, patients))
    r2 = Interval(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)
    baseline_mae = float(_by_patient(np.abs(deviations), patients).mean())
    return NumberFit(values, held_out, mae, r2, baseline_mae, len(of_patients))


def _by_patient(values: Floats | Bools, patients: Ints) -> Floats:
    """Each patient counts once, however many records or windows they gave."""
    patient = np.unique(patients, return_inverse=True)[1]
    return np.bincount(patient, values) / np.bincount(patient)


def _clopper_pearson(share: float, count: float) -> Interval:
    from scipy.special import betaincinv

    hits, misses = share * count * _INDEPENDENCE, (1 - share) * count * _INDEPENDENCE
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return Interval(share, float(low), float(high))


def _ratio_of_means(above: Floats, below: Floats) -> Interval:
    """With Student's interval on its logarithm. The errors of the two means are not trusted to cancel."""
    from scipy.special import stdtrit

    ratio, count = float(above.mean() / below.mean()), len(above)
    variance = sum(np.var(terms / (terms.mean() or 1), ddof=1) for terms in (above, below))
    half = stdtrit(count - 1, 0.975) * np.sqrt(variance / (count * _INDEPENDENCE))
    return Interval(ratio, ratio * float(np.exp(-half)), ratio * float(np.exp(half)))
