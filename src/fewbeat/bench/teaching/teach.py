"""Several classes at once, without answers: with some or all of a folder's taught, and with more examples."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from fewbeat.bench import Request, Result, glue
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import f1
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.heads.prototypes import nearest_mean_scores

_SHOTS, _DRAWS, _DRAWS_OF_MANY = 5, 10, 3
_CURVE = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_CURVE_CLASSES = ("NORM", "MI", "STTC", "CD")  # the superclasses with 1,000 records that have no other
_CONFIDENCE_BINS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class EmbeddedRecords:
    features: Floats
    classes: Ints  # NO_CLASS for a record of none
    is_tested: Bools  # if any record is, examples come from the others

    @classmethod
    def of(cls, method: str, table: pd.DataFrame) -> "EmbeddedRecords":
        """Without the records that have no usable signal."""
        paths: list[Path] = list(table["path"])
        is_glue = method == "glue"
        features = (
            glue.cached_features(glue.cached_strips(paths)) if is_glue else embed_sources(paths, method)
        )
        classes = np.unique(table["label"], return_inverse=True)[1]
        is_tested = table["tested"].to_numpy() if "tested" in table else np.zeros(len(table), bool)
        return cls(features, classes, is_tested).take(np.isfinite(features[:, 0]))

    @property
    def members(self) -> Bools:
        members: Bools = self.classes[:, None] == np.arange(self.classes.max() + 1)
        return members

    def take(self, rows: Ints | Bools) -> "EmbeddedRecords":
        return EmbeddedRecords(self.features[rows], self.classes[rows], self.is_tested[rows])

    def with_some_classes(self, count: int, rng: np.random.Generator) -> "EmbeddedRecords":
        """The other classes become none."""
        places = rng.permutation(self.classes.max() + 1)[self.classes]
        return EmbeddedRecords(self.features, np.where(places < count, places, NO_CLASS), self.is_tested)

    def split(self, shots: int, rng: np.random.Generator) -> tuple["EmbeddedRecords", "EmbeddedRecords"]:
        """Examples of each class, and the records to test on."""
        pools = (np.flatnonzero(is_member & ~self.is_tested) for is_member in self.members.T)
        taught = np.concatenate([rng.choice(pool, shots, replace=False) for pool in pools])
        others = ~np.isin(np.arange(len(self.classes)), taught)
        return self.take(taught), self.take(self.is_tested if self.is_tested.any() else others)


def teach(request: Request) -> Iterator[Result]:
    draws = request.runs or _DRAWS
    for method in request.methods or ("base", "glue"):
        rhythms = EmbeddedRecords.of(method, chapman.partial_records())
        if method != "glue":
            for count, closed in ((1, False), (2, False), (4, False), (8, False), (8, True)):
                yield from _some_rhythms(method, rhythms, count, closed, 2 * draws)
        yield from _curve(method, "chapman-partial", rhythms, draws)
        yield from _curve(method, "ptbxl superclasses", EmbeddedRecords.of(method, _one_superclass()), draws)


def _decide(
    examples: EmbeddedRecords, tested: EmbeddedRecords, closed: bool, population: Floats | None = None
) -> tuple[Ints, Floats]:
    """As `fewbeat teach` would, with every record its own patient."""
    labelled, unlabelled = (
        Labelled.plain(examples.features, examples.members),
        Features.plain(tested.features),
    )
    head = fit_head(labelled, unlabelled, closed=closed, population=population)
    return head.decide(head.log_odds(unlabelled))


def _some_rhythms(
    method: str, rhythms: EmbeddedRecords, count: int, closed: bool, draws: int
) -> Iterator[Result]:
    rows = []
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        examples, tested = rhythms.with_some_classes(count, rng).split(_SHOTS, rng)
        choice, confidence = _decide(examples, tested, closed, rhythms.features)
        is_other = tested.classes == NO_CLASS
        row = {
            "macro_f1": f1(choice[:, None] == np.arange(count), tested.members).mean(),
            "missed_as_none": (choice[~is_other] == NO_CLASS).mean(),
            "calibration_error": _calibration_error(confidence, choice == tested.classes),
        }
        rows.append(
            row | ({"others_called_none": (choice[is_other] == NO_CLASS).mean()} if is_other.any() else {})
        )
    setting = f"{count} of 8 rhythms{', closed' * closed}"
    for metric, values in pd.DataFrame(rows).items():
        yield Result(method, setting, str(metric), *t_interval(values), runs=draws)


def _calibration_error(confidence: Floats, is_right: Bools) -> float:
    """The mean gap between confidence and being right, over ranges of confidence."""
    gaps = np.bincount(np.digitize(confidence, _CONFIDENCE_BINS), confidence - is_right)
    return float(np.abs(gaps).sum() / len(confidence))


def _curve(method: str, name: str, records: EmbeddedRecords, draws: int) -> Iterator[Result]:
    """With --closed. The glue gets the better of its two heads at each point."""
    available = records.members[~records.is_tested].sum(axis=0).min()
    most_shots = available if records.is_tested.any() else available / 2
    for shots in (shots for shots in _CURVE if shots <= most_shots):
        accuracies = []  # (draws, heads)
        for draw in range(draws if shots <= 20 else min(draws, _DRAWS_OF_MANY)):
            examples, others = records.split(shots, np.random.default_rng(draw))
            choices = (
                _glue_choices(examples, others) if method == "glue" else [_decide(examples, others, True)[0]]
            )
            accuracies.append([_balanced_accuracy(choice, others) for choice in choices])
        best = max(np.transpose(accuracies), key=sum)
        yield Result(
            method, f"{name}, {shots} a class", "balanced_accuracy", *t_interval(best), runs=len(best)
        )


def _glue_choices(examples: EmbeddedRecords, tested: EmbeddedRecords) -> list[Ints]:
    by_nearest_mean = nearest_mean_scores(examples.features, examples.classes, tested.features).argmax(axis=1)
    logistic = LogisticRegression(C=3, max_iter=500).fit(examples.features, examples.classes)
    return [by_nearest_mean, logistic.predict(tested.features)]


def _balanced_accuracy(choice: Ints, tested: EmbeddedRecords) -> float:
    is_right = choice == tested.classes
    return float(np.mean([is_right[is_member].mean() for is_member in tested.members.T]))


def _one_superclass() -> pd.DataFrame:
    """Examples from folds 1 to 8, and fold 10 to test on."""
    table = ptbxl.records()
    table = table[table["superclasses"].map(len) == 1]
    table = table.assign(label=table["superclasses"].map(min), tested=table["strat_fold"] == 10)
    table = table[table["label"].isin(_CURVE_CLASSES) & (table["strat_fold"] != 9)]
    table = table.sample(frac=1, random_state=0).groupby(["label", "tested"]).head(1200)
    return table.assign(path=ptbxl.paths(table))
