"""Searches whose answers are known: a few examples of some classes, and a folder that holds more."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.heads.classifier import FEWEST_IN_FOLDER

KINDS = {"rare": 0.3, "part": 0.5, "all": 0.2}  # how much of the folder the classes are, and how often
_SHOTS = (1, 2, 3, 5, 5, 5, 5, 5, 8, 12, 20, 50)
_CLASSES = (1, 1, 2, 2, 3, 4, 4, 6, 8)
_CLOUDS, _ANSWERED = 0.3, 0.42  # shares of the searches
_WITH_SIBLINGS = 0.4  # of those for part of a folder


class Pool(NamedTuple):
    embeddings: Floats
    members: Bools  # (records, classes)
    at_random: int  # the first so many records are a plain sample, and the rest were added for their class


class Search(NamedTuple):
    examples: Floats
    members: Bools
    folder: Floats
    truth: Bools  # (records, classes)


def draw_any_search(pools: Sequence[Pool], rng: Generator) -> Search:
    pool = _clouds(rng) if rng.random() < _CLOUDS else pools[int(rng.integers(len(pools)))]
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    count = max(rng.choice(_CLASSES), 1 + (kind == "all"))
    # A plainer finding is made by moving the records of a class further along its own direction.
    search = draw_search(pool, kind, count, rng.choice(_SHOTS), rng.choice((0, 0, 0, 0.3, 0.7, 1.5)), rng)
    if kind == "part" and rng.random() < _WITH_SIBLINGS:
        search = with_siblings(search, rng)
    return with_answers(search, rng) if rng.random() < _ANSWERED else search


def with_siblings(search: Search, rng: Generator) -> Search:
    """Some members move a little aside and become a class that was not taught. A cluster may hold both."""
    folder, truth = search.folder.copy(), search.truth.copy()
    for own in search.truth.T:
        if own.sum() >= 10 and rng.random() < 0.8:
            moved = own & (rng.random(len(own)) < rng.uniform(0.3, 0.7))
            moved[own.argmax()] = False
            within = folder[own] - folder[own].mean(axis=0)
            direction = rng.standard_normal(len(within)) @ within
            spread = (within @ direction).std() / np.square(direction).sum()
            folder[moved] += rng.uniform(1.5, 4) * spread * direction
            truth[moved] = False
    return search._replace(folder=folder, truth=truth) if truth.any() else search


def with_answers(search: Search, rng: Generator) -> Search:
    """More labels, as people add them: records of none, a random sample, or the likeliest in a review."""
    examples, members, folder, truth = search
    way, order = rng.choice(("none", "random", "likeliest")), np.arange(len(folder))
    if way == "likeliest":
        leaning = (folder - folder.mean(axis=0)) @ (members.T @ (examples - folder.mean(axis=0))).T
        order = np.argsort(-(leaning / leaning.std(axis=0)).max(axis=1) + rng.normal(0, 0.3, len(folder)))
    if way == "none":
        order = order[~truth.any(axis=1)]
    answered = np.zeros(len(folder), bool)
    answered[order[: min(len(folder) // 3, int(3 * 100 ** rng.random()))]] = True
    if not truth[~answered].any():
        return search
    return Search(
        np.r_[examples, folder[answered]],
        np.r_[members, truth[answered]],
        folder[~answered],
        truth[~answered],
    )


def draw_search(pool: Pool, kind: str, count: int, shots: int, push: float, rng: Generator) -> Search:
    is_common = pool.members[: pool.at_random].mean(axis=0) > 0.3
    choices = np.flatnonzero(~is_common if kind == "rare" else np.ones_like(is_common))
    members = pool.members[:, rng.permutation(choices)[:count]]
    members = members[:, members[members.sum(axis=1) == 1].sum(axis=0) >= 6]
    plain = [np.flatnonzero(own & (members.sum(axis=1) == 1)) for own in members.T]
    few = (max(1, min(len(own) // 3, round(shots * rng.choice((1, 1, 1, 1, 0.5, 2))))) for own in plain)
    taught = np.concatenate(
        [rng.choice(own, size, replace=False) for own, size in zip(plain, few, strict=True)]
    )
    # In half of the folders, a record may have several of the classes.
    is_left = members.sum(axis=1) <= rng.choice((1, count))
    is_left[taught] = False
    left = [rng.permutation(np.flatnonzero(own & is_left)) for own in members.T]
    sizes, others = _sizes(kind, np.array([len(own) for own in left]), rng)
    hidden = [own[:size] for own, size in zip(left, sizes, strict=True)]
    folder = rng.permutation(
        np.unique(np.concatenate([*hidden, _rest(pool, members.sum(axis=1) == 0, others, rng)]))
    )
    centre = pool.embeddings[: pool.at_random].mean(axis=0)
    pushes = np.array(
        [push * rng.exponential() * (pool.embeddings[own].mean(axis=0) - centre) for own in plain]
    )
    examples, records = (pool.embeddings[rows] + members[rows] @ pushes for rows in (taught, folder))
    return Search(examples, members[taught], records, members[folder])


def _sizes(kind: str, available: Ints, rng: Generator) -> tuple[Ints, int]:
    """Of each class in the folder, and of the rest. The size of the whole must not give its kind away."""
    total = np.exp(rng.uniform(np.log(2 * FEWEST_IN_FOLDER), np.log(4000)))
    if kind == "rare":
        total = min(2 * total + 100, 3000)
        sizes = np.ceil(total * np.exp(rng.uniform(np.log(0.001), np.log(0.025), len(available))))
        return np.minimum(sizes + 1, available).astype(int), int(total)
    covered = 1.0 if kind == "all" else rng.uniform(0.1, 0.85)
    shares = np.exp(rng.uniform(0.2, 1.7) * rng.standard_normal(len(available)))
    sizes = np.minimum(np.ceil(total * covered * shares / shares.sum()), available).astype(int)
    return sizes, round(sizes.sum() * (1 / covered - 1))


def _rest(pool: Pool, allowed: Bools, count: int, rng: Generator) -> Ints:
    """As records come, or as in a curated folder: a few other classes in like numbers."""
    chances = (np.arange(len(allowed)) < pool.at_random) + 1e-3
    if rng.random() < 0.4:
        others = pool.members[:, rng.permutation(pool.members.shape[1])[: rng.integers(2, 9)]]
        chances = 0.01 * chances / pool.at_random + (others / others.sum(axis=0)).max(axis=1)
    chances = chances * allowed
    return rng.choice(len(chances), min(count, allowed.sum()), replace=False, p=chances / chances.sum())


def _clouds(rng: Generator) -> Pool:
    """Random points, which stand in for other encoders. The rest of the folder is one cloud, or several."""
    width, others = int(np.exp(rng.uniform(np.log(8), np.log(150)))), rng.choice((1, 1, 2, 5))
    kinds = np.r_[10 + rng.integers(others, size=2500), rng.integers(10, size=5000)]
    if rng.random() < 0.25:  # or it holds the classes that were not taught, too
        rng.shuffle(kinds)
    spread = np.arange(1, width + 1) ** -max(0, rng.uniform(-0.2, 0.6))
    centres = rng.standard_normal((15, width)) * rng.uniform(1.5, 9) / width**0.4
    centres[10] *= rng.random() < 0.5
    points = (centres[kinds] + rng.standard_normal((len(kinds), width))) * spread
    return Pool(points, kinds[:, None] == np.arange(10), 2500)
