"""Computing something of many files, on every core or a cluster, and nothing twice."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Protocol

from fewbeat.core.parallel import thread_count
from fewbeat.core.processes import Processes, workers
from fewbeat.io import cache
from fewbeat.io.cache import Entry, Key
from fewbeat.io.containers.memory import is_held
from fewbeat.io.folder import gather, map_batches
from fewbeat.io.folder.scan import Batch, Skipped, in_batches
from fewbeat.io.reading import log_left_out

Keys = Mapping[str, Key | None]  # by record
Outcomes = Mapping[str, Entry | Skipped]
Results = list[tuple[str, Entry] | Skipped]

_WORTH_PROCESSES = 300  # files; fewer are done before the processes have started
_WORTH_RUNNING_PROCESSES = 50


class Job(Protocol):
    """It must pickle, to travel to other processes."""

    def settings(self, record: str) -> bytes:
        """All that a record's result depends on, besides its files."""

    def compute(self, batch: Batch, keys: Keys) -> Outcomes:
        """With `keys`, it can keep the parts of a long recording as it goes."""


def map_cached(
    job: Job,
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str,
    most: int,
    cluster: str | None = None,
) -> Iterator[tuple[str, Entry]]:
    """As `map_batches`, with each record's result taken from the cache if it is there."""
    named = set()
    for record, entry in _entries(job, files, skipped, description, most, cluster):
        if (left_out := tuple(entry.left_out)) not in named:
            named.add(left_out)
            log_left_out(files[record], left_out)
        yield record, entry


def _entries(
    job: Job,
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str,
    most: int,
    cluster: str | None,
) -> Iterator[tuple[str, Entry]]:
    is_worth_processes = len(files) >= (_WORTH_RUNNING_PROCESSES if workers.pool else _WORTH_PROCESSES)
    if cluster is not None or not is_worth_processes or any(map(is_held, files.values())):
        yield from map_batches(partial(_results, job), files, skipped, description, most, cluster)
        return
    batches = in_batches(files.items(), most, thread_count())
    yield from gather(_in_processes(job, batches), len(files), skipped, description)


def _in_processes(job: Job, batches: Iterable[Batch]) -> Iterator[Results]:
    from threadpoolctl import threadpool_limits

    computed = 0
    with Processes(partial(_recall_or_compute, job)) as processes, threadpool_limits(1):
        if workers.pool:
            processes.start()
        for results, new in processes.map(batches):
            computed += new
            if computed >= len(results):  # a few new files among known ones are not worth starting them
                processes.start()
            yield results


def _results(job: Job, batch: Batch) -> Results:
    return _recall_or_compute(job, batch)[0]


def _recall_or_compute(job: Job, batch: Batch) -> tuple[Results, int]:
    """Also how many results are new."""
    keys = {record: cache.content_key(path, job.settings(record)) for record, path in batch}
    known = cache.recall(keys.values())
    missing = [(record, path) for record, path in batch if keys[record] not in known]
    made = job.compute(missing, keys) if missing else {}
    if new := {keys[record]: entry for record, entry in made.items() if isinstance(entry, Entry)}:
        cache.remember(new)
    outcomes = {record: known[key] if key in known else made[record] for record, key in keys.items()}
    results = [entry if isinstance(entry, Skipped) else (record, entry) for record, entry in outcomes.items()]
    return results, len(new)
