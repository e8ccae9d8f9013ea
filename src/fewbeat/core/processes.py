"""Work of many small steps in Python, which threads would only take in turn, spread over processes."""

import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Generic, Self, TypeVar

from fewbeat.core.parallel import single_threaded, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class _Workers:
    """The other processes. One takes half a second to start, so all the jobs of a command share them."""

    def __init__(self) -> None:
        self.pool: Executor | None = None
        self._keepers = 0
        self._lock = Lock()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Workers that start within this block last until its end."""
        with self._lock:
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                if self.pool and not self._keepers:
                    self.pool.shutdown(wait=False)
                    self.pool = None

    def start(self) -> Executor:
        # Unlike Python's pool, this one does not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        with self._lock:
            if self.pool is None:
                self.pool = ProcessPoolExecutor(thread_count() - 1, initializer=_set_up, env=_ONE_THREAD)
            return self.pool


workers = _Workers()


class Processes(Generic[Item, Result]):
    """Runs `job` in the workers and here. Until `start` has been called and a worker has it, only here.

    `job` must pickle.
    """

    def __init__(self, job: Callable[[Item], Result]) -> None:
        self._job = job
        self._to_close = ExitStack()
        self._job_file: Path | None = None
        self._received: Future[None] = Future()

    def __enter__(self) -> Self:
        self._to_close.enter_context(workers.kept())
        return self

    def __exit__(self, *_: object) -> None:
        self._to_close.close()

    def start(self) -> None:
        if self._job_file is None and thread_count() > 1:
            # A job holds megabytes of weights, so each worker reads it once, and not with each item.
            self._job_file = Path(self._to_close.enter_context(TemporaryDirectory())) / "job"
            self._job_file.write_bytes(pickle.dumps(self._job))
            self._received = workers.start().submit(_receive, self._job_file)

    def map(self, items: Iterable[Item]) -> Iterator[Result]:
        """In order. An item is done here when every worker has another waiting behind its present one."""
        most_in_workers = 2 * (thread_count() - 1)
        ahead: deque[Future[Result]] = deque()
        for item in items:
            in_workers = sum(not future.done() for future in ahead)
            if self._job_file and self._received.done() and in_workers < most_in_workers:
                ahead.append(workers.start().submit(_work, self._job_file, item))
            else:
                ahead.append(self._done_here(item))
            while ahead and (ahead[0].done() or len(ahead) > 4 * thread_count()):
                yield ahead.popleft().result()
        for future in ahead:
            yield future.result()

    def _done_here(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        with single_threaded():
            future.set_result(self._job(item))
        return future


def _set_up() -> None:
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends it, without a second traceback


@lru_cache(maxsize=2)
def _job_in(file: Path) -> Callable[..., Any]:
    job: Callable[..., Any] = pickle.loads(file.read_bytes())
    return job


def _receive(file: Path) -> None:
    _job_in(file)


def _work(file: Path, item: object) -> Any:
    with single_threaded():
        return _job_in(file)(item)


def reuse_freed_memory() -> None:
    """After freeing so large a block, glibc reuses smaller ones and maps none anew."""
    bytes(30 << 20)
