"""Where the public data sets and the caches are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from fewbeat.core.errors import FewbeatError


def data_root() -> Path:
    return Path(os.environ.get("FEWBEAT_DATA") or user_cache_path("fewbeat") / "data")


def dataset_folder(name: str) -> Path:
    folder = data_root() / name
    if not folder.is_dir():
        raise FewbeatError(f"{folder} does not exist. Run: fewbeat data get {name}, or set FEWBEAT_DATA.")
    return folder


def cache_folder(name: str) -> Path:
    """A folder for results that can be computed again."""
    folder = Path(os.environ.get("FEWBEAT_CACHE") or user_cache_path("fewbeat")) / name
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder
