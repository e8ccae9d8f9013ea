"""What to look at next. Each order is a priority for every unit: higher comes first."""

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances

_MOST_COMPARED = 500


def likeliest(log_odds: Floats, column: int, closed: bool) -> Floats:
    """In a closed run, a class has to beat its best rival."""
    rivals = np.delete(log_odds, column, axis=1)
    priority: Floats = log_odds[:, column] - (rivals.max(axis=1) if closed and rivals.size else 0)
    return priority


def closest_call(probabilities: Floats) -> Floats:
    """Higher where the two likeliest answers, of which none may be one, are closer."""
    ranked = np.sort(probabilities, axis=1).clip(1e-300)
    priority: Floats = np.log(ranked[:, -2] / ranked[:, -1])
    return priority


def unlike(embeddings: Floats, examples: Floats) -> Floats:
    """The squared distance to the nearest example."""
    examples = examples[evenly(len(examples), _MOST_COMPARED)]
    return by_blocks(lambda block: squared_distances(block, examples).min(axis=1), embeddings)


def like(embeddings: Floats, anchor: Floats) -> Floats:
    """Minus the squared distance to one embedding, but for a constant."""
    priority: Floats = 2 * (embeddings @ anchor) - np.einsum("ij,ij->i", embeddings, embeddings)
    return priority


def in_turn(priority: Floats, patients: Ints, asked: Ints, tier: Ints) -> Ints:
    """An order in which no patient fills the queue, and a lower `tier` goes before any higher.

    `asked` counts the answers so far on each patient. A patient's turn is their rank, times the square of
    the units that they will then have had.
    """
    order = np.argsort(-priority, kind="stable")
    _, best_place, patient, sizes = np.unique(
        patients[order], return_index=True, return_inverse=True, return_counts=True
    )
    patient_rank = 1 + best_place.argsort().argsort()
    starts = sizes.cumsum() - sizes
    ahead = np.empty(len(order), int)  # units of the same patient
    ahead[np.argsort(patient, kind="stable")] = np.arange(len(order)) - np.repeat(starts, sizes)
    turn = patient_rank[patient] * (1.0 + asked[patients[order]] + ahead) ** 2
    taken: Ints = order[np.lexsort((turn, tier[order]))]
    return taken
