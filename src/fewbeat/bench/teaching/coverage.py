"""How often the 95% intervals of the report and of the audit hold the truth, on simulated folders."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import Interval
from fewbeat.heads.closed import closed_scores
from fewbeat.heads.regressor import fit_regressor
from fewbeat.run.crossvalidation import fit_numbers, separate, stand_out
from fewbeat.run.review.sampling import Stratum, draw_sample, estimate, stratify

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
        metric: (float(np.mean(own, axis=0)[0]), float(np.median(own, axis=0)[1]))
        for metric, own in seen.items()
    }


def _classes(rng: np.random.Generator, ways: int, shots: int, apart: float, records: int = 1) -> Outcome:
    """`shots` patients a class, each with `records` that resemble one another."""
    centres = rng.normal(size=(ways, _FEATURES)) * apart

    def draw(patients: int, each: int) -> tuple[Floats, np.ndarray, np.ndarray]:
        groups = np.arange(ways * patients).repeat(each)
        own = rng.normal(size=(ways * patients, _FEATURES))[groups]
        return centres[groups % ways] + own + 0.3 * rng.normal(size=own.shape), groups % ways, groups

    (examples, labels, groups), (unseen, truth, _) = draw(shots, records), draw(_UNSEEN // ways, 1)
    found = separate(examples, labels[:, None] == np.arange(ways), groups)
    assert found is not None
    accuracy = float(np.mean(closed_scores(examples, labels, unseen).argmax(axis=1) == truth))
    return {"balanced_accuracy": (found.accuracy, accuracy)}


def _one_class(rng: np.random.Generator, shots: int, apart: float) -> Outcome:
    folder, unseen, examples = (rng.normal(size=(count, _FEATURES)) for count in (500, 500, shots))
    found = stand_out(examples + apart, np.arange(shots), folder)
    assert found is not None
    others, own = np.split(closed_scores(examples + apart, np.zeros(shots), np.r_[folder, unseen + apart]), 2)
    return {"share_outranked": (found.mean, float(np.mean(own > others.T)))}


def _numbers(rng: np.random.Generator, count: int) -> Outcome:
    points = rng.normal(size=(count + _UNSEEN, _FEATURES))
    values = points[:, :4].sum(axis=1) + rng.normal(size=len(points))
    found = fit_numbers(points[:count], values[:count], np.arange(count))
    assert found is not None
    regressor = fit_regressor(points[:count], values[:count], np.arange(count))[0]
    errors = regressor.values(points[count:])[:, 0] - values[count:]
    r2 = 1 - np.mean(errors**2) / values[count:].var()
    return {"mae": (found.mae, float(np.abs(errors).mean())), "r2": (found.r2, float(r2))}


def _audit(rng: np.random.Generator, prevalence: float, apart: float, hidden: float, answers: int) -> Outcome:
    """A folder of 4,000, in which a share of the cases are `hidden`: they score like anything else."""
    is_case = rng.random(4000) < prevalence
    scores = rng.normal(size=len(is_case)) + apart * (is_case & (rng.random(len(is_case)) >= hidden))
    called = scores > np.quantile(scores, 1 - min(0.9, prevalence * rng.uniform(0.5, 2)))
    strata = stratify(scores, called)
    drawn, stratum_of = draw_sample(strata, called, answers, rng).T
    answered = [is_case[drawn[stratum_of == number]] for number in range(len(strata))]
    metrics = estimate(
        [
            Stratum(called[own[0]], len(own), len(said), said.sum())
            for own, said in zip(strata, answered, strict=True)
        ]
    )
    truth = {"precision": is_case[called], "sensitivity": called[is_case], "prevalence": is_case}
    return {metric: (interval, float(truth[metric].mean())) for metric, interval in metrics.items()}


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
