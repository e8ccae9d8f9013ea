"""Whether the head's confidence, its `none` and its range of prevalence are true, case by case."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from fewbeat.bench import Request, Result
from fewbeat.bench.protocols import ptbxl_rare
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.teaching.teach import SHOTS, Folder, Outcome, calibration_error, folder_of, split
from fewbeat.core.arrays import Floats
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.background import background
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.classifier import NO_CLASS, Classifier, fit_classifier

_DRAWS, _ANSWERS, _PER_FIT = 20, 20, 5
_RARE_CLASSES, _MOST_HIDDEN, _LOW_VOLTAGE_SHARE = 4, 40, 0.047

Draw = tuple[Folder, Folder]  # the examples, and the records that are scored
Queue = Callable[[Classifier, Floats], Floats]
QUEUES: dict[str, Queue] = {
    "edge": lambda head, features: head.edge_information(features),
    "likeliest": lambda head, features: head.log_odds(features),
}


class Trial(NamedTuple):
    outcome: Outcome
    ranges: Floats | None  # (classes, 4): low, estimate, high and the truth


def confidence(request: Request) -> Iterator[Result]:
    """A method is an encoder. Every record is its own patient, and unreadable ones are left out."""
    draws, rare, table = request.runs or _DRAWS, ptbxl_rare(), ptbxl.records()
    low = table[table["statements"].map(lambda own: "LVOLT" in own)]
    for method in request.methods or ("base",):
        records = chapman.partial_records()
        rhythms, names = _readable(method, records), sorted(set(records["label"]))
        findings = _readable(method, pd.concat([rare.test, rare.background]))
        voltages = _readable(method, low.assign(path=ptbxl.paths(low), label="LVOLT")).features
        ordinary = findings.features[findings.classes == NO_CLASS]
        ordinary = ordinary[~np.isin(ordinary[:, 0], voltages[:, 0])]  # a record may be in both
        shipped = partial(background, SavedEncoder.open(method), INDEPENDENT_LEADS)
        cases: dict[str, tuple[int, Callable[[Generator], Trial]]] = {
            f"{count} of 8 rhythms": (draws, partial(_some_rhythms, rhythms, count, None))
            for count in (1, 2, 4, 8)
        }
        cases |= {
            f"4 of 8 rhythms, {_ANSWERS} answers ({name})": (
                draws // 2,
                partial(_some_rhythms, rhythms, 4, queue),
            )
            for name, queue in QUEUES.items()
        }
        cases |= {
            "only the examples": (draws, partial(_only_examples, rhythms, names, shipped)),
            "low voltage": (draws, partial(_low_voltage, voltages, ordinary)),
            "four rare classes": (2 * draws, partial(_rare_classes, findings)),
        }
        for setting, (count, attempt) in cases.items():
            trials = [attempt(np.random.default_rng(seed)) for seed in range(max(count, 1))]
            yield from summarise(method, setting, trials)


def run_trial(draw: Draw, queue: Queue | None = None) -> Trial:
    """Teach and score. With a queue, the truth answers it first, class by class in turn."""
    (examples, folder), answered = draw, np.zeros(len(draw[1].classes), bool)

    def fit() -> Classifier:
        rows = np.r_[examples.features, folder.features[answered]]
        members = np.r_[examples.classes, folder.classes[answered]][:, None] == np.unique(examples.classes)
        asked = np.arange(len(rows)) >= len(examples.classes)
        return fit_classifier(
            rows, members, np.arange(len(rows)), folder.features[~answered], False, asked=asked
        )

    head = fit()
    while queue and answered.sum() < _ANSWERS:
        priorities = queue(head, folder.features)
        for _ in range(_PER_FIT):
            own = priorities[:, answered.sum() % priorities.shape[1]]
            answered[np.where(answered, -np.inf, own).argmax()] = True
        head = fit()
    everything = np.r_[examples.classes, folder.classes]
    truth = (everything[:, None] == np.unique(examples.classes)).mean(axis=0)
    outcome = Outcome(folder.classes[~answered], *head.decide(head.log_odds(folder.features[~answered])))
    return Trial(outcome, None if head.prevalence is None else np.c_[head.prevalence, truth])


def summarise(method: str, setting: str, trials: list[Trial]) -> Iterator[Result]:
    outcomes, result = [trial.outcome for trial in trials], partial(Result, method, setting, runs=len(trials))
    yield result("macro_f1", *t_interval([own.macro_f1() for own in outcomes]))
    if (outcomes[0].truth == NO_CLASS).any():
        rejected = [(own.choice[own.truth == NO_CLASS] == NO_CLASS).mean() for own in outcomes]
        yield result("others_called_none", *t_interval(rejected))
    for metric, finds in {"gap": None, "gap_of_finds": True, "gap_of_none": False}.items():
        yield result(metric, calibration_error(outcomes, finds))
    if ranges := [trial.ranges for trial in trials if trial.ranges is not None]:
        low, _, high, truth = np.concatenate(ranges).T
        yield result("range_holds_truth", float(np.mean((low <= truth) & (truth <= high))))
        yield result("range_high_over_low", float(np.median(high / low)))


def _readable(method: str, table: pd.DataFrame) -> Folder:
    folder = folder_of(method, table)
    usable = np.isfinite(folder.features[:, 0])
    return Folder(folder.features[usable], folder.classes[usable])


def _some_rhythms(rhythms: Folder, count: int, queue: Queue | None, rng: Generator) -> Trial:
    places = rng.permutation(rhythms.classes.max() + 1)[rhythms.classes]
    folder = Folder(rhythms.features, np.where(places < count, places, NO_CLASS))
    return run_trial(split(folder, SHOTS, rng), queue)


def _only_examples(
    rhythms: Folder, names: list[str], ordinary: Callable[[], Floats], rng: Generator
) -> Trial:
    """AFIB and SB are taught in a folder that holds nothing else, and the model meets all eight rhythms."""
    places = np.array([{"AFIB": 0, "SB": 1}.get(name, NO_CLASS) for name in names])
    examples, folder = split(Folder(rhythms.features, places[rhythms.classes]), SHOTS, rng)
    rows, members = examples.features, examples.classes[:, None] == (0, 1)
    head = fit_classifier(rows, members, np.arange(len(rows)), rows[:0], False, background=ordinary)
    return Trial(Outcome(folder.classes, *head.decide(head.log_odds(folder.features))), None)


def _low_voltage(own: Floats, ordinary: Floats, rng: Generator) -> Trial:
    others = rng.permutation(ordinary)[: round(len(own) / _LOW_VOLTAGE_SHARE) - len(own)]
    folder = Folder(np.r_[own, others], np.repeat([0, NO_CLASS], [len(own), len(others)]))
    return run_trial(split(folder, SHOTS, rng))


def _rare_classes(findings: Folder, rng: Generator) -> Trial:
    """Five examples and up to 40 more of each, among the records of none."""
    chosen = rng.choice(findings.classes.max() + 1, _RARE_CLASSES, replace=False)
    parts = [
        rng.permutation(np.flatnonzero(findings.classes == own))[: SHOTS + _MOST_HIDDEN] for own in chosen
    ]
    parts.append(np.flatnonzero(findings.classes == NO_CLASS))
    classes = np.repeat([*range(_RARE_CLASSES), NO_CLASS], [len(part) for part in parts])
    return run_trial(split(Folder(findings.features[np.concatenate(parts)], classes), SHOTS, rng))
