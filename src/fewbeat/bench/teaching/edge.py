"""Four of a folder's eight classes are taught, and the true labels answer the edge queue or a sheet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.teaching.active import STRATEGIES
from fewbeat.bench.teaching.teach import Folder, Outcome, split
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.classifier import NO_CLASS, Classifier, fit_classifier
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import MOST_IN_POPULATION

_TAUGHT, _SHOTS, _ANSWERS, _DRAWS = 4, 5, 20, 20
_SHEETS, _TILES = 3, 18
# The folder on which the queue's rule was chosen: so many records of each statement.
_VALIDATION = {
    "NORM": 350,
    "AFIB": 300,
    "STACH": 250,
    "SBRAD": 250,
    "1AVB": 150,
    "PAC": 100,
    "PVC": 150,
    "CRBBB": 150,
}


class Review:
    """One draw of the taught classes and their examples, and the answers so far."""

    def __init__(self, everything: Folder, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        places = self.rng.permutation(everything.classes.max() + 1)[everything.classes]
        taught = Folder(everything.features, np.where(places < _TAUGHT, places, NO_CLASS))
        self.examples, self.folder = split(taught, _SHOTS, self.rng)
        self.population = everything.features[evenly(len(places), MOST_IN_POPULATION)]
        self.answered = np.zeros(len(self.folder.classes), bool)
        self.known = np.ones((len(self.answered), _TAUGHT), bool)

    @property
    def open_rows(self) -> Ints:
        return np.flatnonzero(~self.answered)

    @property
    def labelled(self) -> Floats:
        return np.concatenate([self.examples.features, self.folder.features[self.answered]])

    def fit(self) -> Classifier:
        classes = np.r_[self.examples.classes, self.folder.classes[self.answered]]
        known: Bools = np.r_[np.ones((_TAUGHT * _SHOTS, _TAUGHT), bool), self.known[self.answered]]
        members, numbers = (classes[:, None] == np.arange(_TAUGHT)) & known, np.arange(len(classes))
        rest, asked = self.folder.features[self.open_rows], numbers >= _TAUGHT * _SHOTS
        return fit_classifier(
            self.labelled, members, numbers, rest, False, asked=asked, known=known, population=self.population
        )


def edge(request: Request) -> Iterator[Result]:
    return _on_folder(request, "chapman-partial", chapman.partial_records())


def edge_validation(request: Request) -> Iterator[Result]:
    return _on_folder(request, "ptbxl", _validation())


def _on_folder(request: Request, name: str, table: pd.DataFrame) -> Iterator[Result]:
    methods = request.choose(("start", "random", "find-the-edge", "sheet"))
    features = embed_sources(list(table["path"]), "base")
    usable = np.isfinite(features[:, 0])
    folder = Folder(features[usable], np.unique(table["label"][usable], return_inverse=True)[1])
    for method in methods:
        yield from edge_results(method, name, folder, request.runs or _DRAWS)


def edge_results(method: str, setting: str, folder: Folder, draws: int) -> Iterator[Result]:
    """Every method meets the same draws."""
    reviews = (Review(folder, seed) for seed in range(draws))
    table = pd.DataFrame(
        _confirm_sheets(own) if method == "sheet" else _answer(own, method) for own in reviews
    )
    for metric, values in table.items():
        yield Result(method, setting, str(metric), *t_interval(values), runs=draws)


def _answer(review: Review, method: str) -> dict[str, float]:
    """Scored on the records that were not answered."""
    folder, head = review.folder, review.fit()
    for step in range(0 if method == "start" else _ANSWERS):
        rows = review.open_rows
        priority = STRATEGIES[method].priority(head, folder.features[rows], review.labelled, review.rng)
        review.answered[rows[priority.argmax()]] = True
        head = review.fit() if method == "find-the-edge" or step == _ANSWERS - 1 else head
    truth = folder.classes[review.open_rows]
    outcome = Outcome(truth, *head.decide(head.log_odds(folder.features[review.open_rows])))
    assert head.prevalence is not None
    return {
        "macro_f1": outcome.macro_f1(),
        "others_called_none": (outcome.choice[truth == NO_CLASS] == NO_CLASS).mean(),
        "range_ratio": np.median(head.prevalence[:, 2] / head.prevalence[:, 0]),
    }


def _confirm_sheets(review: Review) -> dict[str, float]:
    """The likeliest of one class: a key for each exception, and Enter. No sheet waits for the refit."""
    folder, keys, heads = review.folder, 0, [review.fit()] * 2
    for sheet in range(_SHEETS):
        rows = review.open_rows
        log_odds = heads[sheet].log_odds(folder.features[rows])
        called = (log_odds[:, 0] > 0) | (heads[sheet].decide(log_odds)[0] == 0)
        shown = np.lexsort((-log_odds[:, 0], ~called))[:_TILES]
        is_case = folder.classes[rows[shown]] == 0
        keys += 1 + (called[shown] != is_case).sum()
        review.answered[rows[shown]], review.known[rows[shown][~is_case], 1:] = True, False
        heads += [review.fit()] if len(heads) < _SHEETS else []
    return {"keys_per_answer": keys / (_SHEETS * _TILES)}


def _validation() -> pd.DataFrame:
    """Records with just one of the statements, from folds 1 to 9, one for each patient."""
    table = ptbxl.records()
    table = table[(table["strat_fold"] < 10) & ~table["rare"].map(bool) & ~table["patient_id"].duplicated()]
    names = [(own & _VALIDATION.keys()) - {"NORM"} or own & {"NORM"} for own in table["statements"]]
    table = table.assign(label=[min(own) if len(own) == 1 else "" for own in names]).sample(
        frac=1, random_state=0
    )
    table = table[table.groupby("label").cumcount() < table["label"].map(_VALIDATION)]
    return table.assign(path=ptbxl.paths(table))
