"""The main job on whole folders: accuracy, the rule for `none`, calibration, and more labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result, glue
from fewbeat.bench.protocols import ptbxl_rare
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.metrics import (
    f1,
)
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.classifier import NO_CLASS, fit_classifier
from fewbeat.heads.prototypes import nearest_mean_scores

_SHOTS, _DRAWS = 5, 10
_RARE_CLASSES, _MOST_HIDDEN = 4, 40
_PART_CLASSES = (1, 2, 4)
_CURVE = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_CURVE_CLASSES = ("NORM", "MI", "STTC", "CD")  # the superclasses with 1,000 records that have no other
_CONFIDENCE_BINS = (0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Folder:
    features: Floats
    classes: Ints  # NO_CLASS for a record of none


@dataclass(frozen=True)
class Outcome:
    truth: Ints
    choice: Ints
    confidence: Floats

    def recalls(self) -> list[float]:
        return [
            float((self.choice[self.truth == label] == label).mean()) for label in range(self.truth.max() + 1)
        ]

    def macro_f1(self) -> float:
        said, real = (own[:, None] == np.arange(self.truth.max() + 1) for own in (self.choice, self.truth))
        return float(f1(said, real).mean())


def teach(request: Request) -> Iterator[Result]:
    draws, rare = request.runs or _DRAWS, ptbxl_rare()
    for method in request.methods or ("base", "glue"):
        rhythms = _folder(method, chapman.partial_records())
        yield from _whole_folder(method, rhythms, draws)
        if method != "glue":
            yield from part_of_folder(method, rhythms, 2 * draws)
            yield from rare_classes(
                method, _folder(method, pd.concat([rare.test, rare.background])), 4 * draws
            )
        yield from _curve(method, "chapman-partial", rhythms, None, draws)
        table = _one_superclass()
        yield from _curve(method, "ptbxl superclasses", _folder(method, table), table["tested"].to_numpy(), 3)


def teach_once(method: str, examples: Folder, folder: Folder, closed: bool) -> Outcome:
    """As `fewbeat teach` would, with every record its own patient. An unreadable record gets no class."""
    known, usable = np.isfinite(examples.features[:, 0]), np.isfinite(folder.features[:, 0])
    support, labels, queries = examples.features[known], examples.classes[known], folder.features[usable]
    choice, confidence, names = (
        np.full(len(usable), NO_CLASS),
        np.full(len(usable), np.nan),
        np.unique(labels),
    )
    if method == "glue":
        picked = nearest_mean_scores(support, labels, queries).argmax(axis=1)
    else:
        head = fit_classifier(support, labels[:, None] == names, np.arange(len(labels)), queries, closed)
        picked, confidence[usable] = head.decide(head.log_odds(queries))
    choice[usable] = np.append(names, NO_CLASS)[picked]
    return Outcome(folder.classes, choice, confidence)


def split(
    folder: Folder, shots: int, rng: np.random.Generator, tested: np.ndarray | None = None
) -> tuple[Folder, Folder]:
    """Examples of each class, and the `tested` records or else all the others."""
    available = np.ones(len(folder.classes), bool) if tested is None else ~tested
    pools = (
        np.flatnonzero(available & (folder.classes == label)) for label in range(folder.classes.max() + 1)
    )
    taught = np.concatenate([rng.choice(pool, shots, replace=False) for pool in pools])
    others = ~np.isin(np.arange(len(available)), taught) if tested is None else tested
    return Folder(folder.features[taught], folder.classes[taught]), Folder(
        folder.features[others], folder.classes[others]
    )


def rare_classes(method: str, everything: Folder, draws: int) -> Iterator[Result]:
    """Four of the rare classes, five examples and up to 40 more of each, among the records of none."""
    outcomes = []
    for rng in map(np.random.default_rng, range(draws)):
        chosen = rng.choice(everything.classes.max() + 1, _RARE_CLASSES, replace=False)
        parts = [
            rng.permutation(np.flatnonzero(everything.classes == label))[: _SHOTS + _MOST_HIDDEN]
            for label in chosen
        ]
        parts.append(np.flatnonzero(everything.classes == NO_CLASS))
        classes = np.repeat([*range(_RARE_CLASSES), NO_CLASS], [len(part) for part in parts])
        folder = Folder(everything.features[np.concatenate(parts)], classes)
        outcomes.append(teach_once(method, *split(folder, _SHOTS, rng), closed=False))
    yield from _found_and_rejected(method, "four rare classes", outcomes)


def part_of_folder(method: str, everything: Folder, draws: int) -> Iterator[Result]:
    """Some of a folder's common classes are taught, and its other records should be called none."""
    for count in _PART_CLASSES:
        outcomes = []
        for rng in map(np.random.default_rng, range(draws)):
            places = rng.permutation(everything.classes.max() + 1)[everything.classes]
            folder = Folder(everything.features, np.where(places < count, places, NO_CLASS))
            outcomes.append(teach_once(method, *split(folder, _SHOTS, rng), closed=False))
        yield from _found_and_rejected(method, f"chapman-partial, {count} taught", outcomes)


def _found_and_rejected(method: str, setting: str, outcomes: list[Outcome]) -> Iterator[Result]:
    rejected = [(own.choice[own.truth == NO_CLASS] == NO_CLASS).mean() for own in outcomes]
    yield Result(method, setting, "background_called_none", *t_interval(rejected))
    yield Result(method, setting, "macro_f1", *t_interval([own.macro_f1() for own in outcomes]))
    yield from _reliability(method, f"{setting}, finds", outcomes)


def _whole_folder(method: str, folder: Folder, draws: int) -> Iterator[Result]:
    for closed in (True,) if method == "glue" else (True, False):
        setting = f"chapman-partial, {'closed' if closed else 'open'}"
        splits = (split(folder, _SHOTS, np.random.default_rng(draw)) for draw in range(draws))
        outcomes = [teach_once(method, *parts, closed) for parts in splits]
        yield Result(
            method, setting, "balanced_accuracy", *t_interval([np.mean(own.recalls()) for own in outcomes])
        )
        if not closed:
            yield Result(
                method,
                setting,
                "called_none",
                *t_interval([(own.choice == NO_CLASS).mean() for own in outcomes]),
            )
        if method != "glue":
            yield from _reliability(method, setting, outcomes)


def _reliability(method: str, setting: str, outcomes: list[Outcome]) -> Iterator[Result]:
    """Of the records given a class: how often that was right, for each range of confidence."""
    confidence = np.concatenate([own.confidence[own.choice != NO_CLASS] for own in outcomes])
    right = np.concatenate([(own.choice == own.truth)[own.choice != NO_CLASS] for own in outcomes])
    bins, error = np.digitize(confidence, _CONFIDENCE_BINS[1:-1]), 0.0
    for place in np.unique(bins):
        own, span = (
            bins == place,
            f"{setting}, confidence {_CONFIDENCE_BINS[place]} to {_CONFIDENCE_BINS[place + 1]}",
        )
        error += own.mean() * abs(confidence[own].mean() - right[own].mean())
        for metric, values in {"mean_confidence": confidence[own], "right": right[own], "share": own}.items():
            yield Result(method, span, metric, float(values.mean()))
    yield Result(method, setting, "calibration_error", float(error))


def _curve(method: str, name: str, folder: Folder, tested: np.ndarray | None, draws: int) -> Iterator[Result]:
    """The glue gets the better of its two heads, nearest mean and logistic regression, at each point."""
    counts = np.bincount(folder.classes if tested is None else folder.classes[~tested])
    for shots in (shots for shots in _CURVE if shots <= counts.min() / (2 if tested is None else 1)):
        by_head = defaultdict(list)
        for draw in range(draws if shots > 20 else max(draws, _DRAWS)):
            examples, others = split(folder, shots, np.random.default_rng(draw), tested)
            by_head["own"].append(np.mean(teach_once(method, examples, others, closed=True).recalls()))
            if method == "glue":
                by_head["logistic"].append(np.mean(_logistic(examples, others).recalls()))
        yield Result(
            method,
            f"{name}, {shots} a class",
            "balanced_accuracy",
            *t_interval(max(by_head.values(), key=sum)),
        )


def _logistic(examples: Folder, folder: Folder) -> Outcome:
    from sklearn.linear_model import LogisticRegression

    choice = (
        LogisticRegression(C=3, max_iter=500)
        .fit(examples.features, examples.classes)
        .predict(folder.features)
    )
    return Outcome(folder.classes, choice, np.full(len(choice), np.nan))


def _folder(method: str, table: pd.DataFrame) -> Folder:
    paths: list[Path] = list(table["path"])
    features = (
        glue.cached_features(glue.cached_strips(paths)) if method == "glue" else embed_sources(paths, method)
    )
    names = sorted(set(table["label"]) - {"none"})
    return Folder(
        features, np.array([names.index(name) if name in names else NO_CLASS for name in table["label"]])
    )


def _one_superclass() -> pd.DataFrame:
    """Examples from folds 1 to 8, and fold 10 to test on."""
    table = ptbxl.records()
    table = table[table["superclasses"].map(len) == 1]
    table = table.assign(label=table["superclasses"].map(min), tested=table["strat_fold"] == 10)
    table = table[table["label"].isin(_CURVE_CLASSES) & (table["strat_fold"] != 9)]
    table = table.sample(frac=1, random_state=0).groupby(["label", "tested"]).head(1200)
    return table.assign(path=ptbxl.paths(table))
