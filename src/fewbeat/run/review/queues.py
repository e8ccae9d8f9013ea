"""What to look at next. Each order is a priority for every piece of the folder: higher comes first."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances

_MOST_COMPARED = 500
_NEAR_SHARE = 0.03  # of the pairs of pieces, which count as near each other


def likeliest(log_odds: Floats, column: int, closed: bool) -> Floats:
    """In a closed run, a class has to beat its best rival."""
    rivals = np.delete(log_odds, column, axis=1)
    priority: Floats = log_odds[:, column] - (rivals.max(axis=1) if closed and rivals.size else 0)
    return priority


def informative(probabilities: Floats) -> Floats:
    """The closer the two likeliest answers (none is one), the more a label settles."""
    ranked = np.sort(probabilities, axis=1).clip(1e-300)
    priority: Floats = np.log(ranked[:, -2] / ranked[:, -1])
    return priority


def edge(probabilities: Floats, embeddings: Floats, examples: Floats) -> Floats:
    """A piece in doubt comes first if much other doubt lies nearer to it than to any example.

    So one answer speaks for a cluster, and the next goes elsewhere. Candidates are a sample drawn by doubt.
    """
    doubt = np.nan_to_num(1 - probabilities.max(axis=1)).clip(min=0)
    usable = np.flatnonzero(np.isfinite(probabilities[:, 0]))
    steps = (np.arange(_MOST_COMPARED) + 0.5) / _MOST_COMPARED * doubt[usable].sum()
    drawn, weights = np.unique(usable[np.searchsorted(doubt[usable].cumsum(), steps)], return_counts=True)
    typical = embeddings[usable[evenly(len(usable), _MOST_COMPARED // 2)]]
    reach = np.quantile(squared_distances(typical, typical), _NEAR_SHARE) / 2 or 1.0
    likeness, covered = (
        np.exp(-squared_distances(own, embeddings[drawn]) / reach)
        for own in (embeddings[drawn], examples[evenly(len(examples), 4 * _MOST_COMPARED)])
    )
    priority: Floats = doubt - 1
    priority[drawn] = np.sqrt(doubt[drawn]) * ((likeness - covered.max(axis=0)).clip(min=0) @ weights)
    return priority


def unlike(embeddings: Floats, examples: Floats) -> Floats:
    """The squared distance to the nearest example."""
    examples = examples[evenly(len(examples), _MOST_COMPARED)]
    return by_blocks(lambda block: squared_distances(block, examples).min(axis=1), embeddings)


def like(embeddings: Floats, anchor: Floats) -> Floats:
    """Minus the squared distance to one embedding, but for a constant."""
    priority: Floats = 2 * (embeddings @ anchor) - np.einsum("ij,ij->i", embeddings, embeddings)
    return priority


def in_turn(priority: Floats, patients: Ints, asked: Ints, is_later: Bools | Ints) -> Ints:
    """An order in which no patient fills the queue. `asked` counts the answers so far on each patient.

    A patient's turn is their rank, times the square of the pieces that they will then have had.
    """
    order = np.argsort(-priority, kind="stable")
    _, best, patient, sizes = np.unique(
        patients[order], return_index=True, return_inverse=True, return_counts=True
    )
    ahead = np.empty(len(order), int)  # pieces of the same patient
    ahead[np.argsort(patient, kind="stable")] = np.arange(len(order)) - np.repeat(
        sizes.cumsum() - sizes, sizes
    )
    turn = (1 + best.argsort().argsort()[patient]) * (1.0 + asked[patients[order]] + ahead) ** 2
    taken: Ints = order[np.lexsort((turn, is_later[order]))]
    return taken
