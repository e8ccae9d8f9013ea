"""Telling the files that fewbeat wrote from those that a user wrote or changed, by their digests.

A folder's digests lie in the folder, and a single file's in the cache. A file with no digest is the user's.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from fewbeat.core.folders import cache_folder

FORMAT_VERSION = 1
MANIFEST_FILE = ".fewbeat.json"
MARKERS = ("run.json", "card.json")  # one of these makes a folder ours


def is_as_written(path: Path, part_of: Path | None = None) -> bool:
    """Whether a single file is a result that nobody has changed: with `part_of`, one written with that."""
    try:
        noted_digest, _, owner = _note(path).read_text().partition(" ")
        if part_of is not None and owner != _name_digest(part_of):
            return False
        return noted_digest == digest(path)
    except OSError:
        return False


def note_written(path: Path, part_of: Path) -> None:
    with suppress(OSError):  # the result is whole, and will count as the user's
        _note(path).write_text(f"{digest(path)} {_name_digest(part_of)}")


def is_ours(folder: Path) -> bool:
    markers = (folder / name for name in MARKERS)
    return any(marker.is_file() and b'"format_version"' in marker.read_bytes() for marker in markers)


def read_manifest(folder: Path) -> dict[str, str]:
    """The digest that each file had when it was written, by its path below the folder."""
    try:
        return dict(json.loads((folder / MANIFEST_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def write_manifest(path: Path, digests: Mapping[str, str]) -> None:
    path.write_text(json.dumps({"format_version": FORMAT_VERSION, "files": dict(digests)}))


def digests_below(folder: Path) -> dict[str, str]:
    return {name: digest(folder / name) for name in files_below(folder) if name != MANIFEST_FILE}


def has_digest(path: Path, expected: str | None) -> bool:
    """A link is the user's, wherever it leads."""
    return path.is_file() and not path.is_symlink() and digest(path) == expected


def files_below(folder: Path) -> Iterator[str]:
    """The plain files. No link is followed."""
    for parent, _, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


def _note(path: Path) -> Path:
    return cache_folder(f"written-{FORMAT_VERSION}") / _name_digest(path)


def _name_digest(path: Path) -> str:
    return sha256(os.fsencode(path.resolve())).hexdigest()[:32]
