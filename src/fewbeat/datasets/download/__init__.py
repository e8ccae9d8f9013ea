"""Downloading a public data set from its publisher, and laying it out as the benchmarks expect."""

import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import data_root
from fewbeat.core.progress import progress_bar
from fewbeat.datasets.download.file import Remote, fetch
from fewbeat.datasets.download.sources import PUBLISHED
from fewbeat.io.output import state_file

_CONNECTIONS = 6
_ARCHIVES = ".archives"  # kept, so that a second run checks the set without downloading it again


def download(name: str) -> Path:
    """Fetch what is missing or damaged of a set, and return its folder."""
    if name == "chapman-partial":
        raise FewbeatError(
            "chapman-partial is this project's own selection and has no publisher. Get the full set with "
            "`fewbeat data get chapman` and run `fewbeat bench chapman`, or copy the selection to "
            f"{data_root() / name}."
        )
    if name not in PUBLISHED:
        raise FewbeatError(f"There is no data set {name!r}. Choose from: {', '.join(PUBLISHED)}.")
    folder, files = data_root() / name, PUBLISHED[name].files()
    if not files:
        raise FewbeatError(
            f"The publisher lists no files of {name}. See docs/reference/data.md to get them by hand."
        )
    stop, pool = threading.Event(), ThreadPoolExecutor(_CONNECTIONS)
    try:
        with progress_bar(f"Downloading {name}", len(files)) as advance:
            for _ in pool.map(lambda remote: _get(remote, folder, stop), files):
                advance(1)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return folder


def _get(remote: Remote, folder: Path, stop: threading.Event) -> None:
    path = _inside(folder / _ARCHIVES if remote.unpack else folder, remote.name)
    fetch(remote, path, stop)
    if stop.is_set():
        return
    if remote.unpack:
        _unpack(path, remote.unpack, folder)
    elif path.suffix == ".ts":
        _write_as_tsv(path)


def _inside(folder: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\\" in name or ":" in name:
        raise FewbeatError(
            f"The publisher lists {name!r}, which lies outside the set's folder. It was not fetched."
        )
    return folder / path


def _unpack(path: Path, target: str, folder: Path) -> None:
    """Put the archive's folder of the same last name at `target`, wherever in the archive it lies."""
    marker = f"/{PurePosixPath(target).name}/"
    with zipfile.ZipFile(path) as archive:
        members = {
            f"/{member.filename}".partition(marker)[2]: member
            for member in archive.infolist()
            if marker in f"/{member.filename}" and not member.is_dir() and "__MACOSX" not in member.filename
        }
        if not members:
            raise FewbeatError(
                f"{path} holds no folder {marker.strip('/')}. Unpack it to {folder / target} by hand."
            )
        for name, member in members.items():
            destination = _inside(folder / target, name)
            if not destination.is_file() or destination.stat().st_size != member.file_size:
                with (
                    archive.open(member) as packed,
                    state_file(destination) as draft,
                    draft.open("wb") as file,
                ):
                    shutil.copyfileobj(packed, file)


def _write_as_tsv(path: Path) -> None:
    """From "values:class" under a header to the UCR archive's "class, values"."""
    rows = (line.rpartition(":") for line in path.read_text("utf-8").splitlines() if line[:1] not in "#@%")
    with state_file(path.with_suffix(".tsv")) as draft:
        draft.write_text("".join("\t".join([label, *values.split(",")]) + "\n" for values, _, label in rows))
