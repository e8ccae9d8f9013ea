"""Conditioned windows in one memory-mapped file, so that training data may exceed memory."""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import Conditioning, read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import cache_folder
from fewbeat.core.progress import progress_bar
from fewbeat.core.recording import Recording
from fewbeat.core.version import __version__
from fewbeat.encoder.own_leads import check_leads, with_own_leads
from fewbeat.encoder.windows import CHANNELS, Window, cut_stretches, make_windows
from fewbeat.io import ReadOptions
from fewbeat.io.containers import outer_file
from fewbeat.nn.views import crop_starts
from fewbeat.signal.fingerprint import fingerprint

FORMAT_VERSION = 1
_SIGNALS_FILE, _INDEX_FILE = "signals.float16", "index.json"
_COMMIT_EVERY_S = 20.0
_HASH_BLOCK = 1 << 20
_LARGEST_MV = float(np.finfo(np.float16).max)

PathOrRecording = Path | Recording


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
    skipped: dict[int, str]  # by position, why a source gave none, or broke off
    is_complete: bool  # or reading stopped at its deadline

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
        return crop_starts(self.length[windows], samples, shares)


@dataclass
class _Index:
    """What has been written so far. The signals file may be longer, after a kill."""

    windows: list[tuple[int, int, float]] = field(default_factory=list)  # record, length, start_s
    fingerprints: list[str] = field(default_factory=list)  # one for each source that was opened
    reasons: list[str] = field(default_factory=list)  # one for each that is done; empty if all went well
    windows_cut: int = 0  # of the source at hand, usable or not
    format_version: int = FORMAT_VERSION


def cache_windows(
    sources: Sequence[PathOrRecording],
    conditioning: Conditioning = Conditioning(),
    window_s: float = 10.0,
    options: ReadOptions | Sequence[ReadOptions] = ReadOptions(),
    root: Path | None = None,
    deadline: float = math.inf,
    own_leads: Sequence[str] = (),
) -> WindowCache:
    """Read the sources into a folder below `root` (default: the user's cache), or reuse that folder.

    `options` hold for all sources, or are one for each. A source that cannot be read, or that lacks
    an encoder's `own_leads`, is noted and skipped. A window longer than `window_s` is cut to it.
    Reading stops at `deadline` (by `time.monotonic`) once there are two windows; a later call, also
    after a kill, goes on from there.
    """
    settings = (conditioning, float(window_s), options, *own_leads)
    folder = (root or cache_folder("windows")) / sources_key(sources, settings)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    shape = (len(CHANNELS), round(window_s * conditioning.rate_hz))
    of_sources = [options] * len(sources) if isinstance(options, ReadOptions) else options
    with FileLock(folder / "lock"), (folder / _SIGNALS_FILE).open("ab") as file:
        index = _resume(folder, file, window_bytes=2 * math.prod(shape))
        committed_at = time.monotonic()
        has_grown = False
        with progress_bar("Reading", len(sources) - len(index.reasons)) as advance:
            pending = _pending(sources, of_sources, conditioning, window_s, own_leads, index, advance)
            while len(index.reasons) < len(sources):
                if len(index.windows) >= 2 and time.monotonic() >= deadline:
                    break
                if window := next(pending):
                    _append(window, shape[1], file, index)
                has_grown = True
                if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                    committed_at = _commit(folder, file, index)
        if has_grown:
            _commit(folder, file, index)
    return _open(folder, index, conditioning.rate_hz, shape, len(index.reasons) == len(sources))


def _resume(folder: Path, file: BinaryIO, window_bytes: int) -> _Index:
    index = _Index()
    if (folder / _INDEX_FILE).exists():
        index = _Index(**read_versioned(folder / _INDEX_FILE, FORMAT_VERSION))
    if file.tell() < len(index.windows) * window_bytes:
        index = _Index()
    file.truncate(len(index.windows) * window_bytes)
    file.seek(0, os.SEEK_END)
    return index


def _pending(
    sources: Sequence[PathOrRecording],
    options: Sequence[ReadOptions],
    conditioning: Conditioning,
    window_s: float,
    own_leads: Sequence[str],
    index: _Index,
    advance: Callable[[float], None],
) -> Iterator[Window | None]:
    """The windows that the index lacks, and None as each source is entered there as done."""
    for position in range(len(index.reasons), len(sources)):
        flags: set[str] = set()
        try:
            recording = options[position].read(sources[position])
            index.fingerprints[position:] = [fingerprint(recording)]
            check_leads(recording.leads, own_leads)
            for window in _windows_after(index.windows_cut, recording, conditioning, window_s):
                checked = with_own_leads(window, own_leads)
                flags.update(checked.flags)
                yield checked
            gave_windows = index.windows and index.windows[-1][0] == position
            reason = "" if gave_windows else f"No lead is usable: {', '.join(sorted(flags))}."
        except (FewbeatError, OSError) as error:
            index.fingerprints += [""] * (position + 1 - len(index.fingerprints))
            reason = str(error)
        index.reasons.append(reason)
        index.windows_cut = 0
        advance(1)
        yield None


def _windows_after(
    count: int, recording: Recording, conditioning: Conditioning, window_s: float
) -> Iterator[Window]:
    stretches = cut_stretches(recording, window_s, slice(count, None))
    return make_windows(stretches, conditioning)


def _append(window: Window, samples: int, file: BinaryIO, index: _Index) -> None:
    views = torch.from_numpy(np.clip(window.views[..., :samples], -_LARGEST_MV, _LARGEST_MV))
    padded = torch.nn.functional.pad(views, (0, samples - views.shape[2]))
    file.write(padded.half().numpy().tobytes())
    index.windows += [(len(index.reasons), views.shape[2], window.start_s)] * len(views)
    index.windows_cut += 1


def _commit(folder: Path, file: BinaryIO, index: _Index) -> float:
    file.flush()
    draft = folder / "index.draft"
    draft.write_text(json.dumps(vars(index)), encoding="utf-8")
    draft.replace(folder / _INDEX_FILE)
    return time.monotonic()


def _open(
    folder: Path, index: _Index, rate_hz: float, shape: tuple[int, int], is_complete: bool
) -> WindowCache:
    if not index.windows:
        cause = f" The first problem: {index.reasons[0]}" if index.reasons else ""
        raise FewbeatError(f"None of the {len(index.reasons)} recordings holds a usable signal.{cause}")
    record, length, start_s = (np.array(column) for column in zip(*index.windows, strict=True))
    signals = np.memmap(folder / _SIGNALS_FILE, np.float16, "r", shape=(len(record), *shape))
    fingerprints = {position: index.fingerprints[position] for position in np.unique(record).tolist()}
    skipped = {position: reason for position, reason in enumerate(index.reasons) if reason}
    return WindowCache(
        folder, rate_hz, np.asarray(signals), record, length, start_s, fingerprints, skipped, is_complete
    )


def sources_key(sources: Sequence[PathOrRecording], settings: object) -> str:
    """Differs whenever a source, a file beside it with the same stem (its samples), or a setting does."""
    digest = blake2b(repr((FORMAT_VERSION, __version__, settings)).encode(), digest_size=12)
    listings: dict[Path, dict[str, list[tuple[str, int, int]]]] = {}
    for source in sources:
        if isinstance(source, Recording):
            digest.update(repr((source.fs, source.leads, source.n_samples)).encode())
            for start in range(0, source.n_samples, _HASH_BLOCK):
                digest.update(source.samples(start, start + _HASH_BLOCK).tobytes())
        else:
            file, inner = outer_file(source.absolute())
            parent = file.parent
            if parent not in listings:
                listings[parent] = _files_by_stem(parent)
            digest.update(repr((str(parent), file.name + inner, listings[parent][file.stem])).encode())
    return digest.hexdigest()


def _files_by_stem(folder: Path) -> dict[str, list[tuple[str, int, int]]]:
    found = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if path.is_file():
            status = path.stat()
            found[path.stem].append((path.name, status.st_size, status.st_mtime_ns))
    return found
