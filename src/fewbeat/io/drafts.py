"""Hidden drafts, so that a file or a folder appears whole or not at all."""

import os
import re
import secrets
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from fewbeat.core.errors import FewbeatError

_DRAFT = re.compile(r"\.fewbeat-[0-9a-f]{12}(\.[^.]*)?")


@contextmanager
def draft_of(path: Path, make: Callable[[Path], None], inside: bool = False) -> Iterator[Path]:
    """Yield a name on the same disk, hidden from scans, with the suffix that some writers insist on.

    It lies beside `path`, or `inside` it.
    """
    target = path.resolve()
    parent = target if inside else target.parent
    draft = parent / f".fewbeat-{secrets.token_hex(6)}{target.suffix}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            while not draft.exists():  # another command may clear it away before it is locked
                make(draft)
                with suppress(OSError):
                    held.enter_context(_lock(draft, wait=True))
            yield draft
    except OSError as error:
        raise not_written(path, error) from error
    finally:
        _remove(draft)


def temporary_folder(owner: object) -> Path:
    """A private folder that lasts as long as its owner. If the process is killed, the next one removes it."""
    parent = Path(tempfile.gettempdir())
    _clear_temporary_once(parent)
    held = ExitStack()
    folder = held.enter_context(draft_of(parent, partial(Path.mkdir, mode=0o700), inside=True))
    weakref.finalize(owner, held.close)
    return folder


def not_written(path: Path, error: OSError) -> FewbeatError:
    remedy = "Free some space or choose another place."
    if isinstance(error, PermissionError):  # on Windows, also while a program has the file open
        held = "a file in it" if path.is_dir() else "it"
        remedy = f"If Excel or another program has {held} open, close that and try again."
    return FewbeatError(
        f"{path} could not be written ({error.strerror or error}). Any earlier one is intact. {remedy}"
    )


def is_draft(path: Path) -> bool:
    return any(map(_DRAFT.fullmatch, path.parts))


def clear_dead_drafts(folder: Path) -> None:
    """Remove what killed commands left. A running command holds the lock of its draft."""
    for draft in folder.glob(".fewbeat-*"):
        if _DRAFT.fullmatch(draft.name):
            with suppress(OSError), _lock(draft, wait=False):
                _remove(draft)


_clear_temporary_once = cache(clear_dead_drafts)


def flush(path: Path) -> None:
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


@contextmanager
def _lock(draft: Path, wait: bool) -> Iterator[None]:
    """filelock would empty the file, and cannot lock a folder."""
    if sys.platform == "win32":  # which has no flock, but refuses to delete a file that is open
        (marker := draft.with_suffix(".lock")).unlink(missing_ok=True)
        try:
            with marker.open("xb"):
                yield
        finally:
            _remove(marker)
        return
    import fcntl

    descriptor = os.open(draft, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
