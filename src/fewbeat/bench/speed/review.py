"""The time that the review page's server takes, with 20,000 records."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import NONE, Label
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.teach import teach
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelRows, LabelSet
from fewbeat.pipeline.model import fit
from fewbeat.pipeline.units import Windows
from fewbeat.report.results import write_run
from fewbeat.review.api import Api
from fewbeat.review.session import Session
from fewbeat.run.run import Run

_RECORDS, _MANY_LABELS, _FILES, _STEPS = 20_000, 10_000, 100, 9
_RHYTHMS = ("atrial-flutter", "ventricular-bigeminy", "sinus", "sinus-tachycardia", "atrial-fibrillation")
_QUEUE = {"queue": "likeliest", "label": _RHYTHMS[0]}


def review_speed(request: Request) -> Iterator[Result]:
    """From an answer to the next drawings; and all the work until the ranking has learned from it."""
    steps = request.runs or _STEPS
    with TemporaryDirectory() as scratch:
        few = large_run(Path(scratch) / "ecgs", _RECORDS)
        names = [*_RHYTHMS[:2], NONE, NONE, NONE]
        rows = LabelRows([Label(f"{row:03}", names[row % 5]) for row in range(_MANY_LABELS)])
        many = _taught(few.dataset, rows.meaning())
        for run, shows in ((few, {"ECG": _next_ecg, "sheet": _next_sheet}), (many, {"ECG": _next_ecg})):
            (folder := Path(scratch) / str(len(run.learned))).mkdir()
            write_run(run, folder)
            with closing(Session(folder)) as session:
                for name, show in shows.items():
                    shown, waited, ranked = np.median(
                        list(_answer_in_turn(Api(session), show, steps)), axis=0
                    )
                    setting = f"{name}, {len(run.learned)} labels"
                    yield Result("fewbeat", setting, "next_cpu_s", shown, runs=steps)
                    yield Result("fewbeat", setting, "ranking_s", waited, runs=steps)
                    yield Result("fewbeat", setting, "ranking_cpu_s", ranked, runs=steps)


def large_run(ecgs: Path, records: int) -> Run:
    """Each simulated file stands for many records of one patient, whose embeddings are shaken apart."""
    ecgs.mkdir()
    for number in range(_FILES):
        write_edf(simulate(_RHYTHMS[number % 5], seed=number).recording, ecgs / f"{number:03}.edf")
    run = teach(ecgs, {f"{number:03}": _RHYTHMS[number % 5] for number in range(25) if number % 5 < 2})
    small, source = run.dataset.units, np.arange(records) % _FILES
    infos = [run.dataset.records[row]._replace(record=f"{new:03}") for new, row in enumerate(source)]
    shake = np.random.default_rng(0).standard_normal((records, small.embeddings.shape[1]), np.float32)
    embeddings = small.embeddings[source] + 0.3 * small.embeddings.std(axis=0) * shake
    windows = Windows(np.arange(records + 1), small.spans[source], embeddings)
    return _taught(replace(run.dataset, records=infos, windows=windows), run.learned)


def _taught(dataset: Dataset, labels: LabelSet) -> Run:
    return Run.of(dataset, labels, fit(dataset, labels))


def _next_ecg(api: Api) -> list[Any]:
    item = api.call("next", _QUEUE)["item"]
    json.dumps(
        [api.call("paper", {**shown["target"], "speed": 25, "gain": 10}) for shown in (item, item["nearest"])]
    )
    return [item["target"]]


def _next_sheet(api: Api) -> list[Any]:
    return [
        tile["target"] for tile in json.loads(json.dumps(api.call("sheet", _QUEUE | {"count": 24})))["tiles"]
    ]


def _answer_in_turn(api: Api, show: Callable[[Api], list[Any]], steps: int) -> Iterator[list[float]]:
    targets = show(api)
    for step in range(steps):
        if len(targets) > 1:  # as the page does while a sheet is being read
            api.call("prepare", _QUEUE | {"count": len(targets)})
        this_thread, wall, every = time.thread_time(), time.perf_counter(), time.process_time()
        kind = "label" if step % 2 else "none"
        api.call(
            "answer", {"answers": [target | {"kind": kind, "labels": [_RHYTHMS[0]]} for target in targets]}
        )
        targets = show(api)
        shown = time.thread_time() - this_thread
        api.call("state", {"settled": True})
        yield [shown, time.perf_counter() - wall, time.process_time() - every]
