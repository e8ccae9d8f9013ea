"""Telling the files that fewbeat wrote from those that a user wrote or changed.

A folder's digests lie in the folder, and a single file's in the cache. A file with neither, such as
one from release 0.1 or from another computer, is judged by its look.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from hashlib import file_digest, sha256
from pathlib import Path

from fewbeat.core.folders import cache_folder
from fewbeat.io.parquet_output import is_our_parquet
from fewbeat.io.source import read_bytes

FORMAT_VERSION = 1
MANIFEST_FILE = ".fewbeat.json"
MARKERS = ("run.json", "card.json")  # one of these makes a folder ours

RESULT = re.compile(  # how each kind starts
    rb"""record,label,confidence,quality,(score_|"score_|low,high)[^\r\n]*\n
    | record,start_s,end_s,label,confidence(,beats,labelled_s)?\n
    | record,time_s,label\n([^\n]+,\d+\.\d{1,3},[NSVFQ]\n|\Z)
    | record,time_s,label,confidence,end_s\n
    | record,wave,onset_s,peak_s,offset_s(,lead)?\n
    | record,(quality,)?heart_rate_bpm,pr_ms,qrs_ms,qt_ms,qtc_fridericia_ms,[^\r\n]*\n
    | record,hour,start_s,end_s,heart_rate_bpm,[^\r\n]*\n
    | record,format,fs,duration_s,leads,quality,reason\n
    | record,path,reason\n
    | patient,records,("?records_|mean)[^\r\n]*\n
    | (benchmark,method,setting|label),metric,value,low,high[^\r\n]*\n
    | step,[^\r\n]*loss[^\r\n]*\n
    | PK\x03\x04.{26}record\.npy
    | .{4}\#\#\ time\ resolution
    | <svg\ xmlns[^>]*font-family="sans-serif"\ font-size="\d+"[>\ ]""",
    re.VERBOSE | re.DOTALL,
)
_OF_A_USER = re.compile(r".*\.(atr|qrs|ann)")  # WFDB's own names for annotations, which look like ours
# What release 0.1, which kept no digests, put in a run or an encoder's folder.
_RESULTS_OF_0_1 = re.compile(r"(predictions|skipped|segments|patients|curves)\.csv|curves\.svg")
_STATE_OF_0_1 = re.compile(
    r"run\.json|embeddings\.safetensors|model/(model\.json|head\.safetensors)"
    r"|(model/encoder/)?(card\.json|network\.onnx|(weights|layers)\.safetensors)"
)
_REWRITTEN = {"report.html": b"<title>fewbeat", "estimates.json": b'{"format_version"'}  # by later commands
_SAME_MOMENT_S = 0.5


class Author(Enum):
    NOBODY = auto()  # there is no such file, or it is empty
    FEWBEAT = auto()
    PROBABLY_FEWBEAT = auto()  # or it is a user's copy of a result
    USER = auto()


def author(path: Path, part_of: Path | None = None) -> Author:
    """With `part_of`, a result that was written on its own or with another is the user's to keep."""
    if not path.is_file() or not path.stat().st_size:
        return Author.NOBODY
    try:
        noted, _, owner = _note(path).read_text().partition(" ")
    except OSError:
        return Author.PROBABLY_FEWBEAT if _looks_like_a_result(path) else Author.USER
    is_same = noted == digest(path) and (part_of is None or owner == _name_digest(part_of))
    return Author.FEWBEAT if is_same else Author.USER


def note_written(path: Path, part_of: Path) -> None:
    with suppress(OSError):  # the file's look remains
        _note(path).write_text(f"{digest(path)} {_name_digest(part_of)}")


def note_given(path: Path) -> None:
    """A table that a user gives as labels or metadata is theirs, however much it looks like a result."""
    with suppress(OSError):
        if author(path) is Author.PROBABLY_FEWBEAT:
            _note(path).write_text("given")


def is_ours(folder: Path) -> bool:
    markers = (folder / name for name in MARKERS)
    return any(marker.is_file() and b'"format_version"' in marker.read_bytes() for marker in markers)


def write_manifest(folder: Path) -> None:
    files = {name: digest(folder / name) for name in files_below(folder)}
    (folder / MANIFEST_FILE).write_text(json.dumps({"format_version": FORMAT_VERSION, "files": files}))


def our_files(folder: Path) -> list[str]:
    """The files in a run or an encoder's folder that are as fewbeat wrote them."""
    try:
        noted = dict(json.loads((folder / MANIFEST_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        noted = {}
    finished = max((path.stat().st_mtime for name in MARKERS if (path := folder / name).exists()), default=0)

    def is_as_written(name: str, path: Path) -> bool:
        if name in _REWRITTEN and _REWRITTEN[name] in read_bytes(path, 0, 1024):
            return True
        if noted:
            return name == MANIFEST_FILE or (name in noted and noted[name] == digest(path))
        if _RESULTS_OF_0_1.fullmatch(name):
            return _looks_like_a_result(path) and path.stat().st_mtime <= finished + _SAME_MOMENT_S
        return bool(_STATE_OF_0_1.fullmatch(name))

    return [name for name in files_below(folder) if is_as_written(name, folder / name)]


def files_below(folder: Path) -> Iterator[str]:
    """The plain files. No link is followed."""
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in names)
        yield from (p.relative_to(folder).as_posix() for p in paths if p.is_file() and not p.is_symlink())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


def _looks_like_a_result(path: Path) -> bool:
    if _OF_A_USER.fullmatch(path.name):
        return False
    return bool(RESULT.match(read_bytes(path, 0, 1 << 16))) or is_our_parquet(path)


def _note(path: Path) -> Path:
    return cache_folder(f"written-{FORMAT_VERSION}") / _name_digest(path)


def _name_digest(path: Path) -> str:
    return sha256(os.fsencode(path.resolve())).hexdigest()[:32]
