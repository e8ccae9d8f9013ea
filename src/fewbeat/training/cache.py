"""Conditioned windows in one memory-mapped file, so that training data may exceed memory."""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from fewbeat.arrays import Floats, Ints
from fewbeat.card import read_versioned
from fewbeat.datasets.root import cache_folder
from fewbeat.encoder.windows import CHANNELS, cut_windows
from fewbeat.errors import FewbeatError
from fewbeat.io import ReadOptions
from fewbeat.progress import progress_bar
from fewbeat.recording import Recording
from fewbeat.signal.conditioning import Conditioning
from fewbeat.signal.fingerprint import fingerprint

FORMAT_VERSION = 1
_SIGNALS_FILE, _INDEX_FILE = "signals.float16", "index.json"
_COMMIT_EVERY_S = 20.0
_HASH_BLOCK = 1 << 20
_LARGEST_MV = float(np.finfo(np.float16).max)

Source = Path | Recording


@dataclass(frozen=True)
class WindowCache:
    """Every usable view of every window of some sources, as `encoder.windows` lays them out."""

    folder: Path  # may also hold whatever else is derived from these windows
    rate_hz: float
    signals: Floats  # (windows, CHANNELS, samples) in mV, float16, on disk; zeros after `length`
    record: Ints  # each window's position in the sources, ascending
    length: Ints  # each window's true number of samples
    start_s: Floats
    fingerprints: dict[int, str]  # by position, for every source that gave a window
    skipped: dict[int, str]  # by position, why a source gave none

    def __len__(self) -> int:
        return len(self.record)

    def crops(self, windows: Ints, starts: Ints, samples: int) -> Tensor:
        """Float32 (windows, CHANNELS, samples) from `starts` on. A window that ends early is repeated."""
        crops = np.empty((len(windows), len(CHANNELS), samples), np.float16)
        for crop, window, start, length in zip(crops, windows, starts, self.length[windows], strict=True):
            if start + samples <= length:
                crop[:] = self.signals[window, :, start : start + samples]
            else:
                crop[:] = self.signals[window][:, np.arange(start, start + samples) % length]
        return torch.from_numpy(crops).float()  # many times faster than NumPy's conversion

    def whole(self, windows: Ints) -> Tensor:
        """Float32 (windows, CHANNELS, samples), with short windows repeated to the full length."""
        return self.crops(windows, np.zeros_like(windows), self.signals.shape[2])

    def starts(self, windows: Ints, samples: int, shares: Floats) -> Ints:
        """Where crops start that lie `shares` (0 to 1) of the way through their windows."""
        return ((np.maximum(self.length[windows] - samples, 0) + 1) * shares).astype(np.int64)


@dataclass
class _Index:
    """What has been written so far. The signals file may be longer, after a kill."""

    windows: list[tuple[int, int, float]] = field(default_factory=list)  # record, length, start_s
    fingerprints: list[str] = field(default_factory=list)  # one for each source that is done
    reasons: list[str] = field(default_factory=list)  # likewise; empty for a source that gave windows
    format_version: int = FORMAT_VERSION


def cache_windows(
    sources: Sequence[Source],
    conditioning: Conditioning = Conditioning(),
    window_s: float = 10.0,
    options: ReadOptions | Sequence[ReadOptions] = ReadOptions(),
    root: Path | None = None,
    deadline: float = math.inf,
) -> WindowCache:
    """Read the sources into a folder below `root` (default: the user's cache), or reuse that folder.

    `options` hold for all sources, or are one for each. A source that cannot be read is noted and
    skipped. A window longer than `window_s` is cut to it.
    Reading stops at `deadline` (by `time.monotonic`) once there are two windows; a later call, also
    after a kill, goes on from there.
    """
    folder = (root or cache_folder("windows")) / sources_key(
        sources, (conditioning, float(window_s), options)
    )
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    shape = (len(CHANNELS), round(window_s * conditioning.rate_hz))
    each = [options] * len(sources) if isinstance(options, ReadOptions) else options
    with FileLock(folder / "lock"), (folder / _SIGNALS_FILE).open("ab") as file:
        index = _resume(folder, file, window_bytes=2 * math.prod(shape))
        done, committed_at = len(index.reasons), time.monotonic()
        with progress_bar("Reading", len(sources) - done) as advance:
            for source, own_options in zip(sources[done:], each[done:], strict=True):
                if len(index.windows) > 1 and time.monotonic() >= deadline:
                    break
                _append(source, own_options, conditioning, window_s, file, index)
                advance(1)
                if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                    committed_at = _commit(folder, file, index)
        if len(index.reasons) > done:
            _commit(folder, file, index)
    return _open(folder, index, conditioning.rate_hz, shape)


def _resume(folder: Path, file: BinaryIO, window_bytes: int) -> _Index:
    index = _Index()
    if (folder / _INDEX_FILE).exists():
        index = _Index(**read_versioned(folder / _INDEX_FILE, FORMAT_VERSION))
    if file.tell() < len(index.windows) * window_bytes:
        index = _Index()
    file.truncate(len(index.windows) * window_bytes)
    file.seek(0, os.SEEK_END)
    return index


def _append(
    source: Source, options: ReadOptions, spec: Conditioning, window_s: float, file: BinaryIO, index: _Index
) -> None:
    samples, position, size_before = round(window_s * spec.rate_hz), len(index.reasons), file.tell()
    added: list[tuple[int, int, float]] = []
    flags: set[str] = set()
    try:
        recording = options.read(source)
        for window in cut_windows(recording, spec, window_s):
            views = np.clip(window.views[..., :samples], -_LARGEST_MV, _LARGEST_MV)
            halves = torch.nn.functional.pad(torch.from_numpy(views), (0, samples - views.shape[2])).half()
            file.write(halves.numpy().tobytes())
            added += [(position, views.shape[2], window.start_s)] * len(views)
            flags.update(window.flags)
        if not added:
            raise FewbeatError(f"No lead is usable: {', '.join(sorted(flags))}.")
        mark, reason = fingerprint(recording), ""
    except (FewbeatError, OSError) as error:
        file.truncate(size_before)
        file.seek(0, os.SEEK_END)
        added, mark, reason = [], "", str(error)
    index.windows += added
    index.fingerprints.append(mark)
    index.reasons.append(reason)


def _commit(folder: Path, file: BinaryIO, index: _Index) -> float:
    file.flush()
    draft = folder / "index.draft"
    draft.write_text(json.dumps(vars(index)), encoding="utf-8")
    draft.replace(folder / _INDEX_FILE)
    return time.monotonic()


def _open(folder: Path, index: _Index, rate_hz: float, shape: tuple[int, int]) -> WindowCache:
    if not index.windows:
        cause = f" The first problem: {index.reasons[0]}" if index.reasons else ""
        raise FewbeatError(f"None of the {len(index.reasons)} recordings holds a usable signal.{cause}")
    record, length, start_s = (np.array(column) for column in zip(*index.windows, strict=True))
    signals = np.memmap(folder / _SIGNALS_FILE, np.float16, "r", shape=(len(record), *shape))
    fingerprints = {position: mark for position, mark in enumerate(index.fingerprints) if mark}
    skipped = {position: reason for position, reason in enumerate(index.reasons) if reason}
    return WindowCache(folder, rate_hz, np.asarray(signals), record, length, start_s, fingerprints, skipped)


def sources_key(sources: Sequence[Source], settings: object) -> str:
    """Differs whenever a source, a file beside it with the same stem (its samples), or a setting does."""
    digest = blake2b(repr((FORMAT_VERSION, version("fewbeat"), settings)).encode(), digest_size=12)
    listings: dict[Path, dict[str, list[tuple[str, int, int]]]] = {}
    for source in sources:
        if isinstance(source, Recording):
            digest.update(repr((source.fs, source.leads, source.n_samples)).encode())
            for start in range(0, source.n_samples, _HASH_BLOCK):
                digest.update(source.samples(start, start + _HASH_BLOCK).tobytes())
        else:
            parent = source.absolute().parent
            if parent not in listings:
                listings[parent] = _files_by_stem(parent)
            digest.update(repr((str(parent), source.name, listings[parent][source.stem])).encode())
    return digest.hexdigest()


def _files_by_stem(folder: Path) -> dict[str, list[tuple[str, int, int]]]:
    found = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if path.is_file():
            status = path.stat()
            found[path.stem].append((path.name, status.st_size, status.st_mtime_ns))
    return found
