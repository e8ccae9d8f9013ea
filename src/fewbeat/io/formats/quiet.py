"""Keeping libraries' warnings, which may quote a file's header, off the terminal."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_ONE_THREAD = threading.RLock()  # the warning filters are global


@contextmanager
def caught_warnings() -> Iterator[list[warnings.WarningMessage]]:
    with _ONE_THREAD, warnings.catch_warnings(record=True, action="always") as caught:
        yield caught
