"""The head for kinds of beat. One heart repeats itself, so a kind is a cluster that ends at a gap.

Each class is fitted alone, by kernel ridge regression against the unlabelled beats. Those above the
threshold then count as examples too, for a few rounds, which carries the class to the ends of its cluster.
"""

from dataclasses import dataclass, field

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.classifier import Classifier
from fewbeat.heads.interface import Features
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances

_LANDMARKS, _MOST_ROWS, _MOST_LABELLED = 96, 3000, 1000
_RIDGE, _UNLABELLED_WEIGHT, _FOUND_WEIGHT = 0.1, 10.0, 10.0  # an example weighs 1; these are totals
_ROUNDS = 4
_SIZE_PENALTY, _GAP_REWARD, _MOST_EVIDENCE = 4.0, 3.0, 8
_SLOPE = 10.0  # log-odds from a typical unlabelled beat to a typical example


@dataclass(frozen=True)
class BeatHead(Classifier):
    """Each array has a row for each class."""

    scales: Floats = field(kw_only=True)  # (classes, features)
    landmarks: Floats = field(kw_only=True)  # (classes, landmarks, features), already scaled
    weights: Floats = field(kw_only=True)  # (classes, landmarks + 1): the last is the constant

    def log_odds(self, features: Features | Floats) -> Floats:
        def of_block(block: Floats) -> Floats:
            classes = zip(self.scales, self.landmarks, self.weights, strict=True)
            return np.column_stack(
                [_basis(block * scale, marks) @ weights for scale, marks, weights in classes]
            )

        return by_blocks(of_block, features.embedding if isinstance(features, Features) else features)


def fit_beat_head(
    examples: Floats,
    members: Bools,
    known: Bools,
    groups: Ints,
    folder: Floats,
    emphasis: Floats,
    closed: bool,
) -> BeatHead:
    """`known` says which of the (examples, classes) `members` hold; `emphasis` is (classes, features).

    `folder` holds unlabelled beats in their order. For each class, examples that share a number
    in (examples, classes) `groups` are left out together.
    """
    fits = []
    for own, is_known, group, weights in zip(members.T, known.T, groups.T, emphasis, strict=True):
        rows = np.concatenate([_some(own, _MOST_LABELLED), _some(is_known & ~own, _MOST_LABELLED)])
        fits.append(_fit_class(examples[rows].astype(np.float32), own[rows], group[rows], folder, weights))
    scales, landmarks, weights = map(np.array, zip(*fits, strict=True))
    return BeatHead(scales=scales, landmarks=landmarks, weights=weights, closed=closed)


def _fit_class(
    labelled: Floats, is_own: Bools, groups: Ints, folder: Floats, emphasis: Floats
) -> tuple[Floats, Floats, Floats]:
    folder = folder if len(folder) else np.zeros((1, labelled.shape[1]))
    scale = _scale(labelled[is_own], folder, emphasis)
    labelled = labelled * scale
    nearest = by_blocks(
        lambda block: squared_distances(block * scale, labelled[_some(is_own, 30)]).min(axis=1), folder
    ).argsort()
    # Every beat near the examples is kept, and ever fewer farther off, each standing for those skipped.
    ranks = np.unique(np.geomspace(300, 300 + len(folder), _MOST_ROWS).round().astype(int)) - 300
    unlabelled, counts = folder[nearest[ranks[:-1]]] * scale, np.diff(ranks)
    marks = labelled[np.r_[_some(is_own, _LANDMARKS // 3), _some(~is_own, _LANDMARKS // 6)]]
    places = np.geomspace(10, len(unlabelled) + 9, _LANDMARKS - len(marks)).round().astype(int) - 10
    marks = np.vstack([marks, unlabelled[places]])
    design = _basis(np.vstack([labelled, unlabelled]), marks)
    penalty = _RIDGE * (np.pad(_basis(marks, marks)[:, :-1], (0, 1)) + 1e-4 * np.eye(len(marks) + 1))

    found, doubtful = np.zeros((2, len(unlabelled)), bool)
    for round_ in range(_ROUNDS):
        of_found = min(0.3, _FOUND_WEIGHT / max(counts[found].sum(), 1))
        of_others = min(0.05, _UNLABELLED_WEIGHT / len(folder)) * ~doubtful
        importance = np.r_[np.ones(len(labelled)), counts * np.where(found, of_found, of_others)]
        inverse = np.linalg.inv((design.T * importance) @ design + penalty)
        weights = inverse @ (design.T @ (importance * np.r_[is_own, found]))
        fitted, scores = np.split(design @ weights, [len(labelled)])
        held_out = _held_out(design[: len(labelled)], inverse, fitted, is_own, groups)
        threshold, spread = _threshold(scores, counts, held_out, is_own)
        found = scores > threshold
        doubtful = ~found & (scores > 0.6 * threshold) & (round_ == 0)
    weights[-1] -= threshold
    return scale, marks.astype(np.float32), weights * _SLOPE / spread


def _scale(own: Floats, folder: Floats, emphasis: Floats) -> Floats:
    """A feature counts for less if it varies among the examples, or from one beat to the next."""
    pairs = evenly(len(folder), 1000)
    steps = np.abs(folder[pairs].astype(np.float32) - folder[pairs - 1])
    spread = np.sqrt(np.median(steps, axis=0) ** 2 + own.var(axis=0))
    scale = emphasis / np.sqrt(spread + 0.3 * np.median(spread) + 1e-3)
    typical = np.median(squared_distances(own * scale, folder[pairs] * scale).mean(axis=0))
    unit: Floats = (scale / np.sqrt(typical or 1)).astype(np.float32)
    return unit


def _held_out(design: Floats, inverse: Floats, fitted: Floats, is_own: Bools, groups: Ints) -> Floats:
    """What each labelled beat would score without its group. A lone group gets a share of its score."""
    missed, solved = is_own - fitted, design @ inverse
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        missed[rows] = np.linalg.solve(
            (1 + 1e-9) * np.eye(len(rows)) - solved[rows] @ design[rows].T, missed[rows]
        )
    scores: Floats = is_own - missed if len(set(groups[is_own])) > 1 else np.where(is_own, 0.7, 1) * fitted
    return scores


def _threshold(scores: Floats, counts: Ints, held_out: Floats, is_own: Bools) -> tuple[float, float]:
    """The smallest class that holds the examples and ends at a gap; and how far the examples stand out."""
    order = np.argsort(scores)
    scores, above = scores[order], np.append(counts[order][::-1].cumsum()[::-1], 0)
    top = max(float(np.median(held_out[is_own])), float(scores[-5:].min()) / 2, 0.05)
    low = scores[scores < top / 2]
    spread = top - (float(np.median(low)) if len(low) else 0)
    thresholds, width = top - spread * np.linspace(0, 0.9, 19), 0.12 * spread
    wider, size, narrower = (above[np.searchsorted(scores, thresholds + step)] for step in (-width, 0, width))
    right = sigmoid(2 * np.where(is_own, 1, -1)[:, None] * (held_out[:, None] - thresholds) / width)
    evidence = sum(
        np.log(0.05 + 0.95 * right[side]).sum(axis=0) * min(1, _MOST_EVIDENCE / max(side.sum(), 1))
        for side in (is_own, ~is_own)
    )
    crowding = np.log((wider - narrower + 1) / (size + 5))
    merit = evidence - _SIZE_PENALTY * np.log(size + 5) - _GAP_REWARD * crowding
    return float(thresholds[merit.argmax()]), spread


def _basis(points: Floats, landmarks: Floats) -> Floats:
    return np.column_stack([1 / (1 + squared_distances(points, landmarks)), np.ones(len(points))])


def _some(among: Bools, most: int) -> Ints:
    return np.flatnonzero(among)[evenly(int(among.sum()), most)]
