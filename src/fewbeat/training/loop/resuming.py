"""The folder beside a result in which a training run keeps what it needs to resume."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.io.drafts import clear_dead_drafts
from fewbeat.io.output import check_folder, state_file
from fewbeat.training.loop.distributed import launched

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.safetensors"
_SETTINGS_FILE = "run.json"


def checkpoint_folder(output: Path) -> Path:
    return output.resolve().with_name(f"{output.resolve().name}.unfinished")


@contextmanager
def resumable(output: Path, settings: Mapping[str, object], overwrite: bool) -> Iterator[Path]:
    """Yield the run's folder. It holds a copy of the signals, so it stays only if there is work to resume.

    A run with other `settings` that left a checkpoint there is given up only with `overwrite`.
    """
    folder, processes = checkpoint_folder(output), launched()
    if not processes.is_main_process:
        processes.wait_for_everyone()
        yield folder
        return
    lock = _claim(folder, json.loads(json.dumps({"format_version": FORMAT_VERSION, **settings})), overwrite)
    keep = True  # after Ctrl-C
    try:
        processes.wait_for_everyone()
        yield folder
        keep = False
    except Exception:
        keep = has_checkpoint(folder)
        raise
    finally:
        lock.release()
        if not keep:
            _remove(folder)


def _remove(folder: Path) -> None:
    """All but what a user has put there."""
    clear_dead_drafts(folder)
    for ours in [*folder.glob("*/lock"), *folder.glob(f"*/{CHECKPOINT_FILE}")]:  # a lock marks copied signals
        shutil.rmtree(ours.parent, ignore_errors=True)
    with suppress(OSError):
        for name in (_SETTINGS_FILE, "lock"):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def has_checkpoint(folder: Path) -> bool:
    return any(folder.glob(f"*/{CHECKPOINT_FILE}"))


def _claim(folder: Path, settings: dict[str, object], overwrite: bool) -> FileLock:
    # A kill in the first instant leaves only a lock or a hidden draft.
    if any(path.name != "lock" for path in folder.glob("[!.]*")) or folder.is_file():
        check_folder(folder, overwrite=True)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FewbeatError(f"Another run is at work in {folder}. Wait for it, or name another -o.") from None
    earlier = read_versioned(folder / _SETTINGS_FILE, FORMAT_VERSION) if has_checkpoint(folder) else settings
    if changed := [name for name in settings if earlier.get(name) != settings[name]]:
        if not overwrite:
            lock.release()
            raise FewbeatError(
                f"{folder} holds an unfinished run that differs in: {', '.join(changed)}. "
                "Repeat its command to resume it, or pass --overwrite to start again."
            )
        for checkpoint in folder.glob(f"*/{CHECKPOINT_FILE}"):
            checkpoint.unlink()
    with state_file(folder / _SETTINGS_FILE) as draft:
        draft.write_text(json.dumps(settings), encoding="utf-8")
    return lock
