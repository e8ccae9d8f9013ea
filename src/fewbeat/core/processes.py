"""Work of many small steps in Python, which threads would only take in turn, spread over processes."""

import signal
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Lock
from typing import Any, Generic, Self, TypeVar

from fewbeat.core.parallel import single_threaded, thread_count

Result = TypeVar("Result")
_LOOK_AGAIN_S = 0.05
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_job_of_this_worker: Callable[..., Any]


class Processes(Generic[Result]):
    """Runs `job` for the threads that call it: for one at a time here, and for the rest in other processes.

    Until `start` has been called and the others are up, the threads take turns here. `job` must pickle.
    """

    def __init__(self, job: Callable[..., Result]) -> None:
        self._job = job
        self._in_use_here, self._starting = Lock(), Lock()
        self._pool: Executor | None = None
        self._started: Future[int] = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)

    def __call__(self, *arguments: object) -> Result:
        while not self._in_use_here.acquire(timeout=0 if self._started.done() else _LOOK_AGAIN_S):
            if self._pool and self._started.done():
                result: Result = self._pool.submit(_work, *arguments).result()
                return result
        try:
            with single_threaded():
                return self._job(*arguments)
        finally:
            self._in_use_here.release()

    def start(self) -> None:
        # Unlike Python's pool, this one does not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        with self._starting:
            if self._pool is None and thread_count() > 1:
                self._pool = ProcessPoolExecutor(
                    thread_count() - 1, initializer=_receive, initargs=(self._job,), env=_ONE_THREAD
                )
                self._started = self._pool.submit(int)


def _receive(job: Callable[..., Any]) -> None:
    global _job_of_this_worker
    _job_of_this_worker = job
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends it, without a second traceback


def _work(*arguments: object) -> Any:
    with single_threaded():
        return _job_of_this_worker(*arguments)


def reuse_freed_memory() -> None:
    """After freeing so large a block, glibc reuses smaller ones and maps none anew."""
    bytes(30 << 20)
