"""Fitting a head to labels. Which head it is follows from what there is to set the classes against."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Bools, Floats
from fewbeat.heads.closed import fit_closed_head
from fewbeat.heads.folds import by_refitting, count_patients
from fewbeat.heads.interface import Features, Head, Labelled
from fewbeat.heads.nearby import fit_nearby_head
from fewbeat.heads.open import Haystack, fit_open_head, held_out_open
from fewbeat.heads.settings import Settings, shipped_settings

FEWEST_IN_FOLDER = 30  # fewer units say too little about what else there is


def fit_head(
    labelled: Labelled,
    unlabelled: Features,
    *,
    closed: bool,
    attends: Bools | None = None,
    unlabelled_count: int | None = None,
    population: Floats | None = None,
    background: Callable[[], Floats] | None = None,
    settings: Settings | None = None,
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
        settings: In place of the shipped ones.
    """
    settings = settings or shipped_settings()
    if closed and labelled.members.shape[1] > 1:
        return fit_closed_head(labelled.take(labelled.has_class), unlabelled, settings)[0]
    given = Haystack(unlabelled, unlabelled_count or len(unlabelled), population)
    haystack = _haystack_to_search(labelled, given, background)
    if haystack is None:
        return replace(fit_nearby_head(labelled, settings), closed=closed)
    head = fit_open_head(labelled, haystack, _attention(labelled, attends, haystack is given), settings)
    return replace(head, closed=closed, prevalence=head.prevalence if haystack is given else None)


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

    NaN for the examples of a class that has one patient.
    """

    def refit(kept: Labelled, left_out: Features) -> Floats:
        return fit_head(kept, unlabelled, closed=closed).log_odds(left_out)

    given = Haystack(unlabelled, unlabelled_count or len(unlabelled), population)
    is_searched = not closed or labelled.members.shape[1] == 1
    if is_searched and (haystack := _haystack_to_search(labelled, given, background)):
        attention = _attention(labelled, attends, haystack is given)
        log_odds = held_out_open(labelled, haystack, attention, shipped_settings())
    else:
        log_odds = by_refitting(labelled, refit)
    has_one_patient = count_patients(labelled.members, labelled.groups) == 1
    log_odds[labelled.members[:, has_one_patient].any(axis=1)] = np.nan
    return log_odds


def search_scores(support: Floats, labels: ArrayLike, queries: Floats) -> Floats:
    """(queries, classes in sorted order): the scores that `teach` would give a folder of these queries."""
    members = np.asarray(labels)[:, None] == np.unique(labels)
    unlabelled = Features.plain(queries)
    return fit_head(Labelled.plain(support, members), unlabelled, closed=False).log_odds(unlabelled)


def _haystack_to_search(
    labelled: Labelled, given: Haystack, background: Callable[[], Floats] | None
) -> Haystack | None:
    """A folder stays one when review has labelled it, since the units that are none then show the rest."""
    nones = np.count_nonzero(~labelled.has_class)
    if len(given.unlabelled) + nones >= FEWEST_IN_FOLDER:
        return given
    if background is None:
        return None
    ordinary = background().astype(labelled.features.embedding.dtype, copy=False)
    unmeasured = np.full((len(ordinary), given.unlabelled.focus.shape[1]), np.nan, np.float32)
    units = Features.concatenate([given.unlabelled, Features(ordinary, unmeasured)])
    return Haystack(units, len(units))


def _attention(labelled: Labelled, attends: Bools | None, is_measured: bool) -> Bools:
    """A background has no measurements, so a focus cannot be set against it."""
    if attends is None or not is_measured:
        return np.zeros((labelled.members.shape[1], labelled.features.focus.shape[1]), bool)
    return attends
