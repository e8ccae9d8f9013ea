"""Writing results: whole or not at all, over nothing but what fewbeat wrote, with text kept as text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from fewbeat.core.errors import FewbeatError, require
from fewbeat.io import authorship
from fewbeat.io.authorship import MANIFEST_FILE, digest, has_digest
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
        write = write_rows if is_parquet(path) else stream_csv
        write(draft, header, rows)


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
    tables, stale = {path: table}, []
    for name, side_table in beside.items():
        side_path = path.with_name(f"{path.stem}-{name}{suffix}")
        if side_table:
            tables[side_path] = side_table
        else:
            stale.append(side_path)
    for target in tables:
        check_output(target)
    for target, (header, rows) in tables.items():
        write_table(target, header, rows, part_of=path)
    for side_path in stale:
        if authorship.is_as_written(side_path, part_of=path):
            side_path.unlink()
    return list(tables)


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


def _check_replaceable(path: Path) -> None:
    if path.is_dir():
        raise FewbeatError(f"{path} is a folder. Name a file to write.")
    if path.is_file() and path.stat().st_size and not authorship.is_as_written(path):
        raise FewbeatError(
            f"{path} exists, and is not a result as fewbeat wrote it on this computer. "
            "Choose another name, or move it away."
        )


@contextmanager
def whole_file(path: Path | str, part_of: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, which becomes the result `path` if the block succeeds."""
    path = Path(path)
    _check_replaceable(path)
    _clear_dead_drafts_once(path.resolve().parent)
    with state_file(path) as draft:
        yield draft
        _check_replaceable(path)  # it may have changed meanwhile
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


def replace_files(folder: Path, write: Callable[[Path], object], remove: Iterable[str] = ()) -> list[Path]:
    """Replace some files of a run in place, each whole or not at all. The others are not touched.

    Args:
        folder: The run.
        write: Writes the new files into the empty folder that it is given.
        remove: Names of files that are out of date if `write` makes no new one.

    Returns:
        The new names of files that the user had edited or made, such as `report-earlier-1.html`.
    """
    clear_dead_drafts(folder)
    with draft_of(folder, Path.mkdir, inside=True) as draft:
        write(draft)
        fresh = authorship.digests_below(draft)
        noted = authorship.read_manifest(folder)
        outdated = [*fresh, *(name for name in remove if name in noted and name not in fresh)]
        present = [name for name in outdated if os.path.lexists(folder / name)]
        _check_closed(folder / name for name in present)
        kept = []
        for name in present:
            if not has_digest(folder / name, noted.get(name)) and not has_digest(
                folder / name, fresh.get(name)
            ):
                kept.append(_set_aside(folder / name))
        for name in outdated:
            if name in fresh:
                _move_over(draft / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        # Last, since after a crash a file with an old digest is merely kept as the user's.
        untouched = {name: value for name, value in noted.items() if name not in outdated}
        authorship.write_manifest(draft / MANIFEST_FILE, untouched | fresh)
        _move_over(draft / MANIFEST_FILE, folder / MANIFEST_FILE)
    return kept


def _move_over(source: Path, target: Path) -> None:
    flush(source)
    if target.exists():
        shutil.copymode(target, source)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _check_closed(paths: Iterable[Path]) -> None:
    """On Windows this fails for a file that a program has open, before anything has changed."""
    for path in paths:
        path.rename(path)


def _set_aside(path: Path) -> Path:
    return path.rename(_free_name(path))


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
    if not (authorship.is_ours(path) or authorship.read_manifest(path)):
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
        authorship.write_manifest(draft / MANIFEST_FILE, authorship.digests_below(draft))
        for name in authorship.files_below(draft):
            flush(draft / name)
        check_folder(path, overwrite)  # another command may have written there meanwhile
        if target.exists():
            _swap(draft, target)
        else:
            draft.rename(target)


def _swap(draft: Path, target: Path) -> None:
    clear_dead_drafts(target)
    noted, fresh = authorship.read_manifest(target), authorship.read_manifest(draft)
    present = set(authorship.files_below(target))
    outdated = [name for name in noted if name in present and (name in fresh or not _DATA.fullmatch(name))]
    unchanged = [name for name in outdated if has_digest(target / name, noted[name])]
    _check_closed(target / name for name in present if name in outdated or name in fresh)
    # Not hidden, so that it is found after a kill.
    earlier = target.with_name(f"{target.name}.earlier-{secrets.token_hex(4)}")
    try:
        target.rename(earlier)
        draft.rename(target)
    finally:
        if not target.exists():
            earlier.rename(target)
    try:
        (earlier / MANIFEST_FILE).unlink(missing_ok=True)
        for name in outdated:
            if name in unchanged:
                _delete(earlier, name)
            elif not has_digest(earlier / name, fresh.get(name)):
                _set_aside(earlier / name)
        _move_into(earlier, target)
    except OSError as error:
        raise FewbeatError(
            f"{target} is written, but some of your files could not be moved back into it "
            f"({error.strerror}). They are in {earlier}."
        ) from error


def _delete(folder: Path, name: str) -> None:
    """With the folders that the file leaves empty."""
    (folder / name).unlink()
    with suppress(OSError):  # one that still holds something
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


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
