"""Atrial fibrillation in long recordings: taught from five stretches of MIT-BIH DS1, found in DS2."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import wfdb

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Bools
from fewbeat.core.folders import dataset_folder
from fewbeat.datasets.holdout import MITDB_DS1, MITDB_DS2
from fewbeat.io import ReadOptions
from fewbeat.io.labels import Label
from fewbeat.jobs.predict import apply_model
from fewbeat.jobs.teach import teach

_EXAMPLES, _STRETCH_S, _DRAWS = 5, 30, 10
_RECORD_S = 1805
_SETTING = f"{_EXAMPLES} stretches of {_STRETCH_S} s"


def holter(request: Request) -> Iterator[Result]:
    """Each draw takes other stretches. An episode is false if its record has no fibrillation at all."""
    folder = dataset_folder("mitdb")
    paths = {record: folder / f"{record}.hea" for record in {*MITDB_DS1, *MITDB_DS2}}
    truth = {record: fibrillating_seconds(path) for record, path in paths.items()}
    clear_hours = sum(not truth[record].any() for record in MITDB_DS2) * _RECORD_S / 3600
    for encoder in request.methods or ("base",):
        figures = []
        for draw in range(request.runs or _DRAWS):
            labels = _draw_stretches(
                {record: truth[record] for record in MITDB_DS1}, np.random.default_rng(draw)
            )
            run = teach([paths[record] for record in MITDB_DS1], labels, encoder=encoder)
            findings = apply_model(run.model, [paths[record] for record in MITDB_DS2], ReadOptions())
            found, false = {record: np.zeros(_RECORD_S, bool) for record in MITDB_DS2}, 0
            for episode in findings.predictions.episodes:
                record = findings.folder.records[episode.row].record
                found[record][round(episode.start_s) : round(episode.end_s)] = True
                false += not truth[record].any()
            called, real = (
                np.concatenate([seconds[record] for record in MITDB_DS2]) for seconds in (found, truth)
            )
            figures.append(
                (called[real].mean(), (called & real).sum() / max(called.sum(), 1), false / clear_hours)
            )
        metrics = ("time_found", "time_precision", "false_episodes_an_hour")
        for metric, values in zip(metrics, zip(*figures, strict=True), strict=True):
            yield Result(encoder, _SETTING, metric, *t_interval(values))


def fibrillating_seconds(header: Path) -> Bools:
    marks = wfdb.read_annotations(header.with_suffix(".atr"))
    seconds = np.zeros(_RECORD_S, bool)
    for sample, note in zip(marks.sample, marks.aux_note, strict=True):
        if note.startswith("("):  # a rhythm begins, and lasts until the next
            seconds[round(sample / marks.fs) :] = note.rstrip("\0") == "(AFIB"
    return seconds


def _draw_stretches(truth: dict[str, Bools], rng: np.random.Generator) -> list[Label]:
    """At random, from each fibrillating record in turn."""
    starts = {
        record: [
            start
            for start in rng.permutation(_RECORD_S // _STRETCH_S) * _STRETCH_S
            if seconds[start : start + _STRETCH_S].all()
        ]
        for record, seconds in truth.items()
    }
    turns = zip(
        range(_EXAMPLES), cycle(rng.permutation([record for record in starts if starts[record]]).tolist())
    )
    chosen = [(record, float(starts[record][turn])) for turn, record in turns]
    return [Label(record, "AF", None, start_s, start_s + _STRETCH_S) for record, start_s in chosen]
