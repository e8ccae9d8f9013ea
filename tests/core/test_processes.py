import os
import time
from functools import partial
from importlib import import_module

import pytest

from fewbeat.core.processes import Processes, workers


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("fewbeat.core.processes.thread_count", lambda: 2)


def until_a_worker_has_helped(helpers):
    for number in range(10_000):
        yield number
        if helpers:
            return
        time.sleep(0.01)


def run_with_help(job):
    """`job` gives (a value, its process). This gives the values, and the other processes that took part."""
    values, helpers = [], set()
    with Processes(job) as processes:
        processes.start()
        for value, process in processes.map(until_a_worker_has_helped(helpers)):
            values.append(value)
            helpers |= {process} - {os.getpid()}
    return values, helpers


@pytest.fixture
def times(tmp_path, monkeypatch):
    """In a module that a worker can import."""
    source = "import os\ndef times(factor, number): return factor * number, os.getpid()"
    (tmp_path / "multiplying.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    return import_module("multiplying").times


def test_the_jobs_of_one_command_share_a_worker_and_keep_their_order(times):
    with workers.kept():
        doubled, first_helpers = run_with_help(partial(times, 2))
        tripled, second_helpers = run_with_help(partial(times, 3))
    assert doubled == list(range(0, 2 * len(doubled), 2))
    assert tripled == list(range(0, 3 * len(tripled), 3))
    assert len(first_helpers) == 1
    assert first_helpers == second_helpers
    assert workers.pool is None


def test_a_job_that_is_never_started_stays_in_this_process(times):
    with Processes(partial(times, 2)) as processes:
        assert list(processes.map([1, 2])) == [(2, os.getpid()), (4, os.getpid())]
        assert workers.pool is None
