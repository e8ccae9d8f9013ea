"""Fetching one file: resumed where it stopped, and kept only if it matches its checksum."""

import hashlib
import threading
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests
from urllib3.util import Retry

from fewbeat.core.errors import FewbeatError
from fewbeat.core.version import __version__

_TIMEOUT_S = 60
_ATTEMPTS = 3
_BACKOFF_S = 0.5
_CHUNK_BYTES = 2**16
_LATER = {202: "the file is not ready", 429: "too many requests"} | dict.fromkeys(
    (502, 503, 504), "it is busy"
)
_per_thread = threading.local()


@dataclass(frozen=True)
class Remote:
    """A published file. `checksum` is "algorithm:hex". From a zip, the folder `unpack` is kept."""

    url: str
    name: str  # its path below the data set's folder
    checksum: str
    unpack: str | None = None


def fetch_text(url: str) -> str:
    try:
        response = _session().get(url, timeout=_TIMEOUT_S)
        _check_status(response)
    except requests.RequestException as error:
        raise _unreachable(url, error) from error
    return response.content.decode(errors="replace")


def fetch(remote: Remote, path: Path, stop: threading.Event) -> None:
    """Bring `path` in line with the published file. What arrives waits in a hidden file until it is whole."""
    if path.is_file() and _matches(path, remote.checksum):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    for _ in range(_ATTEMPTS):
        _finish(remote.url, part, stop)
        if stop.is_set():
            return
        if _matches(part, remote.checksum):
            part.replace(path)
            return
        part.unlink()
    raise FewbeatError(
        f"{remote.url} does not match its checksum, so it was not kept. Run the command again; if that fails "
        "too, the publisher has changed the file."
    )


def _finish(url: str, part: Path, stop: threading.Event) -> None:
    """A dropped connection counts as a failure only if it brought nothing new."""
    furthest, failures = _size(part), 0
    while not stop.is_set():
        try:
            _continue(url, part, stop)
            return
        except requests.RequestException as error:
            failures = 0 if _size(part) > furthest else failures + 1
            furthest = max(furthest, _size(part))
            if failures == _ATTEMPTS or isinstance(error, requests.HTTPError):
                raise _unreachable(url, error) from error


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _continue(url: str, part: Path, stop: threading.Event) -> None:
    have = _size(part)
    # Ranges count the bytes as sent, so those must not be compressed.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with _session().get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        _check_status(response)
        with part.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                if stop.is_set():
                    return
                file.write(chunk)


def _matches(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest() == expected.lower()


def _check_status(response: requests.Response) -> None:
    """Any other answer, even a success such as 202, is not the file."""
    if response.status_code not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        raise requests.HTTPError(response=response)


def _session() -> requests.Session:
    """Keeps the connection open over a set's thousands of small files, and waits when a host asks for it."""
    if not hasattr(_per_thread, "session"):
        retry = Retry(
            4, connect=1, read=0, backoff_factor=_BACKOFF_S, status_forcelist=_LATER, raise_on_status=False
        )
        _per_thread.session = requests.Session()
        _per_thread.session.headers["User-Agent"] = f"fewbeat/{__version__}"  # Zenodo blocks the default
        for scheme in ("http://", "https://"):
            _per_thread.session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    session: requests.Session = _per_thread.session
    return session


def _unreachable(url: str, error: requests.RequestException) -> FewbeatError:
    cause, remedy = "the connection failed", "Check the connection"
    if error.response is not None:
        cause, remedy = f"HTTP {error.response.status_code}", "Check the address in a browser"
        if meaning := _LATER.get(error.response.status_code):
            cause, remedy = f"{cause}: {meaning}", "Wait some minutes"
    return FewbeatError(
        f"{url} could not be downloaded ({cause}). {remedy} and run the command again: "
        "it goes on where it stopped."
    )
