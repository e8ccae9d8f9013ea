"""Spreading work over the processor's cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 16


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    threads = min(_MAX_THREADS, usable_cores())
    waiting = iter(items)
    pool = ThreadPoolExecutor(threads)
    try:
        with threadpool_limits(1):  # the threads are ours: NumPy's own would fight them for the cores
            running: deque[Future[Result]] = deque(
                pool.submit(work, item) for item in islice(waiting, 2 * threads)
            )
            while running:
                result = running.popleft().result()
                running.extend(pool.submit(work, item) for item in islice(waiting, 1))
                yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
