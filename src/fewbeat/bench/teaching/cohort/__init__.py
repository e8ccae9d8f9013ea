"""The whole job: teach one finding from a few examples, answer what review asks, and audit the cohort."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.teaching.cohort.findings import Finding, findings_to_choose_on, findings_to_test
from fewbeat.bench.teaching.cohort.peer import PEERS, choose_inverse_penalty, screen
from fewbeat.bench.teaching.cohort.reviews import as_dataset, follow_guide, review
from fewbeat.bench.teaching.cohort.scores import Scores
from fewbeat.core.arrays import Bools, Ints
from fewbeat.core.progress import progress_bar

# From what a reader says of each record, the first examples and the budgets: the scores at each budget.
Method = Callable[[Bools, Ints, Collection[int]], Iterator[tuple[int, Scores]]]
Played = Iterator[tuple[str, Scores]]  # each review's setting and scores

_DRAWS = 3
_DRAWS_WITHOUT_ANSWERS = 3  # for each of those, since they are quick and vary more
_FEW, _MANY = 5, 20
_GUIDED = "guided"  # fewbeat, stopped by its own rule and not by a budget


class Plan(NamedTuple):
    name: str
    picked: str  # "random" or "clear"
    examples: int
    budgets: tuple[int, ...]
    wrong: float = 0.0  # the share of answers
    needs: int = _FEW  # cases to draw from, without which a finding is passed over


_PLANS = [
    *(Plan(picked, picked, _FEW, (40, 100, 300)) for picked in ("random", "clear")),
    Plan("random, 5% wrong", "random", _FEW, (100,), wrong=0.05),
    *(Plan(picked, picked, _FEW, (0,)) for picked in ("random", "clear")),
    *(
        Plan(f"{count} {picked}, large classes", picked, count, (0,), needs=_MANY * quarters)
        for picked, quarters in (("random", 4), ("clear", 1))
        for count in (_FEW, _MANY)
    ),
]


def cohort(request: Request) -> Iterator[Result]:
    """Every method meets the same examples. An interval is over the findings."""
    findings, draws = findings_to_test(), request.runs or _DRAWS
    for name in request.choose(("fewbeat", _GUIDED, *PEERS)):
        play = _player(name)
        rows = []
        with progress_bar(f"Reviewing with {name}", len(findings)) as advance:
            for finding in findings:
                for setting, scores in play(finding, draws):
                    about = {"setting": setting, "group": finding.group, "name": finding.name}
                    rows += [about | {"metric": metric, "value": value} for metric, value in scores.items()]
                advance(1)
        yield from _summaries(name, pd.DataFrame(rows), draws)


def _player(name: str) -> Callable[[Finding, int], Played]:
    if name == _GUIDED:
        return _play_as_guided
    if name == "fewbeat":
        return partial(_play_budgets, _fewbeat)
    inverse_penalty = choose_inverse_penalty(name, list(findings_to_choose_on()))
    return partial(_play_budgets, partial(_peer, name, inverse_penalty))


def _fewbeat(finding: Finding) -> Method:
    return partial(review, as_dataset(finding.embeddings), finding.truth)


def _peer(name: str, inverse_penalty: float, finding: Finding) -> Method:
    return partial(screen, PEERS[name](finding), finding.truth, inverse_penalty=inverse_penalty)


def _play_as_guided(finding: Finding, draws: int) -> Played:
    dataset = as_dataset(finding.embeddings)
    for picked, draw in product(("random", "clear"), range(draws)):
        if len(finding.cases(picked)) >= _FEW:
            yield picked, follow_guide(dataset, finding.truth, finding.examples(picked, _FEW, draw))


def _play_budgets(method_for: Callable[[Finding], Method], finding: Finding, draws: int) -> Played:
    method = method_for(finding)
    for plan in _PLANS:
        if len(finding.cases(plan.picked)) < plan.needs:
            continue
        for draw in range(draws if any(plan.budgets) else draws * _DRAWS_WITHOUT_ANSWERS):
            is_wrong = np.random.default_rng([draw, 1]).random(len(finding.truth)) < plan.wrong
            examples = finding.examples(plan.picked, plan.examples, draw)
            for answers, scores in method(finding.truth ^ is_wrong, examples, plan.budgets):
                yield f"{plan.name}, {answers} answers", scores


def _summaries(method: str, rows: pd.DataFrame, draws: int) -> Iterator[Result]:
    """The mean over all findings; and of the F1 from random examples, each group's and each finding's too."""
    for _, of_metric in rows.groupby(["setting", "metric"], sort=False):
        setting, metric = of_metric[["setting", "metric"]].iloc[0]
        by_finding = of_metric.groupby(["group", "name"], as_index=False)[["value"]].mean()
        yield Result(method, setting, metric, *t_interval(by_finding["value"]), runs=draws)
        if metric != "f1" or not setting.startswith("random"):
            continue
        for group, of_group in by_finding.groupby("group"):
            yield Result(method, f"{setting}: {group}", metric, *t_interval(of_group["value"]), runs=draws)
        if setting in ("random, 0 answers", "random, 100 answers"):
            for group, name, value in by_finding.itertuples(index=False):
                yield Result(method, f"{setting}: {group}: {name}", metric, value, runs=draws)
