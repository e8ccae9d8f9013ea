"""What --focus gains in the search for unforeseen findings, and what a wrong one costs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.few_shot.foci import FOCI
from fewbeat.bench.few_shot.unforeseen import Finding, chapman_findings, ptbxl_findings
from fewbeat.bench.search import EXAMPLES, MOST_TARGETS
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.metrics import average_precision, bootstrap_interval, patient_weights
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.classifier import fit_classifier
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Scan
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.pipeline.focus import Focus, FocusScale

_DRAWS, _MANY = 4, 20
_BACKGROUND = 1500
_FEWEST_TARGETS = 5
_ATRIAL = {"P", "PR", "p_ms", "pr_ms", "rhythm"}
_WRONG_IF_VENTRICULAR, _WRONG_IF_ATRIAL = "II V1 P", "V5 V6 ST"


def focus(request: Request) -> Iterator[Result]:
    """Methods are the parts of the benchmark. Each is searched with `base` and the head of `teach`."""
    parts = request.choose(("validation", "test", "Chapman"), default=("test", "Chapman"))
    for records, findings in (ptbxl_findings(), chapman_findings()):
        chosen = [
            each._replace(
                members=each.members[: _MANY + MOST_TARGETS], background=each.background[:_BACKGROUND]
            )
            for each in findings
            if each.part in parts and each.name in FOCI
        ]
        if chosen:
            yield from _searches(records, chosen, request.runs or _DRAWS)


def _searches(records: pd.DataFrame, findings: list[Finding], draws: int) -> Iterator[Result]:
    needed = sorted({name for each in findings for name in (*each.members, *each.background)})
    files = {str(name): Path(path) for name, path in records["path"][needed].items()}
    words = sorted({_WRONG_IF_VENTRICULAR, _WRONG_IF_ATRIAL, *(FOCI[each.name] for each in findings)})
    every = Focus([(own, own.split()) for own in words])
    needs = Needs(windows=True, regions=every.regions)
    folder = featurize(Scan(files, []), needs, SavedEncoder.open("base"), ReadOptions())
    measured = folder.require_windows().regions
    scale = FocusScale.fit(every, measured)
    scores = scale.scores(np.hstack([measured[region] for region in scale.regions]))
    columns = dict(zip(words, every.attends(words, scale.regions), strict=True))
    precisions: dict[tuple[str, int], list[dict[str, float]]] = defaultdict(list)
    for name, part, members, background in findings:
        wrong = _WRONG_IF_ATRIAL if _ATRIAL & set(FOCI[name].split()) else _WRONG_IF_VENTRICULAR
        extras = {"none": scores[:, :0]} | {
            kind: scores[:, columns[own]] for kind, own in (("right", FOCI[name]), ("wrong", wrong))
        }
        own, rest = _pieces(folder, members), _pieces(folder, background)
        for count in (count for count in (EXAMPLES, _MANY) if len(own) >= count + _FEWEST_TARGETS):
            orders = [np.random.default_rng(draw).permutation(own) for draw in range(draws)]
            found = {
                kind: float(np.mean([_search(folder, extra, order, count, rest) for order in orders]))
                for kind, extra in extras.items()
            }
            precisions[part, count].append(found)
            if count == EXAMPLES:
                yield from (
                    Result(kind, f"{part}: {name}", "average_precision", found[kind], runs=draws)
                    for kind in found
                )
    for (part, count), rows in precisions.items():
        weights, setting = patient_weights(len(rows)), f"{part}, {count} examples"
        means = {kind: weights @ [row[kind] for row in rows] / weights.sum(axis=1) for kind in rows[0]}
        for kind, mean in means.items():
            yield Result(kind, setting, "average_precision", *bootstrap_interval(mean), runs=draws)
            if kind != "none":
                yield Result(
                    kind, setting, "times_without", *bootstrap_interval(mean / means["none"]), runs=draws
                )


def _pieces(folder: Dataset, records: pd.Index) -> Ints:
    pieces = folder.units.first[[folder.row_of[str(name)] for name in records]]
    usable: Ints = pieces[folder.units.usable[pieces]]
    return usable


def _search(folder: Dataset, extra: Floats, own: Ints, count: int, background: Ints) -> float:
    rows = np.r_[own[: count + MOST_TARGETS], background]
    examples, others = np.split(np.c_[folder.units.embeddings[rows], extra[rows]], [count])
    members, attends = np.ones((count, 1), bool), np.ones((1, extra.shape[1]), bool)
    head = fit_classifier(examples, members, np.arange(count), others, closed=False, focus=attends)
    return float(average_precision(head.log_odds(others)[:, 0], np.isin(rows[count:], own)))
