"""What --focus gains in the search for unforeseen findings, and what a wrong one costs."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.few_shot.foci import FOCI
from fewbeat.bench.few_shot.unforeseen import Finding, chapman_findings, ptbxl_findings
from fewbeat.bench.search import EXAMPLES, MOST_TARGETS
from fewbeat.core.arrays import Ints
from fewbeat.core.metrics import average_precision, bootstrap_interval, patient_weights
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import Labelled
from fewbeat.recipes.head.measured import Measured, wrong_focus

_DRAWS, _MANY = 3, 20
_BACKGROUND = 1500
_FEWEST_TARGETS = 5


def focus(request: Request) -> Iterator[Result]:
    """Methods are the parts of the benchmark. Each is searched with `base` and the head of `teach`."""
    parts = request.choose(("validation", "test", "Chapman"), default=("test", "Chapman"))
    for records, findings in (ptbxl_findings(), chapman_findings()):
        if chosen := [cut(finding) for finding in findings if finding.part in parts and finding.name in FOCI]:
            yield from _searches(measure(records, chosen), chosen, request.runs or _DRAWS)


def cut(finding: Finding) -> Finding:
    members = finding.members[: _MANY + MOST_TARGETS]
    return finding._replace(members=members, background=finding.background[:_BACKGROUND])


def measure(records: pd.DataFrame, findings: list[Finding]) -> Measured:
    needed = sorted({name for finding in findings for name in (*finding.members, *finding.background)})
    right = {FOCI[finding.name] for finding in findings}
    return Measured.of(records["path"][needed], right | {wrong_focus(words) for words in right})


def _searches(measured: Measured, findings: list[Finding], draws: int) -> Iterator[Result]:
    precisions: dict[str, list[dict[str, float]]] = defaultdict(list)
    for name, part, members, background in findings:
        foci = {"none": "", "right": FOCI[name], "wrong": wrong_focus(FOCI[name])}
        cases, others = measured.usable_units(members), measured.usable_units(background)
        for count in (EXAMPLES, _MANY):
            if len(cases) < count + _FEWEST_TARGETS:
                continue
            found = {
                kind: _mean_precision(measured, words, cases, others, count, draws)
                for kind, words in foci.items()
            }
            precisions[f"{part}, {count} examples"].append(found)
            if count == EXAMPLES:
                for kind, precision in found.items():
                    yield Result(kind, f"{part}: {name}", "average_precision", precision, runs=draws)
    for setting, of_findings in precisions.items():
        yield from _means(setting, pd.DataFrame(of_findings), draws)


def _mean_precision(
    measured: Measured, words: str, cases: Ints, others: Ints, count: int, draws: int
) -> float:
    population = measured.features(np.r_[cases[:MOST_TARGETS], others], "").embedding
    precisions = []
    for draw in range(draws):
        examples, targets = np.split(np.random.default_rng(draw).permutation(cases), [count])
        units = np.r_[targets[:MOST_TARGETS], others]
        members = np.ones((count, 1), bool)
        labelled = Labelled(measured.features(examples, words), members, members, np.arange(count))
        unlabelled = measured.features(units, words)
        attends = np.ones((1, unlabelled.focus.shape[1]), bool)
        head = fit_head(labelled, unlabelled, closed=False, attends=attends, population=population)
        precisions.append(average_precision(head.log_odds(unlabelled)[:, 0], np.isin(units, targets)))
    return float(np.mean(precisions))


def _means(setting: str, precisions: pd.DataFrame, draws: int) -> Iterator[Result]:
    """`precisions` has a row for each finding. Intervals are by a bootstrap of the findings."""
    weights = patient_weights(len(precisions))
    means = {
        str(kind): weights @ values.to_numpy() / weights.sum(axis=1) for kind, values in precisions.items()
    }
    for kind, mean in means.items():
        yield Result(kind, setting, "average_precision", *bootstrap_interval(mean), runs=draws)
        if kind != "none":
            yield Result(
                kind, setting, "times_without", *bootstrap_interval(mean / means["none"]), runs=draws
            )
