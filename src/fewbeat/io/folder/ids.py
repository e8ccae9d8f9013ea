"""Giving each record that was found an id that no other has."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fewbeat.io.containers.records import Records
from fewbeat.io.formats import READERS


class Found(NamedTuple):
    root: Path  # the folder that was given, or that holds the file that was given
    below: str  # the path below the root, with forward slashes
    path: Path
    problem: str | None


class Named(NamedTuple):
    files: Mapping[str, Path]  # by record id
    unread: list[
        tuple[str, Path, str]
    ]  # the id, file and name of each array that is left out and may be ECGs


class _Contents(NamedTuple):
    names: list[str]
    are_ids: bool


class _Paths(Mapping[str, Path]):
    """A Path takes five times the memory of its text, and one file may hold millions of records."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def __getitem__(self, record: str) -> Path:
        return Path(self._texts[record])

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


def name_records(found: list[Found], inside: Callable[[Path], Records | None]) -> Named:
    """Files in the order of their ids, and the records inside a file in its order."""
    files = sorted(zip(_file_ids(found), (item.path for item in found), strict=True))
    contents: dict[str, _Contents] = {}
    unread = []
    for file, path in files:
        if records := inside(path):
            unread += [(f"{file}/{name}", path, name) for name in records.unread]
            if "" not in records.rows:
                contents[file] = _Contents(list(records.rows), records.has_ids)
    if not contents:
        return Named(dict(files), unread)
    claims = Counter(file for file, _ in files if file not in contents)
    claims.update(name for names, are_ids in contents.values() if are_ids for name in names)
    paths = {}
    for file, path in files:
        if file not in contents:
            paths[file] = str(path)
            continue
        for name in contents[file].names:
            if contents[file].are_ids and claims[name] == 1:
                record = name
            elif claims[f"{file}/{name}"]:
                record = f"{file}{path.suffix}/{name}"
            else:
                record = f"{file}/{name}"
            paths[record] = f"{path}/{name}"
    return Named(_Paths(paths), unread)


def split_extension(name: str) -> tuple[str, str]:
    """A name and its extension, if that is one of an ECG file. DICOM files often have dots but none."""
    stem, dot, suffix = name.removesuffix(".gz").rpartition(".")
    suffix = dot + suffix.lower()
    return (stem, suffix) if stem and suffix in (*READERS, ".dat", ".zip") else (name, "")


def _file_ids(records: list[Found]) -> list[str]:
    ids = [re.sub(r"\.[A-Za-z][A-Za-z\d]{0,6}(\.gz)?$", "", item.below) for item in records]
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
    return [printable_name(record) for record in ids]


def _tell_apart(rivals: list[Found], depth: int) -> list[str]:
    """Keep the extensions if they suffice, or else one more folder name than at the last try."""
    if depth == 0 and len({item.below for item in rivals}) == len(rivals):
        return [item.below for item in rivals]
    folders = [Path(os.path.abspath(item.root)).parts[1:][-depth - 1 :] for item in rivals]  # noqa: PTH100
    whole = ["/".join([*parts, item.below]) for parts, item in zip(folders, rivals, strict=True)]
    stems = [split_extension(name)[0] for name in whole]
    return [
        stem if stems.count(stem) == whole.count(name) else name
        for stem, name in zip(stems, whole, strict=True)
    ]


def printable_name(name: str) -> str:
    """File names that are not valid UTF-8 could not be written to a table."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
