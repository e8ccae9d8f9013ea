"""Working through files on a Dask cluster: in order, in bounded memory, and whatever becomes of a worker."""

import logging
import pickle
import secrets
import socket
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

from fewbeat.core.errors import FewbeatError, require
from fewbeat.core.parallel import single_threaded
from fewbeat.io.cache import code_digest
from fewbeat.io.containers import outer_file
from fewbeat.io.folder.scan import Batch, Skipped, in_batches

Result = TypeVar("Result")

_BATCH = 32  # files; enough to hide the scheduler's milliseconds
_AHEAD = 4  # batches for each thread of the cluster
_PATIENCE_S = 10
_SHARED_CODE = ("encoder", "waves", "weights")


def map_on_cluster(
    work: Callable[[Batch], list[Result | Skipped]], files: Batch, address: str
) -> Iterator[list[Result | Skipped]]:
    """Yield `work(batch)` for consecutive batches of `files`. Dask repeats what a lost worker held."""
    require("distributed", extra="cluster")
    from distributed import KilledWorker

    with _connected(address) as client:
        cluster = _Cluster(client, work)
        batches = in_batches([(record, path.absolute()) for record, path in files], _BATCH, cluster.threads)
        ahead: deque[tuple[Batch, Any]] = deque()
        for number in count():
            if number % _AHEAD**2 == 0:  # workers come and go
                cluster.count_threads()
            room = max(0, _AHEAD * cluster.threads - len(ahead))
            ahead.extend((batch, cluster.submit(batch)) for batch in islice(batches, room))
            if not ahead:
                return
            batch, future = ahead.popleft()
            try:
                yield cluster.result(future)
            except KilledWorker:
                for _, later in ahead:
                    cluster.wait(later)
                yield [outcome for file in batch for outcome in cluster.alone(*file)]


class _Cluster:
    def __init__(self, client: Any, work: Callable[[Batch], Any]) -> None:
        import cloudpickle

        self.client, self.name, self.numbers = client, f"fewbeat-{secrets.token_hex(8)}", count()
        # The result of a task, unlike scattered data, is made again if its worker is lost.
        self.send = partial(client.submit, _unpacked, cloudpickle.dumps(work), code_digest(*_SHARED_CODE))
        self.work = self.send(pure=False)
        self.count_threads()

    def count_threads(self) -> None:
        self.threads = max(1, sum(self.client.nthreads().values()))

    def submit(self, batch: Batch) -> Any:
        # Packed, or Dask would search the records' names for those of its own tasks.
        files = (outer_file(path)[0] for _, path in batch)
        packed = pickle.dumps((batch, next(filter(Path.is_file, files), None)))
        key = (self.name, next(self.numbers))
        return self.client.submit(_run, self.work, packed, code_digest(*_SHARED_CODE), key=key)

    def result(self, future: Any) -> Any:
        self.wait(future)
        return future.result()

    def wait(self, future: Any) -> None:
        """A cluster that grows on demand has no worker at first, so that is no error."""
        with suppress(TimeoutError):
            future.exception(timeout=_PATIENCE_S)
            return
        if not self.client.nthreads():
            print("The cluster has no workers. Waiting for one; Ctrl-C stops.", file=sys.stderr)
        future.exception()

    def alone(self, record: str, path: Path) -> Any:
        """Dask blames every task of a worker that dies, so only a file that is run alone can be the cause."""
        from distributed import KilledWorker

        if self.work.exception():  # it too was blamed for a worker's death, which would fail every file
            self.work = self.send(pure=False)
        try:
            return self.result(self.submit([(record, path)]))
        except KilledWorker:
            reason = f"{path} stopped every worker that took it up. Give the workers more memory."
            return [Skipped(record, path, reason)]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        if not address.strip():  # Dask would choose one
            raise ValueError("the address is empty")
        client = Client(address, timeout=_PATIENCE_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FewbeatError(
            f"No Dask scheduler answers at {address} ({error}). Give --cluster the address that "
            "`dask scheduler` prints, such as tcp://head-node:8786."
        ) from error
    with _without_tracebacks(), client:
        try:
            yield client
        except FewbeatError:
            raise
        except Exception as error:  # from the scheduler, the network or a worker's imports
            raise FewbeatError(
                f"The cluster at {address} failed ({type(error).__name__}: {error}). Check that the "
                "scheduler is running, and that it and every worker have this fewbeat. Then run this again."
            ) from error


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """The client logs the failures that it also raises."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _unpacked(work: bytes, code: bytes) -> Any:
    _check_code(code)
    return pickle.loads(work)


def _run(work: Callable[[Batch], Result], packed: bytes, code: bytes) -> Result:
    _check_code(code)
    batch, present = pickle.loads(packed)
    if present and not present.is_file():
        raise FewbeatError(
            f"The worker on {socket.gethostname()} cannot see {present}. "
            "Put the files where every worker finds them under the same path."
        )
    with single_threaded():
        return work(batch)


def _check_code(code: bytes) -> None:
    if code != code_digest(*_SHARED_CODE):
        raise FewbeatError(
            f"The worker on {socket.gethostname()} has another version of fewbeat. "
            "Install this one on every worker, and restart them."
        )
