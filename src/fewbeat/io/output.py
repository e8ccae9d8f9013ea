"""Writing results: whole or not at all, over nothing but what fewbeat wrote, with text kept as text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from fewbeat.core.errors import FewbeatError, require
from fewbeat.io import authorship
from fewbeat.io.authorship import Author, author, digest
from fewbeat.io.drafts import clear_dead_drafts, draft_of, flush, is_draft
from fewbeat.io.parquet_output import is_parquet, write_rows

Rows = Iterable[Sequence[object]]

REVIEW_FOLDER = "review"
# The demo's files and signals from memory: the next run may be taught from them.
_DATA = re.compile(r"ecgs/.*|labels\.csv|truth\.csv|fewbeat-signals\.h5")
# Text that already starts with the guard is guarded again, so that reading it back is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])")
_clear_dead_drafts_once = lru_cache(clear_dead_drafts)  # a folder may get a file for each record
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@lru_cache(maxsize=1024)  # a day of beats repeats its name and labels 100,000 times
def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def write_table(path: Path, header: Sequence[str], rows: Rows, part_of: Path | None = None) -> None:
    """Stream rows to a file: as Parquet if its name says so, and otherwise as CSV."""
    with whole_file(path, part_of) as draft:
        (write_rows if is_parquet(path) else stream_csv)(draft, header, rows)


def write_csv(path: Path | str, header: Sequence[str], rows: Rows) -> None:
    with whole_file(path) as draft:
        stream_csv(draft, header, rows)


def write_tables(
    path: Path,
    table: tuple[Sequence[str], Rows],
    beside: Mapping[str, tuple[Sequence[str], Rows] | None],
) -> list[Path]:
    """Write a table, and others beside it under its name. One that is None goes with the earlier result."""
    suffix = path.suffix if is_parquet(path) else ".csv"
    named = {path.with_name(f"{path.stem}-{name}{suffix}"): side for name, side in beside.items()}
    wanted = {path: table} | {side: content for side, content in named.items() if content}
    for each in wanted:
        check_output(each)
    for each, (header, rows) in wanted.items():
        write_table(each, header, rows, part_of=path)
    for stale in named.keys() - wanted.keys():
        if (who := author(stale, part_of=path)) is Author.FEWBEAT:
            stale.unlink()
        elif who is Author.PROBABLY_FEWBEAT:
            set_aside(stale)
    return list(wanted)


def stream_csv(draft: Path, header: Sequence[str], rows: Rows) -> None:
    """In UTF-8. None and NaN become empty cells."""
    with draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if not isinstance(value, float) and isinstance(value, (str, os.PathLike)):  # the second test is slow
        return guard(str(value))
    return value if value == value else None  # NaN alone differs from itself


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, a name that is an input's or that `whole_file` would refuse."""
    if is_parquet(path):
        require("pyarrow", extra="parquet")
    if path.is_file() and any(item and item.exists() and path.samefile(item) for item in inputs):
        raise FewbeatError(f"{path} is one of the inputs. Choose another name with -o.")
    _check_replaceable(path)
    clear_dead_drafts(path.resolve().parent)


def _check_replaceable(path: Path) -> Author:
    if path.is_dir():
        raise FewbeatError(f"{path} is a folder. Name a file to write.")
    if (who := author(path)) is Author.USER:
        raise FewbeatError(
            f"{path} exists, and is not a result as fewbeat wrote it. Choose another name, or move it away."
        )
    return who


@contextmanager
def whole_file(path: Path | str, part_of: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, which becomes the result `path` if the block succeeds."""
    path = Path(path)
    _check_replaceable(path)
    _clear_dead_drafts_once(path.resolve().parent)
    with state_file(path) as draft:
        yield draft
        # The file may have changed meanwhile.
        if _check_replaceable(path) is Author.PROBABLY_FEWBEAT and digest(path) != digest(draft):
            set_aside(path.resolve())
    if path.is_file() and not is_draft(path):
        authorship.note_written(path, part_of or path)


@contextmanager
def state_file(path: Path) -> Iterator[Path]:
    """As `whole_file`, for a name of fewbeat's own choice in a folder of its own: it is always replaced."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout
        yield path
        return
    with draft_of(path, Path.touch) as draft:
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        flush(draft)
        draft.replace(path.resolve())


def set_aside(path: Path) -> None:
    path.rename(_free_name(path))


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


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
    if not authorship.is_ours(path):
        raise FewbeatError(
            f"{path} exists and holds files that fewbeat did not write. Name a new folder with -o."
        )
    if not overwrite:
        raise FewbeatError(f"{path} exists. Name another folder with -o, or pass --overwrite to replace it.")


@contextmanager
def whole_folder(path: Path | str, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds. What users put there stays."""
    check_folder(path, overwrite)
    target = Path(path).resolve()
    clear_dead_drafts(target.parent)
    with draft_of(Path(path), Path.mkdir) as draft:
        yield draft
        authorship.write_manifest(draft)
        for name in authorship.files_below(draft):
            flush(draft / name)
        check_folder(path, overwrite)  # another command may have written there meanwhile
        if target.exists():
            _swap(draft, target)
        else:
            draft.rename(target)


def _swap(draft: Path, target: Path) -> None:
    clear_dead_drafts(target)
    ours = authorship.our_files(target)
    replaced = [name for name in ours if not _DATA.fullmatch(name) or (draft / name).exists()]
    for name in replaced:  # on Windows this fails for a file that is open, before anything has changed
        (target / name).rename(target / name)
    # Not hidden, so that it is found after a kill.
    earlier = target.with_name(f"{target.name}.earlier-{secrets.token_hex(4)}")
    try:
        target.rename(earlier)
        draft.rename(target)
    finally:
        if not target.exists():
            earlier.rename(target)
    try:
        for name in replaced:
            (earlier / name).unlink()
            with suppress(OSError):  # one that still holds something
                for parent in Path(name).parents[:-1]:
                    (earlier / parent).rmdir()
        _move_into(earlier, target)
    except OSError as error:
        raise FewbeatError(
            f"{target} is written, but some of your files could not be moved back into it "
            f"({error.strerror}). They are in {earlier}."
        ) from error


def _move_into(source: Path, target: Path) -> None:
    for item in list(source.iterdir()):
        place = target / item.name
        if item.is_dir() and not item.is_symlink() and place.is_dir():
            _move_into(item, place)
        elif item.is_file() and place.is_file() and digest(item) == digest(place):
            item.unlink()
        else:
            item.rename(_free_name(place) if place.exists() else place)
    source.rmdir()
