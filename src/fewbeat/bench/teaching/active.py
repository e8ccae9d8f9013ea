"""The review loop on the ptbxl-rare search, with the true labels answering."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewbeat.bench import Request, Result
from fewbeat.bench.protocols import ptbxl_rare
from fewbeat.bench.search import EXAMPLES, MOST_TARGETS
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import average_precision
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.classifier import Classifier, fit_classifier
from fewbeat.run.review import queues

ANSWERS = 50
_DRAWS = 5
_PER_FIT = 10  # the page refits after every answer, but never makes a fast reader wait for it


class Strategy(NamedTuple):
    priority: Callable[
        [Classifier, Floats, Floats, np.random.Generator], Floats
    ]  # of a folder, with examples
    refits: bool = True


_LIKELIEST = Strategy(lambda head, folder, *_: queues.likeliest(head.log_odds(folder), 0, head.closed))
STRATEGIES = {
    "likeliest": _LIKELIEST,
    "find-the-edge": Strategy(
        lambda head, folder, examples, _: queues.edge(
            head.probabilities(head.log_odds(folder)), folder, examples
        )
    ),
    "random": Strategy(lambda head, folder, examples, rng: rng.random(len(folder))),
    "no-refit": _LIKELIEST._replace(refits=False),
}


class Search(NamedTuple):
    examples: Floats
    folder: Floats
    is_target: Bools
    rng: np.random.Generator

    def part(self, rows: Ints | slice) -> "Search":
        return self._replace(folder=self.folder[rows], is_target=self.is_target[rows])


def active(request: Request) -> Iterator[Result]:
    """Intervals are over the draws of the examples, each a mean over the classes."""
    methods, protocol = request.choose(STRATEGIES), ptbxl_rare()
    features = embed_sources(list(pd.concat([protocol.test, protocol.background])["path"]), "base")
    own, background = np.split(features, [len(protocol.test)])
    for method in methods:
        yield from review_results(method, own, protocol.test["label"], background, request.runs or _DRAWS)


def review_results(
    method: str, features: Floats, labels: ArrayLike, background: Floats, draws: int
) -> Iterator[Result]:
    """Each record is its own patient. Every method meets the same draws."""
    by_draw = [
        np.mean(
            [_play(search, STRATEGIES[method]) for search in _searches(features, labels, background, draw)],
            axis=0,
        )
        for draw in range(draws)
    ]
    before, after, found, unseen_before, unseen_after = np.transpose(by_draw)
    for suffix, first, last in (("", before, after), (", unseen half", unseen_before, unseen_after)):
        yield Result(method, f"{EXAMPLES} examples{suffix}", "average_precision", *t_interval(first))
        yield Result(method, f"{ANSWERS} answers{suffix}", "average_precision", *t_interval(last))
        yield Result(method, f"{ANSWERS} answers{suffix}", "gain", *t_interval(last / first))
    yield Result(method, f"{ANSWERS} answers", "share_confirmed", *t_interval(found))


def _searches(features: Floats, labels: ArrayLike, background: Floats, seed: int) -> Iterator[Search]:
    rng = np.random.default_rng(seed)
    for name in np.unique(labels):
        own = rng.permutation(features[np.asarray(labels) == name])[: EXAMPLES + MOST_TARGETS]
        folder = np.r_[background, own[EXAMPLES:]]
        examples = own[:EXAMPLES][np.isfinite(own[:EXAMPLES, 0])]
        yield Search(examples, folder, np.arange(len(folder)) >= len(background), rng.spawn(1)[0])


def _play(search: Search, strategy: Strategy) -> list[Floats]:
    """The list that the person ends with has what they confirmed first and what they rejected last.

    That counts their own reading, so a second review sees half the folder and is scored on the other half.
    """
    first, last, answered = _review(search, strategy)
    ranked = _log_odds(last, search.folder)[:, 0]
    ranked[answered] = np.where(search.is_target[answered], np.inf, -np.inf)
    unseen = search.part(slice(1, None, 2))
    halves = _review(search.part(slice(0, None, 2)), strategy)[:2]
    return [
        average_precision(_log_odds(first, search.folder)[:, 0], search.is_target),
        average_precision(ranked, search.is_target),
        search.is_target[answered].sum() / search.is_target.sum(),
        *(average_precision(_log_odds(head, unseen.folder)[:, 0], unseen.is_target) for head in halves),
    ]


def _review(search: Search, strategy: Strategy) -> tuple[Classifier, Classifier, Ints]:
    """The first and last models, and the records that were answered."""
    is_open, answered = np.isfinite(search.folder[:, 0]), np.empty(0, int)

    def fit() -> Classifier:
        examples = np.r_[search.examples, search.folder[answered]]
        members = np.r_[np.ones(len(search.examples), bool), search.is_target[answered]][:, None]
        numbers = np.arange(len(examples))
        asked = numbers >= len(search.examples)
        return fit_classifier(examples, members, numbers, search.folder[is_open], False, asked=asked)

    first = head = fit()
    for _ in range(ANSWERS // _PER_FIT):
        rows = np.flatnonzero(is_open)
        examples = np.r_[search.examples, search.folder[answered]]
        priority = strategy.priority(head, search.folder[rows], examples, search.rng)
        answered = np.r_[answered, rows[np.argsort(-priority, kind="stable")[:_PER_FIT]]]
        is_open[answered] = False
        head = fit() if strategy.refits else head
    return first, head, answered


def _log_odds(head: Classifier, embeddings: Floats) -> Floats:
    """An unreadable record ranks last."""
    return np.where(np.isfinite(embeddings[:, :1]), head.log_odds(np.nan_to_num(embeddings)), -np.inf)
