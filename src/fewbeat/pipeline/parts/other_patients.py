"""A kind of beat that was taught in one or two patients, in everyone else.

The head knows only those patients' shapes, and finds too few or too many elsewhere. If the kind is most of
a standard class in them, other patients' beats of that class count. If it is narrower, they cannot be judged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.pipeline.dataset import Dataset
from fewbeat.waves.classes import CLASSES
from fewbeat.waves.features import class_probabilities

ENOUGH_PATIENTS = 3  # with examples, from which on the head carries over by itself
_MOST = 0.8  # of the labelled beats
_LEAST_COVERAGE = 0.5  # of the standard class's beats
_SURE = 0.9  # a "no" to a beat that the classifier doubts says nothing of the kind
_ENOUGH_NOES = 3  # to beats of the standard class, which show that a patient was looked at
_SUREST_LOG_ODDS = 6.0
_IN_DOUBT = -0.1  # log-odds


@dataclass(frozen=True)
class Kinship:
    """How a taught kind of beat relates to the AAMI class of its examples."""

    standard_class: str
    found_per_beat: float  # the head's finds for each beat of that class, in the examples' patients
    is_whole_class: bool
    taught_in: list[str]  # fingerprints of records whose patients are left to the head

    def elsewhere(self, dataset: Dataset) -> Ints:
        """The rows of all other patients' records."""
        is_taught = np.isin([info.fingerprint for info in dataset.records], self.taught_in)
        return np.flatnonzero(~np.isin(dataset.patients, dataset.patients[is_taught]))

    def rescore(self, scores: Floats, features: Floats) -> Floats:
        """The log-odds of another patient's beats, from the head's."""
        probability = self._probability(features).clip(1e-6, 1 - 1e-6)
        log_odds: Floats = np.log(probability / (1 - probability)).clip(-_SUREST_LOG_ODDS, _SUREST_LOG_ODDS)
        if self.is_whole_class:
            return log_odds
        if self.can_judge(scores, features):
            return scores
        # Just under the threshold, in the head's order, so that review asks about these first.
        in_doubt = _IN_DOUBT * (2 - np.tanh(scores / 10)) / 2
        return np.where((log_odds > 0) | (scores > 0), in_doubt, scores)

    def can_judge(self, scores: Floats, features: Floats) -> bool:
        """A narrow kind can be counted where the head finds about its usual share, as on another day.

        A share of N shows nothing, since nearly every beat of anyone is N.
        """
        if self.standard_class == "N":
            return self.is_whole_class
        expected = self.found_per_beat * np.sum(self._probability(features) > 0.5)
        return self.is_whole_class or bool(expected / 2 <= np.sum(scores > 0) <= 2 * expected)

    def _probability(self, features: Floats) -> Floats:
        return class_probabilities(features)[:, CLASSES.tolist().index(self.standard_class)]


class LabelledBeats(NamedTuple):
    rows: Ints  # of their records
    features: Floats
    is_member: Bools


def find_kinship(
    dataset: Dataset, labelled: LabelledBeats, calls: Callable[[Floats], Bools]
) -> Kinship | None:
    """None if the examples are of enough patients. `calls` gives the head's verdict on beats' features."""
    rows, features, is_member = labelled
    beats, patients = dataset.require_beats(), dataset.patients[rows]
    taught = np.unique(patients[is_member])
    if len(taught) >= ENOUGH_PATIENTS:
        return None
    probabilities = class_probabilities(features)
    standard = int(probabilities[is_member].mean(axis=0).argmax())
    name = str(CLASSES[standard])
    is_kin = probabilities[:, standard] > 0.5

    coverages, found, of_class = [], 0, 0
    for patient in taught:
        of_patient = beats.embedded(beats.usable & (dataset.patients[beats.owner] == patient))
        has_class = class_probabilities(of_patient)[:, standard] > 0.5
        is_called = calls(of_patient)
        coverages.append(np.sum(is_called & has_class) / max(has_class.sum(), 1))
        found += int(is_called.sum())
        of_class += int(has_class.sum())
    is_sure_kin = probabilities[:, standard] > _SURE
    is_whole_class = bool(
        name != "N"  # one patient's usual beat may be a bundle-branch block, and another's is not
        and is_kin[is_member].mean() >= _MOST
        and is_member[is_member | is_sure_kin].mean() >= _MOST
        and max(coverages) >= _LEAST_COVERAGE
    )

    if not is_whole_class:
        noes = np.bincount(patients[is_kin & ~is_member])
        left_to_head = np.union1d(taught, np.flatnonzero(noes >= _ENOUGH_NOES))
    else:  # examples from two patients no longer describe one shape
        left_to_head = taught if len(taught) == 1 else taught[:0]
    fingerprints = {dataset.records[row].fingerprint for row in rows[np.isin(patients, left_to_head)]}
    found_per_beat = max(found, 1) / max(of_class, 1)  # never 0, which would make any absence usual
    return Kinship(name, found_per_beat, is_whole_class, sorted(fingerprints))
