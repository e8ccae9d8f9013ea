"""The main job on whole folders: accuracy and calibration when every class is taught, and more labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result, glue
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.metrics import f1
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.heads.prototypes import nearest_mean_scores

SHOTS, _DRAWS = 5, 10
_CURVE = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_CURVE_CLASSES = ("NORM", "MI", "STTC", "CD")  # the superclasses with 1,000 records that have no other
_CONFIDENCE_BINS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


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
    draws = request.runs or _DRAWS
    for method in request.methods or ("base", "glue"):
        rhythms = folder_of(method, chapman.partial_records())
        yield from _whole_folder(method, rhythms, draws)
        yield from _curve(method, "chapman-partial", rhythms, None, draws)
        table = _one_superclass()
        yield from _curve(
            method, "ptbxl superclasses", folder_of(method, table), table["tested"].to_numpy(), 3
        )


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
        head = fit_head(
            Labelled.plain(support, labels[:, None] == names), Features.plain(queries), closed=closed
        )
        picked, confidence[usable] = head.decide(head.log_odds(Features.plain(queries)))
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


def _whole_folder(method: str, folder: Folder, draws: int) -> Iterator[Result]:
    for closed in (True,) if method == "glue" else (True, False):
        setting = f"chapman-partial, {'closed' if closed else 'open'}"
        splits = (split(folder, SHOTS, np.random.default_rng(draw)) for draw in range(draws))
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
            yield Result(method, setting, "calibration_error", calibration_error(outcomes))


def calibration_error(outcomes: list[Outcome], finds: bool | None = None) -> float:
    """The mean gap between confidence and being right, over ranges of confidence.

    Of the records given a class if `finds`, of those called none if not, and by default of all.
    """
    truth, choice, confidence = (np.concatenate(own) for own in zip(*map(astuple, outcomes), strict=True))
    counted = np.isfinite(confidence) & (finds is None or (choice != NO_CLASS) == finds)
    bins = np.digitize(confidence, _CONFIDENCE_BINS) + (len(_CONFIDENCE_BINS) + 1) * (choice == NO_CLASS)
    gaps = np.bincount(bins[counted], (confidence - (choice == truth))[counted], minlength=1)
    return float(np.abs(gaps).sum() / max(1, counted.sum()))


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


def folder_of(method: str, table: pd.DataFrame) -> Folder:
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
