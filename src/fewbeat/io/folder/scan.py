"""Finding the ECG files below some paths, and giving each its record id."""

import filecmp
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import chunked
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.authorship import MARKERS, is_ours
from fewbeat.io.containers import open_archive, outer_file, records_inside
from fewbeat.io.containers.memory import Held
from fewbeat.io.containers.row_text import HEAD_BYTES, is_wide
from fewbeat.io.folder.ids import Found, name_records, printable_name, split_extension
from fewbeat.io.formats import READERS, recognise, record_file
from fewbeat.io.formats.wfdb_header import beside, read_header
from fewbeat.io.parquet_output import is_our_parquet
from fewbeat.io.reading import log_left_out, naming
from fewbeat.io.source import read_bytes
from fewbeat.io.text import UNKNOWN_FORMAT

PathLike = str | os.PathLike[str]
Paths = Any  # one path or several; or a mapping of ids to Recordings, a list of them, or an array of records
Batch = list[tuple[str, Path]]  # record ids and their files

_HIDDEN = (".", "~$")  # the second marks a file that Excel has open
_NOT_A_RECORD = re.compile(
    r"(readme|licen[cs]e|records|annotators|\w+sums|dicomdir|provenance|changelog)(\.txt)?|thumbs\.db|~\$.*"
    r"|.*\.(atr|qrs|ann|ari|xws|hea-|html?|md|json|ya?ml|ini|log|py|ipynb|dtd|xsd|xsl)"
)
_NOT_A_FOLDER_OF_RECORDS = ("__MACOSX", "__pycache__", "$RECYCLE.BIN", "@eaDir")
# The first line of a table about records: labels, metadata, measurements or scores.
_ABOUT_RECORDS = re.compile(
    rb"\W*(record|patient|label|benchmark|step)\W(.*\W)?"
    rb"(label|patient|records|wave|reason|quality|heart_rate_bpm|metric|loss)\b",
    re.IGNORECASE,
)
_WIDE_RESULT = re.compile(rb"\W*record\W.*\W(score_|qtc_fridericia_ms)")


@dataclass(frozen=True)
class Skipped:
    record: str
    path: Path
    reason: str


@dataclass(frozen=True)
class Scan:
    files: Mapping[str, Path]  # by record id
    skipped: list[Skipped]
    inputs: list[Path] = field(default_factory=list)  # every file that is read, which no result may replace
    held: Held | None = None  # records in memory, whose paths work while this is kept


def scan(paths: Paths, exclude: Iterable[Any] = (), options: ReadOptions = ReadOptions()) -> Scan:
    """List the records in files, folders or memory, leaving out those of `exclude` that name a file.

    A record's id is its path below the folder given, without the extension. Only where two ids
    would be equal do they keep the extension or the folder's name.
    """
    tables = [Path(item) for item in exclude if _is_path(item) and Path(item).is_file()]
    if _is_path(paths):
        paths = [paths]
    if not isinstance(paths, Iterable | Recording):
        kind = type(paths).__name__
        raise FewbeatError(f"Give paths, a mapping of ids to Recordings or an array, not {kind}.")
    if not (isinstance(paths, Recording) or hasattr(paths, "items") or hasattr(paths, "shape")):
        paths = list(paths)  # an iterator can be read only once
    if isinstance(paths, Mapping | Recording) or hasattr(paths, "columns") or not all(map(_is_path, paths)):
        with naming("The collection of records"):
            held = Held(paths, options.hints)
        return Scan(held.files, [], tables, held)
    return _scan_files([Path(path) for path in paths], tables, options)


def _scan_files(given: list[Path], tables: list[Path], options: ReadOptions) -> Scan:
    seen = set(map(os.path.realpath, tables))
    found = [item for path in given for item in _find(path, seen)]
    records = [item for item in found if item.problem is None]
    skipped = [Skipped(printable_name(item.below), item.path, item.problem) for item in found if item.problem]
    if not records:
        detail = skipped[0].reason if skipped else "Name a folder of ECGs, such as WFDB, EDF or CSV files."
        raise FewbeatError(f"No ECG files were found in {', '.join(map(str, given)) or 'no path'}. {detail}")
    files, unread = name_records(records, lambda path: records_inside(path, options.hints))
    for record, path, name in unread:
        reason = (
            f"{path} also holds the array {name}, which is not read. Name every ECG's array with --variables."
        )
        skipped.append(Skipped(record, path, reason))
    skipped.sort(key=lambda item: item.record)
    return Scan(files, skipped, [*given, *(item.path for item in records), *tables])


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def in_batches(files: Collection[tuple[str, Path]], most: int, threads: int) -> Iterator[Batch]:
    """Of `most` files, or of fewer where that is needed to give each thread several."""
    return chunked(files, max(1, min(most, len(files) // (4 * threads))))


def _find(path: Path, seen: set[str]) -> Iterator[Found]:
    if path.is_dir():
        yield from _walk(path, path, "", seen)
        return
    path = record_file(path)
    if not (file := outer_file(path)[0]).exists():
        raise FewbeatError(f"{path} does not exist. Check the path.")
    if not _is_new(os.path.realpath(path), seen):
        return
    if path == file and path.suffix.lower() == ".zip":
        yield from _in_zip(path, path, "")
    else:
        yield Found(path.parent, path.name, path, None)


def _in_zip(root: Path, path: Path, below: str) -> Iterator[Found]:
    """As in a folder of its name. In a folder, members that lie unpacked beside it are left out."""
    try:
        with naming(str(path)):
            archive = open_archive(path)
            archive.unpack_all()
    except FewbeatError as error:
        yield Found(root, below.rstrip("/") or path.name, path, error.message)
        return
    for name, problem in archive.problems.items():
        yield Found(root, below + name, path / name, f"{path / name} {problem}")
    for item in _walk(archive.folder, archive.folder, "", set(), in_zip=True):
        copies = (path.parent / item.below, path.with_suffix("") / item.below) if below else ()
        if item.below not in archive.problems and not any(_are_same(copy, item.path) for copy in copies):
            problem = item.problem and item.problem.replace(str(archive.folder), str(path))
            yield Found(root, below + item.below, path / item.below, problem)


def _are_same(first: Path, second: Path) -> bool:
    return first.is_file() and filecmp.cmp(first, second, shallow=False)


def _is_new(real_path: str, seen: set[str]) -> bool:
    known = real_path in seen
    seen.add(real_path)
    return not known


def _walk(root: Path, folder: Path, below: str, seen: set[str], in_zip: bool = False) -> Iterator[Found]:
    real = os.path.realpath(folder)
    if not _is_new(real, seen):  # excluded, given twice, or linked in a loop
        return
    try:
        with os.scandir(folder) as listing:
            entries = {
                entry.name: _is_folder(entry) for entry in listing if not entry.name.startswith(_HIDDEN)
            }
    except OSError as error:
        yield Found(root, below or str(folder), folder, f"{folder} cannot be opened ({error.strerror}).")
        return
    if below and any(name in entries for name in MARKERS) and is_ours(folder):
        return
    for name in _without_companions(folder, [name for name, is_folder in entries.items() if not is_folder]):
        path = folder / name
        if not _is_new(real + os.sep + name, seen):
            continue
        if _is_about_records(path):
            log_left_out("an archive" if in_zip else str(root), [f"{below}{name}, a table about records"])
        elif name.lower().endswith(".zip") and not in_zip and path.is_file():
            yield from _in_zip(root, path, f"{below}{path.stem}/")
        else:
            yield Found(
                root, below + name, path, None if _has_known_format(path) else f"{path} {UNKNOWN_FORMAT}"
            )
    for name in sorted(name for name, is_folder in entries.items() if is_folder):
        if name not in _NOT_A_FOLDER_OF_RECORDS:
            yield from _walk(root, folder / name, f"{below}{name}/", seen, in_zip)


def _has_known_format(path: Path) -> bool:
    if split_extension(path.name)[1]:
        return True
    return path.is_file() and os.access(path, os.R_OK) and recognise(path) is not None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # such as a link to itself, which is then listed as a file that cannot be read
        return False


def _without_companions(folder: Path, names: list[str]) -> list[str]:
    """Leave out documents, and the signal files, annotations and segments of WFDB records."""
    plain = {name: name.removesuffix(".gz") for name in names}
    headers = {plain[name][:-4]: name for name in names if plain[name].lower().endswith(".hea")}
    kept, with_signal = [], set()
    for name in names:
        stem, dot, suffix = plain[name].rpartition(".")
        suffix = dot + suffix.lower()
        if stem in headers and (suffix == ".mat" or suffix not in READERS):
            if suffix in (".dat", ".mat"):
                with_signal.add(stem)
        elif suffix == ".hea" or not _NOT_A_RECORD.fullmatch(plain[name].lower()):
            kept.append(name)
    # Only a header with no signal file of its own name is opened, which keeps large folders quick.
    parts = {
        part for stem, name in headers.items() if stem not in with_signal for part in _parts(folder / name)
    }
    if any(name.endswith(".ecg") for name in kept):  # also a suffix of WFDB annotations
        parts |= {f"{stem}.ecg" for stem in headers}
    return [name for name in kept if name not in parts]


def _parts(header_file: Path) -> list[str]:
    try:
        header = read_header(header_file) if header_file.is_file() else None
    except (FewbeatError, OSError):  # reading the record will report it
        return []
    if header is None:
        return []
    names = [signal.file for signal in header.signals] + [f"{name}.hea" for name, _ in header.segments]
    on_disk = [Path(beside(header_file, name)).name for name in names]
    return [name for name in on_disk if name != header_file.name]


def _is_about_records(path: Path) -> bool:
    suffix = path.name[-4:].lower()
    try:
        if suffix in (".csv", ".tsv") and path.is_file():
            head = read_bytes(path, 0, HEAD_BYTES)
            return bool(_WIDE_RESULT.match(head) or (_ABOUT_RECORDS.match(head[:512]) and not is_wide(head)))
        if suffix == ".npz" and path.is_file():
            with zipfile.ZipFile(path) as archive:
                return "embedding.npy" in archive.namelist()
        return is_our_parquet(path)
    except (OSError, zipfile.BadZipFile):  # reading the record will report it
        return False
