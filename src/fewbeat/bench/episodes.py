"""N-way K-shot episodes over a matrix of features, with intervals that cover the choice of records."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.bench import Result
from fewbeat.bench.statistics import Estimate, normal_interval, t_interval
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import f1_of_counts

# (support, their classes as integers, queries) -> (queries, classes in sorted order); higher is likelier.
Scorer = Callable[[Floats, Ints, Floats], Floats]

EPISODES = 2000
QUERIES = 2
NO_CLASS = -1
_PROBED_EPISODES = 5


@dataclass(frozen=True)
class Setting:
    ways: int
    shots: int

    def __str__(self) -> str:
        return f"{self.ways}-way {self.shots}-shot"


FOUR_SETTINGS = (Setting(4, 1), Setting(4, 5), Setting(2, 1), Setting(2, 5))


@dataclass(frozen=True)
class Episodes:
    """Row numbers of records. Within an episode a class is known by its place, 0 to ways - 1."""

    support: Ints  # (episodes, ways, shots)
    queries: Ints  # (episodes, ways, queries a class)
    classes: Ints  # of every record

    def correct(self, predicted: Ints) -> Floats:
        """The accuracy of each episode, from the output of `classify`."""
        accuracy: Floats = (predicted == np.arange(predicted.shape[1])[:, None]).mean(axis=(1, 2))
        return accuracy

    def estimate(self, values: Floats) -> Estimate:
        """The mean of a metric of each episode, with an interval over both records and episodes.

        Episodes reuse the same records, so their spread alone is far too narrow. This adds the
        variance of resampling each class's records, in the closed form that needs no new episodes
        (the infinitesimal jackknife, less its Monte Carlo bias). For a paired comparison of two
        methods, pass the difference of their values.
        """
        rows = np.concatenate([self.support, self.queries], axis=2)  # (episodes, ways, records a class)
        used = rows.shape[2]
        residuals = (values - values.mean()) / len(values)
        influence = np.bincount(rows.ravel(), np.repeat(residuals, rows[0].size), len(self.classes))
        from_records = 0.0
        for label in np.unique(self.classes):
            of_class = influence[self.classes == label]
            size = len(of_class)
            has_class = (self.classes[rows[:, :, 0]] == label).any(axis=1)
            monte_carlo_bias = (residuals[has_class] ** 2).sum() * used * (1 - used / size)
            without_replacement = size * (size - 1) / max(size - used, 1) ** 2
            from_records += (size * of_class.var() - monte_carlo_bias) * without_replacement
        from_episodes = (residuals**2).sum()
        return normal_interval(values.mean(), max(from_records, 0.0) + from_episodes)

    def estimate_runs(self, runs: Sequence[Floats]) -> Estimate:
        """`estimate` of the mean of several training runs, widened by Student's interval over the runs."""
        over_records = self.estimate(np.mean(runs, axis=0))
        over_runs = t_interval(np.mean(runs, axis=1))
        halves = [part.high - part.value for part in (over_records, over_runs) if part.high is not None]
        half = math.hypot(*halves)
        return Estimate(over_records.value, over_records.value - half, over_records.value + half)


def draw_episodes(
    labels: ArrayLike,
    patients: ArrayLike | None,
    setting: Setting,
    count: int = EPISODES,
    queries: int = QUERIES,
    seed: int = 0,
) -> Episodes:
    """Draw classes, then records, evenly, with no patient twice in an episode. None: a patient a record."""
    names, classes = np.unique(labels, return_inverse=True)
    owners = np.arange(len(classes)) if patients is None else np.unique(patients, return_inverse=True)[1]
    if len(names) < setting.ways:
        raise FewbeatError(f"{setting} episodes need {setting.ways} classes, but there are {len(names)}.")
    members = [np.flatnonzero(classes == label) for label in range(len(names))]
    needed = setting.shots + queries
    rng = np.random.default_rng(seed)
    rows = np.empty((count, setting.ways, needed), np.intp)
    for episode in rows:
        taken: set[int] = set()
        for place, label in enumerate(rng.permutation(len(names))[: setting.ways]):
            chosen = take_new_patients(rng.permutation(members[label]), owners, taken, needed)
            if len(chosen) < needed:
                raise FewbeatError(
                    f"{setting} episodes need {needed} patients of each class, but {names[label]} has "
                    f"{len(chosen)}. Add records of it, or leave it out."
                )
            episode[place] = chosen
    return Episodes(rows[:, :, : setting.shots], rows[:, :, setting.shots :], classes)


def take_new_patients(rows: Ints, owners: Ints, taken: set[int], count: int) -> list[int]:
    """Up to `count` of the first rows whose patients are not yet in `taken`, which gains them."""
    chosen: list[int] = []
    for row in rows:
        if len(chosen) == count:
            break
        if owners[row] not in taken:
            taken.add(owners[row])
            chosen.append(row)
    return chosen


def classify(features: Floats, episodes: Episodes, scorer: Scorer, transductive: bool = False) -> Ints:
    """The class given to each query, shaped like `episodes.queries`.

    Unless it is `transductive`, a scorer gains nothing from the other queries. A record with NaN
    features is unreadable: as a query it gets NO_CLASS, and as an example it is left out.
    """
    readable = np.asarray(np.isfinite(features).all(axis=1))
    _, ways, shots = episodes.support.shape
    places = np.repeat(np.arange(ways), shots)
    predicted = np.full((len(episodes.queries), episodes.queries[0].size), NO_CLASS)
    together = transductive or _ignores_other_queries(features, readable, episodes, scorer, places)
    for answers, support, queries in zip(predicted, episodes.support, episodes.queries, strict=True):
        known, asked = readable[support.ravel()], readable[queries.ravel()]
        if known.any() and asked.any():
            task = features[support.ravel()[known]], places[known], features[queries.ravel()[asked]]
            scores = scorer(*task) if together else _one_by_one(scorer, *task)
            answers[asked] = np.unique(places[known])[scores.argmax(axis=1)]
    return predicted.reshape(episodes.queries.shape)


def episode_metrics(predicted: Ints) -> dict[str, Floats]:
    """Each episode's accuracy and macro precision, recall and F1. A class never given has precision 0."""
    _, ways, queries = predicted.shape
    given = predicted[..., None] == np.arange(ways)
    confusion = given.sum(axis=2)  # (episodes, true class, given class)
    hits = np.diagonal(confusion, axis1=1, axis2=2)
    calls = confusion.sum(axis=1)
    return {
        "accuracy": hits.sum(axis=1) / (ways * queries),
        "precision": (hits / np.maximum(calls, 1)).mean(axis=1),
        "recall": (hits / queries).mean(axis=1),
        "f1": f1_of_counts(np.stack([hits, queries - hits, calls - hits], axis=2)).mean(axis=1),
    }


def episode_results(method: str, setting: str, episodes: Episodes, runs: Sequence[Ints]) -> Iterator[Result]:
    """The rows for the outputs of `classify` in one or more training runs."""
    metrics = [episode_metrics(predicted) for predicted in runs]
    for name in metrics[0]:
        yield Result(method, setting, name, *episodes.estimate_runs([run[name] for run in metrics]))


def _one_by_one(scorer: Scorer, support: Floats, labels: Ints, queries: Floats) -> Floats:
    return np.concatenate([scorer(support, labels, query[None]) for query in queries])


def _ignores_other_queries(
    features: Floats, readable: Bools, episodes: Episodes, scorer: Scorer, places: Ints
) -> bool:
    """Whether one call for all queries scores them as a call for each does, which takes far longer."""
    tasks = (
        (features[support.ravel()], places, features[queries.ravel()])
        for support, queries in zip(episodes.support, episodes.queries, strict=True)
        if readable[support].all() and readable[queries].all()
    )
    same = [
        np.allclose(scorer(*task), _one_by_one(scorer, *task), rtol=1e-4, atol=1e-5)
        for task in islice(tasks, _PROBED_EPISODES)
    ]
    return bool(same) and all(same)
