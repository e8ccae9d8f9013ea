"""WFDB headers. Parsed here because every name in one is checked before any file is opened."""

import math
import os
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.formats.quiet import caught_warnings
from fewbeat.io.source import check_channel_count, check_size, read_bytes

GAP = "~"  # in place of a file or a segment
_MAX_BYTES = 10**7
_DEFAULT_GAIN = 200.0
_FORMAT = re.compile(r"(\d+)(?:x(\d+))?(?::(\d+))?(?:\+(\d+))?")
_GAIN = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?:\((-?\d+)\))?(?:/?(\S+))?")
# File, format, gain, resolution, zero, three more numbers and the name. The line may skip to the name early.
_NUMBER = r"(?:\s+([-+]?\d+)(?!\S))?"
_SIGNAL = re.compile(rf"(\S+)\s+(\S+)(?:\s+(\S+))?{_NUMBER * 5}\s*(.*)")
_NO_NAME = re.compile(r"|record .*, signal \d+")  # the second is what the C library writes


class Signal(NamedTuple):
    file: str
    format: int
    per_frame: int
    skew: int
    offset: int
    gain: float
    baseline: int
    unit: str
    name: str | None


class Header(NamedTuple):
    fs: float | None  # frames a second
    n_frames: int | None
    signals: list[Signal]
    segments: list[tuple[str, int]]  # name and frames


def read_header(path: Path) -> Header:
    size = path.stat().st_size
    check_size(size, _MAX_BYTES, "Check that it is a WFDB header.")
    for parse in (partial(_parse, read_bytes(path, 0, size)), partial(_ask_library, path)):
        try:
            return parse()
        except FewbeatError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            continue
    raise FewbeatError("has a damaged WFDB header. Repair it, or copy the record again.")


def beside(header: Path, name: str) -> str:
    """A file that a header names. A copy from an old disc may have every name in capitals."""
    folder = os.fspath(header).removesuffix(header.name)
    spellings = (name, name.upper(), name.lower(), name[:-3] + name[-3:].upper())
    return next(
        (folder + spelling for spelling in spellings if os.path.lexists(folder + spelling)), folder + name
    )


@lru_cache(maxsize=128)  # a header is asked for its files' names, and soon after for its signals
def _parse(content: bytes) -> Header:
    text = content.decode("utf-8-sig", errors="replace").rstrip("\0\x1a")
    lines = [line for line in map(str.strip, re.split("[\r\n]", text)) if line and not line.startswith("#")]
    record, lines = lines[0].split(), lines[1:]
    check_channel_count(n_signals := int(record[1]))
    fs = float(re.split("[/(]", record[2])[0]) if len(record) > 2 else None
    n_frames = int(record[3]) or None if len(record) > 3 else None
    folder, _, last = record[0].rpartition("/")
    is_segmented = bool(folder) and last.isdecimal() and len(lines[0].split()) == 2
    count = int(last) if is_segmented else n_signals
    if len(lines) < count:  # the specification has further lines ignored
        raise FewbeatError(
            f"has a damaged WFDB header: it describes {len(lines)} of {count} parts. Repair it."
        )
    if is_segmented:
        segments = [(_local(name), int(frames)) for name, frames in map(str.split, lines[:count])]
        return Header(fs, n_frames, [], segments)
    # Some writers put the record's own folder before every name.
    signals = [_parse_signal(line.removeprefix(folder and f"{folder}/")) for line in lines[:count]]
    return Header(fs, n_frames, signals, [])


def _ask_library(path: Path) -> Header:
    """A header in a less usual form, such as JSON."""
    import wfdb

    with caught_warnings():
        header = wfdb.read_header(path.absolute())
    check_channel_count(header.n_signals)
    signals = [
        Signal(
            _local(s.file_name or GAP), int(s.format), s.samples_per_frame or 1, s.skew or 0,
            s.byte_offset or 0, s.adc_gain or _DEFAULT_GAIN, s.baseline or 0, s.units or "mV", s.name or None,
        )
        for s in getattr(header, "signals", ())
    ]  # fmt: skip
    segments = [(_local(s.name or GAP), s.n_frames) for s in getattr(header, "segments", ())]
    return Header(header.fs, header.n_frames or None, signals, segments)


def _parse_signal(line: str) -> Signal:
    if not (fields := _SIGNAL.fullmatch(line)):
        raise ValueError("not a signal line")
    name = None if _NO_NAME.fullmatch(fields[9]) else fields[9]
    return Signal._make((_local(fields[1]), *_storage(*fields.group(2, 3, 5)), name))


@lru_cache(maxsize=256)
def _storage(stored_as: str, scaled_as: str | None, zero: str | None) -> tuple[Any, ...]:
    """A signal's fields from its format to its unit, which most records of a set share."""
    layout, scale = _FORMAT.fullmatch(stored_as), _GAIN.fullmatch(scaled_as or "0")
    if not layout or not scale or not math.isfinite(gain := float(scale[1])):
        raise ValueError("not a signal line")
    format, per_frame, skew, offset = map(int, layout.groups("0"))
    baseline = int(scale[2] or zero or 0)
    return format, per_frame or 1, skew, offset, gain or _DEFAULT_GAIN, baseline, scale[3] or "mV"


@lru_cache(maxsize=16)
def _local(name: str) -> str:
    if re.search(r"[/\\:]", name) or name in (".", "..", "-"):
        raise FewbeatError(
            "names a file outside its own folder, which fewbeat never opens. "
            "Put the file beside the header, and give its bare name there."
        )
    return name
