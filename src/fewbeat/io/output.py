"""Writing results so that they appear whole or not at all, and so that text stays text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from fewbeat.errors import FewbeatError, require
from fewbeat.io.parquet_output import is_parquet, write_rows

MARKERS = ("run.json", "card.json")  # one of these makes a folder ours
REVIEW_FOLDER = "review"  # holds a person's labels, so it outlives the run that it lies in
# Text that already starts with the guard is guarded again, so that reading it back is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])")
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@lru_cache(maxsize=1024)  # a day of beats repeats its name and labels 100,000 times
def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream rows to a file: as Parquet if its name says so, and otherwise as CSV."""
    if is_parquet(path):
        with whole_file(path) as draft:
            write_rows(draft, header, rows)
    else:
        write_csv(path, header, rows)


def write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream rows to a UTF-8 file. None and NaN become empty cells."""
    with (
        whole_file(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if not isinstance(value, float) and isinstance(value, (str, os.PathLike)):  # the second test is slow
        return guard(str(value))
    return value if value == value else None  # NaN alone differs from itself


def check_output(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, to write a result over one of the files that it is made from."""
    if is_parquet(path):
        require("pyarrow", extra="parquet")
    if path.is_dir():
        raise FewbeatError(f"{path} is a folder. Name a file to write.")
    if path.is_file() and any(item and item.exists() and path.samefile(item) for item in inputs):
        raise FewbeatError(f"{path} is one of the inputs. Choose another name with -o.")


@contextmanager
def whole_file(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise FewbeatError(f"{path} is a folder. Name a file to write.")
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    draft = _draft_beside(target)
    try:
        with _writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.touch()
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            _flush(draft)
            draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def check_folder(path: Path | str, overwrite: bool = False) -> None:
    """Refuse, before any work is done, a folder that `whole_folder` would not replace."""
    path = Path(path)
    if not path.exists():
        return
    if not path.is_dir():
        raise FewbeatError(f"{path} is a file. Name a new folder with -o.")
    if Path.cwd().is_relative_to(path.resolve()):
        raise FewbeatError(f"{path} is or holds the current folder. Name a new folder with -o.")
    if not any(path.iterdir()):
        return
    if not is_ours(path):
        raise FewbeatError(
            f"{path} exists and holds files that fewbeat did not write. Name a new folder with -o."
        )
    if not overwrite:
        raise FewbeatError(f"{path} exists. Name another folder with -o, or pass --overwrite to replace it.")


def is_ours(folder: Path) -> bool:
    markers = (folder / name for name in MARKERS)
    return any(marker.is_file() and b'"format_version"' in marker.read_bytes() for marker in markers)


@contextmanager
def whole_folder(path: Path | str, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary folder, which takes the place of `path` if the block succeeds."""
    check_folder(path, overwrite)
    target = Path(path).resolve()
    draft = _draft_beside(target)
    try:
        with _writing(path):
            draft.mkdir(parents=True)
            yield draft
            for file in draft.rglob("*"):
                if file.is_file():
                    _flush(file)
            check_folder(path, overwrite)  # another command may have written there meanwhile
            _swap(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    # Not hidden, so that it is found after a kill between the two renames.
    earlier = target.with_name(f"{target.name}.earlier-{secrets.token_hex(4)}")
    try:
        target.rename(earlier)
        draft.rename(target)
    finally:
        if not target.exists():
            earlier.rename(target)
    if (earlier / REVIEW_FOLDER).exists():
        try:
            (earlier / REVIEW_FOLDER).rename(target / REVIEW_FOLDER)
        except OSError:
            return
    shutil.rmtree(earlier, ignore_errors=True)


def _draft_beside(target: Path) -> Path:
    """Hidden from scans, on the same disk, and with the suffix that some writers insist on."""
    return target.with_name(f".fewbeat-{secrets.token_hex(6)}{target.suffix}")


def _flush(path: Path) -> None:
    with path.open("ab") as file:
        os.fsync(file.fileno())


@contextmanager
def _writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FewbeatError(
            f"{path} could not be written ({error.strerror or error}). Any earlier one is intact. "
            "Free some space or choose another place."
        ) from error
