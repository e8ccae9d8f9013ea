"""Fitting a head to labels."""

from collections.abc import Callable

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.classifier import fit_classifier, glued
from fewbeat.heads.interface import Features, Head, Labelled
from fewbeat.heads.ranking import leave_folds_out


def fit_head(
    labelled: Labelled,
    unlabelled: Features,
    *,
    closed: bool,
    attends: Bools | None = None,
    unlabelled_count: int | None = None,
    population: Floats | None = None,
    background: Callable[[], Floats] | None = None,
) -> Head:
    """The head that these labels teach.

    Args:
        labelled: The examples and answers.
        unlabelled: The other units of the folder, or an even sample of a few thousand.
        closed: Every unit has one of the classes.
        attends: (classes, focus columns), which columns each class attends to.
        unlabelled_count: How many unlabelled units there are, if `unlabelled` is a sample.
        population: A sample of all embeddings, labelled or not. Giving the same one again saves time.
        background: Gives embeddings of ordinary ECGs, which stand in for a folder that is too small.
    """
    return fit_classifier(
        glued(labelled.features),
        labelled.members,
        labelled.groups,
        glued(unlabelled),
        closed,
        known=labelled.known,
        focus=attends,
        folder_size=unlabelled_count,
        population=population,
        background=background,
    )


def held_out_log_odds(
    labelled: Labelled,
    unlabelled: Features,
    *,
    closed: bool,
    attends: Bools | None = None,
    unlabelled_count: int | None = None,
    population: Floats | None = None,
    background: Callable[[], Floats] | None = None,
) -> Floats:
    """(labelled, classes): what the head of `fit_head` says of each unit when its patient is left out.

    NaN where that would leave a class without an example.
    """
    log_odds = np.full(labelled.members.shape, np.nan)
    for kept in leave_folds_out(labelled.members, labelled.groups)[1][:-1]:
        if kept.all() or not labelled.members[kept].any(axis=0).all():
            continue
        head = fit_head(
            labelled.take(kept),
            unlabelled,
            closed=closed,
            attends=attends,
            unlabelled_count=unlabelled_count,
            population=population,
            background=background,
        )
        log_odds[~kept] = head.log_odds(labelled.features.take(~kept))
    return log_odds
