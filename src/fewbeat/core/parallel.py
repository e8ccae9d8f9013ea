"""Spreading work over the processor's cores, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 16


class _ThisThread(threading.local):
    pool: ThreadPoolExecutor | None = None  # that it belongs to
    alone = False


_this_thread = _ThisThread()


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with a few items under way at a time.

    `work` may call this too. It then shares the same threads, so that the parts of one long recording
    go to whichever cores have no file of their own.
    """
    waiting = iter(items)
    first = list(islice(waiting, 2))
    waiting = chain(first, waiting)
    if len(first) < 2 or _this_thread.alone:
        yield from map(work, waiting)
    elif pool := _this_thread.pool:
        yield from _in_order(pool, work, waiting)
    else:
        with _new_pool() as pool:
            yield from _in_order(pool, work, waiting)


@contextmanager
def single_threaded() -> Iterator[None]:
    """For a thread of another engine, which has shared out the cores already."""
    before, _this_thread.alone = _this_thread.alone, True
    try:
        yield
    finally:
        _this_thread.alone = before


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return min(_MAX_THREADS, usable_cores())


@contextmanager
def _new_pool() -> Iterator[ThreadPoolExecutor]:
    from threadpoolctl import threadpool_limits

    def join() -> None:
        _this_thread.pool = pool

    pool = ThreadPoolExecutor(thread_count(), initializer=join)
    try:
        with threadpool_limits(1):  # the threads are ours: NumPy's own would fight them for the cores
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # inner maps fail at their next item


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterator[Item]
) -> Iterator[Result]:
    ahead: deque[tuple[list[Item], Future[Result]]] = deque()

    def start(count: int) -> None:
        # In a list that can be emptied, because a cancelled task stays in the pool's queue.
        for held in ([item] for item in islice(items, count)):
            ahead.append((held, pool.submit(_work_on, work, held)))

    start(2 * thread_count())
    while ahead:
        if _this_thread.pool is pool:
            _help_out(work, ahead)
        result = ahead.popleft()[1].result()
        start(1)
        yield result


def _help_out(work: Callable[[Item], Result], ahead: deque[tuple[list[Item], Future[Result]]]) -> None:
    """Take back the items that no thread has begun. If a pool's threads merely waited, none might be left."""
    for place in range(len(ahead)):
        held, future = ahead[place]
        if ahead[0][1].done():
            return
        if future.cancel():
            future = Future()
            future.set_result(_work_on(work, held))
            ahead[place] = held, future


def _work_on(work: Callable[[Item], Result], held: list[Item]) -> Result:
    return work(held.pop())
