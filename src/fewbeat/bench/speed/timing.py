"""Timing a whole process or a call, with nothing cached from before."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from fewbeat.bench import Result
from fewbeat.core.errors import FewbeatError

# A user's process has every core, and finds its modules compiled.
_HANDICAPS = ("_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
# A child's peak memory starts at its parent's, so the parent must be a small process.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(seconds, used.ru_utime + used.ru_stime, peak_bytes / 1e6)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None  # of a whole process

    def results(self, method: str, setting: str) -> Iterator[Result]:
        return (Result(method, setting, name, value) for name, value in self._asdict().items() if value)

    def times(self, factor: float) -> "Cost":
        return self._replace(seconds=self.seconds * factor, cpu_seconds=self.cpu_seconds * factor)


def run_module(module: str, *arguments: object) -> Cost:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    as_installed = {name: value for name, value in os.environ.items() if not name.endswith(_HANDICAPS)}
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True, env=as_installed
    )
    if done.returncode:
        raise FewbeatError(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return Cost(*map(float, done.stdout.split()))


def call(work: Callable[[], object]) -> Cost:
    started, cpu_started = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - started, time.process_time() - cpu_started)


def warm_call(work: Callable[[], object], runs: int) -> Cost:
    """After one call that is not counted."""
    work()
    return typical([call(work) for _ in range(runs)])


def uncached(measure: Callable[[], Cost], runs: int) -> Cost:
    costs = []
    for _ in range(runs):
        with empty_cache():
            costs.append(measure())
    return typical(costs)


def typical(costs: Sequence[Cost]) -> Cost:
    seconds, cpu_seconds, peaks = zip(*costs, strict=True)
    return Cost(median(seconds), median(cpu_seconds), peaks[0] and max(peaks))


def against(setting: str, of_fewbeat: Cost, peers: dict[str, Cost]) -> Iterator[Result]:
    """Everyone's cost, and the ratio to the fastest peer."""
    for method, cost in {"fewbeat": of_fewbeat, **peers}.items():
        yield from cost.results(method, setting)
    if peers:
        yield Result(
            "fewbeat", setting, "times_as_fast", min(c.seconds for c in peers.values()) / of_fewbeat.seconds
        )


@contextmanager
def empty_cache() -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, FEWBEAT_CACHE=folder):
        yield
