"""The head for kinds of beat. One heart repeats itself, so a kind is a cluster that ends at a gap.

Each class is fitted alone, by kernel ridge regression against the unlabelled beats. Those above the
threshold then count as examples too, for a few rounds, which carries the class to the ends of its cluster.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.exclusive import ExclusiveClasses
from fewbeat.heads.interface import Features
from fewbeat.heads.kernel import by_blocks, evenly, squared_distances

_LANDMARKS, _MOST_ROWS, _MOST_LABELLED = 96, 3000, 1000
_RIDGE, _UNLABELLED_WEIGHT, _FOUND_WEIGHT = 0.1, 10.0, 10.0  # an example weighs 1; these are totals
_ROUNDS = 4
_SIZE_PENALTY, _GAP_REWARD, _MOST_EVIDENCE = 4.0, 3.0, 8
_SLOPE = 10.0  # log-odds from a typical unlabelled beat to a typical example


@dataclass(frozen=True)
class BeatHead(ExclusiveClasses):
    """Each array has a row for each class."""

    scales: Floats = field(kw_only=True)  # (classes, features)
    landmarks: Floats = field(kw_only=True)  # (classes, landmarks, features), already scaled
    weights: Floats = field(kw_only=True)  # (classes, landmarks + 1): the last is the constant

    def log_odds(self, features: Features) -> Floats:
        def of_block(block: Floats) -> Floats:
            classes = zip(self.scales, self.landmarks, self.weights, strict=True)
            return np.column_stack(
                [_basis(block * scale, landmarks) @ weights for scale, landmarks, weights in classes]
            )

        return by_blocks(of_block, features.embedding)


class _Examples(NamedTuple):
    """The labelled beats of which it is known whether they have one class."""

    features: Floats
    is_member: Bools
    groups: Ints  # those that share a number are left out together


class _Rest(NamedTuple):
    """Every beat but a class's examples. In a recording that is annotated throughout, all are noes."""

    features: Floats
    is_no: Bools

    @classmethod
    def of(cls, unlabelled: Floats, noes: Floats) -> "_Rest":
        features = np.vstack([unlabelled, noes], dtype=unlabelled.dtype)
        if not len(features):
            features = np.zeros((1, noes.shape[1]))
        return cls(features, np.arange(len(features)) >= len(unlabelled))


def fit_beat_head(
    examples: Floats,
    members: Bools,
    known: Bools,
    groups: Ints,
    unlabelled: Floats,
    emphasis: Floats,
    closed: bool,
) -> BeatHead:
    """Fit each class alone.

    Args:
        examples: (examples, features).
        members: (examples, classes) which have each class.
        known: (examples, classes) for which that is known.
        groups: (examples, classes); examples that share a number are left out together.
        unlabelled: (beats, features) in order of time.
        emphasis: (classes, features) how much each feature counts.
        closed: Whether every beat has one of the classes.
    """
    fits = []
    for column, is_member in enumerate(members.T):
        is_other = known[:, column] & ~is_member
        rows = np.concatenate([_some(is_member, _MOST_LABELLED), _some(is_other, _MOST_LABELLED)])
        of_class = _Examples(examples[rows].astype(np.float32), is_member[rows], groups[rows, column])
        rest = _Rest.of(unlabelled, examples[is_other])
        fits.append(_fit_class(of_class, rest, emphasis[column]))
    scales, landmarks, weights = map(np.array, zip(*fits, strict=True))
    return BeatHead(scales=scales, landmarks=landmarks, weights=weights, closed=closed)


def _fit_class(examples: _Examples, rest: _Rest, emphasis: Floats) -> tuple[Floats, Floats, Floats]:
    """The scale, the landmarks and the weights. The kernel is taken to the landmarks only (Nyström)."""
    is_member = examples.is_member
    scale = _scale(examples.features[is_member], rest.features, emphasis)
    labelled = examples.features * scale
    rows, counts = _thinned_by_distance(rest.features, scale, labelled[_some(is_member, 30)])
    sample, is_open = rest.features[rows] * scale, ~rest.is_no[rows]
    landmarks = _landmarks(labelled, is_member, sample)
    design = _basis(np.vstack([labelled, sample]), landmarks)
    kernel = np.pad(_basis(landmarks, landmarks)[:, :-1], (0, 1))  # the constant goes unpenalised
    penalty = _RIDGE * (kernel + 1e-4 * np.eye(len(kernel)))

    found = doubtful = np.zeros(len(sample), bool)
    for round_number in range(_ROUNDS):
        if_found = min(0.3, _FOUND_WEIGHT / max(counts[found].sum(), 1))
        if_not_found = min(0.05, _UNLABELLED_WEIGHT / len(rest.features)) * ~doubtful
        importance = np.r_[np.ones(len(labelled)), counts * np.where(found, if_found, if_not_found)]
        inverse = np.linalg.inv((design.T * importance) @ design + penalty)
        weights = inverse @ (design.T @ (importance * np.r_[is_member, found]))
        fitted, scores = np.split(design @ weights, [len(labelled)])
        held_out = _held_out(design[: len(labelled)], inverse, fitted, examples)
        threshold, spread = _threshold(scores, counts, held_out, is_member)
        found = is_open & (scores > threshold)
        doubtful = is_open & ~found & (scores > 0.6 * threshold) & (round_number == 0)
    weights[-1] -= threshold
    return scale, landmarks.astype(np.float32), weights * _SLOPE / spread


def _scale(members: Floats, others: Floats, emphasis: Floats) -> Floats:
    """A feature counts for less if it varies among the examples, or from one beat to the next."""
    rows = evenly(len(others), 1000)
    steps = np.abs(others[rows].astype(np.float32) - others[rows - 1])
    spread = np.sqrt(np.median(steps, axis=0) ** 2 + members.var(axis=0))
    scale = emphasis / np.sqrt(spread + 0.3 * np.median(spread) + 1e-3)
    typical_distance = np.median(squared_distances(members * scale, others[rows] * scale).mean(axis=0))
    unit: Floats = (scale / np.sqrt(typical_distance or 1)).astype(np.float32)
    return unit


def _thinned_by_distance(beats: Floats, scale: Floats, members: Floats) -> tuple[Ints, Ints]:
    """The rows of all beats near the examples and of ever fewer far off; and how many each stands for."""
    distances = by_blocks(lambda block: squared_distances(block * scale, members).min(axis=1), beats)
    ranks = np.unique(np.geomspace(300, 300 + len(beats), _MOST_ROWS).round().astype(int)) - 300
    return distances.argsort()[ranks[:-1]], np.diff(ranks)


def _landmarks(labelled: Floats, is_member: Bools, nearest_first: Floats) -> Floats:
    """Some labelled beats, and unlabelled ones that lie the denser the nearer they are."""
    rows = np.r_[_some(is_member, _LANDMARKS // 3), _some(~is_member, _LANDMARKS // 6)]
    ranks = np.geomspace(10, len(nearest_first) + 9, _LANDMARKS - len(rows)).round().astype(int) - 10
    return np.vstack([labelled[rows], nearest_first[ranks]])


def _held_out(design: Floats, inverse: Floats, fitted: Floats, examples: _Examples) -> Floats:
    """What each labelled beat would score without its group. A lone group gets a share of its score.

    A group's residuals become (I - H)^-1 times as large, where H is its block of the hat matrix.
    """
    _, is_member, groups = examples
    if len(set(groups[is_member])) == 1:
        return np.where(is_member, 0.7, 1) * fitted
    residuals = is_member - fitted
    solved = design @ inverse
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        hat = solved[rows] @ design[rows].T
        residuals[rows] = np.linalg.solve((1 + 1e-9) * np.eye(len(rows)) - hat, residuals[rows])
    scores: Floats = is_member - residuals
    return scores


def _threshold(scores: Floats, counts: Ints, held_out: Floats, is_member: Bools) -> tuple[float, float]:
    """The smallest class that holds the examples and ends at a gap; and how far the examples stand out."""
    order = np.argsort(scores)
    scores = scores[order]
    beats_from_rank = np.append(counts[order][::-1].cumsum()[::-1], 0)
    typical_member = max(float(np.median(held_out[is_member])), float(scores[-5:].min()) / 2, 0.05)
    low = scores[scores < typical_member / 2]
    spread = typical_member - (float(np.median(low)) if len(low) else 0)
    thresholds = typical_member - spread * np.linspace(0, 0.9, 19)
    margin = 0.12 * spread

    def beats_above(levels: Floats) -> Ints:
        above: Ints = beats_from_rank[np.searchsorted(scores, levels)]
        return above

    size = beats_above(thresholds) + max(5, is_member.sum())
    in_margin = beats_above(thresholds - margin) - beats_above(thresholds + margin)
    crowding = np.log((in_margin + 1) / size)
    agreement = _agreement(held_out, is_member, thresholds, margin)
    merit = agreement - _SIZE_PENALTY * np.log(size) - _GAP_REWARD * crowding
    return float(thresholds[merit.argmax()]), spread


def _agreement(held_out: Floats, is_member: Bools, thresholds: Floats, margin: float) -> Floats:
    """The log-likelihood of the labels at each threshold. A side has at most _MOST_EVIDENCE votes."""
    sides = np.where(is_member, 1, -1)[:, None]
    is_right = sigmoid(2 * sides * (held_out[:, None] - thresholds) / margin)
    log_likelihood = np.log(0.05 + 0.95 * is_right)
    total = np.zeros(len(thresholds))
    for side in (is_member, ~is_member):
        total += log_likelihood[side].sum(axis=0) * min(1, _MOST_EVIDENCE / max(side.sum(), 1))
    return total


def _basis(points: Floats, landmarks: Floats) -> Floats:
    """(points, landmarks + 1): the Cauchy kernel to each landmark, and a constant."""
    return np.column_stack([1 / (1 + squared_distances(points, landmarks)), np.ones(len(points))])


def _some(among: Bools, most: int) -> Ints:
    return np.flatnonzero(among)[evenly(int(among.sum()), most)]
