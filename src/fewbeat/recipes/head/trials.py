"""The labels that people would give on each validation finding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import Features
from fewbeat.heads.settings import Settings
from fewbeat.recipes.head.findings import Finding, clearest_quarter, validation_findings
from fewbeat.recipes.head.losses import ClosedTrial, FolderlessTrial, SearchTrial, Trial
from fewbeat.recipes.head.measured import Measured, wrong_focus

_FEW, _MANY, _SHEET = 5, 20, 10
_MIXED_DRAWS, _CLOUDS = 4, 12


def validation_trials(settings: Settings) -> list[Trial]:
    """Those with answers are reviews by a head with these settings."""
    paths, thinned, mixed = validation_findings()
    foci = {finding.focus for finding in thinned} - {""}
    measured = Measured.of(paths, foci | set(map(wrong_focus, foci)))
    trials: list[Trial] = []
    for number, finding in enumerate([*thinned, *mixed]):
        rng = np.random.default_rng(number)
        # `base` ends in its own opinion of these statements, which it lacks for a new finding.
        width = None if number % 3 == 0 else SavedEncoder.open("ssl").width
        folder, truth = _folder(measured, finding, "", width)
        search = SearchTrial(finding.name, folder, truth[:, None], _some(truth, _FEW, rng), _FEW)
        trials += _on_one_finding(search, settings, rng)
        if finding.focus:
            words = wrong_focus(finding.focus) if number % 4 == 0 else finding.focus
            focused = _folder(measured, finding, words, width)[0]
            trials.append(replace(search, folder=replace(folder, focus=focused.focus)))
    folder, _ = _folder(measured, mixed[0], "", SavedEncoder.open("ssl").width)
    members = np.column_stack([_folder(measured, finding, "", 1)[1] for finding in mixed])
    return [*trials, *_on_several_classes(folder, members), *_on_clouds(settings)]


def _folder(measured: Measured, finding: Finding, words: str, width: int | None) -> tuple[Features, Bools]:
    units = measured.units(finding.records)
    is_usable = measured.dataset.units.usable[units]
    features = measured.features(units[is_usable], words)
    return replace(features, embedding=features.embedding[:, :width]), finding.truth[is_usable]


def _on_one_finding(search: SearchTrial, settings: Settings, rng: np.random.Generator) -> Iterator[Trial]:
    """`search` has five random examples."""
    truth = search.truth[:, 0]

    def taught(examples: Ints) -> SearchTrial:
        return replace(search, rows=examples, given=len(examples))

    yield search
    yield taught(np.r_[_some(truth, _FEW, rng), _some(~truth, _MANY, rng)])
    clear = rng.permutation(clearest_quarter(search.folder.embedding, truth))
    starts = [search, taught(clear[:_FEW])] if len(clear) >= _FEW else [search]
    yield from starts[1:]
    if len(clear) >= _MANY:
        yield taught(clear[:_MANY])
        yield taught(_some(truth, rng.choice([_MANY, 3 * _MANY]), rng))
    start = starts[rng.integers(len(starts))]
    yield _answered(start, _log_odds(start, settings), 3 * _SHEET)  # someone who confirms the likeliest
    for sheets in range(1, 11):
        start = _answered(start, -np.abs(_log_odds(start, settings)), _SHEET)
        if sheets in (2, 5, 10):
            yield start


def _on_several_classes(folder: Features, members: Bools) -> Iterator[Trial]:
    for draw in range(_MIXED_DRAWS):
        rng = np.random.default_rng(draw)
        for classes, shots in ((2, _FEW), (4, _FEW), (8, (1, 2, _FEW, _MANY)[draw])):
            truth = members[:, rng.permutation(members.shape[1])[:classes]]
            rows = np.concatenate([_some(is_member, shots, rng) for is_member in truth.T])
            arguments = (f"{classes} classes, draw {draw}", folder, truth, rows, len(rows))
            yield ClosedTrial(*arguments)
            if classes < members.shape[1]:
                yield SearchTrial(*arguments)
                yield FolderlessTrial(*arguments)


def _on_clouds(settings: Settings) -> Iterator[Trial]:
    """Normal points, for other people's embeddings and for classes that are cleaner than any statement."""
    for number in range(_CLOUDS):
        rng = np.random.default_rng(number)
        share, apart = (0.01, 0.05, 0.2, 0.5)[number % 4], (3.5, 5, 7)[number % 3]
        truth = np.arange(1500) < _FEW + share * 1500
        points = rng.normal(size=(len(truth), 24)).astype(np.float32)
        points[truth, :4] += apart / 2
        search = SearchTrial(f"cloud {number}", Features.plain(points), truth[:, None], np.arange(_FEW), _FEW)
        yield from _on_one_finding(search, settings, rng)


def _log_odds(trial: SearchTrial, settings: Settings) -> Floats:
    unread = trial.folder.take(trial.unread)
    head = fit_head(
        trial.labelled, unread, closed=False, population=trial.folder.embedding, settings=settings
    )
    return head.log_odds(unread)[:, 0]


def _answered(trial: SearchTrial, priority: Floats, count: int) -> SearchTrial:
    return replace(trial, rows=np.r_[trial.rows, trial.unread[np.argsort(-priority)[:count]]])


def _some(among: Bools, count: int, rng: np.random.Generator) -> Ints:
    return rng.choice(np.flatnonzero(among), count, replace=False)
