"""What to look at next. Each order is a priority for every piece of the folder: higher comes first."""

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.kernel import evenly, squared_distances

_MOST_COMPARED = 500
_BLOCK = 4096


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


def unlike(embeddings: Floats, examples: Floats) -> Floats:
    """The squared distance to the nearest example."""
    examples = examples[evenly(len(examples), _MOST_COMPARED)]
    blocks = np.split(embeddings, range(_BLOCK, len(embeddings), _BLOCK))
    return np.concatenate([squared_distances(block, examples).min(axis=1) for block in blocks])


def like(embeddings: Floats, anchor: Floats) -> Floats:
    """Minus the squared distance to one embedding, but for a constant."""
    priority: Floats = 2 * (embeddings @ anchor) - np.einsum("ij,ij->i", embeddings, embeddings)
    return priority
