"""The heads' tuned numbers, fitted on validation findings: `fewbeat rebuild head`.

It starts from the shipped numbers. Each step tries every number of the score a little higher and lower, and
then optimises those of the regression together, which is quick once the scores are known.
"""

import csv
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from fewbeat.core.arrays import Floats
from fewbeat.core.progress import progress_bar
from fewbeat.heads.settings import Settings, shipped_settings
from fewbeat.recipes.head.losses import OF_REGRESSION, Outcome, SearchTrial, Trial
from fewbeat.recipes.head.trials import validation_trials

ABLATIONS_FILE = "ablations.csv"
_STEPS = 1
_FACTOR = 1.5
_EVALUATIONS = 70
_FIRST_MOVE = 0.15  # in the logs of the numbers
# Each part of the heads, and the numbers that take it out.
_ABLATIONS: dict[str, dict[str, float]] = {
    "the folder's correlations": {"shrinkage": 1e4},
    "the weighing of features": {"half_evidence": 1e-6},
    "nearness": {"nearness": 0},
    "feedback": {"feedback_share": 1e6},
    "the focus": {"focus": 0},
    "rivalry": {"overlap": 1},
    "the limit on clarity": {"most_clarity": 1e6},
    "details": {"detail_sd": 0},
    "a slope that learns": {"slope_sd": 0},
    "the limit on yeses": {"yes_per_no": 1e6},
    "boldness": {"boldness": 0},
    "evening": {"evening": 0},
    "emphasis": {"most_emphasis": 1},
    "guesses": {"guesses": 1e-6},
}


def build(folder: Path, steps: int | None = None) -> None:
    settings = shipped_settings()
    trials = validation_trials(settings)
    # A number of the score is slow to try, so it meets a third of the plain searches.
    fewer = [trial for place, trial in enumerate(trials) if place % 3 == 0 or not trial.is_plain_search]
    for _ in range(steps or _STEPS):
        settings = fit_regression_numbers(trials, fit_other_numbers(fewer, settings))
    settings.save(folder)
    _write_ablations(fewer, settings, folder / ABLATIONS_FILE)


def fit_other_numbers(trials: Sequence[Trial], settings: Settings) -> Settings:
    """A number moves only if that lowers the loss by two standard errors, so that it follows no noise."""
    names = [field.name for field in fields(Settings) if field.name not in OF_REGRESSION]
    moves = [{name: getattr(settings, name) * factor} for name in names for factor in (_FACTOR, 1 / _FACTOR)]
    loss, *moved_losses = _outcomes(trials, settings, moves)[..., 0].T
    for move, moved_loss in zip(moves, moved_losses, strict=True):
        gain, error = _mean_by_finding(loss - moved_loss, trials)
        if gain > 2 * error:
            settings = replace(settings, **move)
    return _rounded(settings)


def fit_regression_numbers(trials: Sequence[Trial], settings: Settings) -> Settings:
    searches = [trial for trial in trials if isinstance(trial, SearchTrial)]
    scored = [trial.scored(settings) for trial in searches]
    start = np.array([getattr(settings, name) for name in OF_REGRESSION])

    def moved(log_factors: Floats) -> Settings:
        values = start * np.exp(log_factors)
        return replace(settings, **dict(zip(OF_REGRESSION, values.tolist(), strict=True)))

    def loss(log_factors: Floats) -> float:
        candidate = moved(log_factors)
        advance(1)
        losses = [
            trial.judge(classes, candidate).loss for trial, classes in zip(searches, scored, strict=True)
        ]
        return float(np.mean(losses))

    with progress_bar("Fitting the regression's numbers", _EVALUATIONS) as advance:
        options = {"maxfev": _EVALUATIONS, "initial_tr_radius": _FIRST_MOVE}
        best = minimize(loss, np.zeros(len(start)), method="COBYQA", options=options)
    return _rounded(moved(best.x))


def _outcomes(trials: Sequence[Trial], settings: Settings, changes: list[dict[str, float]]) -> Floats:
    """(trials, no change and then each change, fields of Outcome). NaN where a change has no bearing."""
    outcomes = np.full((len(trials), 1 + len(changes), len(Outcome._fields)), np.nan)
    with progress_bar("Trying other numbers", len(trials)) as advance:
        for row, trial in enumerate(trials):
            bearing = [place for place, change in enumerate(changes) if trial.depends_on(change)]
            candidates = [settings, *(replace(settings, **changes[place]) for place in bearing)]
            outcomes[row, [0, *(1 + place for place in bearing)]] = trial.outcomes(candidates)
            advance(1)
    return outcomes


def _mean_by_finding(values: Floats, trials: Sequence[Trial]) -> tuple[float, float]:
    """The mean of those that are not NaN, and its standard error. Trials of one finding count as one."""
    findings = np.array([trial.finding for trial in trials])
    is_known = np.isfinite(values)
    means = [values[is_known & (findings == name)].mean() for name in np.unique(findings[is_known])]
    return float(np.mean(means)), float(np.std(means, ddof=1) / np.sqrt(len(means)))


def _rounded(settings: Settings) -> Settings:
    return Settings(**{name: float(f"{value:.3g}") for name, value in vars(settings).items()})


def _write_ablations(trials: Sequence[Trial], settings: Settings, path: Path) -> None:
    """In the columns of `fewbeat bench`: what each part's absence changes, in the trials that it bears on."""
    outcomes = _outcomes(trials, settings, list(_ABLATIONS.values()))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["benchmark", "method", "setting", "metric", "value", "low", "high", "steps", "runs"])
        for place, part in enumerate(_ABLATIONS, 1):
            for metric, changes in zip(Outcome._fields, (outcomes[:, place] - outcomes[:, 0]).T, strict=True):
                mean, error = _mean_by_finding(changes, trials)
                figures = np.round([mean, mean - 1.96 * error, mean + 1.96 * error], 4)
                writer.writerow(
                    ["head", part, "without it", metric, *figures, "", np.isfinite(changes).sum()]
                )
