"""Leaving patients out."""

from collections.abc import Callable

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.interface import Features, Labelled

FOLDS = 5


def deal_folds(members: Bools, groups: Ints) -> Ints:
    """The fold of each row of `members`, which is (examples, classes). A patient is in one fold.

    Patients are dealt out class by class, so that every fit has something of each class to learn from.
    Neither the order of the classes nor the patients' numbers bear on the result.
    """
    _, first_row, patient = np.unique(groups, return_index=True, return_inverse=True)
    first_of_class = np.where(members, members.argmax(axis=0), len(members)).min(axis=1)
    patient_class = np.full(len(first_row), len(members))
    np.minimum.at(patient_class, patient, first_of_class)
    turn = np.lexsort((first_row, patient_class)).argsort()
    folds: Ints = turn[patient] % FOLDS
    return folds


def count_patients(members: Bools, groups: Ints) -> Ints:
    """For each class. With one, leaving a patient out leaves it no example."""
    return np.array([len(np.unique(groups[is_member])) for is_member in members.T])


def by_refitting(labelled: Labelled, score: Callable[[Labelled, Features], Floats]) -> Floats:
    """(labelled, classes): each fold's `score` from the other folds. The only patient of a class gets NaN."""
    has_one_patient = count_patients(labelled.members, labelled.groups) == 1
    of_lone_class = labelled.members[:, has_one_patient].any(axis=1)
    stays = np.isin(labelled.groups, labelled.groups[of_lone_class])
    folds = deal_folds(labelled.members, labelled.groups)
    scores = np.full(labelled.members.shape, np.nan)
    for fold in range(FOLDS):
        is_left_out = (folds == fold) & ~stays
        if is_left_out.any() and labelled.members[~is_left_out].any(axis=0).all():
            scores[is_left_out] = score(labelled.take(~is_left_out), labelled.features.take(is_left_out))
    return scores
