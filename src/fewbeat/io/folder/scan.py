"""Finding the ECG files below some paths, and giving each its record id."""

import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import chunked
from fewbeat.io.authorship import MARKERS, is_ours
from fewbeat.io.formats import READERS, UNKNOWN_FORMAT, recognise, record_file
from fewbeat.io.formats.wfdb_header import read_header
from fewbeat.io.parquet_output import is_our_parquet
from fewbeat.io.source import read_bytes

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Batch = list[tuple[str, Path]]  # record ids and their files

_NOT_A_RECORD = re.compile(
    r"(readme|licen[cs]e|records|annotators|\w+sums|dicomdir|provenance|changelog)(\.txt)?|thumbs\.db|~\$.*"
    r"|.*\.(atr|qrs|ann|ari|xws|hea-|html?|md|json|ya?ml|ini|log|py|ipynb|dtd|xsd|xsl)"
)
_NOT_A_FOLDER_OF_RECORDS = ("__MACOSX", "__pycache__", "$RECYCLE.BIN", "@eaDir")
# The first line of a table of labels, of metadata, or of fewbeat's results.
_ABOUT_RECORDS = re.compile(
    rb"\W*(record\W(.*\W)?(label|patient|wave|reason|quality)\b|benchmark,method,)", re.IGNORECASE
)


@dataclass(frozen=True)
class Skipped:
    record: str
    path: Path
    reason: str


@dataclass(frozen=True)
class Scan:
    files: dict[str, Path]  # by record id, sorted
    skipped: list[Skipped]
    inputs: list[Path] = field(default_factory=list)  # every file that is read, which no result may replace


class _Found(NamedTuple):
    root: Path  # the folder that was given, or that holds the file that was given
    below: str  # the path below the root, with forward slashes
    path: Path
    problem: str | None


def scan(paths: Paths, exclude: Iterable[Any] = ()) -> Scan:
    """List the records in files and folders, leaving out those of `exclude` that name a file.

    A record's id is its path below the folder given, without the extension. Only where two ids
    would be equal do they keep the extension or the folder's name.
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    tables = [Path(item) for item in exclude if isinstance(item, str | os.PathLike) and Path(item).is_file()]
    seen = set(map(os.path.realpath, tables))
    found = [item for path in given for item in _find(path, seen)]
    records = [item for item in found if item.problem is None]
    skipped = [Skipped(_printable(item.below), item.path, item.problem) for item in found if item.problem]
    if not records:
        detail = (
            f" {skipped[0].reason}" if skipped else " Name a folder of ECGs, such as WFDB, EDF or CSV files."
        )
        raise FewbeatError(f"No ECG files were found in {', '.join(map(str, given)) or 'no path'}.{detail}")
    files = dict(zip(_record_ids(records), (item.path for item in records), strict=True))
    skipped.sort(key=lambda item: item.record)
    return Scan(dict(sorted(files.items())), skipped, [*files.values(), *tables])


def in_batches(files: Batch, most: int, threads: int) -> Iterator[Batch]:
    """Of `most` files, or of fewer where that is needed to give each thread several."""
    return chunked(files, max(1, min(most, len(files) // (4 * threads))))


def _find(path: Path, seen: set[str]) -> Iterator[_Found]:
    if path.is_dir():
        yield from _walk(path, path, "", seen)
        return
    path = record_file(path)
    if not path.exists():
        raise FewbeatError(f"{path} does not exist. Check the path.")
    if _is_new(os.path.realpath(path), seen):
        yield _Found(path.parent, path.name, path, None)


def _is_new(real_path: str, seen: set[str]) -> bool:
    known = real_path in seen
    seen.add(real_path)
    return not known


def _walk(root: Path, folder: Path, below: str, seen: set[str]) -> Iterator[_Found]:
    real = os.path.realpath(folder)
    if not _is_new(real, seen):  # excluded, given twice, or linked in a loop
        return
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry.is_dir() for entry in listing if not entry.name.startswith(".")}
    except OSError as error:
        yield _Found(root, below or str(folder), folder, f"{folder} cannot be opened ({error.strerror}).")
        return
    if below and any(name in entries for name in MARKERS) and is_ours(folder):
        return
    for name in _without_companions(folder, [name for name, is_folder in entries.items() if not is_folder]):
        path = folder / name
        if _is_new(real + os.sep + name, seen) and not _is_about_records(path):
            known = _split(name)[1] or (path.is_file() and os.access(path, os.R_OK) and recognise(path))
            yield _Found(root, below + name, path, None if known else f"{path} {UNKNOWN_FORMAT}")
    for name in sorted(name for name, is_folder in entries.items() if is_folder):
        if name not in _NOT_A_FOLDER_OF_RECORDS:
            yield from _walk(root, folder / name, f"{below}{name}/", seen)


def _without_companions(folder: Path, names: list[str]) -> list[str]:
    """Leave out documents, and the signal files, annotations and segments of WFDB records."""
    headers = {name[:-4]: name for name in names if name[-4:].lower() == ".hea"}
    kept, with_signal = [], set()
    for name in names:
        stem, dot, suffix = name.rpartition(".")
        suffix = dot + suffix.lower()
        if stem in headers and (suffix == ".mat" or suffix not in READERS):
            if suffix in (".dat", ".mat"):
                with_signal.add(stem)
        elif suffix == ".hea" or not _NOT_A_RECORD.fullmatch(name.lower()):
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
    names = (
        [s.file for s in header.signals] + [f"{name}.hea" for name, _ in header.segments] if header else []
    )
    return [name for name in names if name != header_file.name]


def _is_about_records(path: Path) -> bool:
    suffix = path.name[-4:].lower()
    try:
        if suffix in (".csv", ".tsv") and path.is_file():
            return bool(_ABOUT_RECORDS.match(read_bytes(path, 0, 512)))
        if suffix == ".npz" and path.is_file():
            with zipfile.ZipFile(path) as archive:
                return "embedding.npy" in archive.namelist()
        return is_our_parquet(path)
    except (OSError, zipfile.BadZipFile):  # reading the record will report it
        return False


def _split(name: str) -> tuple[str, str]:
    """A name and its extension, if that is one of an ECG file. DICOM files often have dots but none."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if stem and dot + suffix.lower() in (*READERS, ".dat") else (name, "")


def _record_ids(records: list[_Found]) -> list[str]:
    ids = [re.sub(r"\.[A-Za-z][A-Za-z\d]{0,6}$", "", item.below) for item in records]
    for depth in range(max(len(root.absolute().parts) for root in {item.root for item in records}) + 2):
        counts = Counter(ids)
        if len(counts) == len(ids):
            break
        rivals = defaultdict(list)
        for index, record in enumerate(ids):
            if counts[record] > 1:
                rivals[record].append(index)
        for indices in rivals.values():
            longer = _tell_apart([records[index] for index in indices], depth)
            for index, record in zip(indices, longer, strict=True):
                ids[index] = record
    return [_printable(record) for record in ids]


def _tell_apart(rivals: list[_Found], depth: int) -> list[str]:
    """Keep the extensions if they suffice, or else one more folder name than at the last try."""
    if depth == 0 and len({item.below for item in rivals}) == len(rivals):
        return [item.below for item in rivals]
    folders = [Path(os.path.abspath(item.root)).parts[1:][-depth - 1 :] for item in rivals]  # noqa: PTH100
    whole = ["/".join([*parts, item.below]) for parts, item in zip(folders, rivals, strict=True)]
    stems = [_split(name)[0] for name in whole]
    return [
        stem if stems.count(stem) == whole.count(name) else name
        for stem, name in zip(stems, whole, strict=True)
    ]


def _printable(name: str) -> str:
    """File names that are not valid UTF-8 could not be written to a table."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
