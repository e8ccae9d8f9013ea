"""How often the 95% intervals of the report and of the audit hold the truth, on simulated folders."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import Interval
from fewbeat.heads.fitting import fit_head, held_out_log_odds
from fewbeat.heads.interface import Features, Labelled
from fewbeat.heads.regressor import fit_regressor
from fewbeat.run.crossvalidation import fit_numbers, separate, stand_out
from fewbeat.run.sampling import Stratum, cohort_figures, draw_sample, stratify

_RUNS = 400
_FEATURES, _UNSEEN = 16, 1000

Outcome = dict[str, tuple[Interval, float]]  # metric: its interval and its true value
Trial = Callable[[np.random.Generator], Outcome]


def coverage(request: Request) -> Iterator[Result]:
    for method in request.methods or TRIALS:
        if method not in TRIALS:
            raise FewbeatError(f"coverage has no method {method!r}. Choose from: {', '.join(TRIALS)}.")
        for setting, trial in TRIALS[method].items():
            for metric, (covered, width) in measure(trial, request.runs or _RUNS).items():
                yield Result(method, setting, f"{metric}_coverage", covered)
                yield Result(method, setting, f"{metric}_width", width)


def measure(trial: Trial, runs: int) -> dict[str, tuple[float, float]]:
    """For each metric, the share of intervals that hold the truth, and their median width."""
    rng, seen = np.random.default_rng(0), defaultdict(list)
    for _ in range(runs):
        for metric, ((_, low, high), truth) in trial(rng).items():
            seen[metric].append((low - 1e-9 <= truth <= high + 1e-9, high - low))
    return {
        metric: (float(np.mean(outcomes, axis=0)[0]), float(np.median(outcomes, axis=0)[1]))
        for metric, outcomes in seen.items()
    }


def _labelled(examples: Floats, members: Bools, patients: Ints) -> Labelled:
    return Labelled(Features.plain(examples), members, np.ones_like(members), patients)


def _classes(rng: np.random.Generator, ways: int, shots: int, apart: float, records: int = 1) -> Outcome:
    """`shots` patients a class, each with `records` that resemble one another."""
    centres = rng.normal(size=(ways, _FEATURES)) * apart

    def draw(per_class: int, per_patient: int) -> tuple[Floats, Ints, Ints]:
        patients = np.arange(ways * per_class).repeat(per_patient)
        of_patients = rng.normal(size=(ways * per_class, _FEATURES))[patients]
        noise = 0.3 * rng.normal(size=of_patients.shape)
        return centres[patients % ways] + of_patients + noise, patients % ways, patients

    examples, labels, patients = draw(shots, records)
    unseen, truth, _ = draw(_UNSEEN // ways, 1)
    labelled, no_unlabelled = (
        _labelled(examples, labels[:, None] == np.arange(ways), patients),
        Features.plain(unseen[:0]),
    )
    separation = separate(held_out_log_odds(labelled, no_unlabelled, closed=True), labelled.members, patients)
    assert separation is not None
    scores = fit_head(labelled, no_unlabelled, closed=True).log_odds(Features.plain(unseen))
    return {"balanced_accuracy": (separation.accuracy, float(np.mean(scores.argmax(axis=1) == truth)))}


def _one_class(rng: np.random.Generator, shots: int, apart: float) -> Outcome:
    unlabelled = Features.plain(rng.normal(size=(500, _FEATURES)))
    unseen = Features.plain(rng.normal(size=(500, _FEATURES)) + apart)
    labelled = _labelled(
        rng.normal(size=(shots, _FEATURES)) + apart, np.ones((shots, 1), bool), np.arange(shots)
    )
    head, held_out = (
        fit_head(labelled, unlabelled, closed=False),
        held_out_log_odds(labelled, unlabelled, closed=False),
    )
    others = head.log_odds(unlabelled)[:, 0]
    standing = stand_out(held_out[:, 0], labelled.members[:, 0], labelled.groups, others)
    assert standing is not None
    return {"share_outranked": (standing.mean, float(np.mean(head.log_odds(unseen) > others)))}


def _numbers(rng: np.random.Generator, count: int) -> Outcome:
    points = rng.normal(size=(count + _UNSEEN, _FEATURES))
    values = points[:, :4].sum(axis=1) + rng.normal(size=len(points))
    regressor, held_out = fit_regressor(points[:count], values[:count], np.arange(count))
    estimate = fit_numbers(held_out, values[:count], np.arange(count))
    assert estimate is not None
    errors = regressor.values(points[count:])[:, 0] - values[count:]
    r2 = 1 - np.mean(errors**2) / values[count:].var()
    return {"mae": (estimate.mae, float(np.abs(errors).mean())), "r2": (estimate.r2, float(r2))}


def _audit(rng: np.random.Generator, prevalence: float, apart: float, hidden: float, answers: int) -> Outcome:
    """A folder of 4,000, in which a share of the cases are `hidden`: they score like anything else."""
    is_case = rng.random(4000) < prevalence
    scores = rng.normal(size=len(is_case)) + apart * (is_case & (rng.random(len(is_case)) >= hidden))
    called = scores > np.quantile(scores, 1 - min(0.9, prevalence * rng.uniform(0.5, 2)))
    strata = stratify(scores, called)
    drawn, stratum_of = draw_sample(strata, called, answers, rng).T
    tallies = []
    for number, stratum in enumerate(strata):
        said = is_case[drawn[stratum_of == number]]
        tallies.append(Stratum(called[stratum[0]], len(stratum), len(said), said.sum()))
    unread = np.array([tally.size - tally.checked for tally in tallies])
    figures = cohort_figures(tallies, unread, int(is_case[drawn].sum()), len(is_case))
    called[drawn] = is_case[drawn]
    truth = {"precision": is_case[called], "sensitivity": called[is_case], "prevalence": is_case}
    return {metric: (interval, float(truth[metric].mean())) for metric, interval in figures.items()}


TRIALS: dict[str, dict[str, Trial]] = {
    "cross-validation": {
        "2-way 5-shot": partial(_classes, ways=2, shots=5, apart=0.4),
        "2-way 20-shot, near chance": partial(_classes, ways=2, shots=20, apart=0.15),
        "4-way 5-shot": partial(_classes, ways=4, shots=5, apart=0.6),
        "8-way 5-shot": partial(_classes, ways=8, shots=5, apart=0.7),
        "4-way 5 patients, 4 records each": partial(_classes, ways=4, shots=5, apart=0.6, records=4),
        "4-way 50-shot": partial(_classes, ways=4, shots=50, apart=0.4),
        "1-way 5-shot": partial(_one_class, shots=5, apart=0.5),
        "a number, 15 examples": partial(_numbers, count=15),
        "a number, 100 examples": partial(_numbers, count=100),
    },
    "audit": {
        f"{prevalence:.0%} cases, {model}, {answers} answers": partial(
            _audit, prevalence=prevalence, apart=apart, hidden=hidden, answers=answers
        )
        for prevalence in (0.01, 0.2)
        for model, apart, hidden in (("good", 4.0, 0.0), ("weak", 1.5, 0.0), ("a third hidden", 4.0, 0.33))
        for answers in (100, 300)
    },
}
