"""How long the review page waits for its server, with 20,000 records."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.teach import teach
from fewbeat.run.run import Run

_RECORDS, _FILES, _ANSWERS = 20_000, 100, 50
_RHYTHMS = ("atrial-flutter", "ventricular-bigeminy", "sinus", "sinus-tachycardia", "atrial-fibrillation")


def review_speed(request: Request) -> Iterator[Result]:
    """From an answer to the next two drawings, and to the ranking that has learned from it."""
    with TemporaryDirectory() as scratch:
        large_run(Path(scratch) / "ecgs", _RECORDS).write(Path(scratch))
        with _serving(Path(scratch)) as call:
            waits = np.array(list(_answer_in_turn(call, request.runs or _ANSWERS)))
    for setting, seconds in zip(("next ECG", "new ranking"), waits.T, strict=True):
        yield Result("fewbeat", f"{setting}, {_RECORDS} records", "median_s", float(np.median(seconds)))
        yield Result("fewbeat", f"{setting}, {_RECORDS} records", "longest_s", float(seconds.max()))


def large_run(ecgs: Path, records: int) -> Run:
    """Each simulated file stands for many records of one patient, whose embeddings are shaken apart."""
    ecgs.mkdir()
    for number in range(_FILES):
        write_edf(simulate(_RHYTHMS[number % 5], seed=number).recording, ecgs / f"{number:03}.edf")
    run = teach(ecgs, {f"{number:03}": _RHYTHMS[number % 5] for number in range(25) if number % 5 < 2})
    small, source = run.folder, np.arange(records) % _FILES
    infos = [small.records[row]._replace(record=f"{new:03}") for new, row in enumerate(source)]
    shake = np.random.default_rng(0).standard_normal((records, small.embeddings.shape[1]), np.float32)
    embeddings = small.embeddings[source] + 0.3 * small.embeddings.std(axis=0) * shake
    folder = EmbeddedFolder(infos, [], np.arange(records + 1), small.spans[source], embeddings)
    return replace(run, folder=folder).relearn(run.labels)


def _answer_in_turn(call: Callable[..., Any], answers: int) -> Iterator[tuple[float, float]]:
    def show_next() -> Any:
        item = call("next", queue="likeliest", label=_RHYTHMS[0])["item"]
        for shown in (item["target"], item["nearest"]):
            call("paper", record=shown["record"], speed=25, gain=10)
        return item["target"]

    target = show_next()
    for number in range(answers):
        started = time.perf_counter()
        call("answer", **target, kind="label", labels=[_RHYTHMS[0] if number % 2 else "none"])
        target = show_next()
        shown = time.perf_counter()
        call("state", settled=True)
        yield shown - started, time.perf_counter() - started


@contextmanager
def _serving(run: Path) -> Iterator[Callable[..., Any]]:
    command = [sys.executable, "-m", "fewbeat", "review", str(run), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            url = urlsplit(server.stdout.readline().split()[-1])
            with closing(HTTPConnection(url.netloc)) as connection:

                def call(name: str, **asked: object) -> Any:
                    connection.request("POST", f"/api/{name}?{url.query}", json.dumps(asked))
                    return json.load(connection.getresponse())

                yield call
        finally:
            server.terminate()
